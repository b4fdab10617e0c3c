"""Records tests/fixtures/shrinking, for smaller weights and for verify. From tests/: python -m record.shrinking"""

import numpy as np
import torch
from torch import Tensor, nn

from record.exported import FIXTURES, save, save_case


class Mixed(nn.Module):
    """Each kind of layer whose weight has channels, with channels of very different sizes."""

    def __init__(self) -> None:
        super().__init__()
        self.table, self.conv, self.norm = nn.Embedding(24, 16), nn.Conv1d(16, 16, 3), nn.BatchNorm1d(16)
        self.up, self.rnn = nn.ConvTranspose1d(16, 16, 2), nn.GRU(16, 16, batch_first=True)
        self.middle, self.head = nn.Linear(16, 32), nn.Linear(32, 16)
        self.mixer = nn.Parameter(torch.randn(16, 16) / 4)
        self.huge = nn.Parameter(torch.randn(16, 16) * 1e5)
        self.tiny = nn.Parameter(torch.randn(16, 16) * 1e-7)
        self.register_buffer("gains", 10 ** torch.linspace(-2, 2, 16))
        with torch.no_grad():
            self.norm.running_var.uniform_(0.5, 2)
            for weight in [self.head.weight.T, self.up.weight.transpose(1, 2), self.mixer]:
                weight *= self.gains

    def forward(self, ids: Tensor) -> dict[str, Tensor]:
        x = self.up(self.norm(self.conv(self.table(ids).transpose(1, 2))).relu()).transpose(1, 2) / self.gains
        x = (self.rnn(x)[0] @ self.mixer / self.gains) @ self.huge @ self.tiny * 10
        x = nn.functional.gelu(self.middle(x))
        return {"scores": self.head(x) / self.gains, "pooled": x.mean(1)}


class Wide(nn.Module):
    """A weight of over a megabyte that repeats a small storage, whose columns differ widely in size."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("gains", 10 ** torch.linspace(-2, 2, 333))
        self.register_buffer("weight", (torch.randn(333) * self.gains).expand(1000, 333))

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight / self.gains


def main() -> None:
    torch.manual_seed(0)
    folder, model = FIXTURES / "shrinking", Mixed().eval()
    model.head.bias.data.zero_()
    example, other = ({"ids": torch.randint(24, (2, 7))} for _ in range(2))
    save(folder / "mixed.pt2", model, example)
    save(folder / "halves.pt2", nn.Linear(32, 16).half(), {"input": torch.randn(2, 32).half()})
    save(folder / "wide.pt2", Wide(), {"x": torch.rand(1, 1000)})
    with torch.no_grad():
        save_case(folder / "mixed.pt2.json", model, example)
        np.savez(folder / "example-outputs.npz", **model(**example))
        np.savez_compressed(folder / "other.npz", **other, **model(**other))


if __name__ == "__main__":
    main()
