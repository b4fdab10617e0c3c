from dataclasses import replace

import numpy as np
from numpy import ndarray

from conformance.extensions.declare import Draw, Operand, Sample, generator, keeps_integers, single, within_one_step
from conformance.extensions.families.fused import stored
from conformance.extensions.families.qlinear import byte_type, central, grid, levels, weight_levels

# These are the types of the left and the right factor that onnxruntime takes.
FACTOR_TYPES = [(np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8)]


def weight_zero(draw: Draw, dtype: object, *shape: int) -> ndarray:
    return central(draw, dtype, *shape) // np.array(2, dtype)


def audited(sample: Sample, weights: Operand, parts: int = 1) -> Sample:
    return replace(sample, audit=keeps_integers(weights.size // parts)) if isinstance(weights, ndarray) else sample


def factors(draw: Draw, dtype: object, floats: object) -> tuple[list[int], Operand, Operand, Operand, Operand]:
    """The shape of a left factor, and then weights with their scale, their zero point and a bias."""
    depth, columns = draw.size(1, 40), draw.size(1, 20)
    batch = [draw.size(1, 3) for _ in range(draw.size(0, 2))]
    own_batch = batch if draw.flag(0.3) else []
    weights = weight_levels(draw, dtype, *own_batch, depth, columns)
    spread = draw.choice([], [1], [*own_batch, 1, columns] if own_batch else [columns])
    scale = draw.uniform(0.005, 0.02, *spread, dtype=floats)
    zero = draw.maybe(weight_zero(draw, dtype, *spread), 0.7)
    bias = draw.maybe(draw.normal(columns, dtype=floats))
    left = [*batch, draw.size(1, 6), depth] if batch or draw.flag(0.8) else [depth]
    return left, *map(draw.weight, (weights, scale, zero, bias))


@generator
def dynamic_quantize_matmul(draw: Draw) -> Sample:
    shape, weights, *others = factors(draw, byte_type(draw), np.float32)
    x = draw.normal(*shape) * draw.flag(0.9) + draw.choice(0, 0, 5)
    return audited(single("com.microsoft::DynamicQuantizeMatMul", [draw.fed(x, 0), weights, *others]), weights)


@generator
def matmul_integer_to_float(draw: Draw) -> Sample:
    floats = draw.choice(np.float32, np.float32, np.float16)
    dtype, weight_type = draw.choice(*FACTOR_TYPES)
    shape, weights, scale, zero, bias = factors(draw, weight_type, floats)
    # We refuse a bias with a scale for each row, since onnxruntime scales that bias too.
    spread = draw.choice([], [1], [*shape[:-1], 1] if bias is None else [])
    own_scale = draw.fed(draw.uniform(0.01, 0.05, *spread, dtype=floats))
    own_zero = draw.weight(draw.maybe(central(draw, dtype), 0.8))
    operands = [draw.fed(levels(draw, dtype, *shape), 0), weights, own_scale, scale, own_zero, zero, bias]
    return audited(single("com.microsoft::MatMulIntegerToFloat", operands), weights)


@generator
def matmul_integer_16(draw: Draw) -> Sample:
    depth = draw.size(1, 20)
    a = draw.integers(-9000, 9000, *draw.choice([], [2]), draw.size(1, 5), depth, dtype=np.int16)
    b = draw.weight(draw.integers(-9000, 9000, *draw.choice([], [2]), depth, draw.size(1, 5), dtype=np.int16))
    return audited(single("com.microsoft::MatMulInteger16", [draw.fed(a, 0), b]), b)


@generator
def qgemm(draw: Draw) -> Sample:
    dtype, weight_type = draw.choice(*FACTOR_TYPES)
    rows, depth, columns = (draw.size(1, 20) for _ in range(3))
    flags = {name: draw.maybe(1) for name in ("transA", "transB")}
    a = stored(levels(draw, dtype, rows, depth), flags["transA"])
    b = draw.weight(stored(weight_levels(draw, weight_type, depth, columns), flags["transB"]))
    spread = draw.choice([], [columns])
    bias = draw.integers(-3000, 3000, *draw.choice([], [columns], [rows, 1], [rows, columns]), dtype=np.int32)
    operands = [draw.fed(a, 0), *grid(draw, dtype), b, draw.weight(draw.uniform(0.005, 0.01, *spread))]
    operands += [weight_zero(draw, weight_type, *spread), draw.weight(draw.maybe(bias))]
    operands += grid(draw, dtype, 0.1) if draw.flag() else []
    sample = single("com.microsoft::QGemm", operands, alpha=draw.maybe(0.7), **flags)
    return audited(replace(sample, compare=within_one_step), b)


@generator
def dynamic_quantize_lstm(draw: Draw) -> Sample:
    direction = draw.choice(None, "reverse", "bidirectional")
    directions = 1 + (direction == "bidirectional")
    steps, batch, features, size = draw.size(1, 5), draw.size(1, 3), draw.size(1, 9), draw.size(1, 6)
    dtype = byte_type(draw)
    weights = [draw.weight(weight_levels(draw, dtype, directions, rows, 4 * size)) for rows in (features, size)]
    lengths = draw.maybe(draw.fed(draw.integers(0, steps, batch, dtype=np.int32), 0), 0.4)
    states = [draw.maybe(draw.fed(draw.normal(directions, batch, size), 1)) for _ in range(2)]
    bias, peepholes = (draw.weight(draw.maybe(draw.normal(directions, count * size))) for count in (8, 3))
    operands = [draw.fed(draw.normal(steps, batch, features), 0, 1), *weights, bias, lengths, *states, peepholes]
    spread = draw.choice([directions], [directions, 4 * size])
    for _ in weights:
        operands += [draw.uniform(0.005, 0.02, *spread), np.full(spread, 61 * (dtype == np.uint8), dtype)]
    functions = draw.choice(
        {},
        {},
        {"activations": ["HardSigmoid", "Softsign", "Relu"], "activation_alpha": [0.3], "activation_beta": [0.4]},
        {
            "activations": ["Sigmoid", "LeakyRelu", "ScaledTanh"],
            "activation_alpha": [0.2, 0.8],
            "activation_beta": [0.6],
        },
    )
    attributes = {name: values * directions for name, values in functions.items()}
    attributes |= {"direction": direction, "clip": draw.maybe(0.9, 0.3), "input_forget": draw.maybe(1, 0.2)}
    outputs = draw.choice(1, 2, 3, 3, 3 if lengths else [False, True, True])
    sample = single("com.microsoft::DynamicQuantizeLSTM", operands, outputs, hidden_size=size, **attributes)
    return audited(sample, weights[0], directions)
