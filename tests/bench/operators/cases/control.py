from onnx import TensorProto

from bench.operators.declare import control_case
from bench.operators.values import constant, fed, trained, typical

TRUE = constant(True, "bool")

BRANCHES = """
y0 = If (x1) <
    then_branch = taken () => (float[?, ?] product) { product = MatMul (x0, x2) },
    else_branch = other () => (float[?, ?] negated) { negated = Neg (x0) }
>
"""
control_case("If", "weights_in_a_branch", BRANCHES, typical((1, 1024)), fed(True, "bool"), trained((1024, 1024)))
control_case("If", "light_branch", BRANCHES, typical((1, 64)), fed(False, "bool"), trained((64, 64)))


def loop(results: str, state: str, inputs: str, outputs: str, body: str) -> str:
    """A Loop of x1 rounds, with x2 as its condition."""
    return f"""
    {results} = Loop (x1, x2, {state}) <
        body = each (int64 round, bool go, {inputs}) => (bool go_on, {outputs}) {{ go_on = Identity (go) {body} }}
    >
    """


ROUNDS = (fed(1000, "int64"), TRUE)

RECURRENCE = "product = MatMul (state, x3)  driven = Add (product, x0)  next = Tanh (driven)"
control_case(
    "Loop",
    "recurrence",
    loop("y0", "x0", "float[1, 128] state", "float[1, 128] next", RECURRENCE),
    typical((1, 128)),
    *ROUNDS,
    trained((128, 128)),
)

RUNNING_SUM = "row = Gather (x0, round)  next = Add (total, row)  stacked = Identity (next)"
control_case(
    "Loop",
    "stacks_rows",
    loop("last, y0", "x3", "float[256] total", "float[256] next, float[256] stacked", RUNNING_SUM),
    typical((1000, 256)),
    *ROUNDS,
    typical((256,)),
)

APPEND = "row = Gather (x0, round)  longer = SequenceInsert (rows, row)"
control_case(
    "Loop",
    "appends_to_a_sequence",
    f"empty = SequenceEmpty <dtype = {TensorProto.FLOAT}> ()"
    + loop("all", "empty", "seq(float[256]) rows", "seq(float[256]) longer", APPEND)
    + "y0 = ConcatFromSequence <axis = 0, new_axis = 1> (all)",
    typical((1000, 256)),
    *ROUNDS,
)

WRITE = "row = Gather (x0, round)  index = Unsqueeze (round, x4)  written = ScatterND (rows, index, row)"
control_case(
    "Loop",
    "writes_one_row_a_round",
    loop("y0", "x3", "float[1000, 256] rows", "float[1000, 256] written", WRITE),
    typical((1000, 256)),
    *ROUNDS,
    typical((1000, 256)),
    [0],
)
