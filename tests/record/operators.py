"""Records every hand-written case, and enough samples of op_db to call every rule, for `npm test` to replay."""

import argparse
import io
import json
import sys
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from conformance.operators import corpus, frames, report
from conformance.operators.corpus import Sample
from conformance.operators.gather import gather, hand_written
from conformance.operators.judge import PEER_NAME, Verdict, judge
from conformance.operators.matching import states_by_output, value_mismatch
from conformance.operators.workers import PEER, Worker, build_native

FIXTURE = corpus.TESTS / "fixtures/operators.zlib"
OPSET = 18
# Lowtorch reads these, but the fixtures of whole models test that.
UNNEEDED_ENTRIES = ("/sample_inputs/", "/.data/serialization_id", ".debug_pkl")
UNNEEDED_METADATA = ("stack_trace", "from_node", "torch_fn", "source_fn_stack")


def without_traces(fields: dict) -> dict:
    return {key: value for key, value in fields.items() if key not in UNNEEDED_METADATA}


def stripped(model: bytes) -> bytes:
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(model)) as source, zipfile.ZipFile(result, "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if name.endswith(".json"):
                data = json.dumps(json.loads(data, object_hook=without_traces), separators=(",", ":")).encode()
            if not any(part in name for part in UNNEEDED_ENTRIES):
                target.writestr(zipfile.ZipInfo(name), data)
    return result.getvalue()


def rank(sample: Sample) -> tuple:
    """Samples that test something come first: those with definite, varied values. Among them, the small ones."""
    run = sample.runs[0]
    size = sum(array.nbytes for run in sample.runs for array in (*run.inputs, *run.outputs))
    is_indefinite = sample.compare == "shape" or bool(run.spreads)
    variety = max(len({value.tobytes() for value in array.flat[:100]}) for array in run.outputs)
    return is_indefinite, size > 20_000, -min(variety, 5), len(sample.calls), size


def frame_of(verdict: Verdict) -> bytes:
    """An output that is random, undefined, or one of several right ones is replayed by type and shape."""
    sample, answer = verdict.sample, verdict.answers[PEER_NAME]
    wanted = []
    for number, run in enumerate(sample.runs):
        states = states_by_output(answer["inputs"], run)
        arrays = [*run.outputs, *(states[name][0] for name in answer["outputs"][len(run.outputs) :])]
        outputs = []
        for index, array in enumerate(arrays):
            is_random = index in run.spreads or (bool(run.spreads) and index >= len(run.outputs))
            differs = any(value_mismatch(other["runs"][number][index], array) for other in verdict.answers.values())
            is_definite = not (sample.compare == "shape" or is_random or differs)
            outputs.append({"array": array if is_definite else np.zeros_like(array), "definite": is_definite})
        wanted.append(outputs)
    fields = {
        "name": sample.name,
        "opset": sample.opset or OPSET,
        "least_opset": sample.least_opset,
        "model": sample.model,
    }
    return frames.encode(fields | {"runs": [run.inputs for run in sample.runs], "wanted": wanted})


def choose(samples: list[Sample], ours: Worker, peer: Worker) -> list[Verdict]:
    cases = [sample for sample in samples if sample.group == "cases"]
    others = sorted((sample for sample in samples if sample.group != "cases" and not sample.refusal), key=rank)
    chosen, seen_calls, seen_rules = [], set(), set()
    for sample in cases + others:
        is_case = sample.group == "cases"
        if sample.refusal:
            sys.exit(f"{sample.name} does not export: {sample.refusal}")
        # Converting is slow, and these nearly always tell which rules it would call.
        calls = {(call.partition("(")[0], "complex" in call.partition("(")[2]) for call in sample.calls}
        if not is_case and calls <= seen_calls:
            continue
        verdict = judge(replace(sample, model=stripped(sample.model)), OPSET, ours, peer)
        if verdict.outcome == "right":
            if is_case or not seen_rules.issuperset(verdict.rules):
                chosen.append(verdict)
            seen_calls |= calls
            seen_rules.update(verdict.rules)
        elif is_case:
            print("Not recorded: ", end="")
            report.print_verdict(verdict, 0)
    return chosen


def recorded_frames() -> list[dict]:
    source, recorded = io.BytesIO(zlib.decompress(FIXTURE.read_bytes())), []
    while source.tell() < len(source.getbuffer()):
        recorded.append(frames.decode(source.read))
    return recorded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dry-run", action="store_true", help="list the rules without a sample, and write nothing")
    parser.add_argument(
        "files", nargs="*", help="record only the cases of these files, such as sparse, and keep the rest"
    )
    options = parser.parse_args()
    sources = [source for source in corpus.CASE_FILES if source.stem in options.files]
    if len(sources) < len(options.files):
        parser.error(f"the files are {', '.join(source.stem for source in corpus.CASE_FILES)}")
    samples = hand_written([], sources) if sources else gather(0, corpus.GROUPS, [], waits=not options.dry_run)
    ours, peer = Worker(build_native()), Worker(PEER)
    try:
        chosen, rules = choose(samples, ours, peer), ours.ask(do="rules")["rules"]
    finally:
        ours.stop()
        peer.stop()
    # Neighbours with like graphs compress better.
    content = b"".join(map(frame_of, sorted(chosen, key=lambda verdict: (verdict.rules, verdict.sample.name))))
    if sources:
        replaced = tuple(f"cases/{name}." for name in options.files)
        kept = [frame for frame in recorded_frames() if not frame["name"].startswith(replaced)]
        content = b"".join(map(frames.encode, kept)) + content
    for folder in (corpus.TESTS, Path(sys.prefix)):
        if bytes(folder) in content:
            sys.exit(f"a model still holds the path {folder}")
    packed = zlib.compress(content, 9)
    if not options.dry_run:
        FIXTURE.write_bytes(packed)
    if sources:
        print(f"{len(chosen)} cases were recorded, beside {len(kept)} others.")
        return
    called = {label for verdict in chosen for label in verdict.rules}
    bare = [labels for labels in rules if called.isdisjoint(labels)]
    unseen = [label for labels in rules if labels not in bare for label in labels if label not in called]
    print(f"{len(chosen)} samples in {len(packed):,} bytes call {len(rules) - len(bare)} of {len(rules)} rules.")
    print(f"Names that no right sample uses, of rules that have one: {', '.join(unseen) or 'none'}")
    if bare:
        sys.exit(f"Add a case in tests/conformance/cases for: {', '.join(labels[0] for labels in bare)}")


if __name__ == "__main__":
    main()
