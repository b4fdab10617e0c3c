from bench.operators.declare import case
from bench.operators.shapes import MAPS, TOKENS, WIDE
from bench.operators.values import Values, constant, fed, integers, typical, uniform, weight

# A scale and a zero point.
UNSIGNED = (constant(0.02), constant(128, "uint8"))
SIGNED = (constant(0.02), constant(0, "int8"))
RESULT = (constant(0.2), constant(128, "uint8"))


def scales(*shape: int) -> Values:
    return weight(uniform(shape, 0.001, 0.004))


def signed(*shape: int) -> Values:
    return weight(integers(shape, -127, 128, "int8"))


def unsigned(*shape: int) -> Values:
    return typical(shape, "uint8")


def qlinear_conv(label: str, shape: tuple[int, ...], filters: tuple[int, ...], **attributes: object) -> None:
    count = filters[0]
    weights = (signed(*filters), scales(count), constant([0] * count, "int8"))
    bias = weight(typical((count,), "int32"))
    case("QLinearConv", label, unsigned(*shape), *UNSIGNED, *weights, *RESULT, bias, **attributes)


case("QuantizeLinear", "to_uint8", typical(MAPS), *UNSIGNED)
case(
    "QuantizeLinear",
    "to_int8_by_channel",
    typical(MAPS),
    weight(uniform((64,), 0.01, 0.04)),
    constant([0] * 64, "int8"),
)
case("DequantizeLinear", "maps", typical(MAPS, "uint8"), *UNSIGNED)
case("DequantizeLinear", "by_column", typical((768, 768), "int8"), scales(768), axis=1)
case("DequantizeLinear", "blocks_of_32", typical((768, 768), "int8"), scales(768, 24), axis=1, block_size=32)
case("DequantizeLinear", "sums", typical(TOKENS, "int32"), constant(0.001))
case("DynamicQuantizeLinear", "wide", typical(WIDE), outputs=3)
case("DynamicQuantizeLinear", "one_row", typical((1, 1, 768)), outputs=3)

ZERO = fed(121, "uint8")
case("MatMulInteger", "linear", unsigned(1, 128, 768), signed(768, 768), ZERO, SIGNED[1])
case("MatMulInteger", "unsigned_weights", unsigned(1, 128, 768), weight(unsigned(768, 768)), ZERO, UNSIGNED[1])
case("MatMulInteger", "one_row", unsigned(1, 1, 768), signed(768, 3072), ZERO, SIGNED[1])
case("MatMulInteger", "variable_scores", unsigned(12, 128, 64), unsigned(12, 64, 128), ZERO, ZERO)
case("QLinearMatMul", "linear", unsigned(128, 768), *UNSIGNED, signed(768, 768), scales(), SIGNED[1], *RESULT)
case(
    "QLinearMatMul",
    "one_row",
    typical((1, 2048), "int8"),
    *SIGNED,
    signed(2048, 1000),
    scales(),
    SIGNED[1],
    RESULT[0],
    SIGNED[1],
)

for label, shape, filters, attributes in (
    ("k3", (1, 64, 56, 56), (64, 64, 3, 3), {"pads": [1] * 4}),
    ("k1", (1, 256, 28, 28), (128, 256, 1, 1), {}),
    ("depthwise_k3", (1, 144, 56, 56), (144, 1, 3, 3), {"pads": [1] * 4, "group": 144}),
    ("k3_s2_c3", (1, 3, 224, 224), (32, 3, 3, 3), {"pads": [1] * 4, "strides": [2, 2]}),
):
    case("ConvInteger", label, unsigned(*shape), weight(unsigned(*filters)), ZERO, UNSIGNED[1], **attributes)
    qlinear_conv(label, shape, filters, **attributes)
