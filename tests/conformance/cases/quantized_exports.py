"""Exports that PT2E or torchao quantised, or that fake it. They are small, so that no rounding is in doubt."""

import torch
import torch.ao.quantization.fx._decomposed
from torch import Tensor, nn
from torch.ao import quantization as eager
from torch.export import Dim
from torchao import quantization as ao
from torchao.quantization.pt2e import allow_exported_model_train_eval
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

from conformance.operators.declare import case

D, AO, ATEN = torch.ops.quantized_decomposed, torch.ops.torchao, torch.ops.aten
INT8 = (-128, 127, torch.int8)
RANGES = {
    "int8": INT8,
    "uint8": (0, 255, torch.uint8),
    "seven_bits": (0, 127, torch.uint8),
    "four_bits": (-8, 7, torch.int8),
    "int16": (-32768, 32767, torch.int16),
    "int32": (-(2**20), 2**20, torch.int32),
}
SCALES, ZEROS = torch.tensor([0.011, 0.23, 0.047]), torch.tensor([3, 0, 5])


def round_trip(name: str, form: str, x: Tensor, *settings: object) -> None:
    def call(x: Tensor) -> tuple[Tensor, Tensor]:
        levels = getattr(D, f"quantize_{form}")(x, *settings)
        return levels, getattr(D, f"dequantize_{form}")(levels, *settings)

    case(name, call, x)


for name, limits in RANGES.items():
    round_trip(f"per_tensor_{name}", "per_tensor", 3 * torch.randn(2, 5), 0.0371, 3, *limits)
    round_trip(f"per_channel_{name}", "per_channel", 2 * torch.randn(2, 3, 2), SCALES.double(), ZEROS, 1, *limits)
round_trip("zero_point_beyond_the_type", "per_tensor", torch.randn(6) - 9, 0.0371, 200, *INT8)
round_trip("halves", "per_tensor", torch.randn(6).half(), 0.0371, 3, *INT8)


def given_parameters(x: Tensor, scale: Tensor, zero: Tensor) -> tuple[Tensor, ...]:
    limits = torch.tensor(-100), torch.tensor(90), torch.int8
    levels = D.quantize_per_tensor.tensor2(x, scale, zero, *limits)
    halves = D.dequantize_per_tensor.tensor(levels, scale, zero, *INT8, out_dtype=torch.float16)
    return levels, D.dequantize_per_tensor.tensor2(levels, scale, zero, *limits), halves


case("given_parameters", given_parameters, (3 * torch.randn(9), torch.tensor(0.03), torch.tensor(140)))


def chosen(x: Tensor) -> list[Tensor]:
    results = []
    for choose in (D.choose_qparams.tensor, D.choose_qparams_symmetric.tensor):
        for limits in (INT8, RANGES["uint8"]):
            parameters = choose(x, *limits[:2], 2**-12, limits[2])
            levels = D.quantize_per_tensor.tensor(x, *parameters, *limits)
            results += [*parameters, levels, D.dequantize_per_tensor.tensor(levels, *parameters, *limits)]
    return results


def per_token(x: Tensor) -> list[Tensor]:
    results = []
    for choose in (D.choose_qparams_per_token, D.choose_qparams_per_token_asymmetric):
        parameters = choose(x, torch.int8)
        levels = D.quantize_per_token(x, *parameters, *INT8)
        results += [levels, D.dequantize_per_token(levels, *parameters, *INT8, torch.float32)]
    return results


case("chosen", chosen, torch.randn(2, 5), "auto", torch.zeros(3, 4))
case("per_token", per_token, torch.randn(2, 3, 6), "auto", torch.randn(3, 2, 5))
GROUP_SCALES, GROUP_ZEROS = torch.rand(3, 2) / 4 + 0.1, torch.tensor([[1.0, -2], [0, 3], [-1, 2]])
case(
    "groups",
    lambda x: D.dequantize_per_channel_group(
        D.quantize_per_channel_group(x, GROUP_SCALES, GROUP_ZEROS, -8, 7, torch.int8, 4),
        *(GROUP_SCALES, GROUP_ZEROS, -8, 7, torch.int8, 4, torch.float32),
    ),
    torch.randn(3, 8),
)
case("no_zero_points", lambda x: D.dequantize_per_channel(x, SCALES, None, 0, *INT8), torch.randint(99, (3, 2)).char())
case("unfused_cast", lambda x: D.convert_element_type.no_fuse(x, torch.float16), torch.randn(3))


def affine(name: str, shape: tuple[int, ...], block: list[int], mapping: str, keepdim: bool = False) -> None:
    def call(x: Tensor) -> tuple[Tensor, ...]:
        parameters = AO.choose_qparams_affine(x, mapping, block, torch.int8, -8, 7, None, None, torch.int8, keepdim)
        levels = AO.quantize_affine(x, block, *parameters, torch.int8, -8, 7)
        return *parameters, levels, AO.dequantize_affine(levels, block, *parameters, torch.int8, -8, 7)

    case(f"affine_{name}", call, torch.randn(shape))


affine("whole", (3, 4), [3, 4], "ASYMMETRIC")
affine("rows", (8, 4), [1, 4], "SYMMETRIC", keepdim=True)
affine("groups", (2, 8), [1, 4], "SYMMETRIC_NO_CLIPPING_ERR")
affine("column_groups", (4, 3), [2, 1], "ASYMMETRIC")
affine("tiles", (4, 6), [2, 3], "ASYMMETRIC", keepdim=True)

