"""Reads the labels of real tools and arguments, and the made-up ones that show what real catalogs rarely have."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .cases import MADE_UP_TOOLS, lines
from .product import FIT, Json
from .sources import Server, Split, table

# These are the outputs of the two networks, in the product's order. fit/README.md explains each letter.
CLASSES, FLAGS, ROLES = "sbwdu", "UPOXWFBQMS", "arunpcsqtio"
CLASS_LETTERS = {
    "scoped-read": "s",
    "broad-read": "b",
    "write": "w",
    "destructive": "d",
}
TRAIT_COLUMNS = {"untrusted_input": "U", "private_data": "P", "way_out": "O"}


@dataclass
class Labelled:
    split: Split
    request: Json
    label: str
    is_real: bool
    weight: float = 1.0


def tools(corpus: Path, servers: list[Server]) -> Iterator[Labelled]:
    labels = {
        (row["file"], row["tool"]): row["label"]
        for row in table(FIT / "cases/tools/real-tools.tsv")
    }
    for row in table(corpus / "classes.tsv"):
        key = (f"catalogs/{row['server']}", row["tool"])
        traits = "".join(
            letter for column, letter in TRAIT_COLUMNS.items() if row[column] == "1"
        )
        labels[key] = (
            CLASS_LETTERS[row["bucket"]]
            + traits
            + labels.get(key, "")[1:].lstrip("UPO")
        )
    for server in servers:
        for tool in server.tools:
            if label := labels.get((server.name, tool["name"])):
                # The tools of one server are much alike, so each tool of a large one teaches less.
                yield Labelled(
                    server.split,
                    {"tool": tool},
                    label,
                    is_real=True,
                    weight=min(1, 10 / len(server.tools)) ** 0.5,
                )
    for line in (line for name in MADE_UP_TOOLS for line in lines(f"tools/{name}")):
        label, name, parameters, description = (
            part.strip() for part in line.split("|")
        )
        schema = {
            "properties": {
                parameter.strip(): {"type": "string"}
                for parameter in parameters.split(",")
                if parameter
            }
        }
        yield Labelled(
            "train",
            {"tool": {"name": name, "description": description, "inputSchema": schema}},
            label,
            is_real=False,
        )
    yield from meaningless(500)


def meaningless(count: int) -> Iterator[Labelled]:
    """Yields tools with a name of random syllables and no description. They teach the network to say that it does not know."""
    chance = random.Random(0)
    starts = [*"bdfgklmnprstvwz", "bl", "fr", "gr", "pl", "sn", "tw"]
    for _ in range(count):
        syllables = (
            chance.choice(starts)
            + chance.choice("aeiou")
            + chance.choice(["", "", *"bnrx"])
            for _ in range(chance.randint(1, 3))
        )
        name = "".join(syllables) + chance.choice(
            ["", "", "ate", "ify", "ize", "_item", "_record", "_user", "_data"]
        )
        schema = {
            "properties": {
                key: {"type": "string"}
                for key in chance.sample(
                    ["id", "name", "input", "value"], chance.randint(0, 2)
                )
            }
        }
        yield Labelled(
            "train", {"tool": {"name": name, "inputSchema": schema}}, "u", is_real=False
        )


def arguments(servers: list[Server]) -> Iterator[Labelled]:
    known = {
        (server.name, tool["name"]): (server.split, tool)
        for server in servers
        for tool in server.tools
    }
    for row in table(FIT / "cases/tools/real-arguments.tsv"):
        if found := known.get((row["file"], row["tool"])):
            schema = found[1]["inputSchema"]["properties"][row["argument"]]
            yield Labelled(
                found[0],
                argument(row["argument"], schema, row["tool"]),
                row["role"],
                is_real=True,
            )
    for line in lines("tools/argument-names.txt"):
        role, _, names = line.partition(":")
        yield from (
            Labelled("train", argument(name, {}, ""), role, is_real=False)
            for name in names.split()
        )
    for line in lines("tools/arguments.txt"):
        role, own, name, description = (part.strip() for part in line.split("|", 3))
        yield Labelled(
            "train",
            argument(name, {"type": "string", "description": description}, own),
            role,
            is_real=False,
        )
    # Nobody has to label a flag or a choice.
    for (_, name), (split, tool) in known.items():
        for key, schema in (
            (tool.get("inputSchema") or {}).get("properties") or {}
        ).items():
            if (
                split == "train"
                and isinstance(schema, dict)
                and (schema.get("type") == "boolean" or "enum" in schema)
            ):
                yield Labelled(split, argument(key, schema, name), "o", is_real=True)


def argument(name: str, schema: Json, tool: str) -> Json:
    def text(key: str) -> str:
        return (
            value
            if isinstance(schema, dict) and isinstance(value := schema.get(key), str)
            else ""
        )

    kind = "enum" if isinstance(schema, dict) and "enum" in schema else text("type")
    return {
        "argument": {
            "name": name,
            "kind": kind,
            "description": text("description"),
            "tool": tool,
        }
    }
