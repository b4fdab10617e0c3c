"""TorchScript as PyTorch 1.x wrote it: operators that are no longer generated, or that a file's version changes."""

import torch

from conformance.operators.declare import script_case

image = torch.randn(1, 2, 5, 7)
for arguments in (
    "x, [8, 9]",
    "x, None, 1.5",
    'x, None, 1.5, "nearest", None, False',
    'x, None, [1.5, 0.7], "bilinear", False',
    'x, None, [1.5, 0.7], "bilinear", False, False',
    'x, 6, None, "bicubic", True',
    'x, [3, 4], None, "area"',
    'torch.select(x, 0, 0), None, 2., "linear"',
    'torch.unsqueeze(x, 0), None, 1.5, "trilinear", True',
):
    script_case("interpolate", f"torch.__interpolate({arguments})", image)
script_case("upsample", 'torch.__upsample(x, None, 2, "bilinear", False)', image)
script_case("upsample", "torch.__upsample_nearest(x, None, 2)", image)
script_case("upsample", "torch.__upsample_bilinear(x, None, [2, 3])", image)

KINDS = ("Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double")
script_case("cast", ", ".join(f"torch._cast_{kind}(x, False)" for kind in KINDS), torch.rand(6) * 100)
script_case("positions", "torch._dim_arange(x, 2), torch._shape_as_tensor(x)", image)
script_case(
    "convolution",
    "torch._convolution(x, y, None, [1, 1], [1, 1], [1, 1], False, [0, 0], 1, False, False, True)",
    (image, torch.randn(3, 2, 3, 3)),
)
script_case("stft", "torch.stft(x, 8, 4, 8, None, False, True, False)", torch.randn(2, 32))

whole = (torch.tensor([7, -7, 9, -1]), torch.tensor([2, 2, -4, 3]))
for version in (3, 4):
    script_case("div", "torch.div(x, y), torch.div(x, 2), torch.div(x, 2.)", whole, version=version)
    script_case("div", "torch.div(x, y), torch.div(y, x)", (whole[0], torch.randn(4)), version=version)
script_case("div", 'torch.div(x, y, rounding_mode="floor")', whole, version=3)
script_case("div", "torch.div_(torch.clone(x), y), torch.div_(torch.clone(x), 2)", whole, version=3)
for version in (4, 5):
    script_case(
        "full", "torch.full([2], 3), torch.full([2], True), torch.full([2], 3, dtype=4)", image, version=version
    )
script_case("linspace", "torch.linspace(0, 1), torch.linspace(0, 1, 5), torch.linspace(0, 1, None)", image, version=7)
script_case("logspace", "torch.logspace(0, 1), torch.logspace(0, 1, 5, 2.)", image, version=8)
script_case("gelu", "torch.gelu(x)", image, version=9)

packed = "ops.quantized.linear_prepack_fp16(y, None)"
script_case("prepack", f"ops.quantized.linear_dynamic_fp16(x, {packed})", (torch.randn(2, 8), torch.randn(3, 8)))
