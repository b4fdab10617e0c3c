"""Records tests/fixtures/api, for the tests of the package and the page. From tests/: python -m record.api_models"""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from record.exported import FIXTURES, save, save_case

MARKUP = "<img src=x onerror=alert(1)>\x1b[31m\u202e"


def custom_operator(name: str) -> Callable[[Tensor], Tensor]:
    @torch.library.custom_op(f"fixture::{name}", mutates_args=())
    def operator(x: Tensor) -> Tensor:
        return x.clone()

    operator.register_fake(torch.empty_like)
    return operator


class Calls(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.operator = custom_operator(name)

    def forward(self, x: Tensor) -> Tensor:
        return self.operator(x)


class Unsupported(nn.Module):
    """Two operators that no converter knows, in two modules."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(4, 4), Calls("warp"))
        self.head = Calls("weft")

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.encoder(x))


class Markup(nn.Module):
    """An output whose name would do harm if a page or a terminal obeyed it."""

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        return {MARKUP: x + 1}


class Slow(nn.Module):
    """A small file that runs for seconds on a large input."""

    def forward(self, x: Tensor) -> Tensor:
        for _ in range(12):
            x = torch.tanh(x @ x)
        return x


class Finder(nn.Module):
    """Opset 8 can pick elements by their values only from a fixed number of them."""

    def __init__(self) -> None:
        super().__init__()
        self.picker = Picker()

    def forward(self, x: Tensor) -> Tensor:
        return self.picker(x)


class Picker(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x[x > 0]


def save_with_external_data(folder: Path) -> None:
    """y = x * a + b, with a file for each weight."""
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 18]> main (float[2] x) => (float[2] y) { p = Mul(x, a) y = Add(p, b) }'
    )
    for name, values in {"a": [2, 3], "b": [10, 20]}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(values, np.float32), name))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    model.graph.initializer[0].external_data[0].value = "../markup.pt2"
    (folder / "escaping.onnx").write_bytes(model.SerializeToString())


DEMANDING = {
    "counting": """(int64 rounds, float x) => (float y) {
        y = Loop(rounds, , x) <body = round (int64 i, bool go, float a) => (bool on, float b) {
            on = Identity(go) b = Neg(a)
        }>
    }""",
    "endless/products": """(int64 rounds, float[n, n] x) => (float[n, n] y) {
        square = MatMul(x, x) first = Tanh(square)
        y = Loop(rounds, , first) <body = round (int64 i, bool go, float[n, n] a) => (bool on, float[n, n] b) {
            on = Identity(go) product = MatMul(a, a) b = Tanh(product)
        }>
    }""",
    "filling": "(int64[1] size) => (float y) { a = ConstantOfShape(size) b = Exp(a) y = ReduceSum<keepdims=0>(b) }",
    "vast": "(int64[1] at) => (float[1, 50000] y) { y = Gather(table, at) }",
}


def save_demanding(folder: Path) -> None:
    """Models that take as much time or memory as their input says, and one with 5 GB of weights in a missing file."""
    for name, text in DEMANDING.items():
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> main {text}')
        if name == "vast":
            table = model.graph.initializer.add(name="table", data_type=1, dims=[25_000, 50_000], data_location=1)
            table.external_data.add(key="location", value="vast.data")
        path = folder / f"{name}.onnx"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(model.SerializeToString())


class Faulty(nn.Module):
    """Known statistics, a tied weight, and values that are not finite."""

    def __init__(self) -> None:
        super().__init__()
        self.ramp = nn.Parameter(torch.arange(64.0).square().reshape(8, 8) / 64)
        self.tied = self.ramp
        self.spoilt = nn.Parameter(torch.tensor([0, 2, 4, torch.nan, torch.nan, -torch.inf, 0, 4]).half())

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.ramp @ self.tied + self.spoilt


class Overlapping(nn.Module):
    """Changes one buffer, and reads another that is a part of it."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("whole", torch.zeros(4))
        self.register_buffer("part", self.whole[:2])

    def forward(self, x: Tensor) -> Tensor:
        self.whole.add_(x)
        return self.part + 1


def main() -> None:
    torch.manual_seed(0)
    folder = FIXTURES / "api"
    save(folder / "unsupported.pt2", Unsupported(), {"x": torch.randn(2, 4)})
    save(folder / "markup.pt2", Markup(), {"x": torch.tensor([1.5, -4.0, 0.25])})
    save(folder / "finder.pt2", Finder(), {"x": torch.randn(5)}, {"x": {0: torch.export.Dim("count")}})
    save(folder / "faulty.pt2", Faulty(), {"x": torch.ones(3, 8)})
    save(folder / "overlapping.pt2", Overlapping(), {"x": torch.ones(4)})
    save_with_external_data(folder / "external")
    save_demanding(folder)
    size, example = torch.export.Dim("size"), {"x": torch.randn(4, 4)}
    save(folder / "slow.pt2", Slow(), example, {"x": {0: size, 1: size}})
    save_case(folder / "slow.pt2.json", Slow(), example)


if __name__ == "__main__":
    main()
