"""The places in the repository, and the product's own way from text to tokens."""

import json
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Tokens = tuple[int, ...]
# The first two values are the bytes of the text that the tokens come from.
Window = tuple[int, int, Tokens]

FIT = Path(__file__).resolve().parent.parent
DATA = FIT.parent / "crates/analysis/data"
WORK = FIT.parent / "target/fit"

# The vocabulary starts with these, in the order of `Marker` in the product. Each starts out with the meaning of a word.
MARKERS = {
    "[padding]": "[PAD]",
    "[in-description]": "[CLS]",
    "[in-parameter]": "[CLS]",
    "[in-result]": "[CLS]",
    "[this-tool]": "this",
    "[other-tool]": "tool",
    "[name]": "variable",
    "[url]": "website",
    "[url-template]": "website",
    "[mail-address]": "email",
    "[number]": "25",
    "[code]": "id",
    "[credential-path]": "password",
}
IN_DESCRIPTION, IN_PARAMETER, IN_RESULT, THIS_TOOL, OTHER_TOOL, NAME = range(1, 7)
CREDENTIAL_PATH = len(MARKERS) - 1
MAX_TOKENS = 64


def tokenize(requests: Iterable[Json]) -> list[list[Window]]:
    """Answers each request. `Request` in fit/src/lib.rs lists their forms."""
    command = ["cargo", "run", "--quiet", "--profile", "fit", "--package", "fit"]
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    done = subprocess.run(
        command, cwd=FIT, input=lines, stdout=subprocess.PIPE, text=True, check=True
    )
    return [
        [(start, end, tuple(tokens)) for start, end, tokens in json.loads(line)]
        for line in done.stdout.splitlines()
    ]


def write_samples(
    name: str, requests: Sequence[Json], outputs: Sequence[Sequence[float]]
) -> None:
    """Records what training saw, for the test that the product still sees the same."""
    with (FIT / f"samples/{name}.jsonl").open("w", encoding="utf-8") as file:
        for request, tokens, scores in zip(
            requests, tokenize(requests), outputs, strict=True
        ):
            sample = {
                "request": request,
                "tokens": tokens,
                "outputs": [round(score, 2) for score in scores],
            }
            print(
                json.dumps(sample, ensure_ascii=False, separators=(",", ":")), file=file
            )


def spell(tokens: Tokens) -> str:
    pieces = (DATA / "vocabulary.txt").read_text(encoding="utf-8").split("\n")
    return " ".join(pieces[token] for token in tokens).replace(" ##", "")
