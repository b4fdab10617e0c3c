import numpy as np
from numpy import ndarray

from conformance.extensions.declare import Draw, Sample, generator, single


def floats(draw: Draw) -> ndarray:
    shape = [draw.size(1, 6) for _ in range(draw.size(1, 4))]
    return draw.normal(*shape, scale=3, dtype=draw.choice(np.float32, np.float32, np.float16))


@generator
def gelu(draw: Draw) -> Sample:
    return single("com.microsoft::Gelu", [draw.fed(floats(draw), 0)])


@generator
def bias_gelu(draw: Draw) -> Sample:
    x = floats(draw)
    return single("com.microsoft::BiasGelu", [draw.fed(x, 0), draw.weight(draw.normal(x.shape[-1], dtype=x.dtype))])


@generator
def fast_gelu(draw: Draw) -> Sample:
    x = floats(draw)
    bias = draw.maybe(draw.normal(x.shape[-1], dtype=x.dtype))
    return single("com.microsoft::FastGelu", [draw.fed(x, 0), draw.weight(bias)])


@generator
def quick_gelu(draw: Draw) -> Sample:
    return single("com.microsoft::QuickGelu", [draw.fed(floats(draw), 0)], alpha=draw.choice(None, 1.0, -0.5))


def old(draw: Draw, operator: str, **attributes: object) -> Sample:
    return single(operator, [draw.fed(floats(draw), 0)], opset=draw.choice(7, 8, 9), **attributes)


@generator
def affine(draw: Draw) -> Sample:
    return old(draw, "Affine", alpha=draw.maybe(-1.5), beta=draw.maybe(0.25))


@generator
def scale(draw: Draw) -> Sample:
    return old(draw, "Scale", scale=draw.maybe(-1.5))


@generator
def parametric_softplus(draw: Draw) -> Sample:
    return old(draw, "ParametricSoftplus", alpha=draw.choice(0.5, -2.0), beta=draw.choice(0.25, 20.0, -1.0))


@generator
def scaled_tanh(draw: Draw) -> Sample:
    return old(draw, "ScaledTanh", alpha=draw.choice(0.5, -2.0), beta=draw.choice(0.25, -1.0))


@generator
def old_thresholded_relu(draw: Draw) -> Sample:
    return old(draw, "ThresholdedRelu", alpha=draw.choice(None, 0.25, -1.0))
