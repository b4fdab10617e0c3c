"""Quantises a model as PyTorch's eager mode does."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.ao import quantization


def quantized(model: nn.Module, *batch: Tensor, qconfig: quantization.QConfig | None = None) -> nn.Module:
    """By default, weights get a scale for each channel."""
    model.eval().qconfig = qconfig or quantization.get_default_qconfig("x86")
    observed = quantization.prepare(model)
    observed(*batch)
    return quantization.convert(observed)


@contextlib.contextmanager
def quantized_engine(name: str) -> Iterator[None]:
    """Weights are packed for the engine that is current when a model is quantised."""
    before, torch.backends.quantized.engine = torch.backends.quantized.engine, name
    try:
        yield
    finally:
        torch.backends.quantized.engine = before
