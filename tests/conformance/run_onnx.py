"""Checks an ONNX file with onnx.checker, runs recorded cases in onnxruntime, and prints their outputs as JSON."""

import argparse
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

from conformance.operators.peer import is_beyond_onnxruntime
from record.cases import describe

Session = onnxruntime.InferenceSession | ReferenceEvaluator
Arrays = dict[str, np.ndarray]


def feeds_of(case: Path) -> Arrays:
    inputs = json.loads(case.read_text())["inputs"]
    return {item["name"]: np.array(item["data"], item["dtype"]).reshape(item["shape"]) for item in inputs}


def run_once(session: Session, feeds: Arrays) -> Arrays:
    names = getattr(session, "output_names", None) or [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def run_stream(session: Session, feeds: Arrays) -> Arrays:
    steps, state = [], {}
    for chunk in zip(*feeds.values(), strict=True):
        steps.append(run_once(session, dict(zip(feeds, chunk, strict=True)) | state))
        state = {name.removesuffix(".next"): array for name, array in steps[-1].items() if name.endswith(".next")}
    return {name: np.stack([step[name] for step in steps]) for name in steps[0] if not name.endswith(".next")}


def run_case(session: Session, path: Path) -> list[dict[str, object]]:
    outputs = (run_stream if json.loads(path.read_text()).get("isStream") else run_once)(session, feeds_of(path))
    return [describe(array, name) for name, array in outputs.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("cases", nargs="+", type=Path)
    options = parser.parse_args()
    onnx.checker.check_model(options.model, full_check=True)
    model = Path(options.model).read_bytes()
    opset = onnx.load_from_string(model).opset_import[0].version
    is_beyond = not Path(f"{options.model}.data").exists() and is_beyond_onnxruntime(model, opset)
    session = (ReferenceEvaluator if is_beyond else onnxruntime.InferenceSession)(options.model)
    print(json.dumps([run_case(session, path) for path in options.cases]))


if __name__ == "__main__":
    main()
