"""Exports a model of about so many nodes: layers with views, writes in place and a dynamic batch."""

import argparse
from pathlib import Path

import torch
from torch import Tensor, nn

WIDTH = 16
NODES_PER_BLOCK = 10


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        y = self.linear(self.norm(x))
        y[:, :4].mul_(0.5)
        return x + y.view(-1, 4, 4).transpose(1, 2).softmax(-1).flatten(1).tanh()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int)
    parser.add_argument("path", type=Path)
    options = parser.parse_args()
    model = nn.Sequential(*(Block() for _ in range(options.nodes // NODES_PER_BLOCK)))
    program = torch.export.export(model, (torch.randn(3, WIDTH),), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    torch.export.save(program, options.path)


if __name__ == "__main__":
    main()
