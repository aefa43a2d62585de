"""Trains the models in crates/analysis/data. See fit/README.md."""

import argparse
import random
from pathlib import Path

import torch

from . import (
    cases,
    examples,
    labels,
    measure,
    sources,
    text,
    thresholds,
    tools,
    vocabulary,
)

STEPS = ("vocabulary", "tools", "text")


def main() -> None:
    parser = argparse.ArgumentParser(prog="fit/retrain", description=__doc__)
    parser.add_argument(
        "corpus",
        type=Path,
        help="the folder with the files that fit/sources/catalogs.tsv lists",
    )
    parser.add_argument(
        "steps", nargs="*", help=f"any of {', '.join(STEPS)}; all of them by default"
    )
    parser.add_argument(
        "--measure",
        type=Path,
        metavar="BINARY",
        help="train nothing, and measure this binary instead",
    )
    parser.add_argument(
        "--split",
        choices=("validation", "sealed"),
        default="validation",
        help="the data to measure on",
    )
    arguments = parser.parse_args()
    steps = arguments.steps or STEPS
    if unknown := set(steps) - set(STEPS):
        parser.error(f"there is no step {unknown.pop()}")

    servers, documents = sources.servers(arguments.corpus), list(sources.documents())
    written = cases.read(arguments.corpus, servers)
    if arguments.measure:
        labelled, split = list(labels.tools(arguments.corpus, servers)), arguments.split
        written, servers = (
            [case for case in written if case.split == split],
            [one for one in servers if one.split == split],
        )
        measure.run(
            arguments.measure,
            written,
            servers,
            labelled,
            [one for one in documents if one.split == split],
        )
        return
    if "vocabulary" in steps:
        vocabulary.choose(written, servers, documents)
    vectors, added = vocabulary.vectors()
    if "tools" in steps:
        seed()
        found = (labels.tools(arguments.corpus, servers), labels.arguments(servers))
        definitions, parameters = (
            [case for case in kind if case.split != "sealed"] for kind in found
        )
        tools.export(
            tools.train(definitions, parameters, vectors), definitions, parameters
        )
    if "text" in steps:
        seed()
        training, validation = (
            examples.build(split, written, servers, documents)
            for split in ("train", "validation")
        )
        network = text.train_filter(training, vectors)
        encoder = text.train_encoder(training, network, vectors, added)
        thresholds.export(network, encoder, validation, written)


def seed() -> None:
    random.seed(0)
    torch.manual_seed(0)


if __name__ == "__main__":
    main()
