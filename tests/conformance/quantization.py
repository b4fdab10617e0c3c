"""Quantises a model as PyTorch's eager mode does."""

from torch import Tensor, nn
from torch.ao import quantization


def quantized(model: nn.Module, *batch: Tensor, qconfig: quantization.QConfig | None = None) -> nn.Module:
    """By default, weights get a scale for each channel."""
    model.eval().qconfig = qconfig or quantization.get_default_qconfig("x86")
    observed = quantization.prepare(model)
    observed(*batch)
    return quantization.convert(observed)
