"""Records tests/fixtures/inspected: files that are hard to describe. From tests/: python -m record.inspected"""

import json
import struct

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper, parser
from torch import nn

from record.exported import FIXTURES

FOLDER = FIXTURES / "inspected"
NAN = float("nan")

STRUCTURES = """
<ir_version: 9, opset_import: ["": 17, "local": 1], producer_name: "recorder",
 doc_string: "Two lines\nof description.">
main (float[batch, 6] x, bool flag, int64 trips) => (float[batch, 2, 3] y, int64[2] pair)
<float[6] scale = {1, 2, 3, 4, 5, 6}>
{
    [gate] gated = local.Gate <slope = 0.25> (x, scale)
    [choose] chosen = If (flag) <
        then_branch = yes () => (float[batch, 6] raised) {
            [spoil] spoilt = Constant <value = float[6] {0, 1, 2, 3, 4, nan}> ()
            [raise] raised = Add (gated, spoilt)
        },
        else_branch = no () => (float[batch, 6] lowered) <float[1] floor = {inf}> {
            [lower] lowered = Min (gated, floor)
        }>
    [repeat] repeated = Loop (trips, , chosen) <
        body = round (int64 step, bool going, float[batch, 6] state) => (bool goes_on, float[batch, 6] squashed) {
            [keep] goes_on = Identity (going)
            [squash] squashed = Tanh (state)
        }>
    [make_shape] shape = Constant <value = int64[3] {-1, 2, 3}> ()
    [reshape] y = Reshape (repeated, shape)
    [make_pair] pair = Constant <value_ints = [7, 9007199254740993]> ()
}

<domain: "local", opset_import: ["": 17, "local": 1]>
Gate <slope> (signal, gain) => (result)
{
    [leak] leaked = LeakyRelu <alpha: float = @slope> (signal)
    [double] doubled = local.Twice (leaked)
    [amplify] result = Mul (doubled, gain)
}

<domain: "local", opset_import: ["": 17]>
Twice (once) => (twice)
{
    [two] factor = Constant <value_float = 2.0> ()
    [times] twice = Mul (once, factor)
}
"""

# The positions are cut to the text's length, as BERT's are, so the inferred size of the output is a formula.
POSITIONS = """
<ir_version: 8, opset_import: ["": 17]>
main (float[batch, length] x) => (float[batch, length] y)
<int64[1] zero = {0}, int64[1] one = {1}>
{
    size = Shape <start = 1> (x)
    cut = Slice (positions, zero, size, one)
    sum = Add (x, cut)
    y = Relu (sum)
}
"""


def structures() -> None:
    model = parser.parse_model(STRUCTURES)
    helper.set_model_props(model, {"author": "<b>Ada</b>", "names": json.dumps([f"class {n}" for n in range(40)])})
    onnx.checker.check_model(model)
    onnx.save(model, FOLDER / "structures.onnx")


def positions() -> None:
    model = parser.parse_model(POSITIONS)
    model.graph.initializer.append(numpy_helper.from_array(np.ones((1, 512), np.float32), "positions"))
    (FOLDER / "positions.data").unlink(missing_ok=True)
    onnx.save(model, FOLDER / "positions.onnx", save_as_external_data=True, location="positions.data")


def classifier() -> None:
    """It has the outputs that scikit-learn's converter writes."""
    scores = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    inputs = [
        helper.make_tensor_value_info("words", TensorProto.STRING, [None, 1]),
        helper.make_tensor_value_info("features", TensorProto.FLOAT, None),
    ]
    outputs = [
        helper.make_value_info("scores", helper.make_sequence_type_proto(scores)),
        helper.make_tensor_value_info("label", TensorProto.STRING, [None, 1]),
        helper.make_tensor_value_info("same", TensorProto.FLOAT, None),
    ]
    nodes = [
        helper.make_node("ZipMap", ["features"], ["scores"], domain="ai.onnx.ml", classlabels_strings=["a", "b"]),
        helper.make_node("Identity", ["words"], ["label"]),
        helper.make_node("Identity", ["features"], ["same"]),
    ]
    imports = [helper.make_opsetid("", 15), helper.make_opsetid("ai.onnx.ml", 1)]
    model = helper.make_model(helper.make_graph(nodes, "main", inputs, outputs), opset_imports=imports, ir_version=8)
    onnx.save(model, FOLDER / "classifier.onnx")


def training() -> None:
    model = nn.Linear(4, 3)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(4)).sum().backward()
    optimizer.step()
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, FOLDER / "training.pth")


def mixed() -> None:
    contents = {
        "a.b": torch.tensor([1.0, 2.0]),
        "a": {"b": torch.tensor([NAN, 3.0])},
        "eighth": torch.tensor([-2.0, 0.5, 448.0]).to(torch.float8_e4m3fn),
        "exponents": torch.ones(2).to(torch.float8_e8m0fnu),
        "narrow": torch.tensor([1.0001, 1.0002, 1.0003]),
        "negated": torch.tensor([1 + 2j]).conj(),
        "history": np.array([[0.5, NAN], [-200.0, NAN]], np.float32),
        "swapped": np.array([1, 258], ">i2"),
        "best": np.float64(0.125),
        "tags": np.array(["text"]),
    }
    torch.save(contents, FOLDER / "mixed.pth")
    torch.save(contents, FOLDER / "mixed.protocol4.pth", pickle_protocol=4)
    header = {
        "eighth": {"dtype": "F8_E4M3", "shape": [2], "data_offsets": [0, 2]},
        "exponents": {"dtype": "F8_E8M0", "shape": [1], "data_offsets": [2, 3]},
    }
    text = json.dumps(header).encode()
    (FOLDER / "mixed.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes([0x38, 0x7F, 0x7F]))


def main() -> None:
    torch.manual_seed(0)
    FOLDER.mkdir(exist_ok=True)
    for record in (structures, positions, classifier, training, mixed):
        record()


if __name__ == "__main__":
    main()
