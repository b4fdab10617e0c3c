"""Runs ONNX's node tests, or our own ONNX cases, in our executor: as they are, and converted to other opsets."""

import argparse
import pickle
import sys
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import onnx
from numpy import ndarray
from onnx.reference import ReferenceEvaluator

from conformance.onnx_cases import built_cases
from conformance.operators import report, workers
from conformance.operators.corpus import CORPUS
from conformance.operators.matching import type_mismatch, value_mismatch
from conformance.operators.workers import PEER, Worker

# Bool, the integers of 8 to 64 bits, and the floats of 16 to 64 bits.
PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}
# Their expected values are one draw, without a seed.
RANDOM = {"Bernoulli", "RandomUniformLike"}


@dataclass
class NodeTest:
    name: str
    model: bytes
    inputs: list[ndarray]
    outputs: list[ndarray]
    is_random: bool = False


def as_array(value: object) -> ndarray:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def collect() -> list[NodeTest]:
    """Those whose inputs and outputs are plain tensors. Building them takes a while, so they are cached."""
    path = CORPUS.parent / f"node-tests-{onnx.__version__}.pickle"
    if not path.exists():
        with warnings.catch_warnings(action="ignore"):
            from onnx.backend.test.case.node import collect_testcases

            cases = collect_testcases(None)
        rows = []
        for case in cases:
            graph = case.model.graph
            if all(value.type.tensor_type.elem_type in PLAIN_TYPES for value in [*graph.input, *graph.output]):
                inputs, outputs = ([as_array(value) for value in side] for side in case.data_sets[0])
                is_random = any(node.op_type in RANDOM for node in graph.node)
                rows.append((case.name, case.model.SerializeToString(), inputs, outputs, is_random))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(rows))
    return [NodeTest(*row) for row in pickle.loads(path.read_bytes())]


def mismatch_of(got: ndarray, want: ndarray, test: NodeTest) -> str | None:
    if test.is_random or type_mismatch(got, want):
        return type_mismatch(got, want)
    if want.dtype.name != "bfloat16":
        return value_mismatch(got, want)
    # Our own tolerance is finer than one step of this type, so ONNX's runner decides: two steps.
    is_close = np.allclose(got.astype(np.float32), want.astype(np.float32), rtol=2**-6, atol=1e-7, equal_nan=True)
    return None if is_close else value_mismatch(got, want)


def verdict_of(answer: dict, test: NodeTest) -> tuple[str, str]:
    if "code" in answer:
        is_refusal = answer["code"] in ("UNSUPPORTED", "OPSET_TOO_LOW")
        return "refused" if is_refusal else "crash", f"{answer['code']}: {answer['message']}"
    for index, (got, want) in enumerate(zip(answer["runs"][0], test.outputs, strict=True)):
        if mismatch := mismatch_of(got, want, test):
            return "wrong", f"output {index} {mismatch}"
    return "right", ""


def retargeted(test: NodeTest, opset: int, ours: Worker, peer: Worker) -> tuple[str, str]:
    converted = ours.ask(do="convert", model=test.model, opset=opset)
    if "code" in converted:
        return verdict_of(converted, test)
    model = converted["onnx"].tobytes()
    own = verdict_of(ours.ask(do="run", model=model, runs=[test.inputs]), test)
    if own[0] != "right":
        return own
    answer = peer.ask(do="run", model=model, runs=[test.inputs], opset=opset)
    if answer.get("code") == "onnx.checker":
        return "invalid", answer["message"]
    if verdict_of(answer, test)[0] == "right":
        return own
    # onnxruntime fails some of the tests as they are, too. ONNX's own evaluator settles those.
    try:
        evaluator = ReferenceEvaluator(model)
        results = evaluator.run(None, dict(zip(evaluator.input_names, test.inputs, strict=True)))
    except Exception as error:
        return "invalid", f"{verdict_of(answer, test)[1]}; onnx.reference: {error}"
    return verdict_of({"runs": [[np.asarray(result) for result in results]]}, test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="parts of a test's name")
    parser.add_argument("--native", action="store_true", help="use a native debug build, and not the built package")
    parser.add_argument("--opsets", type=lambda text: [int(part) for part in text.split(",") if part], default=[11, 18])
    parser.add_argument("--own", action="store_true", help="run onnx_cases.py")
    options = parser.parse_args()
    tests = [NodeTest(*row) for row in built_cases()] if options.own else collect()
    tests = [test for test in tests if not options.filters or any(part in test.name for part in options.filters)]
    peer = Worker(PEER)
    ours, failures = Worker(workers.build_native() if options.native else workers.PACKAGE), 0
    for opset in [None, *options.opsets]:
        counts, reasons = Counter(), defaultdict(list)
        for test in tests:
            if opset is None:
                outcome, message = verdict_of(ours.ask(do="run", model=test.model, runs=[test.inputs]), test)
            else:
                outcome, message = retargeted(test, opset, ours, peer)
            counts[outcome] += 1
            if outcome == "refused":
                reasons[report.short(message, 110)].append(test.name)
            elif outcome != "right":
                failures += 1
                print(f"{outcome} {test.name}: {report.short(message, 300)}")
        report.print_ranked("Refused", reasons, 20)
        title = "As they are" if opset is None else f"At opset {opset}"
        print(f"{title}: {dict(counts)}, {100 * counts['right'] / max(len(tests), 1):.1f}% of {len(tests)} right\n")
    for worker in (ours, peer):
        worker.stop()
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
