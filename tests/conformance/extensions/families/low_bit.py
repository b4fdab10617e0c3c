import ml_dtypes
import numpy as np
from numpy import ndarray

from conformance.extensions.declare import Draw, Fed, Sample, generator, keeps_integers, single


def packed(draw: Draw, *shape: int) -> ndarray:
    return draw.integers(0, 255, *shape, dtype=np.uint8)


@generator
def matmul_nbits(draw: Draw) -> Sample:
    dtype = draw.choice(np.float32, np.float32, np.float16)
    bits, block = draw.choice(2, 4, 4, 8), draw.choice(16, 32, 64)
    depth, width = draw.choice(block * draw.size(1, 4), draw.size(1, 150)), draw.choice(draw.size(1, 40), 33, 1100)
    blocks = -(-depth // block)
    x = draw.normal(*draw.choice((), (1,), (2, 3), (1, 5)), depth, dtype=dtype)
    scales = draw.normal(*draw.choice((width * blocks,), (width, blocks)), scale=2.0**-bits, dtype=dtype)
    zero_points = draw.choice(
        None,
        packed(draw, width, -(-blocks * bits // 8)),
        packed(draw, width * -(-blocks * bits // 8)),
        draw.uniform(0, 2**bits, width, blocks, dtype=dtype) if bits == 4 else None,
    )
    groups = draw.maybe(draw.integers(0, blocks - 1, depth, dtype=np.int32), 0.15 * (bits == 4 and depth % block == 0))
    weights = draw.weight(packed(draw, width, blocks, block * bits // 8))
    bias = draw.maybe(draw.normal(width, dtype=dtype))
    operands = [Fed(x, [0] * (x.ndim > 1)), weights, scales, draw.weight(zero_points), groups, bias]
    sample = single("com.microsoft::MatMulNBits", operands, K=depth, N=width, bits=bits, block_size=block)
    if not isinstance(weights, Fed):
        sample.audit = keeps_integers(weights.size)
    return sample


@generator
def matmul_bnb4(draw: Draw) -> Sample:
    depth, width, block = draw.size(1, 70), draw.size(1, 40), draw.choice(16, 64)
    weights = packed(draw, (depth * width + 1) // 2)
    x = draw.normal(2, draw.size(1, 5), depth)
    operands = [draw.fed(x, 1), weights, draw.uniform(0.1, 1, -(-depth * width // block))]
    sample = single(
        "com.microsoft::MatMulBnb4", operands, K=depth, N=width, block_size=block, quant_type=draw.size(0, 1)
    )
    sample.audit = keeps_integers(weights.size)
    return sample


@generator
def gather_block_quantized(draw: Draw) -> Sample:
    stored = draw.choice(np.uint8, np.uint8, ml_dtypes.uint4, ml_dtypes.int4, ml_dtypes.float8_e4m3fn)
    shape = [draw.size(1, 40) for _ in range(draw.size(2, 3))]
    axis, block_axis, bits, block = draw.size(0, len(shape) - 1), draw.size(0, len(shape) - 1), None, 16
    if stored is np.uint8:
        axis, block_axis, bits = 0, len(shape) - 1, draw.choice(2, 4, 8)
        shape[-1] *= 4
    grid = [-(-size // block) if own == block_axis else size for own, size in enumerate(shape)]

    def levels(sizes: list[int]) -> ndarray:
        if bits:
            return packed(draw, *sizes[:-1], -(-sizes[-1] * bits // 8))
        low = 0 if stored is ml_dtypes.uint4 else -8
        return draw.integers(low, low + 15, *sizes, dtype=stored)

    indices = draw.integers(-shape[axis], shape[axis] - 1 + draw.flag(0.2), *draw.choice((), (5,), (2, 3)))
    scales = draw.normal(*grid, dtype=draw.choice(np.float32, np.float16))
    zero_points = draw.maybe(levels(grid), 0.5 * (stored is not ml_dtypes.float8_e4m3fn))
    operands = [levels(shape), Fed(indices.astype(draw.choice(np.int32, np.int64))), scales, zero_points]
    options = {"gather_axis": axis, "quantize_axis": block_axis, "block_size": block, "bits": bits}
    return single("com.microsoft::GatherBlockQuantized", operands, opset=21, **options)


@generator
def storage_weights(draw: Draw) -> Sample:
    """The standard DequantizeLinear, on the types that older opsets lack."""
    floats = (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2fnuz)
    stored = draw.choice(ml_dtypes.uint4, ml_dtypes.int4, ml_dtypes.int4, np.int8, *floats)
    # The largest stay in the file until they are needed.
    shape, axis, block = draw.choice([5, 7], [4, 32], [401, 333]), draw.size(0, 1), draw.choice(None, 4, 16)
    grid = [-(-size // block) if own == axis else size for own, size in enumerate(shape)] if block else [shape[axis]]
    low = 0 if stored is ml_dtypes.uint4 else -8
    levels = draw.normal(*shape, scale=9, dtype=stored) if stored in floats else draw.integers(low, low + 15, *shape)
    zero_points = draw.maybe(draw.integers(low, low + 15, *grid, dtype=stored), 0.5 * (stored not in floats))
    operands = [levels.astype(stored), draw.weight(draw.uniform(0.1, 1, *grid)), zero_points]
    sample = single("DequantizeLinear", operands, opset=21, axis=axis, block_size=block)
    if stored not in floats:
        sample.audit = keeps_integers(levels.size)
    return sample
