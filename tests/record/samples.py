"""Records tests/fixtures/samples/torch-X.Y with the PyTorch that runs it. From tests/: python -m record.samples"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from record.exported import FIXTURES, Inputs, save, save_case


class ConvNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.MaxPool2d(2)
        )
        self.head = nn.Linear(64, 5)
        for statistic in self.features[1].state_dict().values():
            if statistic.is_floating_point():
                statistic.uniform_(0.5, 1.5)  # A fresh batch norm is nearly the identity.

    def forward(self, x: Tensor) -> Tensor:
        return self.head(torch.flatten(self.features(x), 1))


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(11, 8)
        self.norm = nn.LayerNorm(8)
        self.qkv = nn.Linear(8, 24)
        self.head = nn.Linear(8, 11, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("positions", torch.randn(32, 8), persistent=False)
        self.gain = torch.rand(8) + 0.5  # A plain attribute: export lifts it to a constant.

    def forward(self, ids: Tensor, mask: Tensor) -> dict[str, Tensor]:
        batch, length = ids.shape
        x = self.embed(ids) + self.positions[:length]
        q, k, v = self.qkv(self.norm(x)).view(batch, length, 3, 2, 4).permute(2, 0, 3, 1, 4).unbind(0)
        bias = torch.zeros_like(mask, dtype=x.dtype).masked_fill(~mask, float("-inf"))[:, None, None]
        attended = F.scaled_dot_product_attention(q, k, v, attn_mask=bias)
        hidden = x + attended.transpose(1, 2).reshape(batch, length, 8) * self.gain
        return {"logits": self.head(hidden), "hidden": hidden}


class Halves(nn.Module):
    """Awkward storage with float32 arithmetic, so that outputs can be compared tightly."""

    def __init__(self) -> None:
        super().__init__()
        shared = torch.randn(20)
        self.kernel = nn.Parameter(torch.randn(4, 3, 2, 2).half().to(memory_format=torch.channels_last))
        self.transposed = nn.Parameter(torch.randn(4, 5).bfloat16().t())
        self.offset = nn.Parameter(shared[3:8])
        self.strided = nn.Parameter(shared[9:19:2])

    def forward(self, x: Tensor) -> Tensor:
        pooled = F.conv2d(x, self.kernel.float()).mean((2, 3))
        return F.linear(pooled, self.transposed.float(), self.offset) * self.strided


def seeded(model_class: type[nn.Module]) -> nn.Module:
    torch.manual_seed(0)
    return model_class().eval()


def images(batch: int) -> Inputs:
    return {"x": torch.randn(batch, 3, 8, 8)}


def tokens(length: int) -> Inputs:
    mask = torch.arange(length) < torch.tensor([[length], [length - 2]])
    return {"ids": torch.randint(11, (2, length)), "mask": mask}


def main() -> None:
    folder = FIXTURES / "samples" / "torch-{}.{}".format(*torch.__version__.split("."))
    batch, length = torch.export.Dim("batch"), torch.export.Dim("length", min=2, max=31)
    # Each row: the model, the inputs to export with, the inputs to test with, and the dynamic sizes.
    samples = {
        "convnet": (seeded(ConvNet), images(2), images(3), {"x": {0: batch}}),
        "attention": (seeded(Attention), tokens(5), tokens(7), {"ids": {1: length}, "mask": {1: length}}),
        "halves": (seeded(Halves), images(1), images(1), None),
    }
    for name, (model, example, test, dynamic_shapes) in samples.items():
        save(folder / f"{name}.pt2", model, example, dynamic_shapes)
        save_case(folder / f"{name}.pt2.json", model, test)


if __name__ == "__main__":
    main()
