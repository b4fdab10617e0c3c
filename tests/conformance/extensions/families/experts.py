import numpy as np

from conformance.extensions.declare import Draw, Fed, Operand, Sample, generator, single


def routing(draw: Draw, hidden: int, experts: int) -> tuple[list[Operand], dict[str, object]]:
    x = draw.normal(*draw.choice((1,), (5,), (2, 3)), hidden)
    activation = draw.choice("relu", "gelu", "silu", "identity", "swiglu", "swiglu", "swiglu")
    attributes = {"k": draw.size(1, experts), "activation_type": activation}
    attributes["normalize_routing_weights"] = draw.size(0, 1)
    if activation == "swiglu":
        limits = {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.7}
        attributes |= {"swiglu_fusion": 1, **{k: draw.maybe(v) for k, v in limits.items()}}
    return [draw.fed(x, 0), draw.fed(draw.normal(x.size // hidden, experts), 0)], attributes


@generator
def mixture_of_experts(draw: Draw) -> Sample:
    hidden, inner, experts = draw.size(2, 20), draw.size(2, 20), draw.size(1, 5)
    operands, attributes = routing(draw, hidden, experts)
    first = inner * (2 if "swiglu_fusion" in attributes else 1)
    for rows, depth in ((first, hidden), (hidden, inner)):
        operands += [draw.weight(draw.normal(experts, rows, depth, scale=0.3)), draw.maybe(draw.normal(experts, rows))]
    return single("com.microsoft::MoE", operands, **attributes)


@generator
def quantised_experts(draw: Draw) -> Sample:
    hidden, inner, experts = 32 * draw.size(1, 2), 32 * draw.size(1, 3), draw.size(1, 4)
    operands, attributes = routing(draw, hidden, experts)
    bits = draw.choice(2, 4, 4, 8)
    width = inner * (2 if "swiglu_fusion" in attributes else 1)
    # onnxruntime quantises the activations too with blocks of 8 bits, and with those of 2 bits in 128 rows.
    is_exact = bits == 4 or (bits == 2 and width % 128 != 0)
    block = draw.maybe(draw.choice(16, 32), 0.5 * is_exact)
    has_zero_points, zero_points = draw.flag(), []
    for rows, depth in ((width, hidden), (hidden, inner)):
        grid = [experts, rows, depth // block] if block else [experts, rows]
        levels = draw.integers(0, 255, experts, rows, depth * bits // 8, dtype=np.uint8)
        operands += [levels, draw.uniform(0.1, 0.5, *grid) / 2**bits, draw.maybe(draw.normal(experts, rows))]
        zeros = draw.integers(0, 255, *grid[:-1], -(-grid[-1] * bits // 8), dtype=np.uint8)
        zero_points.append(zeros if has_zero_points else None)
    shares = draw.maybe(Fed(draw.uniform(0.1, 1, *operands[1].array.shape)), 0.2)
    operands += [None, None, None, *zero_points, None, shares]
    return single("com.microsoft::QMoE", operands, expert_weight_bits=bits, block_size=block, **attributes)
