"""Writes the published files that the filters keep, unless they are there, and lists their names as JSON.

Each gets a folder with model.onnx, and a case.json with the feeds and native onnxruntime's outputs. Downloads go into
the working directory. It needs uv and npm on PATH.

Quantised models magnify last-bit differences. So case.json has `spread`: how far onnxruntime is from itself with its
optimisations off, with the float feeds changed in their last bits, with float32 where an `accuracy_level`
allows less, or for some cases with the last bits of the weights changed. Such changes alter how long Kokoro speaks, so
`alternatives` has the outputs and the spread for each other shape that onnxruntime gives more than once.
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
from onnx import numpy_helper

from conformance.published.cases import CASES, Case
from conformance.published.feeds import Feeds
from conformance.published.tools import native_session

# published-case.ts has the same.
FRAME_SAMPLES = 600


def distance(got: list[np.ndarray], wanted: list[np.ndarray]) -> float:
    """The largest Euclidean distance of an output, as a share of its length."""
    pairs = [(a, np.float64(b)) for a, b in zip(got, wanted, strict=True)]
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


def with_nudged_vectors(path: Path, seed: int) -> bytes:
    """The model with its float32 biases and gains up to one step of their last bit away."""
    model = onnx.load(path)
    generator = np.random.default_rng(seed)
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and len(weight.dims) == 1 and weight.dims[0] >= 64:
            factors = 1 + np.finfo(np.float32).eps * generator.integers(-1, 2, weight.dims).astype(np.float32)
            weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * factors, weight.name))
    return model.SerializeToString()


def other_runs(case: Case, path: Path, feeds: Feeds) -> list[list[np.ndarray]]:
    # The shortest feeds are settings, such as a speed, and must stay as they are.
    nudged = {name: x * np.float32(1 + 3e-7) for name, x in feeds.items() if x.dtype == np.float32 and x.size > 3}
    unoptimised = native_session(path, onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)
    others = [native_session(path).run(None, feeds | nudged), unoptimised.run(None, feeds)]
    if exact := without_accuracy_levels(path):
        others.append(native_session(exact).run(None, feeds))
    return others + [native_session(with_nudged_vectors(path, seed)).run(None, feeds) for seed in range(case.nudges)]


def summary(case: Case, names: list[str], runs: list[list[np.ndarray]]) -> dict:
    """The outputs of the first of some runs that agree in their shapes, and how far the others are from it."""
    view = envelope_of if case.envelope else np.asarray
    spread = max(distance([*map(view, run)], [*map(view, runs[0])]) for run in runs)
    return {"spread": spread, "outputs": encoded(dict(zip(names, runs[0], strict=True)))}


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
    by_shapes: dict[tuple, list] = {}
    for run in [session.run(None, feeds), *other_runs(case, path, feeds)]:
        by_shapes.setdefault(tuple(output.shape for output in run), []).append(run)
    first, *others = by_shapes.values()
    names = [output.name for output in session.get_outputs()]
    record = {
        "kind": case.kind,
        "isChaotic": case.nudges > 0,
        "envelope": case.envelope,
        "inputs": encoded(feeds),
        **summary(case, names, first),
        "alternatives": [summary(case, names, runs) for runs in others if len(runs) > 1],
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
