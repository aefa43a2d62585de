"""Trains the two networks that tell what a tool does, and what an argument is for."""

import random
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from . import pooled
from .labels import CLASSES, FLAGS, ROLES, Labelled
from .product import Tokens, tokenize, write_samples
from .weights import pad, save, step

EPOCHS = 26
BATCH_SIZE = 96
# This share of the tools gets the words of a harmless tool added.
MIXED = 0.25
Fields = list[Tokens]


def vary_tool(fields: Fields, others: list[Fields]) -> Fields:
    """A tool may be known by its name alone, have a name that says nothing, or have parameters that it does not use."""
    (name, summary, details, parameters), other, chance = (
        fields,
        random.choice(others),
        random.random(),
    )
    if chance < 0.1:
        return [name, (), (), () if chance < 0.05 else parameters]
    if chance < 0.2 and len(summary) > 3:
        name = ()
    elif chance < 0.3:
        name = random.choice(others)[2][:1] + name
    if random.random() < 0.2:
        details = () if random.random() < 0.7 else other[2]
    if random.random() < 0.2:
        parameters = parameters + other[3][:4] if random.random() < 0.7 else ()
    return [name, summary, details, parameters]


def vary_argument(fields: Fields, others: list[Fields]) -> Fields:
    """The guard and the review of code often know nothing but an argument's name."""
    (name, ending, description, tool), other = fields, random.choice(others)
    if not tool and random.random() < 0.5:
        return [name, ending[:1] + other[1][1:], (), other[3]]
    return [
        name,
        ending[:1] if random.random() < 0.3 else ending,
        *(() if random.random() < 0.35 else part for part in (description, tool)),
    ]


def run(network: pooled.Pooled, rows: Sequence[Fields]) -> Tensor:
    outputs: Tensor = network(*(pad(field) for field in zip(*rows, strict=True)))
    return outputs


def choice_loss(outputs: Tensor, letters: str, labels: list[str]) -> Tensor:
    return functional.cross_entropy(
        outputs[:, : len(letters)],
        torch.tensor([letters.index(label[0]) for label in labels]),
        label_smoothing=0.02,
    )


def tool_loss(outputs: Tensor, labels: list[str], is_mixed: list[bool]) -> Tensor:
    """Only the class of a mixed tool is known."""
    flags = torch.tensor([[float(flag in label) for flag in FLAGS] for label in labels])
    is_known = torch.tensor(is_mixed).logical_not().float()[:, None].expand_as(flags)
    of_flags = functional.binary_cross_entropy_with_logits(
        outputs[:, len(CLASSES) : len(CLASSES) + len(FLAGS)], flags, is_known
    )
    return choice_loss(outputs, CLASSES, labels) + 6 * of_flags


def mix(fields: Fields, harmless: Fields) -> Fields:
    """Adds all of a harmless tool but its verbs. The class must follow what a tool does, and not what it does it to."""
    name, summary = (
        own + added[1:] if own else ()
        for own, added in zip(fields[:2], harmless, strict=False)
    )
    return [
        name,
        summary,
        random.choice((fields, harmless))[2],
        fields[3] + harmless[3],
    ]


def sampler(
    cases: list[Labelled],
    weight: Callable[[Labelled], float],
    vary: Callable[[Fields, list[Fields]], Fields],
) -> Callable[[], tuple[list[Fields], list[str]]]:
    """Returns a function that draws one batch of varied cases, with their labels."""
    rows, weights = (
        read(cases),
        torch.tensor([weight(case) * case.weight for case in cases]),
    )

    def draw() -> tuple[list[Fields], list[str]]:
        chosen = torch.multinomial(weights, BATCH_SIZE, replacement=True).tolist()
        return [vary(rows[at], rows) for at in chosen], [
            cases[at].label for at in chosen
        ]

    return draw


def read(cases: list[Labelled]) -> list[Fields]:
    return [
        [tokens for _, _, tokens in fields]
        for fields in tokenize(case.request for case in cases)
    ]


def train(
    tools: list[Labelled], arguments: list[Labelled], vectors: Tensor
) -> tuple[pooled.Pooled, pooled.Pooled]:
    pooling = pooled.Pooling(vectors, 4096, 0.3, noise=0.3)
    of_tools, of_arguments = (
        pooled.Pooled(pooling, 4, 96, 16),
        pooled.Pooled(pooling, 4, 48, 12),
    )
    optimizer = pooled.optimizer([of_tools, of_arguments], 0.004)
    # Powers and destructive tools are rare, and flags are easy.
    draw_tools = sampler(
        tools, lambda case: 2.0 if set(case.label) & set("dXWFBQMS") else 1.0, vary_tool
    )
    draw_arguments = sampler(
        arguments,
        lambda case: (
            0.1 if case.request["argument"]["kind"] in ("boolean", "enum") else 1.0
        ),
        vary_argument,
    )
    harmless = read(
        [
            case
            for case in tools
            if case.label[0] == "s" and set(case.label) <= set("sUP")
        ]
    )
    steps = EPOCHS * len(tools) // BATCH_SIZE
    for index in range(steps):
        (rows, labels), (names, roles) = draw_tools(), draw_arguments()
        is_mixed = [random.random() < MIXED for _ in rows]
        rows = [
            mix(row, random.choice(harmless)) if mixed else row
            for row, mixed in zip(rows, is_mixed, strict=True)
        ]
        loss = tool_loss(run(of_tools, rows), labels, is_mixed) + 0.5 * choice_loss(
            run(of_arguments, names), ROLES, roles
        )
        step(optimizer, loss, index / steps)
    return of_tools.eval(), of_arguments.eval()


def export(
    networks: tuple[pooled.Pooled, pooled.Pooled],
    tools: list[Labelled],
    arguments: list[Labelled],
) -> None:
    save(
        "tools",
        networks[0].pooling.round()
        | networks[0].round("tools")
        | networks[1].round("arguments"),
    )
    for name, network, cases in (
        ("tools", networks[0], tools),
        ("arguments", networks[1], arguments),
    ):
        samples = random.sample([case for case in cases if not case.is_real], 100)
        write_samples(
            name,
            [case.request for case in samples],
            run(network, read(samples)).tolist(),
        )
