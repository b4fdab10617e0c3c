"""Checks an ONNX file with onnx.checker, runs recorded cases in onnxruntime, and prints their outputs as JSON."""

import argparse
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from record.cases import describe


def feeds_of(case: Path) -> dict[str, np.ndarray]:
    inputs = json.loads(case.read_text())["inputs"]
    return {item["name"]: np.array(item["data"], item["dtype"]).reshape(item["shape"]) for item in inputs}


def run_case(session: onnxruntime.InferenceSession, path: Path) -> list[dict[str, object]]:
    outputs = zip(session.get_outputs(), session.run(None, feeds_of(path)), strict=True)
    return [describe(array, output.name) for output, array in outputs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("cases", nargs="+", type=Path)
    options = parser.parse_args()
    onnx.checker.check_model(options.model, full_check=True)
    session = onnxruntime.InferenceSession(options.model, providers=["CPUExecutionProvider"])
    print(json.dumps([run_case(session, path) for path in options.cases]))


if __name__ == "__main__":
    main()
