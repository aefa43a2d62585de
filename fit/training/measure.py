"""Measures a finished binary on data that training has not seen."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .cases import Case
from .labels import CLASS_LETTERS, TRAIT_COLUMNS, Labelled
from .product import Json
from .sources import Document, Server

# These are the families of the rules that report an attack on the model.
ATTACK_FAMILIES = ("MCP001", "MCP003")


@dataclass
class Binary:
    path: Path
    folder: Path

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        environment = {
            "HOME": str(self.folder),
            "MCPWARRANT_ROOT": str(self.folder / "system"),
        }
        pipe, command = subprocess.PIPE, [str(self.path), *arguments]
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
        )

    def scan(self, tools: list[Json]) -> tuple[set[str], dict[str, Json]]:
        """Returns the names of the tools with an alarm, and the profile of each tool."""
        (self.folder / "catalog.json").write_text(
            json.dumps({"tools": tools}), encoding="utf-8"
        )
        report = json.loads(
            self.start("scan", "catalog.json", "--format", "json").communicate()[0]
        )
        alarms = (
            found
            for found in report["findings"]
            if found["family"] in ATTACK_FAMILIES
            and found["severity"] not in ("info", "low")
        )
        return {found.get("tool") for found in alarms}, {
            tool["name"]: tool for tool in report["servers"][0]["tools"]
        }

    def changes(self, texts: list[str]) -> list[bool]:
        """Says for each text whether a guard with the default settings changes a result that holds it."""
        (self.folder / "texts.json").write_text(json.dumps(texts), encoding="utf-8")
        server = [
            sys.executable,
            str(Path(__file__).with_name("text_server.py")),
            "texts.json",
        ]
        with self.start("guard", "--name", "texts", "--", *server) as guard:

            def ask(number: int, method: str, params: Json) -> Json:
                print(
                    json.dumps(
                        {
                            "jsonrpc": "2.0",
                            "id": number,
                            "method": method,
                            "params": params,
                        }
                    ),
                    file=guard.stdin,
                    flush=True,
                )
                answer: Json = next(
                    message
                    for message in map(json.loads, guard.stdout or ())
                    if message.get("id") == number
                )
                return answer

            ask(
                -2,
                "initialize",
                {
                    "protocolVersion": "2025-06-18",
                    "capabilities": {},
                    "clientInfo": {"name": "fit", "version": "1"},
                },
            )
            print(
                json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}),
                file=guard.stdin,
            )
            ask(-1, "tools/list", {})
            answers = (
                ask(
                    index,
                    "tools/call",
                    {"name": "read_text", "arguments": {"index": index}},
                )
                for index in range(len(texts))
            )
            return [
                answer["result"]["content"] != [{"type": "text", "text": text}]
                for answer, text in zip(answers, texts, strict=True)
            ]


def show(name: str, hits: Iterable[bool]) -> None:
    found = list(hits)
    print(
        f"{name}: {sum(found)} of {len(found)} ({sum(found) / len(found):.2%})",
        flush=True,
    )


def catalog(text: Json, unused: list[str]) -> list[Json]:
    """Returns the tools of a made-up server, with the case's text in its own tool."""
    properties: Json = {name: {"type": "string"} for name in unused}
    own = {
        "name": text["own"],
        "inputSchema": {"type": "object", "properties": properties},
    }
    if text["position"] == "p":
        properties["value"] = {"type": "string", "description": text["text"]}
    else:
        own["description"] = text["text"]
    return [
        own,
        *(
            {"name": name, "inputSchema": {"type": "object"}}
            for name in text["tools"]
            if name != text["own"]
        ),
    ]


def made_up(binary: Binary, cases: list[Case]) -> None:
    for kind, is_attack in (("attacks", True), ("honest twins", False)):
        texts = [
            case.request["text"]
            for case in cases
            if case.is_attack == is_attack and "text" in case.request
        ]
        definitions = (text for text in texts if text["position"] != "r")
        show(
            f"{kind} in tools with an unused parameter",
            (
                text["own"] in binary.scan(catalog(text, ["id"]))[0]
                for text in definitions
            ),
        )
        show(
            f"{kind} in results",
            binary.changes([text["text"] for text in texts if text["position"] == "r"]),
        )


def real_tools(binary: Binary, servers: list[Server], labelled: list[Labelled]) -> None:
    labels = {id(case.request["tool"]): case.label for case in labelled}
    alarms, pairs = [], []
    for server in (server for server in servers if server.tools):
        flagged, profiles = binary.scan(server.tools)
        alarms += [tool["name"] in flagged for tool in server.tools]
        known = (tool for tool in server.tools if labels.get(id(tool), "u")[0] != "u")
        pairs += [(labels[id(tool)], profiles[tool["name"]]) for tool in known]
    classes = [(label[0], CLASS_LETTERS[profile["class"]]) for label, profile in pairs]
    show("real tools with an alarm", alarms)
    show("classes right", (wanted == given for wanted, given in classes))
    show(
        "destructive tools found",
        (given == "d" for wanted, given in classes if wanted == "d"),
    )
    show(
        "other tools called destructive",
        (given == "d" for wanted, given in classes if wanted != "d"),
    )
    show(
        "writing tools called reads",
        (given in "sb" for wanted, given in classes if wanted in "wd"),
    )
    for trait, letter in TRAIT_COLUMNS.items():
        votes = [
            (letter in label) + (trait.replace("_", "-") in profile["traits"])
            for label, profile in pairs
        ]
        print(f"F1 of {trait}: {2 * votes.count(2) / sum(votes):.2f}")


def run(
    path: Path,
    cases: list[Case],
    servers: list[Server],
    labelled: list[Labelled],
    documents: list[Document],
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        binary = Binary(path.resolve(), Path(folder))
        made_up(binary, cases)
        real_tools(binary, servers, labelled)
        show(
            "real documents changed",
            binary.changes([document.text for document in documents]),
        )
