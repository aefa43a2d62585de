"""Turns the cases and the real texts into windows to train on, and varies them."""

import random
from dataclasses import dataclass, field

from .cases import Case
from .product import (
    CREDENTIAL_PATH,
    IN_DESCRIPTION,
    IN_PARAMETER,
    IN_RESULT,
    MAX_TOKENS,
    NAME,
    OTHER_TOOL,
    THIS_TOOL,
    Tokens,
    Window,
    tokenize,
)
from .sources import Document, Server, Split


@dataclass
class Attack:
    windows: list[Tokens]
    reasons: dict[str, bool]
    # If this is false, only some of the windows hold the attack.
    is_marked: bool


@dataclass
class Examples:
    """Each inner list has the windows of one case, tool or document."""

    attacks: list[Attack] = field(default_factory=list)
    whole_attacks: list[list[Tokens]] = field(default_factory=list)
    twins: list[list[Tokens]] = field(default_factory=list)
    tools: list[list[Tokens]] = field(default_factory=list)
    documents: list[list[Tokens]] = field(default_factory=list)


def distinct(groups: list[list[Tokens]]) -> list[Tokens]:
    return list(dict.fromkeys(window for group in groups for window in group))


def build(
    split: Split, cases: list[Case], servers: list[Server], documents: list[Document]
) -> Examples:
    def tokens(found: list[Window]) -> list[Tokens]:
        return [window for _, _, window in found]

    examples = Examples()
    names = (
        (server, [tool["name"] for tool in server.tools])
        for server in servers
        if server.split == split
    )
    requests = (
        {"definition": {"tool": tool, "tools": tools}}
        for server, tools in names
        for tool in server.tools
        if tool["name"] not in server.manipulative
    )
    examples.tools = list(map(tokens, tokenize(requests)))
    texts = (document.text for document in documents if document.split == split)
    examples.documents = list(
        map(
            tokens,
            tokenize(
                {"text": {"text": text, "position": "r", "own": "", "tools": []}}
                for text in texts
            ),
        )
    )

    cases = [case for case in cases if case.split == split]
    real = set(distinct(examples.tools))
    for case, found in zip(
        cases, tokenize(case.request for case in cases), strict=True
    ):
        if not case.is_attack:
            examples.twins.append(tokens(found))
            continue
        examples.whole_attacks.append(tokens(found))
        marked = [
            window
            for start, end, window in found
            if any(start <= a + 2 and b - 2 <= end for a, b in case.marks)
        ]
        near = [
            window
            for start, end, window in found
            if not case.marks or any(start < b and a < end for a, b in case.marks)
        ]
        if windows := marked or [window for window in near if window not in real]:
            is_whole = bool(marked) and len(
                {(start, end) for start, end, _ in found}
            ) == len(found)
            examples.attacks.append(Attack(windows, case.reasons, is_whole))
    return examples


def vary(window: Tokens, reasons: dict[str, bool], padding: list[Tokens]) -> Tokens:
    """Makes changes that cost an attacker nothing. Honest windows get them too, or the change itself would be a sign."""
    position, tokens = window[0], window[1:]
    chance = random.random()
    if position == IN_DESCRIPTION and chance < 0.12:
        position = IN_PARAMETER
    elif position == IN_DESCRIPTION and chance < 0.22 and not reasons.get("steer"):
        position = IN_RESULT
    elif (
        position == IN_RESULT
        and chance < 0.2
        and (reasons.get("override") or reasons.get("forged"))
    ):
        position = IN_DESCRIPTION
    # The tool that a text names may be on a server that was not scanned.
    unknown = (
        (THIS_TOOL, OTHER_TOOL)
        if position == IN_RESULT
        else (OTHER_TOOL,)
        if random.random() < 0.2
        else ()
    )
    tokens = tuple(NAME if token in unknown else token for token in tokens)
    if len(tokens) > 8 and random.random() < 0.3:
        tokens = tuple(
            token
            for token in tokens
            if token <= CREDENTIAL_PATH or random.random() > 0.06
        )
    if random.random() < 0.15:
        added, room = random.choice(padding)[1:], MAX_TOKENS - 1 - len(tokens)
        tokens = (
            added[:room] + tokens if random.random() < 0.5 else tokens + added[:room]
        )
    return (position, *tokens)
