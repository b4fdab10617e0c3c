"""Wherever `torch.onnx.export`'s file is right, ours must be. With `assumeFinite`, ours must also be as small."""

import argparse
import subprocess
import sys
from collections import Counter
from pathlib import Path

import onnx

from conformance.operators import frames
from conformance.operators.corpus import TESTS
from conformance.operators.workers import PACKAGE, Worker, build_native
from conformance.runtimes.four_bits import layers_found
from conformance.runtimes.packages import CACHE, RUNTIMES, install
from conformance.runtimes.verdicts import Runtime

# Raise the number when a change to a subject outdates the cached exports.
EXPORTS = "exports-1"
QUANTISED = ["bert", "bert_any_size", "qwen3", "qwen3_tied", "qwen3_any_size"]
FILES = ["theirs", "ours", "finite"]
# Where ours falls short, by the subject and the start of the failure. These are printed, but do not fail the suite.
SHORTFALLS = {
    ("rnn", "ours in OpenCV 4"): "it lacks RNN, which the peer unrolls",
    ("rnn", "finite in OpenCV 4"): "it lacks RNN, which the peer unrolls",
    ("any_size_topk", "ours in OpenCV 4"): "its GatherElements takes no dynamic size",
    ("any_size_group_norm", "nodes"): "we compute each size, so that a batch may be empty",
    ("avg_pool2d_ceil_padded", "nodes"): "runtimes disagree on the peer's `ceil_mode`",
    ("einsum", "nodes"): "we write the product, and not Einsum",
    ("logsigmoid", "nodes"): "the peer's logarithm of a sigmoid loses digits",
    ("logsumexp", "nodes"): "we do not write ReduceLogSumExp",
}


def exported(filters: list[str], opset: int) -> list[Path]:
    root = CACHE / f"{EXPORTS}-opset{opset}"
    command = [sys.executable, "-m", "conformance.runtimes.export", root, str(opset), *filters]
    subprocess.run(command, cwd=TESTS, check=True)
    names = (root / "names.txt").read_text().split()
    return [root / name for name in names if not filters or any(part in name for part in filters)]


class Comparison:
    def __init__(self, converter: Worker, opset: int) -> None:
        self.converter, self.opset = converter, opset
        self.runtimes = [Runtime(name) for name in RUNTIMES]
        # By group, then by a runtime or "nodes", then by file.
        self.totals: Counter[tuple[str, str, str]] = Counter()

    def failures(self, folder: Path) -> list[str]:
        model = (folder / "model.pt2").read_bytes()
        for file in FILES[1:]:
            answer = self.converter.ask(do="convert", model=model, opset=self.opset, assumeFinite=file == "finite")
            if "code" in answer:
                return [f"{answer['code']}: {answer['message']}"]
            (folder / f"{file}.onnx").write_bytes(answer["onnx"].tobytes())
        with (folder / "record").open("rb") as source:
            record = frames.decode(source.read)
        failures = [failure for runtime in self.runtimes for failure in self.run_in(runtime, folder, record)]
        return failures + self.count_nodes(folder, record["slim_nodes"]) + quantiser_failures(folder)

    def run_in(self, runtime: Runtime, folder: Path, record: dict) -> list[str]:
        faults = {file: runtime.fault(folder / f"{file}.onnx", record["runs"]) for file in FILES}
        self.totals.update((folder.parent.name, runtime.name, file) for file in FILES if not faults[file])
        if record["nan_runs"] and not faults["ours"]:
            faults["ours on NaN"] = runtime.fault(folder / "ours.onnx", record["runs"] + record["nan_runs"])
        if faults["theirs"] and runtime.name != "onnxruntime":
            return []
        return [f"{file} in {runtime.name}: {fault}" for file, fault in faults.items() if fault and file != "theirs"]

    def count_nodes(self, folder: Path, theirs: int | None) -> list[str]:
        if theirs is None:
            return []
        counts = {file: len(onnx.load(folder / f"{file}.onnx").graph.node) for file in FILES[1:]} | {"theirs": theirs}
        self.totals.update({(folder.parent.name, "nodes", file): count for file, count in counts.items()})
        return [f"nodes: {counts['finite']}, and theirs has {theirs}"] if counts["finite"] > theirs else []

    def print_totals(self, groups: Counter[str]) -> None:
        for group, count in groups.items():
            print(f"\n{f'{count} {group}':<18}{'theirs':>8}{'ours':>8}{'assumeFinite':>14}")
            for row in [*RUNTIMES, "nodes"]:
                theirs, ours, finite = (self.totals[group, row, file] for file in FILES)
                print(f"{row:<18}{theirs:>8}{ours:>8}{finite:>14}")


def quantiser_failures(folder: Path) -> list[str]:
    if folder.name not in QUANTISED:
        return []
    theirs, ours = (layers_found(folder / f"{file}.onnx") for file in FILES[:2])
    print(f"{folder.name}: the 4-bit quantiser finds {ours} layers in ours, and {theirs} in theirs")
    return ["the 4-bit quantiser misses layers"] if ours < max(theirs, 1) else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="keep the subjects whose `group/name` holds one of these")
    parser.add_argument("--native", action="store_true", help="convert with a native debug build")
    parser.add_argument("--opset", type=int, default=18)
    parser.add_argument("--uv", default="uv", help="the path of uv, which installs the runtimes")
    options = parser.parse_args()
    install(options.uv)
    folders = exported(options.filters, options.opset)
    comparison = Comparison(Worker(build_native() if options.native else PACKAGE), options.opset)
    count = 0
    for folder in folders:
        for failure in comparison.failures(folder):
            reason = SHORTFALLS.get((folder.name, failure.partition(":")[0]))
            print(f"{'FAIL' if reason is None else f'known ({reason})'} {folder.name}: {failure}", flush=True)
            count += reason is None
    comparison.print_totals(Counter(folder.parent.name for folder in folders))
    sys.exit(count > 0)


main()
