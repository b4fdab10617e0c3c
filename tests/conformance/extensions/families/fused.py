import numpy as np
from numpy import ndarray

from conformance.extensions.declare import Draw, Sample, generator, single

# The parameters that each activation of FusedGemm takes.
GEMM_ACTIVATIONS = {
    "Relu": [],
    "Sigmoid": [],
    "Tanh": [],
    "Softplus": [],
    "Softsign": [],
    "Elu": ["alpha"],
    "LeakyRelu": ["alpha"],
    "ThresholdedRelu": ["alpha"],
    "HardSigmoid": ["alpha", "beta"],
    "ScaledTanh": ["alpha", "beta"],
    "ParametricSoftplus": ["alpha", "beta"],
    "Selu": ["alpha", "gamma"],
}
CONV_ACTIVATIONS = {
    None: None,
    "Relu": None,
    "Sigmoid": None,
    "Tanh": None,
    "HardSwish": None,
    "LeakyRelu": [0.2],
    "HardSigmoid": [0.3, 0.4],
    "Clip": [-0.5, 1.5],
}


def stored(x: ndarray, transposes: int | None, rows_first: int | None = None) -> ndarray:
    """What a file must hold for the node to multiply by `x`."""
    x = np.swapaxes(x, -1, -2) if transposes and x.ndim > 1 else x
    return np.ascontiguousarray(np.moveaxis(x, -2, 0) if rows_first else x)


def matmul(draw: Draw, operator: str, dtype: object, may_move_batches: bool) -> Sample:
    rows, depth, columns = (draw.size(1, 9) for _ in range(3))
    batch = [draw.size(1, 3) for _ in range(draw.size(0, 2))]
    flags = {name: draw.choice(None, 0, 1, 1) for name in ("transA", "transB")}
    shapes = [[*batch, rows, depth], [*batch, depth, columns]]
    if batch and may_move_batches and draw.flag():
        flags |= {name: draw.choice(0, 1) for name in ("transBatchA", "transBatchB")}
    else:
        shapes = [draw.choice(shapes[0], shapes[0], [depth]), draw.choice(shapes[1], [depth, columns], [depth])]
    if len(shapes[1]) == 1 and len(shapes[0]) > 1:
        # We refuse this, since onnxruntime leaves the matrix in the wrong order.
        flags["transA"] = None
    a, b = (
        stored(draw.normal(*shape, dtype=dtype), flags[f"trans{side}"], flags.get(f"transBatch{side}"))
        for shape, side in zip(shapes, "AB", strict=True)
    )
    return single(f"com.microsoft::{operator}", [draw.fed(a, 0), draw.weight(b)], alpha=draw.maybe(0.3), **flags)


@generator
def fused_matmul(draw: Draw) -> Sample:
    return matmul(draw, "FusedMatMul", draw.choice(np.float32, np.float32, np.float16, np.float64), True)


@generator
def transpose_matmul(draw: Draw) -> Sample:
    return matmul(draw, "TransposeMatMul", draw.choice(np.float32, np.float16), False)


@generator
def fused_gemm(draw: Draw) -> Sample:
    dtype = draw.choice(np.float32, np.float32, np.float16)
    rows, depth, columns = (draw.size(1, 12) for _ in range(3))
    flags = {name: draw.choice(None, 1) for name in ("transA", "transB")}
    a = stored(draw.normal(rows, depth, dtype=dtype), flags["transA"])
    b = stored(draw.normal(depth, columns, dtype=dtype), flags["transB"])
    c = draw.maybe(draw.normal(*draw.choice([], [columns], [rows, 1], [rows, columns]), dtype=dtype), 0.8)
    activation = draw.choice(*GEMM_ACTIVATIONS)
    parameters = {f"activation_{name}": float(draw.uniform(0.1, 1.5)) for name in GEMM_ACTIVATIONS[activation]}
    factors = {"alpha": draw.maybe(0.5), "beta": draw.maybe(-2.0)}
    operands = [draw.fed(a, 0), draw.weight(b), draw.weight(c)]
    return single("com.microsoft::FusedGemm", operands, activation=activation, **parameters, **factors, **flags)


def window(draw: Draw, rank: int, dilates: bool = True) -> tuple[dict[str, object], list[int], list[int]]:
    """The attributes of a sliding window, the sizes of an image for it, and those of the result."""
    kernel = draw.integers(1, 3, rank)
    strides = np.minimum(draw.integers(1, 2, rank), kernel)
    sizes = draw.integers(5, 8, rank)
    attributes: dict[str, object] = {"kernel_shape": kernel.tolist(), "strides": strides.tolist()}
    if draw.flag(0.2):
        attributes["auto_pad"] = draw.choice("SAME_UPPER", "SAME_LOWER")
        return attributes, sizes.tolist(), (-(-sizes // strides)).tolist()
    dilations = draw.integers(1, 1 + dilates, rank)
    pads = np.minimum(draw.integers(0, 1, 2, rank), kernel - 1)
    attributes |= {"pads": pads.ravel().tolist(), "dilations": dilations.tolist() if dilates else None}
    return attributes, sizes.tolist(), ((sizes + pads.sum(0) - (kernel - 1) * dilations - 1) // strides + 1).tolist()


@generator
def fused_conv(draw: Draw) -> Sample:
    dtype = draw.choice(np.float32, np.float32, np.float16)
    attributes, sizes, result = window(draw, draw.choice(1, 2, 2, 3))
    batch, groups, inputs, outputs = (draw.size(1, 3) for _ in range(4))
    x = draw.normal(batch, groups * inputs, *sizes, dtype=dtype)
    weights = draw.normal(groups * outputs, inputs, *attributes["kernel_shape"], scale=0.5, dtype=dtype)
    bias = draw.maybe(draw.normal(groups * outputs, dtype=dtype))
    residual = draw.maybe(draw.fed(draw.normal(batch, groups * outputs, *result, dtype=dtype), 0))
    activation = draw.choice(*CONV_ACTIVATIONS)
    attributes |= {"activation": activation, "activation_params": CONV_ACTIVATIONS[activation], "group": groups}
    operands = [draw.fed(x, 0, 2), draw.weight(weights), draw.weight(bias), residual]
    return single("com.microsoft::FusedConv", operands, **attributes)
