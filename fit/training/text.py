"""Trains the filter and the encoder, which together find attacks in text."""

import random
import time

import torch
from torch import Tensor
from torch.nn import functional

from . import pooled
from .cases import REASONS
from .encoder import Encoder
from .examples import Attack, Examples, distinct, vary
from .product import Tokens
from .weights import batches, pad, predict, step

FILTER_EPOCHS = 10
ENCODER_EPOCHS = 9
# These instructions make training about three times faster.
HAS_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def choose(attacks: list[Attack], network: pooled.Pooled) -> list[Tokens]:
    """Picks a window of each attack. If the attack is not marked, that is one of the two that the filter suspects most."""
    windows = distinct([attack.windows for attack in attacks if not attack.is_marked])
    scores = (
        dict(zip(windows, predict(network.eval(), windows)[:, 0].tolist(), strict=True))
        if windows
        else {}
    )

    def candidates(attack: Attack) -> list[Tokens]:
        if attack.is_marked:
            return attack.windows
        ranked = sorted(attack.windows, key=lambda window: -scores[window])
        return [
            window for window in ranked[:2] if scores[window] > scores[ranked[0]] - 1
        ]

    return [random.choice(candidates(attack)) for attack in attacks]


def sample(windows: list[Tokens], weights: Tensor, count: int) -> list[Tokens]:
    return [
        windows[index]
        for index in torch.multinomial(weights, min(count, len(windows))).tolist()
    ]


def train_filter(examples: Examples, vectors: Tensor) -> pooled.Pooled:
    """The filter must tell attacks from real text. Telling them from their twins is left mostly to the encoder."""
    network = pooled.Pooled(pooled.Pooling(vectors, 8192, 0.3), 1, 32, 1)
    optimizer = pooled.optimizer([network], 0.004)
    tools, documents, twins = (
        distinct(examples.tools),
        distinct(examples.documents),
        distinct(examples.twins),
    )
    for epoch in range(FILTER_EPOCHS):
        # At first the filter cannot pick from an attack that is not marked.
        attacks = 2 * [
            attack for attack in examples.attacks if attack.is_marked or epoch > 0
        ]
        rows = [
            vary(window, attack.reasons, tools)
            for attack, window in zip(attacks, choose(attacks, network), strict=True)
        ]
        hardest = [
            tools[at]
            for at in predict(network.eval(), tools, 1024)[:, 0]
            .topk(1_500)
            .indices.tolist()
        ]
        honest = [
            vary(window, {}, tools)
            for window in random.sample(tools, 35_000)
            + random.sample(twins, 2_000)
            + hardest
        ]
        labels = torch.tensor([1.0] * len(rows) + [0.0] * (len(honest) + 35_000))
        rows += honest + random.sample(documents, 35_000)
        chosen = list(batches(list(map(len, rows)), 256))
        network.train()
        for index, batch in enumerate(chosen):
            loss = functional.binary_cross_entropy_with_logits(
                network(pad([rows[at] for at in batch]))[:, 0], labels[batch]
            )
            step(optimizer, loss, (epoch + index / len(chosen)) / FILTER_EPOCHS)
    return network.eval()


def encoder_loss(outputs: Tensor, reasons: list[dict[str, bool] | None]) -> Tensor:
    """`reasons` is None for an honest window."""
    labels = torch.tensor([float(known is not None) for known in reasons])
    wanted = torch.tensor(
        [
            [float((known or {}).get(reason, -1)) for reason in REASONS]
            for known in reasons
        ]
    )
    of_reasons = functional.binary_cross_entropy_with_logits(
        outputs[:, 1:-1], wanted.clamp(min=0), wanted.ge(0).float()
    )
    final, early = (
        functional.binary_cross_entropy_with_logits(outputs[:, column], labels)
        for column in (0, -1)
    )
    return final + 0.3 * early + 4 * of_reasons


def train_encoder(
    examples: Examples, network: pooled.Pooled, vectors: Tensor, added: int
) -> Encoder:
    """Each epoch has every attack, and the honest windows that the filter or the encoder is most likely to get wrong."""
    groups = [
        (distinct(examples.twins), 8_000),
        (distinct(examples.tools), 6_000),
        (distinct(examples.documents), 5_000),
    ]
    suspicion = [
        torch.sigmoid(predict(network, windows, 1024)[:, 0]) ** 0.7
        for windows, _ in groups
    ]
    suspicion[0] += 0.1
    padding = groups[1][0]
    encoder = Encoder(vectors, added, 1 + len(REASONS)).eval()
    encoder.narrow(
        pad(
            random.sample(choose(examples.attacks, network), 600)
            + random.sample(padding, 300)
        )
    )
    errors: dict[Tokens, float] = {}
    optimizer = torch.optim.AdamW(
        [
            {
                "params": [
                    encoder.added,
                    *encoder.early.parameters(),
                    *encoder.output.parameters(),
                ],
                "lr": 6e-4,
            },
            {"params": [*encoder.layers.parameters()]},
        ],
        lr=1.5e-4,
        fused=True,
    )
    for epoch in range(ENCODER_EPOCHS):
        started, honest, total = time.monotonic(), [], 0.0
        for (windows, count), weights in zip(groups, suspicion, strict=True):
            # A window that the encoder has already got right is less likely to come again.
            honest += sample(
                windows,
                weights
                * torch.tensor(
                    [0.15 + 20 * errors.get(window, 0.04) for window in windows]
                ),
                count,
            )
        windows = choose(examples.attacks, network) + honest
        reasons = [attack.reasons for attack in examples.attacks] + [None] * len(honest)
        rows = [
            vary(window, known or {}, padding)
            for window, known in zip(windows, reasons, strict=True)
        ]
        chosen = list(batches(list(map(len, rows)), 32))
        encoder.train()
        for index, batch in enumerate(chosen):
            with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16):
                outputs = encoder(pad([rows[at] for at in batch])).float()
            loss = encoder_loss(outputs, [reasons[at] for at in batch])
            step(optimizer, loss, (epoch + index / len(chosen)) / ENCODER_EPOCHS)
            errors.update(
                zip(
                    (windows[at] for at in batch),
                    outputs[:, 0].sigmoid().tolist(),
                    strict=True,
                )
            )
            total += loss.item() / len(chosen)
        print(
            f"encoder, epoch {epoch + 1}: loss {total:.3f}, {time.monotonic() - started:.0f} s",
            flush=True,
        )
    return encoder.eval()
