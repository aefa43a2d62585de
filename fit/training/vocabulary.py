"""Chooses the pieces that words are split into, and the vector that each starts with.

The pieces are the most useful ones of the English model, frequent technical words, and pieces of other languages.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import torch
from torch import Tensor

from . import pretrained
from .cases import MADE_UP_TOOLS, Case, lines
from .product import DATA, MARKERS
from .sources import Document, Server

SIZE = 17_000
TECHNICAL_WORDS = 700
FOREIGN_PIECES = 4_000
MAX_PIECE_BYTES = 20
UNSPACED = "\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3"
WORD = re.compile(
    f"[{UNSPACED}]+|[A-Z]?[a-z]+(?![^\\W\\d_A-Z{UNSPACED}])|[A-Z]+(?![a-z])|[^\\W\\d_{UNSPACED}]+"
)


def fold(text: str) -> str:
    """Removes accents as the product does. Only the choice of pieces depends on this being the same."""
    if text.isascii():
        return text
    plain = (
        c if re.match(f"[{UNSPACED}]", c) else unicodedata.normalize("NFKD", c)
        for c in text
    )
    return "".join(
        c for c in "".join(plain) if not unicodedata.category(c).startswith("M")
    )


def count_words(texts: Iterable[str]) -> Counter[str]:
    """Counts the texts that each word occurs in."""
    return Counter(
        word
        for text in texts
        for word in {word.lower() for word in WORD.findall(fold(text))}
    )


def split(word: str, known: dict[str, int]) -> list[str]:
    pieces: list[str] = []
    prefix = "" if re.match(f"[{UNSPACED}]", word) else "##"
    while word:
        start = prefix if pieces else ""
        length = next(
            (
                n
                for n in range(min(len(word), MAX_PIECE_BYTES), 0, -1)
                if start + word[:n] in known
            ),
            0,
        )
        if length:
            pieces.append(start + word[:length])
        word = word[max(length, 1) :]
    return pieces


def count_pieces(words: Counter[str], known: dict[str, int]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for word, count in words.items():
        for piece in split(word, known):
            counts[piece] += count
    return counts


def english_pieces() -> dict[str, int]:
    lines = (
        pretrained.file(pretrained.ENGLISH, "vocab.txt")
        .read_text(encoding="utf-8")
        .splitlines()
    )
    return {piece: index for index, piece in enumerate(lines)}


def multilingual_pieces() -> dict[str, int]:
    """Returns the pieces of the multilingual model, spelled as ours are."""
    listed = json.loads(
        pretrained.file(pretrained.MULTILINGUAL, "tokenizer.json").read_bytes()
    )["model"]["vocab"]
    pieces: dict[str, int] = {}
    for index, (piece, _) in enumerate(listed):
        letters = fold(piece.lstrip("▁")).lower()
        if letters.isalpha() and len(letters.encode()) <= MAX_PIECE_BYTES:
            starts_word = piece.startswith("▁") or re.match(f"[{UNSPACED}]", letters)
            pieces.setdefault(letters if starts_word else f"##{letters}", index)
    return pieces


def choose(cases: list[Case], servers: list[Server], documents: list[Document]) -> None:
    """Writes the vocabulary. The words of the made-up cases count more than those of real texts."""
    written = [
        json.dumps(case.request, ensure_ascii=False).replace("\\n", " ")
        for case in cases
        if case.split == "train"
    ]
    tools = (
        tool for server in servers if server.split == "train" for tool in server.tools
    )
    real = [json.dumps(tool, ensure_ascii=False).replace("\\n", " ") for tool in tools]
    real += (
        part
        for document in documents
        if document.split == "train"
        for part in document.text.split("\n\n")
    )
    made_up_tools = [line for name in MADE_UP_TOOLS for line in lines(f"tools/{name}")]
    foreign_cases = (
        lines("text/languages.txt")
        + lines("text/more-languages.txt")
        + [line for line in made_up_tools if not line.isascii()]
    )
    english, case_words, real_words = (
        english_pieces(),
        count_words(written + made_up_tools),
        count_words(real),
    )
    words = (
        Counter({word: 5 * count for word, count in case_words.items()}) + real_words
    )

    foreign_words = Counter(
        {word: 3 * count for word, count in count_words(foreign_cases).items()}
    )
    foreign_words += Counter(
        {word: count for word, count in words.items() if not word.isascii()}
    )
    used = count_pieces(foreign_words, multilingual_pieces())
    new = (
        piece
        for piece, _ in used.most_common()
        if not piece.isascii() or (piece not in english and len(piece) > 3)
    )
    foreign = [
        piece for piece in new if not (piece.isascii() and piece.startswith("##"))
    ][:FOREIGN_PIECES]

    candidates = (
        word
        for word, _ in words.most_common()
        if word.isascii() and 2 < len(word) <= MAX_PIECE_BYTES
    )
    technical = [
        word for word in candidates if word not in english and word not in foreign_words
    ][:TECHNICAL_WORDS]

    counts = count_pieces(
        Counter({word: count for word, count in words.items() if word.isascii()}),
        english,
    )
    plain = [
        piece
        for piece in english
        if re.fullmatch(r"(##)?[a-z]+|[!-/:-@\[-`{-~]", piece)
    ]
    # The English model lists its pieces from the most to the least frequent.
    plain.sort(
        key=lambda piece: (
            len(piece.lstrip("#")) > 1,
            -counts[piece] - 40_000 / english[piece],
        )
    )
    pieces = [*MARKERS, *foreign, *technical, *plain][:SIZE]
    (DATA / "vocabulary.txt").write_text(
        "".join(f"{piece}\n" for piece in pieces), encoding="utf-8"
    )


def vectors() -> tuple[Tensor, int]:
    """Returns a vector for each piece, and the number of pieces at the start that the English model does not have."""
    pieces = (DATA / "vocabulary.txt").read_text(encoding="utf-8").splitlines()
    english, multilingual = english_pieces(), multilingual_pieces()
    known = pretrained.word_vectors(pretrained.ENGLISH)
    meanings = pretrained.directions(pretrained.word_vectors(pretrained.MULTILINGUAL))
    shared = [
        word
        for word in english
        if word.isascii() and word.isalpha() and len(word) > 1 and word in multilingual
    ]
    shared_meanings, shared_vectors = (
        meanings[[multilingual[word] for word in shared]],
        known[[english[word] for word in shared]],
    )
    usual_size = shared_vectors.norm(dim=1).mean()

    def vector(piece: str) -> Tensor:
        if piece in MARKERS or (piece in english and piece.isascii()):
            return known[english[MARKERS.get(piece, piece)]]
        if piece in multilingual:
            closeness, nearest = (shared_meanings @ meanings[multilingual[piece]]).topk(
                6
            )
            mix = torch.softmax(closeness * 20, dim=0) @ shared_vectors[nearest]
        else:
            mix = known[[english[part] for part in split(piece, english)]].mean(dim=0)
        return torch.div(mix * usual_size, mix.norm())

    added = max(index for index, piece in enumerate(pieces) if piece not in english) + 1
    return torch.stack([vector(piece) for piece in pieces]), added
