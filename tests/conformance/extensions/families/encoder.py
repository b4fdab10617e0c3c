import numpy as np

from conformance.extensions.declare import Draw, Fed, Operand, Sample, generator, single
from conformance.extensions.families.integer_products import audited, weight_zero
from conformance.extensions.families.qlinear import byte_type, central, levels, weight_levels


def mask_of(draw: Draw, batch: int, queries: int, keys: int) -> Fed | None:
    """Every query may see some key, since the scores of one that sees none lose their low bits."""
    ends = draw.integers(1, keys, batch)
    raw = draw.integers(0, 2, batch, queries, keys)
    raw[..., 0] = 1
    starts = np.minimum(draw.integers(0, keys - queries, batch), ends - 1)
    offsets = np.arange(batch + 1) * queries
    forms = [ends, np.r_[ends, starts], np.r_[ends, offsets, offsets], raw[:, 0], raw, raw[:, 0, :1]]
    mask = draw.choice(*forms).astype(np.int32)
    return draw.maybe(draw.fed(mask, *range(mask.ndim)), 0.8)


def attention_options(draw: Draw, heads: int) -> dict[str, object]:
    options = {"unidirectional": draw.maybe(1), "scale": draw.maybe(0.4), "mask_filter_value": draw.maybe(-2.0)}
    return {"num_heads": heads, **options}


@generator
def microsoft_attention(draw: Draw) -> Sample:
    dtype = draw.choice(np.float32, np.float32, np.float16)
    batch, queries, heads, depth, width = (draw.size(1, most) for most in (3, 5, 3, 8, 12))
    outputs, earlier = draw.choice((1, None), (1, None), (2, None), (2, 0), (2, 3))
    value_depth = draw.size(1, 8) if outputs == 1 and draw.flag() else depth
    widths = [heads * depth, heads * depth, heads * value_depth]
    keys = queries + (earlier or 0)
    past = None if earlier is None else draw.fed(draw.normal(2, batch, heads, earlier, depth, dtype=dtype), 1, 3)
    score_bias = draw.normal(draw.choice(1, batch), draw.choice(1, heads), queries, keys, dtype=dtype)
    operands = [
        draw.fed(draw.normal(batch, queries, width, dtype=dtype), 0, 1),
        draw.weight(draw.normal(width, sum(widths), scale=0.4, dtype=dtype)),
        draw.weight(draw.normal(sum(widths), dtype=dtype)),
        mask_of(draw, batch, queries, keys),
        past,
        draw.maybe(draw.fed(score_bias, 2, 3), 0.4) if past is None else None,
    ]
    stated = widths if value_depth != depth or draw.flag(0.2) else None
    return single(
        "com.microsoft::Attention", operands, outputs, qkv_hidden_sizes=stated, **attention_options(draw, heads)
    )


@generator
def multi_head_attention(draw: Draw) -> Sample:
    dtype = draw.choice(np.float32, np.float32, np.float16)
    batch, queries, heads, depth = (draw.size(1, most) for most in (3, 5, 3, 8))
    outputs, earlier = draw.choice((1, None), (1, None), (3, None), (3, 0), (3, 3), (4, 2))
    new = draw.choice(queries, queries + 2)
    value_depth = draw.size(1, 8) if outputs == 1 and draw.flag() else depth
    is_cached = outputs == 1 and value_depth == depth and draw.flag()
    keys = new + (earlier or 0)

    def projected(own_depth: int) -> Fed:
        if is_cached:
            return draw.fed(draw.normal(batch, heads, new, own_depth, dtype=dtype), 0, 2)
        return draw.fed(draw.normal(batch, new, heads * own_depth, dtype=dtype), 0, 1)

    def past() -> Fed | None:
        return None if earlier is None else draw.fed(draw.normal(batch, heads, earlier, depth, dtype=dtype), 0, 2)

    ends = draw.integers(1, keys, batch)
    raw = draw.integers(0, 1, batch, queries, keys)
    raw[..., 0] = 1
    mask = draw.choice(ends, raw[:, 0], raw).astype(np.int32)
    score_bias = draw.normal(draw.choice(1, batch), draw.choice(1, heads), queries, keys, dtype=dtype)
    operands = [
        draw.fed(draw.normal(batch, queries, heads * depth, dtype=dtype), 0, 1),
        projected(depth),
        projected(value_depth),
        draw.maybe(draw.weight(draw.normal(heads * (2 * depth + value_depth), dtype=dtype))),
        draw.maybe(draw.fed(mask, *range(mask.ndim)), 0.6),
        draw.maybe(draw.fed(score_bias, 2, 3), 0.4),
        past(),
        past(),
    ]
    return single("com.microsoft::MultiHeadAttention", operands, outputs, **attention_options(draw, heads))


