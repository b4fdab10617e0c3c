"""Records tests/fixtures/variations: one model, saved in the ways that only PyTorch can vary."""

import io
import zipfile

import torch
from torch import Tensor, nn

from conformance.torchscript import saved, trace
from record.exported import FIXTURES, save, save_case

FOLDER = FIXTURES / "variations"


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.conv = nn.Conv2d(3, 4, 2)
        self.storage = torch.randn(9)
        self.gain = nn.Parameter(self.storage[1:5].clone())
        self.shift = nn.Parameter(self.storage[3:7].clone())
        self.window = nn.Parameter(self.storage.as_strided((4, 4), (1, 1), 2).clone())

    def forward(self, x: Tensor) -> Tensor:
        folded = torch.tanh(self.window @ self.window * 0.3).softmax(-1)
        return (self.conv(x).mean((2, 3)) * self.gain + self.shift) @ folded


def overlapping() -> Net:
    model = Net()
    views = model.storage[1:5], model.storage[3:7], model.storage.as_strided((4, 4), (1, 1), 2)
    model.gain, model.shift, model.window = map(nn.Parameter, views)
    return model


class Names(nn.Module):
    """Its outputs are named as its input, as its weights, and as what every JavaScript object inherits."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3))
        self.层 = nn.Linear(3, 3)

    def forward(self, x: Tensor, größe: Tensor) -> dict[str, Tensor]:
        y = self.层(x) * self.weight + größe
        names = ["x", "weight", "层.weight", "__proto__", "constructor", "出力 🙂", "x_1"]
        return {name: y * (position + 2) for position, name in enumerate(names)}


def save_trace(name: str, model: nn.Module, inputs: dict[str, Tensor], device: str = "cpu") -> None:
    """Leaves out the entries for debugging, which hold the folders of this machine."""
    traced = trace(model, tuple(inputs.values()), strict=False, check_trace=False).to(device)
    with zipfile.ZipFile(io.BytesIO(saved(traced))) as whole, zipfile.ZipFile(FOLDER / f"{name}.pt", "w") as kept:
        for entry in whole.namelist():
            if not entry.endswith(".debug_pkl"):
                kept.writestr(zipfile.ZipInfo(entry), whole.read(entry))


def save_both(name: str, model: nn.Module, inputs: dict[str, Tensor]) -> None:
    save(FOLDER / f"{name}.pt2", model, inputs)
    save_trace(name, model, inputs)


def main() -> None:
    torch.manual_seed(0)
    image, vectors = {"x": torch.randn(1, 3, 4, 4)}, {"x": torch.randn(3), "größe": torch.randn(3)}
    save_both("clean", Net(), image)
    save_case(FOLDER / "clean.json", Net(), image)
    save_both("channels-last", Net().to(memory_format=torch.channels_last), image)
    save_both("overlapping", overlapping(), image)
    names = Names()
    save_both("names", names, vectors)
    save_case(FOLDER / "names.json", names, vectors)
    save(FOLDER / "meta.pt2", Net().to("meta"), {"x": image["x"].to("meta")})
    save_trace("meta", Net(), image, "meta")
    # Up to PyTorch 2.8, the weights in a .pt2 file are such an entry.
    torch.save(Net().to("meta").state_dict(), FOLDER / "meta-weights.pth")
    torch.serialization.set_crc32_options(False)
    save(FOLDER / "no-checksums.pt2", Net(), image)


if __name__ == "__main__":
    main()
