"""Exports what the cached corpus lacks. The comparison starts this when it needs to."""

import argparse
import fcntl
import gc
import logging
import multiprocessing
import os
import signal
import sys
import warnings
from pathlib import Path

from conformance.operators import corpus
from conformance.operators.corpus import Sample

CPU_SECONDS_PER_SAMPLE = 15


def export_cases(sources: list[Path]) -> None:
    from conformance.operators.declare import samples_in

    for source in sources:
        path = corpus.cases_path(source)
        corpus.save(path, samples_in(source))


def export_op_db(seed: int, groups: list[str], filters: list[str]) -> None:
    """Works in a child process, since some samples crash or stall PyTorch. A new child refuses those, and goes on."""
    from conformance.operators import op_db

    gc.freeze()
    gc.set_threshold(50_000)
    corpus.save(corpus.seed_folder(seed) / "entries.pickle", list(op_db.ENTRIES))
    context = multiprocessing.get_context("fork")
    current, fatal = context.Array("c", 256, lock=False), set()

    def announce(sample: Sample) -> None:
        if sample.name in fatal:
            raise RuntimeError("PyTorch crashed or stalled")
        current.value = sample.name.encode()
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_SAMPLE)

    def work() -> None:
        for group in groups:
            print(f"lowtorch: exporting the {group} samples of seed {seed}", file=sys.stderr)
            for entry in op_db.ENTRIES:
                path = corpus.entry_path(seed, group, entry)
                if corpus.is_chosen(entry, filters) and not path.exists():
                    corpus.save(path, op_db.samples_of(entry, group, seed, announce))

    while True:
        child = context.Process(target=work)
        child.start()
        child.join()
        if child.exitcode == 0:
            return
        if child.exitcode not in (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGFPE, -signal.SIGBUS, -signal.SIGPROF):
            sys.exit("the export failed")
        if current.value.decode() in fatal:
            sys.exit(f"the export cannot get past {current.value.decode()}")
        fatal.add(current.value.decode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--groups", nargs="+", choices=corpus.OP_DB_GROUPS, default=corpus.OP_DB_GROUPS)
    parser.add_argument("--cases", nargs="+", type=Path, help="export these files of cases, and not op_db")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    if options.cases:
        gc.disable()
        export_cases(options.cases)
    else:
        folder = corpus.seed_folder(options.seed)
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            export_op_db(options.seed, options.groups, options.filters)
    # Tearing PyTorch down takes a second.
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
