"""Writes the published files that the filters keep, unless they are there, and lists their names as JSON.

Each gets a folder with model.onnx, and a case.json with the feeds and native onnxruntime's outputs. Downloads go into
the working directory. It needs uv and npm on PATH.

Quantised models magnify last-bit differences. So case.json has `spread`: how far onnxruntime is from itself with its
optimisations off, with the float feeds changed in their last bits, or with float32 where an `accuracy_level`
allows less.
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

# published-case.ts has the same.
FRAME_SAMPLES = 600


def distance(got: list[np.ndarray], wanted: list[np.ndarray]) -> float:
    """The largest Euclidean distance of an output, as a share of its length. Outputs of two shapes have none."""
    pairs = [(a, np.float64(b)) for a, b in zip(got, wanted, strict=True) if a.shape == b.shape]
    return max((float(np.linalg.norm(a - b) / (np.linalg.norm(b) + 1e-30)) for a, b in pairs), default=0)


def envelope_of(sound: np.ndarray) -> np.ndarray:
    frames = sound.ravel()[: sound.size // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    return np.sqrt(np.mean(np.square(frames), 1))


def without_accuracy_levels(path: Path) -> bytes | None:
    """The model with float32 activations in all its MatMulNBits, if any of them allows less."""
    model = onnx.load(path)
    levels = [own for node in model.graph.node for own in node.attribute if own.name == "accuracy_level" and own.i > 1]
    for level in levels:
        level.i = 1
    return model.SerializeToString() if levels else None


def spread_of(case: Case, path: Path, feeds: Feeds, outputs: list[np.ndarray]) -> float:
    # The shortest feeds are settings, such as a speed, and must stay as they are.
    nudged = {name: x * np.float32(1 + 3e-7) for name, x in feeds.items() if x.dtype == np.float32 and x.size > 3}
    unoptimised = native_session(path, onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)
    others = [native_session(path).run(None, feeds | nudged), unoptimised.run(None, feeds)]
    if exact := without_accuracy_levels(path):
        others.append(native_session(exact).run(None, feeds))
    view = envelope_of if case.envelope else np.asarray
    return max(distance([*map(view, other)], [*map(view, outputs)]) for other in others)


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
        "spread": spread_of(case, path, feeds, outputs),
        "envelope": case.envelope,
        "inputs": encoded(feeds),
        "outputs": encoded(dict(zip(names, outputs, strict=True))),
    }
    (folder / "case.json").write_text(json.dumps(record))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("filters", nargs="*", help="parts of names, or kinds")
    parser.add_argument("--untimed", action="store_true", help="also the cases that the benchmark leaves out")
    options = parser.parse_args()
    logging.disable(logging.CRITICAL)
    onnxruntime.set_default_logger_severity(4)
    filters = options.filters or [""]
    names = [name for name, case in CASES.items() if any(part in name or part == case.kind for part in filters)]
    names = [name for name in names if options.untimed or CASES[name].is_timed]
    with contextlib.redirect_stdout(sys.stderr):
        for name in names:
            if not (options.folder / name / "case.json").exists():
                write(CASES[name], options.folder / name)
    print(json.dumps(names))


if __name__ == "__main__":
    main()
