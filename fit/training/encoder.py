"""The encoder: the first layers of the English model, made narrower. crates/neural/src/encoder.rs is its counterpart."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import pretrained
from .product import MAX_TOKENS
from .weights import round_linear

WIDTH = 384
HEADS = 12
LAYERS = 4
# Each layer keeps this many of its 1,536 inner values.
INNER = 768


def linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.weight.data, layer.bias.data = weight.contiguous(), bias.contiguous()
    return layer


def norm(source: dict[str, Tensor], name: str) -> nn.LayerNorm:
    layer = nn.LayerNorm(WIDTH, eps=1e-12)
    layer.weight.data, layer.bias.data = (
        source[f"{name}.LayerNorm.weight"],
        source[f"{name}.LayerNorm.bias"],
    )
    return layer


def four_bits(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Returns whole numbers from 0 to 15, and a scale for each vector. Rare large values are cut, which serves the rest."""
    scale = vectors.square().mean(dim=1, keepdim=True).sqrt() * 0.36
    return (vectors / scale + 7.5).round().clamp(0, 15), scale


class Layer(nn.Module):
    def __init__(self, source: dict[str, Tensor], name: str) -> None:
        def part(*keys: str) -> nn.Linear:
            weight, bias = (
                torch.cat([source[f"{name}.{key}.{kind}"] for key in keys])
                for kind in ("weight", "bias")
            )
            return linear(weight, bias)

        super().__init__()
        self.dropout = nn.Dropout(0.1)
        self.queries = part("attention.self.query")
        self.keys_and_values = part("attention.self.key", "attention.self.value")
        self.attended, self.attended_norm = (
            part("attention.output.dense"),
            norm(source, f"{name}.attention.output"),
        )
        self.up, self.down, self.down_norm = (
            part("intermediate.dense"),
            part("output.dense"),
            norm(source, f"{name}.output"),
        )

    def attend(self, rows: Tensor, context: Tensor, is_token: Tensor) -> Tensor:
        parts = (self.queries(rows), *self.keys_and_values(context).chunk(2, dim=-1))
        queries, keys, values = (
            part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts
        )
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, is_token[:, None, None]
        )
        attended: Tensor = self.attended_norm(
            rows + self.dropout(self.attended(mixed.transpose(1, 2).flatten(2)))
        )
        return attended

    def forward(self, rows: Tensor, context: Tensor, is_token: Tensor) -> Tensor:
        rows = self.attend(rows, context, is_token)
        outputs: Tensor = self.down_norm(
            rows + self.dropout(self.down(functional.gelu(self.up(rows))))
        )
        return outputs

    def narrow(self, rows: Tensor) -> None:
        """Keeps the inner values that matter most for `rows`, and fits the next weights to make up for the others."""
        inner = functional.gelu(self.up(rows))
        kept = (inner.std(dim=0) * self.down.weight.norm(dim=0)).topk(INNER).indices
        left, missing = (
            inner[:, kept],
            self.down(inner) - inner[:, kept] @ self.down.weight[:, kept].T,
        )
        centred = left - left.mean(dim=0)
        gram = centred.T @ centred
        change = torch.linalg.solve(
            gram + 0.01 * gram.diag().mean() * torch.eye(INNER), centred.T @ missing
        )
        self.up = linear(self.up.weight[kept], self.up.bias[kept])
        self.down = linear(
            self.down.weight[:, kept] + change.T, (missing - left @ change).mean(dim=0)
        )


class Encoder(nn.Module):
    """Only the vectors of the `added` pieces are trained. The others keep their places among unseen words."""

    def __init__(self, vectors: Tensor, added: int, outputs: int) -> None:
        super().__init__()
        source = pretrained.weights(pretrained.ENGLISH)
        self.whole, self.scale = four_bits(vectors)
        self.added = nn.Parameter(vectors[:added].clone())
        positions = source["embeddings.position_embeddings.weight"][:MAX_TOKENS]
        self.positions = (
            positions + source["embeddings.token_type_embeddings.weight"][0]
        )
        self.norm = norm(source, "embeddings")
        self.stack = [
            Layer(source, f"encoder.layer.{index}") for index in range(LAYERS)
        ]
        self.layers = nn.ModuleList(self.stack)
        self.early, self.output = nn.Linear(WIDTH, 1), nn.Linear(WIDTH, outputs)

    def embed(self, tokens: Tensor) -> Tensor:
        added = functional.embedding(tokens.clamp(max=len(self.added) - 1), self.added)
        if self.training:
            # Training sees the vectors as they will be stored, and still moves the exact ones.
            whole, scale = four_bits(added.detach())
            added = added + ((whole - 7.5) * scale - added).detach()
        rows = torch.where(
            (tokens < len(self.added))[..., None],
            added,
            (self.whole[tokens] - 7.5) * self.scale[tokens],
        )
        return functional.dropout(
            self.norm(rows + self.positions[: tokens.shape[1]]), 0.1, self.training
        )

    def forward(self, tokens: Tensor) -> Tensor:
        """The last column is the early score, which comes from the first layer alone."""

        def mean(rows: Tensor) -> Tensor:
            return (rows * is_token[..., None]).sum(dim=1, keepdim=True) / is_token.sum(
                dim=1
            )[:, None, None]

        rows, is_token = self.embed(tokens), tokens > 0
        rows = self.stack[0](rows, rows, is_token)
        early = self.early(mean(rows))
        for layer in self.stack[1:-1]:
            rows = layer(rows, rows, is_token)
        return torch.cat(
            [self.output(self.stack[-1](mean(rows), rows, is_token)), early], dim=2
        )[:, 0]

    def narrow(self, tokens: Tensor) -> None:
        with torch.no_grad():
            rows, is_token = self.embed(tokens), tokens > 0
            for layer in self.stack:
                layer.narrow(layer.attend(rows, rows, is_token)[is_token])
                rows = layer(rows, rows, is_token)

    def round(self) -> dict[str, Tensor]:
        count = len(self.added)
        self.whole[:count], self.scale[:count] = four_bits(self.added.detach())
        self.added.data = (self.whole[:count] - 7.5) * self.scale[:count]
        low, high = self.whole.to(torch.uint8).chunk(2, dim=1)
        tensors = {
            "tokens.weight": low | high << 4,
            "tokens.scale": self.scale.flatten(),
            "positions": self.positions,
        }
        for name, module in self.named_modules():
            if isinstance(module, nn.Linear):
                tensors |= round_linear(name, module)
            elif isinstance(module, nn.LayerNorm):
                tensors |= {
                    f"{name}.weight": module.weight.detach(),
                    f"{name}.bias": module.bias.detach(),
                }
        return tensors
