"""Prints what the comparison found."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from conformance.operators.corpus import GROUPS, Sample
from conformance.operators.judge import OUTCOMES, Verdict


def short(text: str, length: int = 400) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[:length]}..."


def print_verdict(verdict: Verdict, call_count: int | None = 4) -> None:
    calls = verdict.sample.calls
    print(f"{verdict.outcome.upper()} {verdict.sample.name}")
    for call in calls[:call_count]:
        print(f"    {short(call)}")
    if hidden := len(calls) - len(calls[:call_count]):
        print(f"    and {hidden} more calls")
    steps = defaultdict(list)
    for _, step, message in verdict.faults:
        steps[short(message)].append(step)
    for message, names in steps.items():
        print(f"  {', '.join(names)}: {message}")


def print_ranked(title: str, entries_by_reason: dict[str, list[str]], limit: int | None) -> None:
    ranked = sorted(entries_by_reason.items(), key=lambda item: (-len(item[1]), item[0]))
    if ranked:
        print(f"\n{title} ({len(ranked)}), with the number of samples and their entries:")
    for reason, entries in ranked[:limit]:
        print(f"{len(entries):5} {reason}  [{short(' '.join(dict.fromkeys(entries)), 70)}]")
    if len(ranked[:limit]) < len(ranked):
        print("      --all lists the rest")


def print_unsupported(verdicts: list[Verdict], limit: int | None) -> None:
    missing, others = defaultdict(list), defaultdict(list)
    for verdict in verdicts:
        if verdict.outcome == "unsupported":
            _, step, message = verdict.faults[0]
            operators = re.findall(r"^  (\S+) in ", message, re.MULTILINE) if message.startswith("UNSUPPORTED") else []
            for operator in operators:
                missing[operator].append(verdict.sample.entry)
            if not operators:
                # Without numbers, the samples of one cause share a line.
                reason = re.sub(r"(?<![A-Za-z\d])-?\d+(, -?\d+)*", "#", message.removeprefix("UNSUPPORTED: "))
                others[f"{step}: {short(reason, 240)}"].append(verdict.sample.entry)
    print_ranked("Missing operators", missing, limit)
    print_ranked("Other refusals", others, limit)


def print_totals(verdicts: list[Verdict], refused: list[Sample]) -> None:
    counts = {group: Counter(v.outcome for v in verdicts if v.sample.group == group) for group in GROUPS}
    for sample in refused:
        counts[sample.group]["no export"] += 1
    counts["all"] = sum(counts.values(), Counter())
    columns = [*OUTCOMES, "no export"]
    print(f"\n{'':11}{''.join(f'{column:>12}' for column in columns)}  share right")
    for group, count in counts.items():
        if count:
            share = count["right"] / max(1, count.total() - count["no export"])
            print(f"{group:11}{''.join(f'{count[column]:12}' for column in columns)}{share:13.1%}")


def dump(verdict: Verdict, folder: Path) -> None:
    """Writes the sample's files, and prints its graphs and values."""
    # Here, since other runs are a second quicker without it.
    import onnx

    print_verdict(verdict, None)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.pt2").write_bytes(verdict.sample.model)
    (folder / "model.onnx").unlink(missing_ok=True)
    if verdict.onnx:
        (folder / "model.onnx").write_bytes(verdict.onnx)
        print(onnx.printer.to_text(onnx.load_from_string(verdict.onnx).graph))
    arrays = {}
    for number, run in enumerate(verdict.sample.runs):
        sides = {"input": run.inputs, "PyTorch": run.outputs}
        sides |= {step: answer["runs"][number] for step, answer in verdict.answers.items() if "runs" in answer}
        arrays |= {f"run {number}, {side} {at}": array for side in sides for at, array in enumerate(sides[side])}
    np.savez(folder / "values.npz", **arrays)
    for name, array in arrays.items():
        print(f"{name}: {array.dtype}{list(array.shape)}\n{np.array2string(array, 160, 6, threshold=60)}")
    print(f"The files are in {folder}")
