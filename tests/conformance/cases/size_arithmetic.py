"""Arithmetic on dynamic sizes."""

import torch

from conformance.operators.declare import case

sizes = {"args": torch.randn(4, 6), "dynamic_shapes": "auto", "other_args": torch.randn(3, 9)}

case("count", lambda x: x / torch.ops.aten.sym_numel(x), **sizes)
case("difference", lambda x: x * (x.shape[1] - x.shape[0]), **sizes)
case("quotient", lambda x: x[:, : x.shape[1] // 2] + 1, **sizes)
