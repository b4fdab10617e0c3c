"""Quantised networks, and one that is optimised for mobile. They are small, so that no rounding is in doubt."""

import io
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.ao import quantization
from torch.ao.nn import intrinsic
from torch.jit._freeze import freeze

from conformance import torchscript
from conformance.operators.declare import recorded_case, traced_case
from conformance.quantization import quantized

Q = torch.ops.quantized


def network(name: str, x: Tensor, *layers: nn.Module, per_tensor: bool = False, form: str = "traced") -> None:
    model = nn.Sequential(quantization.QuantStub(), *layers, quantization.DeQuantStub())
    model = quantized(model, x, qconfig=quantization.default_qconfig if per_tensor else None)
    if form != "traced":
        model = torchscript.script(model)
    if form == "frozen":
        model = torchscript.load(io.BytesIO(torchscript.saved(freeze(model.eval()))))
    # Tracing around a scripted module records its inputs, and leaves its code as it is.
    traced_case(name, nn.Sequential(model), x)


def on_grid(name: str, function: Callable, *shape: int, dtype: torch.dtype = torch.quint8) -> None:
    def call(x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
        zero = 0 if dtype == torch.quint8 else -128
        x = torch.quantize_per_tensor(x, 0.0371, zero + 110, dtype)
        y = torch.quantize_per_tensor(y, 0.0529, zero + 70, dtype)
        return tuple(result.dequantize() if result.is_quantized else result for result in function(x, y))

    traced_case(name, call, (2 * torch.randn(shape), 2 * torch.randn(shape)))


for form in ("traced", "scripted", "frozen"):
    strided = nn.Conv2d(2, 4, 3, stride=(2, 1), padding=(1, 2), dilation=(1, 2), groups=2)
    layers = intrinsic.ConvReLU2d(strided, nn.ReLU()), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8, 3)
    network(f"convnet_{form}", torch.randn(1, 2, 4, 4), *layers, form=form)
    network(f"conv1d_{form}", torch.randn(1, 2, 6), nn.Conv1d(2, 2, 3, stride=2, padding=1, bias=False), form=form)
    transposed = nn.ConvTranspose2d(2, 1, 2, stride=2, output_padding=(1, 0))
    network(f"transposed_{form}", torch.randn(1, 2, 2, 2), transposed, per_tensor=True, form=form)
network("conv3d", torch.randn(1, 2, 2, 3, 3), nn.Conv3d(2, 2, 2), per_tensor=True)
network("reflected", torch.randn(1, 1, 3, 3), nn.Conv2d(1, 2, 3, padding=1, padding_mode="reflect"), form="scripted")
network("linear_relu", torch.randn(2, 1, 40), intrinsic.LinearReLU(nn.Linear(40, 30), nn.ReLU()), per_tensor=True)
for layer in (nn.Hardswish(), nn.ELU(0.7), nn.LeakyReLU(0.3), nn.ReLU6(), nn.LayerNorm(3), nn.GroupNorm(1, 2)):
    network(type(layer).__name__.lower(), 3 * torch.randn(1, 2, 2, 3), layer)
network("batch_norm", torch.randn(1, 2, 2, 3), intrinsic.BNReLU2d(nn.BatchNorm2d(2), nn.ReLU()))

for name, dtype in {"dynamic": torch.qint8, "halves": torch.float16}.items():
    model = nn.Sequential(nn.Linear(40, 30), nn.Tanh(), nn.Linear(30, 2, bias=False))
    traced_case(name, quantization.quantize_dynamic(model, dtype=dtype), torch.randn(2, 1, 40))

on_grid("pairs", lambda x, y: [op(x, y, 0.0713, 99) for op in (Q.add, Q.add_relu, Q.mul, Q.mul_relu)], 2, 3)
on_grid("signed", lambda x, y: [Q.add(x, y, 0.0713, -9), x.int_repr(), x.sigmoid(), x.tanh()], 5, dtype=torch.qint8)
on_grid("add_number", lambda x, _: [Q.add_scalar(x, number) for number in (0.5, 7.0, -9.0)], 5)
on_grid("mul_number", lambda x, _: [Q.mul_scalar(x, number).int_repr() for number in (0.5, 0.0, -3.0)], 5)
on_grid("cat", lambda x, y: [Q.cat([x, y], 1, 0.0713, 99), Q.cat([x, y], 0, None, None), torch.cat([x, x])], 2, 3)
on_grid("clamps", lambda x, y: [x.relu(), x.clamp(-0.5, 1), F.hardtanh(y, inplace=True), y, Q.relu6(x)], 2, 3)
on_grid("curves", lambda x, _: [x.sigmoid(), x.tanh(), F.hardsigmoid(x)], 2, 3)
on_grid("pools", lambda x, _: [F.avg_pool2d(x, 3), F.adaptive_avg_pool2d(x, 1), x.mean((2, 3))], 1, 2, 3, 3)
on_grid("views", lambda x, _: [x.view(x.size(1), -1).t().contiguous()[1:].relu(), *x.chunk(2, 1)], 3, 4)
on_grid("resized", lambda x, _: [F.interpolate(x, scale_factor=2.0), F.pad(x, (1, 0), value=0.5)], 1, 1, 2, 2)

recorded_case("mobile", "torch-2.4/layers.mobile.pt")