@generator
def qattention(draw: Draw) -> Sample:
    floats = draw.choice(np.float32, np.float32, np.float16)
    batch, queries, heads, depth, width = (draw.size(1, most) for most in (3, 5, 3, 8, 12))
    outputs, earlier = draw.choice((1, None), (1, None), (2, None), (2, 0), (2, 3))
    dtype, columns = byte_type(draw), 3 * heads * depth
    weights = draw.weight(weight_levels(draw, dtype, width, columns))
    spread = draw.choice([], [columns])
    operands = [
        draw.fed(levels(draw, np.uint8, batch, queries, width), 0, 1),
        weights,
        draw.weight(draw.normal(columns, dtype=floats)),
        draw.fed(draw.uniform(0.005, 0.01, dtype=floats)),
        draw.uniform(0.002, 0.005, *spread, dtype=floats),
        mask_of(draw, batch, queries, queries + (earlier or 0)),
        draw.maybe(draw.fed(central(draw, np.uint8)), 0.8),
        draw.maybe(weight_zero(draw, dtype, *spread), 0.8),
        None if earlier is None else draw.fed(draw.normal(2, batch, heads, earlier, depth, dtype=floats), 1, 3),
    ]
    return audited(single("com.microsoft::QAttention", operands, outputs, **attention_options(draw, heads)), weights)


def tokens(draw: Draw, kinds: int, *shape: int) -> Operand:
    return draw.fed(draw.integers(0, kinds - 1, *shape, dtype=np.int32), 0, 1)


@generator
def embed_layer_norm(draw: Draw) -> Sample:
    dtype = draw.choice(np.float32, np.float32, np.float16)
    shape, width = [draw.size(1, 3), draw.size(1, 6)], draw.size(3, 20)
    segments = draw.maybe(tokens(draw, 2, *shape))
    words, places, kinds = (draw.weight(draw.normal(rows, width, dtype=dtype)) for rows in (11, 7, 2))
    gamma, beta = (draw.weight(draw.normal(width, dtype=dtype)) for _ in range(2))
    operands = [tokens(draw, 11, *shape), segments, words, places, kinds if segments else None, gamma, beta]
    operands += [draw.maybe(tokens(draw, 3, *shape)), draw.maybe(tokens(draw, 7, draw.choice(1, shape[0]), shape[1]))]
    attributes = {"epsilon": draw.maybe(0.01), "mask_index_type": draw.choice(None, 0, 1)}
    return single("com.microsoft::EmbedLayerNormalization", operands, draw.size(2, 3), **attributes)


@generator
def qembed_layer_norm(draw: Draw) -> Sample:
    shape, width = [draw.size(1, 3), draw.size(1, 6)], draw.size(3, 20)
    segments = draw.maybe(tokens(draw, 2, *shape))
    dtype = byte_type(draw)
    tables = [draw.weight(levels(draw, dtype, *rows, width)) for rows in ([11], [7], [2], [], [])]
    scales = [draw.uniform(0.01, 0.02) for _ in tables]
    zeros = [central(draw, dtype) for _ in tables]
    if segments is None:
        tables[2] = scales[2] = zeros[2] = None
    operands = [tokens(draw, 11, *shape), segments, *tables, draw.maybe(tokens(draw, 3, *shape)), *scales, *zeros]
    return audited(single("com.microsoft::QEmbedLayerNormalization", operands, 2, epsilon=draw.maybe(0.01)), tables[0])
