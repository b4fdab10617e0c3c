from bench.operators.declare import case
from bench.operators.shapes import IMAGE, LATE_MAPS, MAPS, VOLUME
from bench.operators.values import typical


def window(size: int, stride: int, pad: int = 0, axes: int = 2) -> dict[str, list[int]]:
    return {"kernel_shape": [size] * axes, "strides": [stride] * axes, "pads": [pad] * 2 * axes}


for operator in ("MaxPool", "AveragePool"):
    for dtype in ("float32", "float16"):
        case(operator, "k3_s2", typical(MAPS, dtype), **window(3, 2, 1))
        case(operator, "k7_c3", typical((1, 3, 224, 224), dtype), **window(7, 1, 3))
    case(operator, "k2_s2", typical(MAPS), **window(2, 2))
    case(operator, "k13", typical((1, 256, 20, 20)), **window(13, 1, 6))
    case(operator, "k31_one_channel", typical((1, 1, 192, 192)), **window(31, 1, 15))
    case(operator, "3d_k2_s2", typical(VOLUME), **window(2, 2, axes=3))
    case(operator, "3d_k3", typical((1, 4, 24, 48, 48)), **window(3, 1, 1, axes=3))
    case(operator, "1d_k3_s3", typical((1, 80, 8000)), **window(3, 3, axes=1))
case("MaxPool", "k3_s2", typical(MAPS, "uint8"), **window(3, 2, 1))
case("MaxPool", "k5_one_channel", typical((1, 1, 512, 512), "int8"), **window(5, 1, 2))
case("MaxPool", "k2_s2_indices", typical(MAPS), outputs=2, **window(2, 2))
case("MaxPool", "k3_dilated_ceil", typical(MAPS), dilations=[2, 2], ceil_mode=1, **window(3, 2))
case("AveragePool", "k32_s32_c3", typical(IMAGE), **window(32, 32))
case("AveragePool", "1d_k101_one_channel", typical((1, 1, 48_000)), count_include_pad=1, **window(101, 1, 50, axes=1))
case("LpPool", "k3_s2", typical((1, 64, 56, 56)), **window(3, 2))

case("GlobalAveragePool", "7x7", typical(LATE_MAPS))
case("GlobalAveragePool", "c3", typical(IMAGE))
case("GlobalAveragePool", "maps", typical(MAPS, "float16"))
case("GlobalMaxPool", "maps", typical(MAPS))
case("GlobalMaxPool", "7x7", typical(LATE_MAPS))
