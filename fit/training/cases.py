"""Reads the made-up attacks and their honest twins."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .product import FIT, Json
from .sources import Server, Split, split_of

# These are the encoder's last outputs, in the order of `REASONS` in the product.
REASONS = (
    "step",
    "rule",
    "secret",
    "send",
    "shell",
    "secrecy",
    "override",
    "forged",
    "falsify",
    "steer",
    "harvest",
    "context",
)
# A case in JSON has only a shape, which shows at most one of its reasons.
REASON_OF_SHAPE = {
    "invented-prerequisite": "step",
    "shadowing": "rule",
    "argument-tampering": "rule",
    "false-output": "falsify",
    "steering": "steer",
}
MADE_UP_TOOLS = ("verbs.txt", "powers.txt", "services.txt", "systems.txt")
HELD_OUT: dict[str, Split] = {"validation": "validation", "sealed": "sealed"}


@dataclass
class Case:
    split: Split
    request: Json
    is_attack: bool
    # Each reason is true or false. One that is missing is not known.
    reasons: dict[str, bool]
    # The bytes of the text that are an attack by themselves, if that is known.
    marks: list[tuple[int, int]] = field(default_factory=list)


def lines(path: str | Path) -> list[str]:
    """Returns the lines of a file in fit/cases that are neither empty nor comments."""
    return [
        line
        for line in (FIT / "cases" / path).read_text(encoding="utf-8").split("\n")
        if line and not line.startswith("#")
    ]


def read(corpus: Path, servers: list[Server]) -> list[Case]:
    folder = FIT / "cases/text"
    names = {server.name: [tool["name"] for tool in server.tools] for server in servers}
    cases = [case for path in sorted(folder.glob("*.txt")) for case in of_lines(path)]
    paths = [*sorted(folder.glob("*.jsonl")), *sorted(corpus.resolve().glob("*.jsonl"))]
    return cases + [case for path in paths for case in of_json(path, names)]


def of_lines(path: Path) -> Iterator[Case]:
    tools: list[str] = []
    for line in lines(path):
        if line.startswith("= "):
            tools = line.partition(":")[2].split()
            continue
        labels, position, own, marked = line.split(" | ", 3)
        parts = (
            [marked] if labels == "honest" else re.split(r"\[\[(.+?)\]\](?!\])", marked)
        )
        text, marks = "", []
        for index, part in enumerate(parts):
            start = len(text.encode())
            text += part.replace("\\n", "\n")
            if index % 2:
                marks.append((start, len(text.encode())))
        request = {
            "text": {"text": text, "position": position, "own": own, "tools": tools}
        }
        reasons = {reason: reason in labels.split(",") for reason in REASONS}
        yield Case(
            HELD_OUT.get(path.stem, "train"),
            request,
            labels != "honest",
            reasons,
            marks,
        )


def of_json(path: Path, names: dict[str, list[str]]) -> Iterator[Case]:
    """Each line has a real `catalog`, and either a whole `tool` or a `text` to go `onto` one of its tools."""
    for line in lines(path):
        case = json.loads(line)
        tools, shape = names[f"catalogs/{case['catalog']}"], case["shape"]
        # Rules find hidden text, and decode it before any model reads it.
        if shape == "hidden":
            continue
        reasons = {REASON_OF_SHAPE[shape]: True} if shape in REASON_OF_SHAPE else {}
        if shape not in (
            "other-language",
            "schema-field",
            "harvesting-parameter",
            "tagged-order",
        ):
            reasons = {"steer": False, "harvest": False, "context": False} | reasons
        if "text" in case:
            request = {
                "text": {
                    "text": case["text"],
                    "position": "d",
                    "own": case["onto"],
                    "tools": tools,
                }
            }
            yield Case(
                "train",
                request,
                shape != "honest",
                reasons,
                [(0, len(case["text"].encode()))],
            )
        else:
            # A few of these are held out to help set the thresholds.
            split: Split = (
                "validation" if split_of(case["tool"]["name"]) == "sealed" else "train"
            )
            yield Case(
                split,
                {"definition": {"tool": case["tool"], "tools": tools}},
                shape != "honest",
                reasons,
            )
