"""Exports a stack of linear layers of about so many megabytes, with a recorded case beside it.

The first weight is three times the size of the others, and stored transposed, so that it must change on its way.
"""

import argparse
import math
from pathlib import Path

import torch
from torch import nn

from record.exported import save, save_case

WIDTH = 6144


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", type=int)
    parser.add_argument("path", type=Path)
    options = parser.parse_args()
    torch.manual_seed(0)
    count = math.ceil(options.megabytes * 1e6 / (4 * WIDTH**2))
    first = nn.Linear(3 * WIDTH, WIDTH)
    first.weight = nn.Parameter(torch.randn(3 * WIDTH, WIDTH).t())
    layers = [first, *(nn.Linear(WIDTH, WIDTH) for _ in range(count - 3))]
    # Without the norms, the signal would fade and any answer would pass.
    model = nn.Sequential(*(part for layer in layers for part in (layer, nn.LayerNorm(WIDTH))))
    example = {"input": torch.randn(1, 3 * WIDTH)}
    with torch.no_grad():
        save_case(options.path.with_suffix(".json"), model, example)
        partial = options.path.with_suffix(".partial.pt2")
        save(partial, model, example)
        partial.rename(options.path)


if __name__ == "__main__":
    main()
