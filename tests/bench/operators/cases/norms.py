from bench.operators.declare import case
from bench.operators.shapes import IMAGE, MAPS, SCORES, TOKENS, VOCABULARY
from bench.operators.values import Values, trained, typical, uniform, weight


def scale(size: int, dtype: str = "float32") -> Values:
    return weight(uniform((size,), 0.5, 1.5, dtype))


def affine(size: int, dtype: str = "float32") -> tuple[Values, Values]:
    return scale(size, dtype), trained((size,), dtype)


for dtype in ("float32", "float16"):
    case("Softmax", "scores", typical(SCORES, dtype))
    case("LayerNormalization", "tokens", typical(TOKENS, dtype), *affine(768, dtype))
    case("RMSNormalization", "tokens", typical(TOKENS, dtype), scale(768, dtype), opset=23)
    case("InstanceNormalization", "maps", typical(MAPS, dtype), *affine(64, dtype))
    statistics = (trained((64,), dtype), scale(64, dtype))
    case("BatchNormalization", "maps", typical(MAPS, dtype), *affine(64, dtype), *statistics)
    case("GroupNormalization", "32_groups", typical((1, 320, 32, 32), dtype), *affine(320, dtype), num_groups=32)

case("Softmax", "vocabulary", typical(VOCABULARY))
case("Softmax", "channels", typical((1, 21, 128, 128)), axis=1)
case("Softmax", "last_axis_2", typical((200_000, 2)))
case("Softmax", "middle_axis_16", typical((1, 4, 16, 8400)), axis=2)
case("LogSoftmax", "vocabulary", typical((8, 51865)))
case("LogSoftmax", "letters", typical((1, 5000, 29)))
case("LayerNormalization", "one_row", typical((1, 1, 768)), *affine(768))
case("LayerNormalization", "last_axis_24", typical((1, 128, 128, 24)), *affine(24))
case("RMSNormalization", "one_row", typical((1, 1, 2048)), scale(2048), opset=23)
case("RMSNormalization", "heads", typical((1, 512, 16, 64)), scale(64), opset=23)
case("InstanceNormalization", "c3", typical(IMAGE), *affine(3))
case("InstanceNormalization", "1d", typical((1, 512, 400)), *affine(512))
case("BatchNormalization", "rows", typical((1024, 256)), *affine(256), trained((256,)), scale(256))
case("LpNormalization", "last_axis", typical(TOKENS))
case("LRN", "size_5", typical((1, 96, 55, 55)), size=5)
