import numpy as np
from onnx import numpy_helper

from bench.operators.declare import case
from bench.operators.shapes import IMAGE, MAPS, MASK, PIXELS, POINTS, TOKENS
from bench.operators.values import constant, fed, typical

HEADS = (1, 512, 12, 64)
CACHE = (1, 8, 1024, 64)

case("Squeeze", "tokens", typical(TOKENS), [0])
case("Unsqueeze", "ids", typical((2, 128), "int64"), [1])
case("Reshape", "heads", typical(TOKENS), HEADS)
case("Flatten", "maps", typical(MAPS))
case("Shape", "tokens", typical((1, 16, 768)))
case("Range", "positions", fed(0, "int64"), fed(100_000, "int64"), 1)
case("Range", "samples", fed(0, "float32"), fed(100_000, "float32"), constant(1))
for dtype in ("float32", "int64", "bool"):
    one = numpy_helper.from_array(np.ones(1, dtype))
    case("ConstantOfShape", "mask", fed(MASK, "int64"), value=one, named_for=dtype)

case("Expand", "grouped_heads", typical((1, 2, 1, 1024, 64)), [1, 2, 4, 1024, 64])
case("Expand", "last_axis_3", typical((POINTS[0], 1)), POINTS)
case("Expand", "mask", typical((1, 1, 1, 1024), "bool"), MASK)
case("Expand", "indices", typical((1, 300, 1), "int64"), [1, 300, 256])
case("Tile", "rows", typical((1, 100, 256)), [16, 1, 1])
case("Tile", "last_axis_2", typical((100_000, 2)), [1, 2])

for dtype in ("float32", "float16"):
    case("Transpose", "heads", typical(HEADS, dtype), perm=[0, 2, 1, 3])
    case("Transpose", "keys", typical(HEADS, dtype), perm=[0, 2, 3, 1])
    case("Concat", "cache", typical(CACHE, dtype), typical((1, 8, 1, 64), dtype), axis=2)
    case("Slice", "half_of_head", typical(CACHE, dtype), [32], [64], [3])
case("Transpose", "channels_last", typical(MAPS), perm=[0, 2, 3, 1])
case("Transpose", "to_last_axis_3", typical(IMAGE), perm=[0, 2, 3, 1])
case("Transpose", "from_last_axis_3", typical(PIXELS, "uint8"), perm=[0, 3, 1, 2])
case("Transpose", "windows", typical((1, 8, 7, 8, 7, 96)), perm=[0, 1, 3, 2, 4, 5])
case("Transpose", "matrix", typical((512, 512), "int64"), perm=[1, 0])
case("Concat", "channels", typical(MAPS), typical(MAPS), axis=1)
case("Concat", "last_axis_1", *[typical((100_000, 1))] * 4, axis=1)
case("Concat", "sizes", *[typical((1,), "int64")] * 4, axis=0)
case("Split", "queries_keys_values", typical((1, 256, 2304)), axis=2, num_outputs=3, outputs=3)
case("Split", "last_axis_4", typical((100_000, 4)), axis=1, num_outputs=4, outputs=4)
case("Slice", "every_other_pixel", typical(IMAGE), [0, 1], [512, 512], [2, 3], [2, 2])
case("Slice", "reversed_last_axis_3", typical(PIXELS, "uint8"), [-1], [-4], [3], [-1])
case("Slice", "crop", typical(MASK, "bool"), [0, 0], [700, 700], [2, 3])

BORDER = [0, 0, 3, 3, 0, 0, 3, 3]
case("Pad", "zeros", typical(MAPS), BORDER)
case("Pad", "reflect", typical(IMAGE), BORDER, mode="reflect")
case("Pad", "edge", typical(MAPS, "float16"), BORDER, mode="edge")
case("Pad", "reflect_audio", typical((1, 1, 480_000)), [0, 0, 200, 0, 0, 200], mode="reflect")
case("Pad", "letterbox", typical(PIXELS, "uint8"), [0, 80, 0, 0, 0, 80, 0, 0])
case("Pad", "last_axis_3", typical(POINTS), [0, 0, 0, 1], constant(1))

for dtype in ("float32", "int64", "bool"):
    case("Trilu", "mask", typical(MASK, dtype), 1)
case("DepthToSpace", "crd_4", typical((1, 48, 128, 128)), blocksize=4, mode="CRD")
case("DepthToSpace", "dcr_2", typical(MAPS), blocksize=2)
case("SpaceToDepth", "image", typical(IMAGE), blocksize=2)
