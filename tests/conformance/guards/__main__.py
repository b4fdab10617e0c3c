import argparse
import io
import sys
from collections import Counter
from random import Random

import torch
from torch import Tensor
from torch.export import Dim

from conformance import guards
from conformance.guards.models import Chain
from conformance.operators import workers
from conformance.operators.matching import value_mismatch
from conformance.operators.workers import Worker

RUNS = 24
Sizes = tuple[int, int, int]


def inputs_of(sizes: Sizes) -> tuple[Tensor, Tensor]:
    batch, length, other = sizes
    return torch.randn(batch, length, 4), torch.randn(batch, other, 4)


def exported(model: Chain, example: Sizes, defers: bool) -> bytes | None:
    free = {0: Dim.AUTO, 1: Dim.AUTO}
    try:
        options = {"dynamic_shapes": (free, free), "prefer_deferred_runtime_asserts_over_guards": defers}
        program = torch.export.export(model, inputs_of(example), **options)
        torch.export.save(program, saved := io.BytesIO())
    except Exception:
        return None
    return saved.getvalue()


def outcome_of(worker: Worker, file: bytes, model: Chain, sizes: Sizes) -> tuple[str, str]:
    inputs = inputs_of(sizes)
    answer = worker.ask(do="run", model=file, runs=[[x.numpy() for x in inputs]])
    if "code" in answer:
        return "refused" if answer["code"] == "INVALID_INPUT" else "wrong", answer["message"]
    try:
        wanted = model(*inputs).numpy()
    except Exception as error:
        return "wrong", f"it gives a result where PyTorch raises: {error}"
    mismatch = value_mismatch(answer["runs"][0][0], wanted)
    return "wrong" if mismatch else "right", mismatch or ""


def check(worker: Worker, seed: int, number: int, counts: Counter) -> None:
    random = Random(f"{seed}/{number}")
    branches = number % 4 != 0
    model = Chain(random, branches)
    example = (2, random.randint(8, 24), random.randint(5, 20))
    source = exported(model, example, defers=branches and random.random() < 0.2)
    if source is None:
        counts["no export"] += 1
        return
    converted = worker.ask(do="convert", model=source, opset=18)
    files = {"pt2": source, "onnx": converted["onnx"].tobytes()} if "onnx" in converted else {"pt2": source}
    counts["not converted"] += "code" in converted
    # PyTorch takes sizes of 0 and 1 for impossible, and leaves no guard where a model branches on them.
    least = 2 if branches else 1
    others = [(random.randint(1, 3), random.randint(least, 40), random.randint(least, 30)) for _ in range(RUNS)]
    needed = [example, (1, *example[1:])] if branches else [example, (1, 1, 0), (1, 7, 0), (1, 1, 9), *others]
    for kind, file in files.items():
        for sizes in dict.fromkeys([*needed, *others]):
            outcome, reason = outcome_of(worker, file, model, sizes)
            outcome = "wrongly refused" if outcome == "refused" and sizes in needed else outcome
            counts[outcome] += 1
            if outcome.startswith("wrong"):
                print(f"  {outcome}: model {number} as {kind}, exported at {example}, run at {sizes}: {reason}")


def main() -> None:
    parser = argparse.ArgumentParser(description=guards.__doc__)
    parser.add_argument("--native", action="store_true", help="use a native debug build, and not the built package")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--models", type=int, default=120)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    worker = Worker(workers.build_native() if options.native else workers.PACKAGE)
    counts = Counter()
    for number in range(options.models):
        check(worker, options.seed, number, counts)
    worker.stop()
    print(dict(counts))
    sys.exit(1 if counts["wrong"] or counts["wrongly refused"] or counts["not converted"] or not counts["right"] else 0)


main()
