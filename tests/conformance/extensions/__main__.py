import argparse
import importlib
import pkgutil
import sys
import zlib
from collections import Counter
from pathlib import Path

import onnx
from numpy import ndarray

from conformance import extensions
from conformance.extensions.declare import GENERATORS, Draw, Sample
from conformance.operators import frames, report, workers
from conformance.operators.corpus import TESTS
from conformance.operators.matching import value_mismatch
from conformance.operators.workers import PEER, Worker

# For each generator, `npm test` replays so many samples, each of at most so many bytes.
RECORDED_SAMPLES = 3
RECORDED_BYTES = 12_000
PASSING = {"right", "no oracle", "opset too low"}


def mismatch(answer: dict, sample: Sample, wanted: list[ndarray]) -> str | None:
    if "code" in answer:
        return f"{answer['code']}: {answer['message']}"
    for index, (got, want) in enumerate(zip(answer["runs"][0], wanted, strict=True)):
        if text := sample.compare(got, want, index):
            return f"output {index} {text}"
    return None


class Comparison:
    def __init__(self, ours: Worker, opsets: list[int]) -> None:
        self.ours = ours
        self.peer = Worker(PEER)
        self.opsets = opsets
        self.recorded = b""

    def converted(self, sample: Sample, wanted: list[ndarray], opset: int) -> tuple[str, str]:
        answer = self.ours.ask(do="convert", model=sample.model.SerializeToString(), opset=opset)
        if "code" in answer:
            return "opset too low" if answer["code"] == "OPSET_TOO_LOW" else "refused", answer["message"]
        model = answer["onnx"].tobytes()
        for name, worker in (("ours", self.ours), ("onnxruntime", self.peer)):
            if text := mismatch(worker.ask(do="run", model=model, runs=[sample.feeds], opset=opset), sample, wanted):
                return "wrong", f"in {name}: {text}"
        text = sample.audit(onnx.load_from_string(model), opset)
        return "wrong" if text else "right", text or ""

    def check(self, name: str, sample: Sample, records: bool) -> dict[str, tuple[str, str]]:
        """Gives the outcome and the reason for each way in which the sample is run."""
        model = sample.model.SerializeToString()
        oracle = self.peer.ask(do="oracle", model=model, runs=[sample.feeds])
        if "code" in oracle:
            return {"as it is": ("no oracle", oracle["message"])}
        wanted = oracle["runs"][0]
        answer = self.ours.ask(do="run", model=model, runs=[sample.feeds])
        if text := mismatch(answer, sample, wanted):
            return {"as it is": ("wrong", text)}
        # The replay has only the usual tolerance.
        if records and not any(map(value_mismatch, answer["runs"][0], wanted)):
            arrays = [{"array": array, "definite": True} for array in wanted]
            frame = frames.encode(
                {"name": name, "opset": 18, "model": model, "runs": [sample.feeds], "wanted": [arrays]}
            )
            self.recorded += frame if len(frame) <= RECORDED_BYTES else b""
        converted = {f"at opset {opset}": self.converted(sample, wanted, opset) for opset in self.opsets}
        return {"as it is": ("right", ""), **converted}

    def run(self, name: str, seed: int, samples: int) -> int:
        """Gives the number of failures."""
        counts, recorded = Counter(), 0
        for number in range(samples):
            sample = GENERATORS[name](Draw(seed, zlib.crc32(name.encode()), number))
            before = len(self.recorded)
            for way, (outcome, reason) in self.check(f"{name}/{number}", sample, recorded < RECORDED_SAMPLES).items():
                counts[outcome] += 1
                if outcome not in ("right", "opset too low") and counts[outcome] <= 3:
                    print(f"  {outcome}: {name}/{number} {way}: {report.short(reason, 400)}\n    {sample.notes}")
            recorded += len(self.recorded) > before
        print(f"{name}: {dict(counts)}", flush=True)
        return sum(count for outcome, count in counts.items() if outcome not in PASSING) + (counts["right"] == 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=extensions.__doc__)
    parser.add_argument("filters", nargs="*", help="parts of a generator's name")
    parser.add_argument("--native", action="store_true", help="use a native debug build, and not the built package")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--samples", type=int, default=30, help="how many each generator draws")
    parser.add_argument(
        "--opsets", type=lambda text: [int(part) for part in text.split(",") if part], default=[11, 18, 23]
    )
    parser.add_argument("--record", action="store_true", help="write fixtures/extensions.zlib, for `npm test`")
    options = parser.parse_args()
    for family in pkgutil.iter_modules([str(Path(__file__).with_name("families"))]):
        importlib.import_module(f"conformance.extensions.families.{family.name}")
    comparison = Comparison(Worker(workers.build_native() if options.native else workers.PACKAGE), options.opsets)
    names = [name for name in GENERATORS if not options.filters or any(part in name for part in options.filters)]
    failures = sum(comparison.run(name, options.seed, options.samples) for name in names)
    for worker in (comparison.ours, comparison.peer):
        worker.stop()
    if options.record:
        (TESTS / "fixtures/extensions.zlib").write_bytes(zlib.compress(comparison.recorded, 9))
    sys.exit(1 if failures or not names else 0)


main()
