"""The operators of torch.onnx.ops."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.onnx import ops

from conformance.operators.declare import case, on_gpu


def rotated_attention(x: Tensor, angle: Tensor) -> Tensor:
    rotated = ops.rotary_embedding(x, angle.cos(), angle.sin())
    return ops.attention(rotated, rotated, x, is_causal=True)[0]


case("rotated_attention", rotated_attention, (torch.randn(1, 2, 3, 8), torch.randn(1, 3, 4)), opset=23)
case(
    "rotary_with_positions",
    lambda x, angle, at: ops.rotary_embedding(
        x, angle.cos(), angle.sin(), at, interleaved=True, num_heads=2, rotary_embedding_dim=4
    ),
    (torch.randn(1, 3, 12), torch.randn(5, 2), torch.tensor([[4, 0, 2]])),
)

PACKED = torch.randn(1, 2, 8), torch.randn(1, 2, 4), torch.randn(1, 2, 4)
PAST = torch.randn(1, 2, 3, 2), torch.randn(1, 2, 3, 2)
OPTIONS = {
    "bool_mask": (torch.tensor([[True, False, True, True, False], [False, True, True, True, True]]), {"scale": 0.3}),
    "float_mask": (torch.randn(2, 5), {"qk_matmul_output_mode": 1}),
    "capped": (torch.randn(2, 5), {"softcap": 1.5, "qk_matmul_output_mode": 2}),
    "causal": (None, {"is_causal": True}),
    "weights": (None, {"is_causal": True, "qk_matmul_output_mode": 3, "softmax_precision": 11}),
}
for name, (mask, options) in OPTIONS.items():

    def attend(*x: Tensor, mask: Tensor | None = mask, options: dict = options) -> tuple[Tensor, ...]:
        return ops.attention(*x[:3], mask, *x[3:], q_num_heads=4, kv_num_heads=2, **options)

    case(f"attention_{name}", attend, PACKED + PAST)


def symbolic(x: Tensor) -> tuple[Tensor, ...]:
    like = {"dtype": x.dtype, "shape": x.shape}
    return (
        ops.symbolic("Celu", (x,), {"alpha": 2.0}, version=18, **like),
        ops.symbolic("Gelu", (x,), {"approximate": "tanh"}, **like),
        ops.symbolic("Clip", (x, None, torch.tensor(0.5)), **like),
        ops.symbolic("com.microsoft::QuickGelu", (x,), {"alpha": 1.5}, version=1, **like),
        *ops.symbolic_multi_out(
            "Split", (x,), {"axis": 1, "split": [1, 2]}, dtypes=[x.dtype] * 2, shapes=[[2, 1], [2, 2]], version=11
        ),
    )


def meant(x: Tensor) -> tuple[Tensor, ...]:
    """PyTorch itself gives zeros for a symbolic operator."""
    return F.celu(x, 2), F.gelu(x, approximate="tanh"), x.clamp(max=0.5), x * (1.5 * x).sigmoid(), *x.split([1, 2], 1)


case("symbolic", on_gpu(symbolic, meant), torch.randn(2, 3))
