import numpy as np
from onnx import helper

from bench.operators.declare import case
from bench.operators.shapes import MAPS, MASK, PIXELS, SCORES, TOKENS, WIDE
from bench.operators.values import constant, integers, typical, uniform

for operator in (
    *("Abs", "Neg", "Sign", "Ceil", "Floor", "Round", "Exp", "Erf", "Sin", "Cos", "Atan", "Sinh", "Cosh", "Tanh"),
    *("Asinh", "Gelu", "Softsign", "Identity", "IsNaN", "IsInf"),
):
    case(operator, "wide", typical(WIDE))
for operator in (
    *("Sigmoid", "Relu", "Softplus", "HardSwish", "Mish", "LeakyRelu", "Elu", "Celu", "Selu", "HardSigmoid"),
    "ThresholdedRelu",
):
    case(operator, "maps", typical(MAPS))
for operator in ("Sqrt", "Reciprocal", "Log", "Acosh"):
    case(operator, "tokens", uniform(TOKENS, 1, 50))
for operator in ("Tan", "Asin", "Acos", "Atanh"):
    case(operator, "tokens", uniform(TOKENS, -0.99, 0.99))

case("Swish", "wide", typical(WIDE), opset=24)
case("Gelu", "tanh", typical(WIDE), approximate="tanh")
case("Sin", "rotary_angles", uniform((1, 2048, 128), 0, 2048))
case("Sigmoid", "one_row", typical((1, 1536)))
case("Clip", "relu6", typical(MAPS), constant(0), constant(6))
case("Clip", "relu6", typical(MAPS, "float16"), constant(0, "float16"), constant(6, "float16"))
case("Clip", "positions", typical((512, 512), "int64"), -128, 128)

for operator in ("Relu", "Sigmoid", "Tanh", "Erf", "Neg", "Gelu"):
    case(operator, "wide", typical(WIDE, "float16"))
case("IsNaN", "scores", typical(SCORES, "float16"))
case("Sqrt", "tokens", uniform(TOKENS, 1, 50, "float16"))
case("Sqrt", "tokens", uniform(TOKENS, 1, 50, "float64"))
case("Exp", "tokens", typical(TOKENS, "float64"))
case("Abs", "positions", typical((512, 512), "int64"))
case("Neg", "positions", typical((512, 512), "int32"))
case("Not", "mask", typical(MASK, "bool"))
case("BitwiseNot", "pixels", typical(PIXELS, "uint8"))
case("BitwiseNot", "tokens", typical(TOKENS, "int32"))

for source, target in (
    (typical(WIDE), "float16"),
    (typical(WIDE, "float16"), "float32"),
    (uniform(TOKENS, -1000, 1000), "int64"),
    (uniform(TOKENS, -1000, 1000), "int32"),
    (uniform(PIXELS, 0, 255), "uint8"),
    (integers(MASK, 0, 2, "float32"), "bool"),
    (typical(TOKENS, "float64"), "float32"),
    (typical(PIXELS, "uint8"), "float32"),
    (typical(WIDE, "int8"), "float32"),
    (typical(WIDE, "int32"), "float32"),
    (typical(TOKENS, "int64"), "float32"),
    (typical(TOKENS, "int64"), "int32"),
    (integers(TOKENS, 0, 2), "bool"),
    (typical(MASK, "bool"), "float32"),
    (typical(MASK, "bool"), "int64"),
    (typical(MASK, "bool"), "uint8"),
):
    case("Cast", f"to_{target}", source, to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))
