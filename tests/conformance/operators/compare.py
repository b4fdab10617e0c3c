"""Converts samples of PyTorch's operators, and compares the results with eager PyTorch's."""

import argparse
import os
import sys
from collections import Counter, defaultdict
from fnmatch import fnmatchcase

from conformance.operators import corpus, report, workers
from conformance.operators.corpus import Sample
from conformance.operators.gather import gather
from conformance.operators.judge import judge_all

SHOWN_FAILURES = 30
SHOWN_FAILURES_PER_ENTRY = 2
SHOWN_REASONS = 40
# Below this, starting a second set of workers costs more than it saves.
SAMPLES_PER_JOB = 500


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", help="globs for dotted parts of an op_db entry, or of a case's FILE.NAME")
    add("--native", action="store_true", help="use a native debug build, and not the built package")
    add("--seed", type=int, default=0, help="chooses the samples of op_db")
    add("--opset", type=int, default=18)
    add("-g", "--groups", type=lambda text: text.split(","), default=corpus.GROUPS, help=",".join(corpus.GROUPS))
    add("--calls", type=lambda text: text.split(","), help="keep samples that call one of these, such as 'prims::*'")
    add("--all", action="store_true", help="print every failure and reason, and what PyTorch could not export")
    add("--dump", metavar="GROUP/ENTRY/NUMBER", help="write one sample's files, and print its graphs and values")
    options = parser.parse_intermixed_args()
    if options.dump:
        if options.dump.count("/") != 2:
            parser.error("--dump takes a name such as float32/add/3")
        group, entry, _ = options.dump.split("/")
        options.groups, options.filters = [group], [entry]
    if not set(options.groups) <= set(corpus.GROUPS):
        parser.error(f"the groups are {', '.join(corpus.GROUPS)}")
    return options


def calls_any(sample: Sample, patterns: list[str]) -> bool:
    overloads = {call.partition("(")[0] for call in sample.calls}
    names = overloads | {overload.partition(".")[0] for overload in overloads}
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def main() -> None:
    options = parse_options()
    found = gather(options.seed, options.groups, options.filters)
    found = [sample for sample in found if options.calls is None or calls_any(sample, options.calls)]
    found = [sample for sample in found if options.dump in (None, sample.name)]
    if not found:
        sys.exit("no sample matches")
    refused = [sample for sample in found if sample.refusal]
    samples = [sample for sample in found if not sample.refusal]
    jobs = min(os.cpu_count() or 1, 1 + len(samples) // SAMPLES_PER_JOB)
    verdicts, failures, shown = [], Counter(), 0
    for verdict in judge_all(
        samples, options.opset, workers.build_native if options.native else lambda: workers.PACKAGE, jobs
    ):
        if verdict.outcome == "wrong" and verdict.sample.group != "cases":
            # Only now, since importing PyTorch takes seconds.
            from conformance.operators.precise import judge_again

            judge_again(verdict)
            if verdict.outcome == "right":
                print(f"{verdict.sample.name} matches PyTorch's float64, and not its own rounding")
        verdicts.append(verdict)
        if options.dump:
            report.dump(verdict, corpus.TESTS.parent / "target/sample")
            return
        if verdict.outcome not in ("right", "unsupported"):
            failures[verdict.sample.entry] += 1
            if options.all or (failures[verdict.sample.entry] <= SHOWN_FAILURES_PER_ENTRY and shown < SHOWN_FAILURES):
                report.print_verdict(verdict)
                shown += 1
    if shown < failures.total():
        counts = ", ".join(f"{entry} {count}" for entry, count in failures.most_common())
        print(f"\n--all prints all {failures.total()} failures: {report.short(counts, 3000)}")
    report.print_unsupported(verdicts, None if options.all else SHOWN_REASONS)
    # A hand-written case that does not export is a fault of ours.
    broken = [sample for sample in refused if sample.group == "cases"]
    reasons = defaultdict(list)
    for sample in refused if options.all else broken:
        reasons[sample.refusal].append(sample.entry)
    report.print_ranked("What PyTorch could not run or export", reasons, None)
    report.print_totals(verdicts, refused)
    sys.exit(1 if failures or broken else 0)
