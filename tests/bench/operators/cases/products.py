from bench.operators.declare import case
from bench.operators.shapes import POINTS
from bench.operators.values import integers, normal, trained, typical

for dtype in ("float32", "float16"):
    case("MatMul", "linear", typical((1, 128, 768), dtype), trained((768, 768), dtype))
    case("MatMul", "one_row", typical((1, 1, 768), dtype), trained((768, 3072), dtype))
    case("MatMul", "variable_scores", typical((1, 12, 128, 64), dtype), typical((1, 12, 64, 128), dtype))
    layer = (trained((1000, 2048), dtype), trained((1000,), dtype))
    case("Gemm", "one_row", typical((1, 2048), dtype), *layer, transB=1)
case("MatMul", "four_rows", typical((4, 1, 768)), trained((768, 3072)))
case("MatMul", "variable_square", typical((384, 384)), typical((384, 384)))
case("MatMul", "variable_one_row", typical((1, 1024)), typical((1024, 1024)))
case("MatMul", "variable_one_query", typical((1, 12, 1, 64)), typical((1, 12, 64, 1024)))
case("MatMul", "variable_one_column", typical((4096, 384)), typical((384, 1)))
case("MatMul", "variable_4x4", typical((20_000, 4, 4)), typical((20_000, 4, 4)))
case("MatMul", "variable_windows", typical((64, 3, 49, 49)), typical((64, 3, 49, 32)))
case("MatMul", "last_axis_3", typical(POINTS), trained((3, 3)))
case("MatMul", "weight_on_left", trained((80, 201)), typical((1, 201, 3000)))
case("MatMul", "variable_square", typical((192, 192), "float64"), typical((192, 192), "float64"))
case("MatMul", "variable_square", integers((128, 128), -9, 9, "int32"), integers((128, 128), -9, 9, "int32"))

case("Gemm", "alpha_one_row", typical((1, 2048)), trained((1000, 2048)), trained((1000,)), transB=1, alpha=0.5)
case("Gemm", "linear", typical((128, 768)), trained((768, 768)), trained((768,)))
case("Gemm", "variable_transposed", typical((256, 384)), typical((256, 384)), typical((384, 384)), transA=1, beta=0.5)
case("Gemm", "variable_one_row", typical((1, 1024)), typical((1000, 1024)), transB=1)
case("Gemm", "small", typical((1, 64)), trained((10, 64)), trained((10,)), transB=1)

case("Einsum", "scores", typical((1, 128, 12, 64)), typical((1, 128, 12, 64)), equation="bqhd,bkhd->bhqk")
case("Einsum", "masks", typical((1, 100, 128)), typical((1, 128, 64, 64)), equation="bqc,bchw->bqhw")
case("Einsum", "outer", typical((4096,)), typical((64,)), equation="i,j->ij")
case("Einsum", "row_by_row", typical((2048, 256)), typical((2048, 256)), equation="nd,nd->n")

for operator, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
    for label, steps, batch, directions in (("one_step", 1, 1, 1), ("both_ways", 100, 1, 2), ("batch", 32, 16, 1)):
        rows = gates * 128
        case(
            operator,
            label,
            normal((steps, batch, 128)),
            trained((directions, rows, 128)),
            trained((directions, rows, 128)),
            trained((directions, 2 * rows)),
            hidden_size=128,
            direction="bidirectional" if directions == 2 else "forward",
            outputs=2,
            **({"linear_before_reset": 1} if operator == "GRU" else {}),
        )
