"""Records tests/fixtures/graph, for the tests of the graph view. From tests/: python -m record.graph_models"""

import torch
from torch import Tensor, nn

from record.exported import FIXTURES, save


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.act = nn.Conv2d(2, 2, 3, padding=1), nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        return x + self.act(self.conv(x))


class Net(nn.Module):
    """Calls one module twice, with another between the calls."""

    def __init__(self) -> None:
        super().__init__()
        self.shared = Block()
        self.middle = nn.Sequential(Block(), Block())
        self.head = nn.Linear(32, 3)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.shared(self.middle(self.shared(x))).flatten(1))


def main() -> None:
    torch.manual_seed(0)
    wrapped = nn.Sequential()
    wrapped.add_module("net", Net())
    save(FIXTURES / "graph/modules.pt2", wrapped, {"input": torch.randn(1, 2, 4, 4)})


if __name__ == "__main__":
    main()
