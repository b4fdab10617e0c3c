"""Records a model whose file is nearly all weights. They are alike, so that it takes little room once compressed."""

import gzip
import tempfile
from pathlib import Path

import torch
from torch import nn

from record.exported import FIXTURES, save

WIDTH, LAYERS = 512, 24

if __name__ == "__main__":
    model = nn.Sequential(*(nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)))
    for layer in model:
        # Each layer adds one to the mean of its input.
        nn.init.constant_(layer.weight, 1 / WIDTH)
        nn.init.ones_(layer.bias)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "wide.pt2"
        save(path, model, {"input": torch.zeros(1, WIDTH)})
        (FIXTURES / "api/wide.pt2.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
