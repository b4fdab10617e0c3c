import numpy as np
from numpy import ndarray

from conformance.extensions.declare import Draw, Sample, generator, single


def image(draw: Draw) -> ndarray:
    shape = [draw.size(1, 3), draw.size(1, 3), draw.size(5, 8), draw.size(5, 8)]
    return draw.normal(*shape, dtype=draw.choice(np.float32, np.float32, np.float16))


def numbers(draw: Draw, least_rank: int = 1) -> ndarray:
    shape = [draw.size(2, 5) for _ in range(draw.size(least_rank, 4))]
    return draw.normal(*shape, scale=9, dtype=draw.choice(np.float32, np.float16, np.float64, np.int64))


@generator
def crop(draw: Draw) -> Sample:
    border = draw.integers(0, 2, 4).tolist()
    return single("Crop", [draw.fed(image(draw), 0, 2, 3)], opset=9, border=border, scale=draw.maybe([3, 2]))


@generator
def image_scaler(draw: Draw) -> Sample:
    x = image(draw)
    return single(
        "ImageScaler", [draw.fed(x, 0, 1)], opset=8, scale=draw.maybe(0.5), bias=draw.normal(x.shape[1]).tolist()
    )


@generator
def old_mean_variance_normalization(draw: Draw) -> Sample:
    flags = {name: draw.choice(None, 0, 1) for name in ("across_channels", "normalize_variance")}
    return single("MeanVarianceNormalization", [draw.fed(image(draw), 0, 2)], opset=draw.choice(7, 8), **flags)


@generator
def dynamic_slice(draw: Draw) -> Sample:
    x, dtype = numbers(draw), draw.choice(np.int32, np.int64)
    count = draw.size(1, x.ndim)
    starts = draw.weight(draw.integers(-7, 1, count, dtype=dtype))
    ends = draw.weight(np.array([draw.choice(-1, 2, 3, 100) for _ in range(count)], dtype))
    axes = draw.maybe(draw.random.permutation(x.ndim)[:count].astype(dtype))
    return single("DynamicSlice", [draw.fed(x, 0), starts, ends, axes], opset=9)


@generator
def conv_transpose_with_dynamic_pads(draw: Draw) -> Sample:
    rank, groups, inputs, outputs = (draw.size(1, 2) for _ in range(4))
    x = draw.normal(draw.size(1, 2), groups * inputs, *draw.integers(3, 6, rank))
    weights = draw.weight(draw.normal(groups * inputs, outputs, *draw.integers(2, 3, rank)))
    pads = draw.integers(0, 1, 2 * rank)
    strides = draw.integers(1, 2, rank)
    attributes = {
        "strides": strides.tolist(),
        "dilations": draw.maybe(draw.integers(1, 2, rank).tolist()),
        "output_padding": draw.maybe((strides - 1).tolist()),
        "auto_pad": draw.choice(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER"),
    }
    operands = [
        draw.fed(x, 0, 2),
        weights,
        draw.choice(pads, draw.fed(pads)),
        draw.maybe(draw.normal(groups * outputs)),
    ]
    return single("com.microsoft::ConvTransposeWithDynamicPads", operands, group=groups, **attributes)


@generator
def expand_dims(draw: Draw) -> Sample:
    x = numbers(draw, 0)
    return single("com.microsoft::ExpandDims", [draw.fed(x, 0), draw.integers(-x.ndim - 1, x.ndim, dtype=np.int32)])


@generator
def microsoft_gather_nd(draw: Draw) -> Sample:
    x = numbers(draw)
    shape = [*draw.choice([], [3], [2, 3]), draw.size(1, x.ndim)]
    indices = draw.integers(-2, 1, *shape, dtype=draw.choice(np.int32, np.int64))
    return single("com.microsoft::GatherND", [draw.fed(x, 0), draw.weight(indices)])


@generator
def microsoft_grid_sample(draw: Draw) -> Sample:
    x = image(draw).astype(np.float32)
    places = draw.uniform(-1.3, 1.3, len(x), draw.size(1, 4), draw.size(1, 4), 2)
    attributes = {
        "mode": draw.choice(None, "bilinear", "nearest", "bicubic"),
        "padding_mode": draw.choice(None, "border", "reflection"),
        "align_corners": draw.maybe(1),
    }
    return single("com.microsoft::GridSample", [draw.fed(x, 0, 2), draw.fed(places, 1)], **attributes)


@generator
def inverse(draw: Draw) -> Sample:
    size = draw.size(1, 5)
    x = draw.normal(*draw.choice([], [2], [2, 3]), size, size) + 6 * draw.random.permutation(np.eye(size))
    return single("com.microsoft::Inverse", [draw.fed(x.astype(draw.choice(np.float32, np.float64, np.float16)), 0)])


@generator
def microsoft_pad(draw: Draw) -> Sample:
    x = image(draw)
    mode = draw.choice(None, "constant", "reflect", "edge")
    pads = draw.integers(-1 if mode is None else 0, 2, 2, 4) * [0, 0, 1, 1]
    value = draw.maybe(draw.normal(1, dtype=x.dtype))
    operands = [draw.fed(x, 0, 2), draw.weight(pads.reshape(draw.choice([8], [1, 8]))), draw.weight(value)]
    return single("com.microsoft::Pad", operands, mode=mode)


@generator
def microsoft_range(draw: Draw) -> Sample:
    dtype = draw.choice(np.float32, np.float64, np.int16, np.int32, np.int64)
    shape = draw.choice([], [1])
    start, limit = (draw.integers(-9, 9, *shape, dtype=dtype) for _ in range(2))
    delta = draw.maybe(np.full(shape, draw.choice(-2.5, 1.5, 3), dtype), 0.7)
    return single("com.microsoft::Range", [draw.fed(start), draw.weight(limit), draw.weight(delta)])


@generator
def microsoft_trilu(draw: Draw) -> Sample:
    diagonal = draw.weight(draw.maybe(draw.integers(-3, 3, *draw.choice([], [1]))))
    return single("com.microsoft::Trilu", [draw.fed(numbers(draw, 2), 0), diagonal], upper=draw.choice(None, 0, 1))


@generator
def unfold_tensor(draw: Draw) -> Sample:
    x = numbers(draw).astype(draw.choice(np.float32, np.float64, np.int64))
    axis = draw.maybe(draw.size(-x.ndim, x.ndim - 1))
    size = draw.size(1, x.shape[-1 if axis is None else axis])
    return single("com.microsoft::UnfoldTensor", [draw.fed(x, 0)], dim=axis, size=size, step=draw.choice(None, 2, 3))


@generator
def microsoft_unique(draw: Draw) -> Sample:
    return single("com.microsoft::Unique", [draw.fed(draw.integers(-3, 3, draw.size(1, 12), dtype=np.float32), 0)], 3)
