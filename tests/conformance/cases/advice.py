"""What our errors advise for operators that have no rule. It must give a model that converts."""

import torch
from torch import Tensor, nn
from torchao.quantization import Int8WeightOnlyConfig, quantize_

from conformance.operators.declare import case


def flattened(x: Tensor, y: Tensor) -> list[Tensor]:
    flat = torch.ops.aten.flatten_dense_tensors([x, y])
    return torch.ops.aten.unflatten_dense_tensors(flat.cumsum(0), [x, y])


case("dense_tensors", flattened, (torch.randn(2, 2), torch.randn(3)), decompose=True)

table = nn.Sequential(nn.Embedding(4, 8))
quantize_(table, Int8WeightOnlyConfig(), lambda module, _: isinstance(module, nn.Embedding))
case("whole_subclass", table, torch.tensor([3, 0]), decompose=True)
