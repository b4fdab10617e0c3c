"""Writes the cases that the filters keep, unless they are up to date, and lists all cases as JSON.

Each gets a folder with model.onnx and feeds.npz.
"""

import argparse
import hashlib
import importlib
import json
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.operators.declare import CASES, Case

HERE = Path(__file__).parent


def declared() -> Iterator[tuple[Path, Case]]:
    for file in sorted(HERE.glob("cases/*.py")):
        importlib.import_module(f"bench.operators.cases.{file.stem}")
        yield from ((file, case) for case in CASES)
        CASES.clear()


def model_of(case: Case, feeds: dict[str, np.ndarray], weights: dict[str, np.ndarray]) -> onnx.ModelProto:
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in feeds.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in case.outputs]
    initializers = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(case.nodes, case.operator, inputs, outputs, initializers)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", case.opset)])
    model.opset_import.extend(helper.make_opsetid(node.domain, 1) for node in case.nodes if node.domain)
    return onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)


def write(case: Case, folder: Path) -> None:
    generator = np.random.default_rng(zlib.crc32(case.name.encode()))
    feeds, weights = {}, {}
    for name, values in case.operands.items():
        (weights if values.is_weight else feeds)[name] = values.array(generator)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model_of(case, feeds, weights), folder / "model.onnx")
    np.savez(folder / "feeds.npz", **feeds)


def refresh(case: Case, folder: Path, file: Path) -> None:
    sources = [file, *sorted(HERE.glob("*.py"))]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    stamp = folder / "stamp"
    if not stamp.exists() or stamp.read_text() != digest:
        write(case, folder)
        stamp.write_text(digest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("filters", nargs="*", help="parts of the names of cases, or whole names of families")
    options = parser.parse_args()
    listed = {}
    for file, case in declared():
        if case.name in listed:
            raise ValueError(f"two cases are called {case.name}")
        is_kept = not options.filters or any(part in case.name or part == file.stem for part in options.filters)
        if is_kept:
            refresh(case, options.folder / case.name, file)
        listed[case.name] = {
            "name": case.name,
            "operator": case.operator,
            "family": file.stem,
            "isKept": is_kept,
            "peerTruncates": case.peer_truncates,
        }
    print(json.dumps(list(listed.values())))


if __name__ == "__main__":
    main()