case("fake_seven_bits", lambda x: torch.fake_quantize_per_tensor_affine(x, 0.0213, 60, 0, 127), 2 * torch.randn(12))
case("fake_channels", lambda x: D.fake_quant_per_channel(x, SCALES, ZEROS, 1, -8, 7), torch.randn(2, 3))
case(
    "fake_learnable",
    lambda x: (
        ATEN._fake_quantize_learnable_per_tensor_affine(x, SCALES[:1], torch.tensor([2.6]), 0, 255),
        ATEN._fake_quantize_learnable_per_channel_affine(x, SCALES, torch.tensor([2.6, -1, 300]), 1, 0, 255),
    ),
    torch.randn(4, 3),
)
case(
    "fake_with_a_switch",
    lambda x, on: ATEN._fake_quantize_per_tensor_affine_cachemask_tensor_qparams(
        x, SCALES[:1], ZEROS[:1].int(), on, 0, 99
    ),
    (torch.randn(8), torch.tensor([1])),
    other_args=(torch.randn(8), torch.tensor([0])),
)


def frozen(name: str, observed: Tensor, limits: tuple, scheme: torch.qscheme, is_on: bool = True) -> None:
    """The scale that the module holds is stale, since it only observes at first."""
    observer = eager.MovingAveragePerChannelMinMaxObserver
    module = eager.FusedMovingAvgObsFakeQuantize(observer, *limits[:2], dtype=limits[2], qscheme=scheme)
    module.disable_fake_quant()
    module(observed)
    module.disable_observer()
    module.enable_fake_quant(is_on)
    case(name, module, observed * (0.5 + torch.rand(observed.shape)))


SPANS = torch.tensor([[-1.3, 2, 1], [-3, 0.4, 0], [0.2, 1, 0.7], [-2, -1, -1.5], [0, 0, 0], [-1e-4, 3e-4, 0]])
frozen("frozen_affine", SPANS, (0, 255, torch.quint8), torch.per_channel_affine)
frozen("frozen_symmetric", SPANS, (-128, 127, torch.qint8), torch.per_channel_symmetric)
frozen("frozen_symmetric_unsigned", SPANS, (0, 127, torch.quint8), torch.per_channel_symmetric)
frozen("frozen_and_off", SPANS, (0, 255, torch.quint8), torch.per_channel_affine, is_on=False)


def small_cnn() -> nn.Module:
    return nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(16, 3)).eval()


for decompose in (False, True):
    images = torch.randn(2, 2, 4, 4)
    model = eager.QuantWrapper(eager.fuse_modules_qat(small_cnn().train(), ["0", "1", "2"]))
    model.qconfig = eager.get_default_qat_qconfig("x86")
    eager.prepare_qat(model, inplace=True)(images)
    case("trained_for_quantisation", model.apply(eager.disable_observer), images, decompose=decompose)


def pt2e(name: str, model: nn.Module, x: Tensor, *, is_dynamic: bool = False, folds: bool = True) -> None:
    config = x86.get_default_x86_inductor_quantization_config(is_dynamic=is_dynamic)
    observed = prepare_pt2e(torch.export.export(model, (x,)).module(), x86.X86InductorQuantizer().set_global(config))
    observed(x)
    case(name, nn.Sequential(allow_exported_model_train_eval(convert_pt2e(observed, fold_quantize=folds))), x)


pt2e("pt2e_static", small_cnn(), torch.randn(2, 2, 4, 4))
pt2e("pt2e_float_weights", small_cnn(), torch.randn(2, 2, 4, 4), folds=False)
pt2e("pt2e_dynamic", nn.Linear(8, 4), torch.randn(3, 8), is_dynamic=True)

CONFIGS = {
    "int8_weights": ao.Int8WeightOnlyConfig(),
    "int8_groups": ao.Int8WeightOnlyConfig(granularity=ao.PerGroup(16)),
    "int8_dynamic": ao.Int8DynamicActivationInt8WeightConfig(),
    "int4_weights": ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(16), mapping_type=ao.MappingType.ASYMMETRIC),
    "int4_dynamic": ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(16)),
    "float8_weights": ao.Float8WeightOnlyConfig(),
}
for name, config in CONFIGS.items():
    model = nn.Sequential(nn.Linear(32, 6))
    ao.quantize_(model, config)
    case(f"torchao_{name}", model, torch.randn(2, 3, 32), ({1: Dim.AUTO},), torch.randn(2, 5, 32))
    case(f"torchao_{name}_decomposed", model, torch.randn(2, 32), decompose=True)

tied = nn.Sequential(nn.Embedding(5, 32), nn.Linear(32, 5, bias=False))
ao.quantize_(tied, CONFIGS["int4_weights"], lambda module, _: isinstance(module, nn.Embedding | nn.Linear))
tied[1].weight = tied[0].weight
case("torchao_tied_embedding", tied, torch.tensor([[4, 0, 2]]))


def large_layer() -> nn.Module:
    """Its weights are too large to be read while lowering. They repeat, so that the recording stays small."""
    layer = nn.Linear(512, 144, bias=False)
    layer.weight.data = torch.randn(3, 32).repeat(48, 16)
    return nn.Sequential(layer)


for name in ("int8_weights", "int8_dynamic", "int4_weights", "float8_weights"):
    model = large_layer()
    ao.quantize_(model, CONFIGS[name])
    case(f"large_{name}", model, torch.randn(1, 32).repeat(1, 16))
pt2e("large_float_weights", large_layer(), torch.randn(1, 32).repeat(1, 16), folds=False)
