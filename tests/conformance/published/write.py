"""Writes the published files that the filters keep, unless they are there, and lists their names as JSON.

Each gets a folder with model.onnx, and a case.json with the feeds and native onnxruntime's outputs. Downloads go into
the working directory. It needs uv and npm on PATH.

Quantised models magnify last-bit differences. So case.json has `spread`: how far onnxruntime is from itself with its
optimisations off, or with the float feeds changed in their last bits.
"""

import argparse
import base64
import contextlib
import json
import logging
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from conformance.published.cases import CASES, Case
from conformance.published.feeds import Feeds
from conformance.published.tools import native_session


def distance(got: list[np.ndarray], wanted: list[np.ndarray]) -> float:
    """The largest Euclidean distance of an output, as a share of its length. Outputs of two shapes have none."""
    pairs = [(a, np.float64(b)) for a, b in zip(got, wanted, strict=True) if a.shape == b.shape]
    return max((float(np.linalg.norm(a - b) / (np.linalg.norm(b) + 1e-30)) for a, b in pairs), default=0)


def spread_of(path: Path, feeds: Feeds, outputs: list[np.ndarray]) -> float:
    # The shortest feeds are settings, such as a speed, and must stay as they are.
    nudged = {name: x * np.float32(1 + 3e-7) for name, x in feeds.items() if x.dtype == np.float32 and x.size > 3}
    unoptimised = native_session(path, onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)
    others = (native_session(path).run(None, feeds | nudged), unoptimised.run(None, feeds))
    return max(distance(other, outputs) for other in others)


def encoded(arrays: Feeds) -> dict[str, dict]:
    return {
        name: {"dtype": array.dtype.name, "shape": array.shape, "b64": base64.b64encode(array.tobytes()).decode()}
        for name, array in arrays.items()
    }


def save_model(source: Path | str | onnx.ModelProto, path: Path) -> None:
    if isinstance(source, onnx.ModelProto):
        onnx.save(source, path)
        return
    shutil.copy(source, path)
    if Path(f"{source}.data").exists():
        shutil.copy(f"{source}.data", f"{path}.data")


def write(case: Case, folder: Path) -> None:
    print(f"making {folder.name}")
    np.random.seed(0)
    source, feeds = case.make()
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "model.onnx"
    save_model(source, path)
    session = native_session(path)
    outputs = session.run(None, feeds)
    names = [output.name for output in session.get_outputs()]
    record = {
        "kind": case.kind,
        "spread": spread_of(path, feeds, outputs),
        "envelope": case.envelope,
        "inputs": encoded(feeds),
        "outputs": encoded(dict(zip(names, outputs, strict=True))),
    }
    (folder / "case.json").write_text(json.dumps(record))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("filters", nargs="*", help="parts of names, or kinds")
    options = parser.parse_args()
    logging.disable(logging.CRITICAL)
    onnxruntime.set_default_logger_severity(4)
    filters = options.filters or [""]
    names = [name for name, case in CASES.items() if any(part in name or part == case.kind for part in filters)]
    with contextlib.redirect_stdout(sys.stderr):
        for name in names:
            if not (options.folder / name / "case.json").exists():
                write(CASES[name], options.folder / name)
    print(json.dumps(names))


if __name__ == "__main__":
    main()
