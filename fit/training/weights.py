"""What all models share: batches, the training step, and the rounding of weights to the form that the product reads."""

from collections.abc import Callable, Iterator, Sequence

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from .product import DATA, Tokens

BLOCK = 32


def pad(rows: Sequence[Tokens]) -> Tensor:
    length = max(1, *map(len, rows))
    return torch.tensor([row + (0,) * (length - len(row)) for row in rows])


def batches(lengths: Sequence[int], size: int, mixed: int = 40) -> Iterator[list[int]]:
    """Yields the indexes in a random order, with rows of similar lengths together so that little is padded."""
    order, found = torch.randperm(len(lengths)).tolist(), []
    for start in range(0, len(order), size * mixed):
        group = sorted(order[start : start + size * mixed], key=lengths.__getitem__)
        found += [group[at : at + size] for at in range(0, len(group), size)]
    return (found[index] for index in torch.randperm(len(found)).tolist())


def predict(
    model: Callable[[Tensor], Tensor], rows: Sequence[Tokens], size: int = 128
) -> Tensor:
    order = sorted(range(len(rows)), key=lambda index: len(rows[index]))
    with torch.no_grad():
        outputs = [
            model(pad([rows[index] for index in order[at : at + size]]))
            for at in range(0, len(rows), size)
        ]
    return torch.cat(outputs)[torch.tensor(order).argsort()]


def step(optimizer: torch.optim.Optimizer, loss: Tensor, progress: float) -> None:
    """The learning rate rises over the first twentieth of the training, and then falls to zero."""
    for group in optimizer.param_groups:
        group["lr"] = group.setdefault("highest_lr", group["lr"]) * min(
            progress * 20, 1 - progress
        )
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    nn.utils.clip_grad_norm_(
        [weight for group in optimizer.param_groups for weight in group["params"]], 1.0
    )
    optimizer.step()


def in_blocks(weight: Tensor) -> Tensor:
    """Puts the weights in the order that crates/neural/src/multiply.rs describes."""
    filled = nn.functional.pad(weight, (0, 0, 0, -len(weight) % BLOCK))
    return filled.unflatten(1, (-1, 2)).unflatten(0, (-1, BLOCK)).transpose(1, 2)


def round_linear(name: str, layer: nn.Linear) -> dict[str, Tensor]:
    """Rounds the layer's weights to eight bits in place, and returns them as they are stored."""
    scale = layer.weight.detach().abs().amax(dim=1, keepdim=True).clamp(min=1e-8) / 127
    whole = (layer.weight.detach() / scale).round()
    layer.weight.data = whole * scale
    return {
        f"{name}.weight": in_blocks(whole.to(torch.int8)),
        f"{name}.scale": scale.flatten(),
        f"{name}.bias": layer.bias.detach(),
    }


def select_outputs(layer: nn.Linear, outputs: Sequence[tuple[int, float]]) -> nn.Linear:
    """Returns a layer with each chosen output of `layer`, less its threshold."""
    selected, rows = (
        nn.Linear(layer.in_features, len(outputs)),
        [row for row, _ in outputs],
    )
    selected.weight.data = layer.weight.detach()[rows]
    selected.bias.data = layer.bias.detach()[rows] - torch.tensor(
        [threshold for _, threshold in outputs]
    )
    return selected


def save(name: str, tensors: dict[str, Tensor]) -> None:
    save_file(
        {key: tensor.contiguous() for key, tensor in tensors.items()},
        DATA / f"{name}.safetensors",
    )
