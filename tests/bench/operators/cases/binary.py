from bench.operators.declare import case
from bench.operators.shapes import MAPS, MASK, PIXELS, POINTS, SCORES, TOKENS, WIDE
from bench.operators.values import constant, flags, integers, trained, typical, uniform

POSITIONS = (512, 512)

for operator in ("Add", "Sub", "Mul", "Max", "Min", "Less", "GreaterOrEqual"):
    case(operator, "same_shape", typical(TOKENS), typical(TOKENS))
for dtype in ("float16", "float64", "int64", "int32"):
    case("Add", "same_shape", typical(TOKENS, dtype), typical(TOKENS, dtype))
case("Add", "bias", typical(WIDE), trained(WIDE[-1:]))
case("Add", "mask_over_heads", typical(SCORES), typical((1, 1, 256, 256)))
case("Add", "one_row", typical((1, 1, 768)), typical((1, 1, 768)))
case("Add", "one_element", typical((1,), "int64"), 1)
case("Sub", "last_axis_3", typical(PIXELS), trained((3,)))
case("Sub", "pairs_of_points", typical((512, 1, 2)), typical((1, 512, 2)))
case("Sub", "outer", typical((512, 1), "int64"), typical((1, 512), "int64"))
case("Mul", "by_channel", typical(MAPS), typical((1, 64, 1, 1)))
case("Mul", "by_column_last_axis_3", typical(POINTS), typical((POINTS[0], 1)))
case("Mul", "by_row", typical(WIDE, "float16"), trained(WIDE[-1:], "float16"))
case("Mul", "scalar", typical(POSITIONS, "int64"), 7)
case("Div", "scalar", typical(SCORES), constant(8))
case("Div", "by_column", typical(TOKENS), uniform((1, 512, 1), 0.5, 2))
case("Div", "by_column", typical(TOKENS, "float16"), uniform((1, 512, 1), 0.5, 2, "float16"))
case("Div", "scalar", typical(POSITIONS, "int64"), 80)
case("Pow", "square", typical(TOKENS), constant(2))
case("Pow", "cube", typical(WIDE), constant(3))
case("Pow", "fraction", uniform(TOKENS, 0.1, 4), constant(0.3))
case("Pow", "square", typical(TOKENS, "float16"), constant(2, "float16"))
case("Max", "scalar", typical(SCORES, "float16"), constant(-1, "float16"))
case("Min", "scalar", typical(POSITIONS, "int64"), 15)
case("PRelu", "by_channel", typical(MAPS), trained((64, 1, 1)))
case("Mod", "scalar", typical(POSITIONS, "int64"), 80)
case("Mod", "fmod", typical(TOKENS), constant(0.7), fmod=1)
case("Sum", "three", typical(MAPS), typical(MAPS), typical(MAPS))
case("Mean", "three", typical(TOKENS), typical(TOKENS), typical(TOKENS))

case("And", "4096x4096", flags((4096, 4096)), flags((4096, 4096)))
case("And", "row_and_column", flags((1, 1, 1024, 1)), flags((1, 1, 1, 1024)))
case("Or", "mask", flags(MASK), flags(MASK))
case("Or", "by_row", flags(MASK), flags((1, 1, 1, 1024)))
case("Xor", "mask", flags(MASK), flags(MASK))
case("BitwiseAnd", "low_half", typical((2048, 512), "uint8"), constant(15, "uint8"))
case("BitwiseOr", "same_shape", typical(POSITIONS, "int32"), typical(POSITIONS, "int32"))
case("BitwiseXor", "same_shape", typical(POSITIONS, "int64"), typical(POSITIONS, "int64"))
case("BitShift", "high_half", typical((2048, 512), "uint8"), constant(4, "uint8"), direction="RIGHT")

case("Equal", "scalar", integers(POSITIONS, 0, 4), 0)
case("Equal", "outer", integers((1024, 1), 0, 8, "int32"), integers((1, 1024), 0, 8, "int32"))
case("Equal", "mask", flags(MASK), flags(MASK))
case("Equal", "scalar", integers(MASK, 0, 4, "uint8"), constant(1, "uint8"))
case("Equal", "scalar", integers(SCORES, 0, 2, "float32"), constant(0))
case("Greater", "threshold", typical((1, 8400, 80)), constant(0.25))
case("Greater", "threshold", typical(MASK, "uint8"), constant(127, "uint8"))
case("Less", "threshold", typical(SCORES, "float16"), constant(0, "float16"))
case("LessOrEqual", "outer", typical((1, 1024), "int64"), typical((1024, 1), "int64"))

for dtype in ("float32", "float16"):
    fill = constant(-1e4, dtype)
    case("Where", "mask_over_heads", flags((1, 1, 256, 256)), typical(SCORES, dtype), fill, named_for=dtype)
for dtype in ("float32", "int64", "uint8"):
    case("Where", "same_shape", flags(TOKENS), typical(TOKENS, dtype), typical(TOKENS, dtype), named_for=dtype)
case("Where", "two_scalars", flags(MASK), constant(0), constant(-1e4), named_for="float32")
case("Where", "by_column_last_axis_3", flags((POINTS[0], 1)), typical(POINTS), constant(0), named_for="float32")
