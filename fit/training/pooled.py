"""The cheap network. crates/neural/src/pooled.rs is its counterpart in the product."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import pretrained
from .weights import round_linear

WIDTH = 32
UNIT = 1 / 32


class Pooling(nn.Module):
    """A token's vector is a function of its pretrained vector, so that words unseen in training have a meaning too."""

    def __init__(
        self, vectors: Tensor, pairs: int, dropout: float, noise: float = 0.0
    ) -> None:
        super().__init__()
        self.meanings = pretrained.directions(vectors) * vectors.shape[1] ** 0.5
        self.projection = nn.Sequential(
            nn.Dropout(noise),
            nn.Linear(vectors.shape[1], 96),
            nn.GELU(),
            nn.Linear(96, WIDTH),
        )
        self.tokens = nn.Parameter(torch.zeros(len(vectors), WIDTH))
        self.pairs = nn.Parameter(torch.zeros(pairs, WIDTH))
        self.dropout = dropout
        self.is_rounded = False

    def forward(self, tokens: Tensor) -> Tensor:
        previous, is_token = functional.pad(tokens, (1, -1)), (tokens > 0)[..., None]
        own = functional.embedding(tokens, self.tokens)
        own = own + functional.embedding(
            (previous * 7919 + tokens) % len(self.pairs), self.pairs
        )
        if self.training:
            own = own * (torch.rand(*tokens.shape, 1) > self.dropout)
            is_token = is_token & (torch.rand(*tokens.shape, 1) > self.dropout / 4)
        if not self.is_rounded:
            distinct, places = torch.unique(tokens, return_inverse=True)
            own = own + functional.embedding(
                places, self.projection(self.meanings[distinct])
            )
        own = own * is_token
        return torch.cat(
            [own.amax(dim=1).relu(), own.sum(dim=1) / is_token.sum(dim=1).clamp(min=1)],
            dim=1,
        )

    def round(self) -> dict[str, Tensor]:
        tables = {
            "tokens": self.tokens + self.projection(self.meanings),
            "pairs": self.pairs,
        }
        whole = {
            name: (table.detach() / UNIT).round().clamp(-127, 127)
            for name, table in tables.items()
        }
        self.tokens.data, self.pairs.data, self.is_rounded = (
            whole["tokens"] * UNIT,
            whole["pairs"] * UNIT,
            True,
        )
        return {name: table.to(torch.int8) for name, table in whole.items()}


class Pooled(nn.Module):
    def __init__(
        self, pooling: Pooling, fields: int, hidden: int, outputs: int
    ) -> None:
        super().__init__()
        self.pooling = pooling
        self.hidden = nn.Linear(fields * 2 * WIDTH, hidden)
        self.output = nn.Linear(hidden, outputs)

    def forward(self, *fields: Tensor) -> Tensor:
        pooled = functional.dropout(
            torch.cat([self.pooling(field) for field in fields], dim=1),
            0.1,
            self.training,
        )
        outputs: Tensor = self.output(self.hidden(pooled).relu())
        return outputs

    def round(self, name: str) -> dict[str, Tensor]:
        return round_linear(f"{name}.hidden", self.hidden) | round_linear(
            f"{name}.output", self.output
        )


def optimizer(networks: Sequence[Pooled], rate: float) -> torch.optim.Optimizer:
    return torch.optim.AdamW(
        nn.ModuleList(networks).parameters(), lr=rate, weight_decay=0.1, fused=True
    )
