from bench.operators.declare import case
from bench.operators.shapes import MASK, POINTS, TOKENS
from bench.operators.values import constant, distinct, flags, integers, trained, typical, weight

for dtype in ("float32", "float16"):
    case("Gather", "embedding", trained((30522, 384), dtype), integers((2, 256), 0, 30522))
case("Gather", "embedding", weight(typical((30522, 384), "uint8")), integers((2, 256), 0, 30522))
case("Gather", "one_token", trained((30522, 384)), integers((1, 1), 0, 30522))
case("Gather", "last_axis", typical((512, 1024)), integers((512,), 0, 1024), axis=1)
case("Gather", "one_of_last_axis_3", typical(POINTS), 1, axis=1)
case("Gather", "rows_of_3", typical(POINTS), integers((100_000,), 0, POINTS[0]))
case("Gather", "table", typical((50_000,), "int64"), integers((512, 512), 0, 50_000, "int32"))
case("GatherElements", "relative_positions", typical((12, 128, 512)), integers((12, 128, 128), 0, 512), axis=2)
case("GatherElements", "queries", typical((1, 8400, 256)), integers((1, 300, 256), 0, 8400), axis=1)
case("GatherND", "rows", typical((64, 64, 256)), integers((2000, 2), 0, 64))
case("GatherND", "elements", typical((512, 512)), integers((100_000, 2), 0, 512))
case("GatherND", "elements", flags((512, 512)), integers((100_000, 2), 0, 512))

case("ScatterElements", "logits", typical((4, 50257)), distinct((4, 5000), 50257), typical((4, 5000)), axis=1)
EDGES = (10_000, 64)
case("ScatterElements", "add", typical((2000, 64)), integers(EDGES, 0, 2000), typical(EDGES), reduction="add")
case("ScatterND", "rows", typical((2048, 512)), distinct((128, 1), 2048), typical((128, 512)))
for dtype in ("float32", "int64"):
    case("ScatterND", "elements", typical((500_000,), dtype), distinct((50_000, 1), 500_000), typical((50_000,), dtype))

case("NonZero", "sparse", flags(MASK, share=0.02))
case("NonZero", "half", integers((512, 512), 0, 2, "float32"))
case("Compress", "rows", typical(TOKENS), flags((512,)), axis=1)
case("OneHot", "classes", integers((4096,), 0, 150), 150, constant([0, 1]))
case("Unique", "labels", integers((100_000,), 0, 1000), outputs=4)
case("Unique", "values", typical((50_000,)))
