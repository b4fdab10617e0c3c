import argparse
import io
import sys
from collections import Counter
from random import Random

import torch
from torch import Tensor
from torch.export import Dim

from conformance import guards
from conformance.guards.architectures import Sizes, Subject, subjects
from conformance.guards.models import Chain
from conformance.operators import workers
from conformance.operators.matching import value_mismatch
from conformance.operators.workers import Worker

RUNS = 24


def pair_of(sizes: Sizes) -> tuple[Tensor, Tensor]:
    batch, length, other = sizes
    return torch.randn(batch, length, 4), torch.randn(batch, other, 4)


def drawn(seed: int, number: int) -> Subject:
    random = Random(f"{seed}/{number}")
    branches = number % 4 != 0
    model = Chain(random, branches)
    example = (2, random.randint(8, 24), random.randint(5, 20))
    defers = branches and random.random() < 0.2
    # PyTorch takes sizes of 0 and 1 for impossible, and leaves no guard where a model branches on them.
    least = 2 if branches else 1
    others = [(random.randint(1, 3), random.randint(least, 40), random.randint(least, 30)) for _ in range(RUNS)]
    needed = [(1, *example[1:])] if branches else [(1, 1, 0), (1, 7, 0), (1, 1, 9), *others]
    return Subject(f"model {number}", model, pair_of, ((0, 1),) * 2, example, needed, others, defers)


def exported(subject: Subject) -> bytes:
    example = subject.inputs_of(subject.example)
    shapes = torch.export.ShapesCollection()
    for tensor, axes in zip(example, subject.axes, strict=True):
        shapes[tensor] = dict.fromkeys(axes, Dim.AUTO)
    options = {"dynamic_shapes": shapes, "prefer_deferred_runtime_asserts_over_guards": subject.defers}
    torch.export.save(torch.export.export(subject.model, example, **options), saved := io.BytesIO())
    return saved.getvalue()


def outcome_of(worker: Worker, file: bytes, subject: Subject, sizes: Sizes) -> tuple[str, str]:
    inputs = subject.inputs_of(sizes)
    answer = worker.ask(do="run", model=file, runs=[[x.numpy() for x in inputs]])
    if "code" in answer:
        return "refused" if answer["code"] == "INVALID_INPUT" else "wrong", answer["message"]
    try:
        wanted = subject.model(*inputs).detach().numpy()
    except Exception as error:
        return "wrong", f"it gives a result where PyTorch raises: {error}"
    mismatch = value_mismatch(answer["runs"][0][0], wanted)
    return "wrong" if mismatch else "right", mismatch or ""


def check(worker: Worker, subject: Subject, source: bytes, counts: Counter) -> None:
    converted = worker.ask(do="convert", model=source, opset=18)
    files = {"pt2": source, "onnx": converted["onnx"].tobytes()} if "onnx" in converted else {"pt2": source}
    counts["not converted"] += "code" in converted
    needed = [subject.example, *subject.needed]
    for kind, file in files.items():
        for sizes in dict.fromkeys([*needed, *subject.others]):
            outcome, reason = outcome_of(worker, file, subject, sizes)
            outcome = "wrongly refused" if outcome == "refused" and sizes in needed else outcome
            counts[outcome] += 1
            if outcome.startswith("wrong"):
                print(f"  {outcome}: {subject.name} as {kind}, from {subject.example} to {sizes}: {reason}")


def main() -> None:
    parser = argparse.ArgumentParser(description=guards.__doc__)
    parser.add_argument("--native", action="store_true", help="use a native debug build, and not the built package")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--models", type=int, default=120)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    worker = Worker(workers.build_native() if options.native else workers.PACKAGE)
    counts = Counter()
    for subject in subjects():
        check(worker, subject, exported(subject), counts)
    for number in range(options.models):
        subject = drawn(options.seed, number)
        try:
            source = exported(subject)
        except Exception:
            # The example may break a check of the model, and PyTorch cannot save every formula.
            counts["no export"] += 1
            continue
        check(worker, subject, source, counts)
    worker.stop()
    print(dict(counts))
    sys.exit(1 if counts["wrong"] or counts["wrongly refused"] or counts["not converted"] or not counts["right"] else 0)


main()
