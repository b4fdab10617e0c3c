from bench.operators.declare import case
from bench.operators.values import normal, trained, typical

Shape = tuple[int, ...]


def conv(label: str, shape: Shape, filters: Shape, dtype: str = "float32", **attributes: object) -> None:
    """With a bias, and unless `pads` says otherwise, padded by half of the window."""
    attributes.setdefault("pads", [size // 2 for size in filters[2:]] * 2)
    case("Conv", label, typical(shape, dtype), trained(filters, dtype), trained(filters[:1], dtype), **attributes)


def transposed(label: str, shape: Shape, filters: Shape, dtype: str = "float32", **attributes: object) -> None:
    case("ConvTranspose", label, typical(shape, dtype), trained(filters, dtype), **attributes)


for dtype in ("float32", "float16"):
    conv("k3", (1, 64, 56, 56), (64, 64, 3, 3), dtype)
    conv("k1", (1, 256, 28, 28), (128, 256, 1, 1), dtype)
    conv("depthwise_k3", (1, 144, 56, 56), (144, 1, 3, 3), dtype, group=144)
    transposed("k2_s2", (1, 64, 56, 56), (64, 32, 2, 2), dtype, strides=[2, 2])
conv("k3_7x7", (1, 512, 7, 7), (512, 512, 3, 3))
conv("k7_s2_c3", (1, 3, 224, 224), (64, 3, 7, 7), strides=[2, 2])
conv("patches", (1, 3, 224, 224), (384, 3, 16, 16), strides=[16, 16], pads=[0] * 4)
conv("k1_one_pixel", (1, 960, 1, 1), (240, 960, 1, 1))
conv("k5_one_channel", (1, 1, 512, 512), (1, 1, 5, 5))
conv("k3_to_3_channels", (1, 32, 128, 128), (3, 32, 3, 3))
conv("k3_dilated", (1, 128, 33, 33), (128, 128, 3, 3), dilations=[6, 6], pads=[6] * 4)
conv("k3_groups_of_4", (1, 128, 56, 56), (128, 4, 3, 3), group=32)
conv("depthwise_k7", (1, 96, 56, 56), (96, 1, 7, 7), group=96)
conv("depthwise_k5_s2", (1, 240, 28, 28), (240, 1, 5, 5), group=240, strides=[2, 2])
conv("1d_k3", (1, 80, 1500), (384, 80, 3))
conv("1d_k7_dilated", (1, 64, 4096), (64, 64, 7), dilations=[3], pads=[9, 9])
conv("1d_k512_s160_one_channel", (1, 1, 48_000), (258, 1, 512), strides=[160])
conv("1d_depthwise_k31", (1, 256, 500), (256, 1, 31), group=256)
conv("3d_k3", (1, 16, 16, 32, 32), (16, 16, 3, 3, 3))
case("Conv", "variable_k3", typical((1, 128, 28, 28)), normal((128, 128, 3, 3), scale=0.05), pads=[1] * 4)
case("Conv", "variable_depthwise", typical((1, 256, 31, 31)), typical((256, 1, 7, 7)), group=256)

transposed("k4_s2", (1, 128, 32, 32), (128, 64, 4, 4), strides=[2, 2], pads=[1] * 4)
transposed("depthwise_k4_s2", (1, 64, 56, 56), (64, 1, 4, 4), strides=[2, 2], pads=[1] * 4, group=64)
transposed("1d_k16_s8", (1, 256, 200), (256, 128, 16), strides=[8], pads=[4, 4])
transposed("1d_to_one_channel", (1, 22, 10_000), (22, 1, 20), strides=[5])
transposed("3d_k2_s2", (1, 32, 16, 16, 16), (32, 16, 2, 2, 2), strides=[2, 2, 2])

case("Col2Im", "k3", typical((1, 32 * 9, 56 * 56)), [56, 56], [3, 3], pads=[1] * 4)
case("Col2Im", "patches", typical((1, 3 * 256, 1024)), [512, 512], [16, 16], strides=[16, 16])
case("Col2Im", "overlap_add", typical((1, 1024, 400)), [1, 1024 + 399 * 256], [1, 1024], strides=[1, 256])
