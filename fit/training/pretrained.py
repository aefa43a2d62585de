"""Downloads the two public models that training starts from. Both are under the Apache 2.0 licence."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

ENGLISH = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
)
# This one only tells which English words a foreign word is close to.
MULTILINGUAL = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
)


def file(model: tuple[str, str], name: str) -> Path:
    return Path(hf_hub_download(model[0], name, revision=model[1]))


def weights(model: tuple[str, str]) -> dict[str, Tensor]:
    return dict(load_file(file(model, "model.safetensors")))


def word_vectors(model: tuple[str, str]) -> Tensor:
    return weights(model)["embeddings.word_embeddings.weight"]


def directions(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors - torch.mean(vectors, dim=0), dim=1)
