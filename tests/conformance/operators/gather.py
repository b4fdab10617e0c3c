"""Loads samples from the cached corpus, after exporting what it lacks."""

import fcntl
import subprocess
import sys
from pathlib import Path

from conformance.operators import corpus
from conformance.operators.corpus import Sample


def export(*args: object) -> None:
    if subprocess.run(
        [sys.executable, "-m", "conformance.operators.export", *map(str, args)], cwd=corpus.TESTS
    ).returncode:
        sys.exit("PyTorch could not export the samples")


def hand_written(filters: list[str], sources: list[Path] = corpus.CASE_FILES) -> list[Sample]:
    stale = [source for source in sources if not corpus.cases_path(source).exists()]
    if stale:
        print(f"lowtorch: exporting {', '.join(source.name for source in stale)}", file=sys.stderr)
        export("--cases", *stale)
    samples = [sample for source in sources for sample in corpus.load(corpus.cases_path(source))]
    return [sample for sample in samples if corpus.is_chosen(sample.entry, filters)]


def is_being_exported(seed: int) -> bool:
    try:
        with (corpus.seed_folder(seed) / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def from_op_db(seed: int, groups: list[str], filters: list[str], waits: bool) -> list[Sample]:
    index = corpus.seed_folder(seed) / "entries.pickle"

    def paths() -> list:
        entries = [entry for entry in corpus.load(index) if corpus.is_chosen(entry, filters)]
        return [corpus.entry_path(seed, group, entry) for group in groups for entry in entries]

    if not index.exists() or not all(path.exists() for path in paths()):
        if waits or not index.exists() or not is_being_exported(seed):
            export(*filters, "--seed", seed, "--groups", *groups)
        else:
            print("lowtorch: another process is still exporting, so some samples are left out", file=sys.stderr)
    return [sample for path in paths() if path.exists() for sample in corpus.load(path)]


def gather(seed: int, groups: list[str], filters: list[str], waits: bool = False) -> list[Sample]:
    """With `waits`, an export that another process has under way is awaited."""
    op_db_groups = [group for group in groups if group != "cases"]
    samples = hand_written(filters) if "cases" in groups else []
    return samples + (from_op_db(seed, op_db_groups, filters, waits) if op_db_groups else [])
