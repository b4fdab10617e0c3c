"""Checks that a converted file is standard ONNX, runs a case's feeds in onnxruntime, and writes the outputs."""

import argparse
import base64
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from conformance.published.tools import native_session
from conformance.published.write import encoded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "case", "outputs"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)
    onnx.checker.check_model(options.model, full_check=True)
    domains = [entry.domain for entry in onnx.load(options.model, load_external_data=False).opset_import]
    if domains != [""]:
        raise SystemExit(f"the file imports the domains {domains}")
    feeds = {
        name: np.frombuffer(base64.b64decode(own["b64"]), own["dtype"]).reshape(own["shape"])
        for name, own in json.loads(options.case.read_text())["inputs"].items()
    }
    session = native_session(options.model)
    names = [output.name for output in session.get_outputs()]
    options.outputs.write_text(json.dumps(encoded(dict(zip(names, session.run(None, feeds), strict=True)))))


if __name__ == "__main__":
    main()
