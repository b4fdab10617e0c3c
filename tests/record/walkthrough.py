"""Records the model that docs/architecture.md follows. From tests/: python -m record.walkthrough"""

import torch
from torch import Tensor, nn

from record.exported import FIXTURES, save


class Small(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3, padding=1)
        self.batch = nn.BatchNorm2d(8)
        self.rms = nn.RMSNorm(8)
        self.head = nn.Linear(8, 5)

    def forward(self, x: Tensor) -> Tensor:
        maps = nn.functional.silu(self.batch(self.conv(x)))
        return self.head(self.rms(maps.mean((2, 3))))


def main() -> None:
    torch.manual_seed(0)
    model = Small().eval()
    for values in (*model.parameters(), model.batch.running_mean, model.batch.running_var):
        nn.init.uniform_(values, 0.5, 1.5)
    batch = torch.export.Dim("n")
    save(FIXTURES / "graph/walkthrough.pt2", model, {"x": torch.randn(2, 3, 16, 16)}, {"x": {0: batch}})


if __name__ == "__main__":
    main()
