"""Takes samples through conversion and the three executors."""

import queue
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from conformance.operators.corpus import Sample
from conformance.operators.matching import run_mismatch
from conformance.operators.workers import PEER, Worker

# From best to worst.
OUTCOMES = ["right", "unsupported", "wrong", "invalid", "crash"]
PEER_NAME = "onnxruntime"
# About one right draw in a thousand lies outside those of PyTorch. A wrong distribution does so again.
RANDOM_DRAWS = 2


@dataclass
class Verdict:
    sample: Sample
    # The outcome, the step and the message of each step that was not right.
    faults: list[tuple[str, str, str]] = field(default_factory=list)
    onnx: bytes = b""
    rules: list[str] = field(default_factory=list)
    answers: dict[str, dict] = field(default_factory=dict)

    @property
    def outcome(self) -> str:
        return max((fault[0] for fault in self.faults), key=OUTCOMES.index, default="right")

    def add_error(self, step: str, answer: dict) -> None:
        if answer["code"] in ("UNSUPPORTED", "OPSET_TOO_LOW"):
            outcome = "unsupported"
        else:
            outcome = "invalid" if step == PEER_NAME else "crash"
        self.faults.append((outcome, step, f"{answer['code']}: {answer['message']}"))


def answer_mismatch(answer: dict, sample: Sample) -> str | None:
    for number, (run, arrays) in enumerate(zip(sample.runs, answer["runs"], strict=True)):
        if len(answer["inputs"]) != len(run.inputs):
            return f"there are {len(answer['inputs'])} inputs, not {len(run.inputs)}"
        if mismatch := run_mismatch(answer["inputs"], dict(zip(answer["outputs"], arrays, strict=True)), sample, run):
            shapes = " ".join(str(list(array.shape)) for array in run.inputs)
            return f"with the other inputs {shapes}, {mismatch}" if number else mismatch
    return None


def judge(sample: Sample, opset: int, ours: Worker, peer: Worker) -> Verdict:
    verdict, opset = Verdict(sample), sample.opset or max(opset, sample.least_opset)
    converted = ours.ask(do="convert", model=sample.model, opset=opset)
    if "code" in converted:
        verdict.add_error("convert", converted)
        return verdict
    verdict.onnx, verdict.rules = converted["onnx"].tobytes(), converted["rules"]
    steps = {
        PEER_NAME: (peer, verdict.onnx),
        "our direct run": (ours, sample.model),
        "our .onnx run": (ours, verdict.onnx),
    }
    for step, (worker, model) in steps.items():
        for _ in range(RANDOM_DRAWS if any(run.spreads for run in sample.runs) else 1):
            answer = worker.ask(do="run", model=model, runs=[run.inputs for run in sample.runs], opset=opset)
            if "code" in answer or not answer_mismatch(answer, sample):
                break
        verdict.answers[step] = answer
        if "code" in answer:
            verdict.add_error(step, answer)
        elif mismatch := answer_mismatch(answer, sample):
            verdict.faults.append(("wrong", step, mismatch))
    return verdict


def judge_all(samples: list[Sample], opset: int, command_of: Callable[[], list[str]], jobs: int) -> Iterator[Verdict]:
    # The peers start first, so that they load while `command_of` builds.
    workers = [Worker(PEER) for _ in range(jobs)]
    idle: queue.SimpleQueue[tuple[Worker, Worker]] = queue.SimpleQueue()
    pool = ThreadPoolExecutor(jobs)

    def judge_one(sample: Sample) -> Verdict:
        pair = idle.get()
        try:
            return judge(sample, opset, *pair)
        finally:
            idle.put(pair)

    try:
        command = command_of()
        for peer in list(workers):
            workers.append(Worker(command))
            idle.put((workers[-1], peer))
        yield from pool.map(judge_one, samples)
    finally:
        pool.shutdown(cancel_futures=True)
        for worker in workers:
            worker.stop()
