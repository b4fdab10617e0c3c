"""Exported samples, and where they are cached. Needs no PyTorch."""

import hashlib
import os
import pickle
import sys
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from numpy import ndarray

TESTS = Path(__file__).resolve().parents[2]
CASE_FILES = sorted((TESTS / "conformance/cases").glob("*.py"))
# The Python that runs this lives in the cache. Raise the number when a change outdates the cached samples.
CORPUS = Path(sys.prefix).parent / "corpus-1"

DTYPE_GROUPS = ["float32", "int64", "bool", "float16", "complex64"]
OP_DB_GROUPS = [*DTYPE_GROUPS, "dynamic", "decomposed", "prims", "backward", "traced"]
GROUPS = ["cases", *OP_DB_GROUPS]


@dataclass
class Run:
    """Inputs, and what eager PyTorch made of them. Complex tensors have a last axis of 2."""

    inputs: list[ndarray]
    outputs: list[ndarray]
    is_complex: list[bool]
    # Inputs by position and buffers by name: the value after the run, and whether it changed.
    states: dict[int | str, tuple[ndarray, bool]]
    # For each output that is random, what `matching.spread_of` says of many draws.
    spreads: dict[int, ndarray] = field(default_factory=dict)


@dataclass
class Sample:
    group: str
    entry: str
    number: int
    model: bytes = b""
    calls: list[str] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    # "values", "shape", or a key of `invariants.INVARIANTS`, which is called with `options`.
    compare: str = "values"
    options: dict[str, Any] = field(default_factory=dict)
    opset: int | None = None
    least_opset: int = 8
    # Why PyTorch gave no model, if it did not.
    refusal: str | None = None

    @property
    def name(self) -> str:
        return f"{self.group}/{self.entry}/{self.number}"


def seed_folder(seed: int) -> Path:
    return CORPUS / f"seed-{seed}"


def entry_path(seed: int, group: str, entry: str) -> Path:
    return seed_folder(seed) / group / f"{entry}.pickle"


def cases_path(source: Path) -> Path:
    return CORPUS / "cases" / f"{source.stem}-{hashlib.sha256(source.read_bytes()).hexdigest()[:16]}.pickle"


def is_chosen(entry: str, filters: list[str]) -> bool:
    """A filter is a glob for whole dotted parts: `relu` takes nn.functional.relu, and not nn.functional.relu6."""
    return not filters or any(fnmatchcase(f".{entry}.", f"*.{pattern}.*") for pattern in filters)


def save(path: Path, content: object) -> None:
    """In one step, since other processes may be reading the corpus."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_bytes(pickle.dumps(content))
    partial.replace(path)


def load(path: Path) -> list:
    return pickle.loads(path.read_bytes())
