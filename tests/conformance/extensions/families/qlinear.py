from dataclasses import replace

import ml_dtypes
import numpy as np
from numpy import ndarray

from conformance.extensions.declare import Draw, Operand, Sample, generator, keeps_integers, single, within_one_step
from conformance.extensions.families.fused import window

LEVEL_TYPES = [np.uint8, np.int8, np.uint16, np.int16, ml_dtypes.uint4, ml_dtypes.int4]


def byte_type(draw: Draw) -> object:
    return draw.choice(np.uint8, np.int8)


def levels(draw: Draw, dtype: object, *shape: int) -> ndarray:
    limits = ml_dtypes.iinfo(dtype)
    return draw.integers(int(limits.min), int(limits.max), *shape, dtype=dtype)


def weight_levels(draw: Draw, dtype: object, *shape: int) -> ndarray:
    """These have 7 bits, since onnxruntime's sums of pairs of 8-bit products saturate on some processors."""
    return levels(draw, dtype, *shape) // np.array(2, dtype)


def central(draw: Draw, dtype: object, *shape: int, spread: int = 20) -> ndarray:
    """Zero points near the middle of a byte's range."""
    return (draw.integers(-spread, spread, *shape) + 128 * (dtype == np.uint8)).astype(dtype)


def grid(draw: Draw, dtype: object, scale: float = 0.05) -> list[Operand]:
    return [draw.weight(draw.uniform(scale / 2, scale)), draw.weight(central(draw, dtype))]


def quantized(operator: str, operands: list[Operand], **attributes: object) -> Sample:
    return replace(single(f"com.microsoft::{operator}", operands, **attributes), compare=within_one_step)


def any_shape(draw: Draw) -> list[int]:
    return [draw.size(1, 6) for _ in range(draw.size(1, 4))]


def broadcasting(draw: Draw, shape: list[int]) -> list[int]:
    return [draw.choice(size, size, 1) for size in shape[draw.choice(0, draw.size(0, len(shape))) :]]


def linear_parameters(draw: Draw, shape: list[int], dtype: object) -> tuple[int | None, ndarray, ndarray]:
    axis = draw.choice(None, 0, -1)
    is_by_axis = draw.flag() and (axis is not None or len(shape) > 1)
    sizes = [shape[1 if axis is None else axis]] if is_by_axis else []
    return axis, draw.uniform(0.05, 0.5, *sizes), levels(draw, dtype, *sizes)


@generator
def microsoft_quantize(draw: Draw) -> Sample:
    dtype, shape = draw.choice(*LEVEL_TYPES), any_shape(draw)
    axis, scale, zero = linear_parameters(draw, shape, dtype)
    x = draw.normal(*shape, scale=draw.choice(1, 30, 10_000))
    operands = [draw.fed(x, 0), draw.weight(scale), None if dtype == np.uint8 and draw.flag() else zero]
    sample = quantized("QuantizeLinear", operands, axis=axis)
    # A run cannot give 4-bit integers, so a second node widens them.
    if dtype in (ml_dtypes.uint4, ml_dtypes.int4):
        first = sample.model.graph.node[0]
        second = sample.model.graph.node.add()
        second.CopyFrom(first)
        second.op_type = "DequantizeLinear"
        first.output[0] = second.input[0] = "levels"
    return sample


@generator
def microsoft_dequantize(draw: Draw) -> Sample:
    dtype, shape = draw.choice(*LEVEL_TYPES, np.int32), any_shape(draw)
    axis, scale, zero = linear_parameters(draw, shape, dtype)
    x = levels(draw, dtype, *shape)
    is_fed = dtype not in (ml_dtypes.uint4, ml_dtypes.int4) and draw.flag()
    operands = [draw.fed(x, 0) if is_fed else x, draw.weight(scale), None if dtype == np.int32 else draw.maybe(zero)]
    sample = single("com.microsoft::DequantizeLinear", operands, axis=axis)
    return sample if is_fed else replace(sample, audit=keeps_integers(x.size))


def binary(draw: Draw, operator: str, scale: float) -> Sample:
    dtype, shape = byte_type(draw), any_shape(draw)
    a, b = (levels(draw, dtype, *broadcasting(draw, shape)) for _ in range(2))
    operands = [draw.fed(a, 0), *grid(draw, dtype), draw.weight(b), *grid(draw, dtype), *grid(draw, dtype, scale)]
    # onnxruntime can only do without the last zero point.
    operands[-1] = draw.maybe(operands[-1], 0.8)
    return quantized(operator, operands)


@generator
def qlinear_add(draw: Draw) -> Sample:
    return binary(draw, "QLinearAdd", 0.1)


@generator
def qlinear_mul(draw: Draw) -> Sample:
    return binary(draw, "QLinearMul", 0.2)


