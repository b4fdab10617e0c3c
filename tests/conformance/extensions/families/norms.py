import numpy as np

from conformance.extensions.declare import Draw, Sample, generator, single


@generator
def simplified_layer_norm(draw: Draw) -> Sample:
    dtype = draw.choice(np.float32, np.float32, np.float16)
    x = draw.normal(draw.size(1, 3), draw.size(1, 4), draw.size(2, 40), dtype=dtype)
    axis = draw.choice(None, -1, 1)
    scale = draw.normal(*x.shape[axis or -1 :], dtype=dtype)
    operands = [draw.fed(x, 0), draw.weight(scale)]
    return single("SimplifiedLayerNormalization", operands, draw.size(1, 2), axis=axis, epsilon=draw.maybe(0.01))


def with_skip(draw: Draw, operator: str, parameters: int) -> Sample:
    dtype = draw.choice(np.float32, np.float32, np.float16)
    x = draw.normal(draw.size(1, 3), draw.size(1, 4), draw.size(3, 40), dtype=dtype)
    skip = draw.normal(*draw.choice(x.shape, x.shape, x.shape[1:], (1, *x.shape[1:])), dtype=dtype)
    scale, *biases = (draw.normal(x.shape[-1], dtype=dtype) for _ in range(parameters))
    operands = [draw.fed(x, 0), draw.fed(skip), draw.weight(scale), *map(draw.maybe, biases)]
    outputs = draw.choice([True], [True, False, False, True], [True] * 4)
    return single(f"com.microsoft::{operator}", operands, outputs, epsilon=draw.maybe(0.01))


@generator
def skip_layer_norm(draw: Draw) -> Sample:
    return with_skip(draw, "SkipLayerNormalization", 3)


@generator
def skip_simplified_layer_norm(draw: Draw) -> Sample:
    return with_skip(draw, "SkipSimplifiedLayerNormalization", 2)
