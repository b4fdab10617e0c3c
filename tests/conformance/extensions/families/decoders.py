import numpy as np
from numpy import ndarray

from conformance.extensions.declare import Draw, Fed, Sample, generator, single, within_one_step
from conformance.operators.matching import value_mismatch


def tables(draw: Draw, pairs: int, dtype: object) -> list[ndarray]:
    angles = draw.uniform(0, 6, 40, pairs)
    return [np.cos(angles).astype(dtype), np.sin(angles).astype(dtype)]


@generator
def rotary_embedding(draw: Draw) -> Sample:
    dtype = draw.choice(np.float32, np.float32, np.float16)
    batch, heads, length, depth = draw.size(1, 3), draw.size(1, 3), draw.size(1, 5), 4 * draw.size(1, 4)
    width = draw.choice(None, depth, depth // 2)
    x = draw.normal(*draw.choice((batch, length, heads * depth), (batch, heads, length, depth)), dtype=dtype)
    positions = draw.integers(0, 30, *draw.choice((1,), (batch, length), (batch, length)))
    operands = [draw.fed(x, 0), Fed(positions), *tables(draw, draw.choice(width or depth, depth) // 2, dtype)]
    options = {"interleaved": draw.size(0, 1), "rotary_embedding_dim": width, "scale": draw.maybe(2.0, 0.2)}
    return single(
        "com.microsoft::RotaryEmbedding", operands, num_heads=heads if width else draw.maybe(heads), **options
    )


@generator
def group_query_attention(draw: Draw) -> Sample:
    dtype = draw.choice(np.float32, np.float32, np.float32, np.float16)
    groups, depth = draw.size(1, 2), 16 * draw.size(1, 2)
    heads = groups * draw.size(1, 3)
    # A first prompt, a token, and a prompt that goes on. onnxruntime takes the last with one entry only.
    batch, length, past = draw.choice(
        (draw.size(1, 3), draw.size(1, 6), 0), (draw.size(1, 3), 1, draw.size(1, 6)), (1, 3, 4)
    )
    total = past + length
    lengths = np.array([total, *draw.integers(1, total, batch - 1)] if draw.flag() else [total] * batch)
    held = draw.choice(past, past, total + 2)
    parts = [draw.normal(batch, length, count * depth, dtype=dtype) for count in (heads, groups, groups)]
    operands = [draw.fed(np.concatenate(parts, 2), 1), None, None] if draw.flag(0.3) else [Fed(x, [1]) for x in parts]
    cache = [draw.normal(batch, groups, held, depth, dtype=dtype) for _ in range(2)]
    options = {
        "scale": draw.maybe(0.3),
        "softcap": draw.maybe(1.5, 0.2),
        "local_window_size": draw.maybe(draw.size(1, 4), 0.3),
        "smooth_softmax": draw.maybe(1, 0.1),
        "qk_output": draw.maybe(draw.size(1, 2), 0.1),
    }
    options["causal"] = draw.maybe(0, 0.1 * (options["local_window_size"] is None))
    scales = [None, None]
    if dtype is np.float32 and draw.flag(0.15):
        bits, kind = draw.choice(4, 8), draw.choice("PER_TENSOR", "PER_CHANNEL")
        stored = np.int8 if bits == 8 else np.uint8
        cache = [draw.integers(0, 255, batch, groups, held, depth * bits // 8, dtype=stored) for _ in range(2)]
        shape = (1,) if kind == "PER_TENSOR" else (1, groups, 1, depth)
        scales = [draw.uniform(3, 6, *shape) / 2**bits for _ in range(2)]
        options |= {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    operands += [Fed(x, [2]) for x in cache] if held or scales[0] is not None or draw.flag() else [None, None]
    operands += [Fed(lengths.astype(np.int32) - 1), Fed(np.array(total, np.int32))]
    if draw.flag():
        options |= {"do_rotary": 1, "rotary_interleaved": draw.size(0, 1)}
        positions = draw.maybe(Fed(draw.integers(0, 30, batch, length)), 0.3)
        operands += [*tables(draw, draw.choice(8, depth // 2), dtype), positions]
    else:
        operands += [None] * 3
    bias = draw.normal(draw.choice(1, batch), draw.choice(1, heads), length, total, dtype=dtype)
    operands += [draw.maybe(Fed(bias), 0.2), draw.maybe(draw.normal(heads, dtype=dtype), 0.15), *scales]
    outputs = 4 if options["qk_output"] else 3
    sample = single(
        "com.microsoft::GroupQueryAttention", operands, outputs, num_heads=heads, kv_num_heads=groups, **options
    )
    sample.compare = within_one_step
    sample.notes["lengths"] = lengths.tolist()
    return sample


@generator
def group_query_attention_in_chunks(draw: Draw) -> Sample:
    """Chunks that are padded after their real rows, and caches that keep only a window."""
    slides, is_padded = draw.choice((True, True), (True, False), (False, True))
    batch, length, window = draw.size(1, 3) if is_padded else 1, draw.size(1, 6), draw.size(2, 5)
    real = draw.integers(1, length, batch) if is_padded else np.array([length])
    lengths = draw.integers(0, 12, batch) + real
    total = int((lengths - real).max()) + length
    capacity = window + draw.size(0, 3) if slides else total
    operands = [Fed(draw.normal(batch, length, heads * 16), [1]) for heads in (4, 2, 2)]
    operands += [Fed(draw.normal(batch, 2, capacity, 16)) for _ in range(2)]
    operands += [Fed(lengths.astype(np.int32) - 1), Fed(np.array(total, np.int32)), *tables(draw, 8, np.float32), None]
    operands += [draw.maybe(Fed(draw.normal(1, 4, length, total)), 0.3), *[None] * 5]
    operands.append(Fed(real.astype(np.int32)) if is_padded else None)
    options = {"sliding_window_cache": int(slides), "local_window_size": window if slides else None, "do_rotary": 1}
    sample = single("com.microsoft::GroupQueryAttention", operands, 3, num_heads=4, kv_num_heads=2, **options)
    stride = capacity - window + 1
    resident = lengths - slides * stride * -(-np.maximum(lengths - capacity, 0) // stride)

    def compare(got: ndarray, want: ndarray, position: int) -> str | None:
        """The other rows are unspecified."""
        ends = real[:, None, None] if position == 0 else resident[:, None, None, None]
        is_specified = np.arange(want.shape[-2])[:, None] < ends
        return value_mismatch(*(np.where(is_specified, x, 0) if x.shape == want.shape else x for x in (got, want)))

    sample.compare = compare
    return sample
