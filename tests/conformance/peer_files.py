"""Compares our ONNX files with those of torch.onnx.export: their size, and their time in onnxruntime on one thread."""

import argparse
import statistics
import time
from pathlib import Path

import onnxruntime

from conformance.run_onnx import feeds_of

WARM_UP = 3


def median_times(paths: list[Path], case: Path, runs: int) -> list[float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = [onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]) for path in paths]
    feeds, times = feeds_of(case), [[] for _ in paths]
    for _ in range(WARM_UP + runs):
        for session, own in zip(sessions, times, strict=True):
            start = time.thread_time()
            session.run(None, feeds)
            own.append(1000 * (time.thread_time() - start))
    return [statistics.median(own[WARM_UP:]) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a model's, as export_models.py writes it")
    parser.add_argument("ours", type=Path)
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()
    paths = [options.ours, options.folder / "peer.onnx"]
    times = median_times(paths, options.folder / "cases/example.json", options.runs)
    print(*(path.stat().st_size for path in paths), *times)


if __name__ == "__main__":
    main()