def unary(draw: Draw, operator: str, shape: list[int], scale: float, **attributes: object) -> Sample:
    dtype = byte_type(draw)
    grids = [*grid(draw, dtype), *grid(draw, dtype, scale)]
    return quantized(operator, [draw.fed(levels(draw, dtype, *shape), 0, 2), *grids], **attributes)


@generator
def qlinear_sigmoid(draw: Draw) -> Sample:
    return unary(draw, "QLinearSigmoid", any_shape(draw), 0.01)


@generator
def qlinear_leaky_relu(draw: Draw) -> Sample:
    return unary(draw, "QLinearLeakyRelu", any_shape(draw), 0.05, alpha=draw.maybe(0.3))


@generator
def qlinear_softmax(draw: Draw) -> Sample:
    dtype, shape = byte_type(draw), [draw.size(2, 6) for _ in range(draw.size(2, 4))]
    scale = np.array(draw.choice(1 / 256, 1 / 255, 0.0123), np.float32)
    operands = [
        draw.fed(levels(draw, dtype, *shape), 0),
        *grid(draw, dtype, 0.02),
        scale,
        np.array(np.iinfo(dtype).min, dtype),
    ]
    sample = quantized("QLinearSoftmax", operands, axis=draw.choice(None, 0, 1, -1))
    # `single` takes this name for the model's opset.
    sample.model.graph.node[0].attribute.add(name="opset", type="INT", i=draw.choice(11, 13))
    return sample


def images(draw: Draw, sizes: list[int], channels: int, channels_last: int | None) -> list[int]:
    return [draw.size(1, 2), *sizes, channels] if channels_last else [draw.size(1, 2), channels, *sizes]


@generator
def qlinear_average_pool(draw: Draw) -> Sample:
    attributes, sizes, _ = window(draw, draw.size(1, 3), dilates=False)
    attributes |= {name: draw.maybe(1) for name in ("channels_last", "count_include_pad", "ceil_mode")}
    shape = images(draw, sizes, draw.size(1, 5), attributes["channels_last"])
    return unary(draw, "QLinearAveragePool", shape, 0.05, **attributes)


@generator
def qlinear_global_average_pool(draw: Draw) -> Sample:
    channels_last = draw.maybe(1)
    shape = images(draw, any_shape(draw)[:3], draw.size(1, 20), channels_last)
    return unary(draw, "QLinearGlobalAveragePool", shape, 0.02, channels_last=channels_last)


@generator
def nhwc_max_pool(draw: Draw) -> Sample:
    attributes, sizes, _ = window(draw, draw.size(1, 3))
    x = levels(draw, byte_type(draw), *images(draw, sizes, draw.size(1, 20), 1))
    return single("com.microsoft::NhwcMaxPool", [draw.fed(x, 0, 1)], ceil_mode=draw.maybe(1), **attributes)


@generator
def qlinear_concat(draw: Draw) -> Sample:
    dtype, shape = byte_type(draw), any_shape(draw)
    axis = draw.size(-len(shape), len(shape) - 1)
    target = grid(draw, dtype)
    operands = [*target]
    for _ in range(draw.size(1, 4)):
        shape[axis] = draw.size(1, 4)
        operands += [draw.fed(levels(draw, dtype, *shape), 0), *draw.choice(target, grid(draw, dtype))]
    return quantized("QLinearConcat", operands, axis=axis)


@generator
def qlinear_where(draw: Draw) -> Sample:
    dtype, shape = byte_type(draw), any_shape(draw)
    target = [draw.uniform(0.02, 0.05), central(draw, dtype)]
    operands = [draw.fed(draw.normal(*broadcasting(draw, shape)) > 0, 0)]
    for _ in range(2):
        own = draw.choice(target, [draw.uniform(0.02, 0.05), central(draw, dtype)])
        operands += [draw.weight(levels(draw, dtype, *broadcasting(draw, shape))), *own]
    return quantized("QLinearWhere", operands + target)


@generator
def microsoft_qlinear_conv(draw: Draw) -> Sample:
    dtype, weight_type = draw.choice((np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))
    attributes, sizes, _ = window(draw, draw.choice(1, 2, 2, 3))
    groups, inputs, outputs = (draw.size(1, 3) for _ in range(3))
    channels_last = draw.maybe(1, 0.7)
    x = levels(draw, dtype, *images(draw, sizes, groups * inputs, channels_last))
    weights = weight_levels(draw, weight_type, groups * outputs, inputs, *attributes["kernel_shape"])
    scales = draw.uniform(0.005, 0.01, *draw.choice([], [groups * outputs]))
    zero = np.full(scales.shape, 64 * (weight_type == np.uint8), weight_type)
    bias = draw.maybe(draw.integers(-2000, 2000, groups * outputs, dtype=np.int32))
    operands = [draw.fed(x, 0, 2), *grid(draw, dtype), draw.weight(weights), scales, zero]
    operands += [*grid(draw, dtype, 0.1), draw.weight(bias)]
    return quantized("QLinearConv", operands, group=groups, channels_last=channels_last, **attributes)
