"""Records tests/fixtures/deployment, for guards and the options of convert. From tests/: python -m record.deployment"""

import shutil
import zipfile
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

from conformance.scripted_cases import without_sources
from conformance.torchscript import script, trace
from record.cases import case_json
from record.exported import FIXTURES, save, save_case

FOLDER = FIXTURES / "deployment"
AUTO = Dim.AUTO


class Pair(nn.Module):
    def __init__(self, function: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return self.function(x, y)


def takes_some(x: Tensor, y: Tensor) -> Tensor:
    count = y.item()
    torch._check(count >= 0)
    torch._check(count <= x.shape[0])
    torch._assert_async((x < 100).all(), "x is too large")
    return x[:count]


class Nested(nn.Module):
    def forward(self, batch: dict[str, list[Tensor]], **named: Tensor) -> Tensor:
        first = batch["Items"][1]
        return first + 1 if first.shape[0] % 3 == 0 and named["z"].shape[0] > first.shape[0] else first


class Strict(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        assert x.size(0) % 2 == 0, "the length must be even"
        return x + 1


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 40, 3), nn.BatchNorm2d(40), nn.ReLU(inplace=True))
        self.norm = nn.LayerNorm(40)
        self.head = nn.Linear(40, 5)
        nn.init.uniform_(self.stem[1].running_var, 0.5, 2)
        nn.init.normal_(self.stem[1].running_mean, std=0.2)

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        features = functional.gelu(self.norm(self.stem(x).mean((2, 3))))
        return {"logits": self.head(features), "features": features}


class Masked(nn.Module):
    """Its mask, its squares, its epsilon and its positions are each beyond float16."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(8, 8)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        large = self.project(x) * 400
        normed = large * (large.pow(2).mean(-1, keepdim=True) + 1e-12).rsqrt()
        normed = normed + ((torch.arange(x.shape[0]) + 70_001).float() * 0.37).sin()[:, None]
        hidden = (1 - mask.float()) * torch.finfo(torch.float32).min
        return (normed @ normed.T / 8 + hidden).softmax(-1) @ normed


class Covering(nn.Module):
    """Its mask covers a cache and the new tokens, from which PyTorch infers that it is at least 4 long."""

    def forward(self, x: Tensor, y: Tensor, mask: Tensor) -> Tensor:
        torch._check(mask.shape[1] <= x.shape[1] + y.shape[1])
        torch._check(mask.shape[1] >= x.shape[1] + y.shape[1])
        return torch.cat([y, x], 1).sum(1) + mask.sum(1)


def guarded() -> None:
    rows = {"x": {0: AUTO, 1: AUTO}, "y": {0: AUTO, 1: AUTO}}
    example = {"x": torch.randn(2, 20), "y": torch.randn(2, 5)}
    save(FOLDER / "split.pt2", Pair(lambda x, y: torch.cat(x.split(8, 1)[::-1], 1) + y.sum()), example, rows)
    save(FOLDER / "multiple.pt2", Pair(lambda x, y: x + 1 if x.shape[1] % 4 == 0 else y), example, rows)
    cache = Pair(lambda x, y: torch.cat([y, x], 1).transpose(0, 1).reshape(-1))
    save(FOLDER / "cache.pt2", cache, example, rows)
    save(FOLDER / "covering.pt2", Covering(), {**example, "mask": torch.ones(2, 25)}, {**rows, "mask": {1: AUTO}})
    declared = {"x": {1: Dim("length", min=5, max=30)}, "y": None}
    save(FOLDER / "ranged.pt2", Pair(lambda x, y: x + 1 if x.shape[1] > 4 else y), example, declared)
    save(
        FOLDER / "asserts.pt2",
        Pair(takes_some),
        {"x": torch.randn(6), "y": torch.tensor(3)},
        {"x": {0: AUTO}, "y": None},
    )
    nested = {"batch": {"Items": [torch.randn(2), torch.randn(6)]}, "z": torch.randn(9)}
    save(FOLDER / "nested.pt2", Nested(), nested, {"batch": {"Items": [None, {0: AUTO}]}, "z": {0: AUTO}})
    (FOLDER / "strict.pt").write_bytes(without_sources(script(Strict())))
    with zipfile.ZipFile(FOLDER / "strict.pt", "a") as archive:
        root = archive.namelist()[0].split("/")[0]
        for name, content in {"labels.txt": "cat\ndog\n猫", "table.bin": b"\xff\x00"}.items():
            archive.writestr(zipfile.ZipInfo(f"{root}/extra/{name}"), content)


def networks() -> None:
    model, x = Network().eval(), torch.randn(2, 3, 6, 6)
    save(FOLDER / "network.pt2", model, {"x": x}, {"x": {0: AUTO}})
    save_case(FOLDER / "network.pt2.json", model, {"x": x})
    inner = [("stem.1", model.stem[:2](x)), ("stem", model.stem(x))]
    (FOLDER / "network-stem.json").write_text(case_json({"x": x}, inner))
    (FOLDER / "stem.pt").write_bytes(without_sources(trace(model.stem, x)))
    for name, dtype in (("float16", torch.float16), ("bfloat16", torch.bfloat16)):
        narrow = Network().eval().to(dtype)
        save(FOLDER / f"{name}.pt2", narrow, {"x": x.to(dtype)})
        save_case(FOLDER / f"{name}.pt2.json", narrow.float(), {"x": x.to(dtype).float()})
    inputs = {"x": torch.randn(3, 8), "mask": torch.tensor([[1, 1, 0], [0, 0, 0], [1, 0, 1]])}
    save(FOLDER / "masked.pt2", masked := Masked(), inputs, {"x": {0: AUTO}, "mask": {0: AUTO, 1: AUTO}})
    save_case(FOLDER / "masked.pt2.json", masked, inputs)


if __name__ == "__main__":
    torch.manual_seed(0)
    shutil.rmtree(FOLDER, ignore_errors=True)
    guarded()
    networks()
