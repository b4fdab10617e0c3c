"""Whether a runtime gives PyTorch's results for a file."""

import hashlib
import json
import sys
from pathlib import Path

import onnx
from numpy import ndarray

from conformance.operators.matching import first_of, value_mismatch
from conformance.operators.workers import Worker
from conformance.runtimes.packages import RUNTIMES


class Runtime:
    def __init__(self, name: str) -> None:
        self.name = name
        self.worker = Worker([sys.executable, "-m", "conformance.runtimes.child", name])

    def fault(self, path: Path, runs: list[dict]) -> str | None:
        """Why the runtime is not right, or None. A verdict is kept for as long as the file stays the same."""
        if not path.exists():
            return "there is no file"
        key = hashlib.sha256(path.read_bytes() + f"{RUNTIMES[self.name]} {len(runs)}".encode()).hexdigest()
        kept = path.parent / "verdicts" / key
        if not kept.exists():
            kept.parent.mkdir(exist_ok=True)
            kept.write_text(json.dumps(self.try_file(path, runs)))
        return json.loads(kept.read_text())

    def try_file(self, path: Path, runs: list[dict]) -> str | None:
        graph = onnx.load(path).graph
        feeds = [{value.name: x for value, x in zip(graph.input, run["inputs"], strict=True)} for run in runs]
        answer = self.worker.ask(path=str(path), runs=feeds, outputs=[value.name for value in graph.output])
        if "code" in answer:
            return f"{answer['code']}: {answer['message']}"
        faults = [
            first_of("output", [self.mismatch(*pair) for pair in zip(outputs, run["outputs"], strict=True)])
            for outputs, run in zip(answer["runs"], runs, strict=True)
        ]
        return first_of("run", faults)

    def mismatch(self, got: ndarray, want: ndarray) -> str | None:
        # OpenCV has few dtypes and ranks, so it gives the same elements in another of each.
        if self.name.startswith("OpenCV") and got.size == want.size:
            got = got.reshape(want.shape).astype(want.dtype)
        return value_mismatch(got, want)
