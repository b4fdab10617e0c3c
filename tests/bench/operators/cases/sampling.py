import numpy as np
from numpy.random import Generator

from bench.operators.declare import case
from bench.operators.values import Values, constant, integers, typical, uniform

MAPS = (1, 64, 56, 56)
FRAME = (1, 3, 480, 640)


def resize(label: str, values: Values, *sizes: int, **attributes: object) -> None:
    case("Resize", label, values, None, None, sizes, **attributes)


def boxes(shape: tuple[int, ...], extent: float) -> Values:
    """Pairs of corners inside a square."""

    def draw(generator: Generator) -> np.ndarray:
        corner = generator.uniform(0, 0.7 * extent, (*shape, 2))
        return np.concatenate([corner, corner + generator.uniform(0.05, 0.3, (*shape, 2)) * extent], axis=-1)

    return Values("float32", draw)


FLOOR = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
for dtype in ("float32", "float16", "uint8"):
    case("Resize", "nearest_2x", typical(MAPS, dtype), None, constant([1, 1, 2, 2]), **FLOOR)
for dtype in ("float32", "float16"):
    resize("linear_2x", typical(MAPS, dtype), 1, 64, 112, 112, mode="linear")
resize("linear_down_c3", typical(FRAME), 1, 3, 224, 224, mode="linear")
resize("linear_antialias_c3", typical(FRAME), 1, 3, 224, 224, mode="linear", antialias=1)
resize("linear_2x_c3", typical((1, 3, 240, 320), "uint8"), *FRAME, mode="linear", peer_truncates=True)
resize("linear_last_axis_3", typical((1, 240, 320, 3)), 1, 480, 640, 3, mode="linear")
resize("nearest_last_axis_3", typical((1, 240, 320, 3), "uint8"), 1, 480, 640, 3, **FLOOR)
CORNERS = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
resize("linear_corners_one_channel", typical((1, 1, 256, 256)), 1, 1, 1024, 1024, **CORNERS)
resize("cubic_c3", typical((1, 3, 128, 128)), 1, 3, 320, 320, mode="cubic")
resize("1d_linear", typical((1, 9, 200)), 1, 9, 60_000, mode="linear")
resize("3d_linear", typical((1, 8, 16, 24, 24)), 1, 8, 32, 48, 48, mode="linear")

case("GridSample", "warp_c3", typical((1, 3, 256, 256)), uniform((1, 256, 256, 2), -1.05, 1.05))
case("GridSample", "deformable_attention", typical((8, 32, 80, 80)), uniform((8, 300, 4, 2), -1, 1))
case(
    "GridSample", "nearest_border", typical(MAPS), uniform((1, 56, 56, 2), -2, 2), mode="nearest", padding_mode="border"
)
case("GridSample", "3d", typical((1, 8, 16, 32, 32)), uniform((1, 16, 32, 32, 3), -1, 1))

for label, count, classes, threshold in (("one_class", 5000, 1, 0.05), ("80_classes", 8400, 80, 0.99)):
    limits = ([200], constant([0.5]), constant([threshold]))
    case("NonMaxSuppression", label, boxes((1, count), 640), uniform((1, classes, count), 0, 1), *limits)
REGIONS = (typical((1, 256, 50, 50)), boxes((100,), 50), integers((100,), 0, 1))
case("RoiAlign", "7x7", *REGIONS, output_height=7, output_width=7, sampling_ratio=2)
