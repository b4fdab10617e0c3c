"""Writes NAME.tflite for each named subject of scripts/bench/litert.ts, unless it is there."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.litert.convert import convert
from bench.litert.quantize import dynamic_int8, static_int8

# The published MiniLM has no pooler, so the file that is timed beside it has none either.
WRITERS: dict[str, Callable[[Path], None]] = {
    "resnet18": partial(convert, "resnet18"),
    "resnet50": partial(convert, "resnet50"),
    "mobilenet_v3_large": partial(convert, "mobilenet_v3_large"),
    "minilm": partial(convert, "minilm"),
    "minilm_without_pooler": partial(convert, "minilm", has_pooler=False),
    "minilm_q8": lambda path: dynamic_int8(written("minilm_without_pooler", path.parent), path),
    "resnet50_qdq": lambda path: static_int8(written("resnet50", path.parent), path),
}


def written(name: str, folder: Path) -> Path:
    path = folder / f"{name}.tflite"
    if not path.exists():
        print(f"Writing {path.name}", flush=True)
        # The file is renamed last, so that an interrupted conversion is done again.
        unfinished = path.with_suffix(".partial")
        WRITERS[name](unfinished)
        unfinished.rename(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=WRITERS)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        written(name, options.folder)


if __name__ == "__main__":
    main()
