"""onnx.checker and onnxruntime as a worker, since either can crash or hang on a faulty file."""

import contextlib
import ctypes
import random
import re
import sys
from collections.abc import Sequence

import numpy as np
import onnx
import onnxruntime
from numpy import ndarray
from onnx.reference import ReferenceEvaluator
from onnxruntime import OrtValue

from conformance.operators import frames


def to_value(array: ndarray) -> OrtValue:
    code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return OrtValue.ortvalue_from_numpy_with_onnx_type(array, code)


def to_array(value: OrtValue) -> ndarray:
    # `value.numpy()` does not know bfloat16.
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return np.frombuffer(data, onnx.helper.tensor_dtype_to_np_dtype(value.element_type())).reshape(value.shape())


def as_tensor(output: ndarray | list[dict], labels: Sequence) -> ndarray:
    """The maps of a ZipMap become rows, in the order of its labels."""
    is_maps = isinstance(output, list)
    return (
        np.float32([[row[label] for label in labels] for row in output]).reshape(-1, len(labels)) if is_maps else output
    )


def zip_map_labels(model: bytes) -> list:
    nodes = [node for node in onnx.load_from_string(model).graph.node if node.op_type == "ZipMap"]
    return [label for node in nodes for own in node.attribute for label in [*own.ints, *map(bytes.decode, own.strings)]]


def is_beyond_onnxruntime(model: bytes, opset: int) -> bool:
    """It loads no opset after 27, and no random operator after 21."""
    return opset > 27 or (opset > 21 and re.search(rb"Random(Uniform|Normal)Like", model) is not None)


def by_reference(model: bytes, runs: list[list[ndarray]]) -> dict:
    evaluator = ReferenceEvaluator(model)
    defaults = {weight.name for weight in evaluator.proto_.graph.initializer}
    inputs = [name for name in evaluator.input_names if name not in defaults]
    with np.errstate(all="ignore"):
        results = [list(map(np.asarray, evaluator.run(None, dict(zip(inputs, run, strict=True))))) for run in runs]
    return {"inputs": inputs, "outputs": evaluator.output_names, "runs": results}


def session_of(model: bytes, is_optimised: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level, options.enable_cpu_mem_arena = 1, 4, False
    # Without this, sums of 8-bit products saturate on processors that have AVX2 but no VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    # Without this, it quantises the activations of a product whose weights come from a DequantizeLinear.
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    if not is_optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


def outputs_of(session: onnxruntime.InferenceSession, runs: list[list[ndarray]], labels: Sequence = ()) -> dict:
    inputs, outputs = ([item.name for item in items] for items in (session.get_inputs(), session.get_outputs()))
    results = []
    types = [item.type for item in (*session.get_inputs(), *session.get_outputs())]
    for arrays in runs:
        # An OrtValue from Python can hold neither strings nor maps.
        if labels or "tensor(string)" in types:
            found = session.run(outputs, dict(zip(inputs, arrays, strict=True)))
            results.append([as_tensor(output, labels) for output in found])
            continue
        feeds = dict(zip(inputs, map(to_value, arrays), strict=True))
        results.append([to_array(value) for value in session.run_with_ort_values(outputs, feeds)])
    return {"inputs": inputs, "outputs": outputs, "runs": results}


def as_oracle(model: bytes, runs: list[list[ndarray]]) -> dict:
    """What onnxruntime's own kernels give for a file of any domains."""
    try:
        return outputs_of(session_of(model, is_optimised=False), runs, zip_map_labels(model))
    except Exception as error:
        return {"code": "oracle", "message": str(error)}


def answer(model: bytes, runs: list[list[ndarray]], opset: int) -> dict:
    stage = "onnx.checker"
    try:
        onnx.checker.check_model(model, full_check=True)
        imports = [(entry.domain, entry.version) for entry in onnx.load_from_string(model).opset_import]
        if imports != [("", opset)]:
            raise ValueError(f"the file imports {imports}, not opset {opset} alone")
        stage = "load"
        if is_beyond_onnxruntime(model, opset):
            return by_reference(model, runs)
        # Every new session of a process would otherwise draw the same numbers.
        onnxruntime.set_seed(random.getrandbits(31))
        session = session_of(model)
        stage = "run"
        return outputs_of(session, runs)
    except Exception as error:
        return {"code": stage, "message": str(error)}


def main() -> None:
    onnxruntime.set_default_logger_severity(4)
    with contextlib.suppress(EOFError):
        while True:
            request = frames.decode(sys.stdin.buffer.read)
            model, runs = request["model"].tobytes(), request["runs"]
            reply = as_oracle(model, runs) if request.get("do") == "oracle" else answer(model, runs, request["opset"])
            sys.stdout.buffer.write(frames.encode(reply))
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
