"""Records tests/fixtures/page, for opening and converting on the page. From tests/: python -m record.page_files"""

import torch
from torch import Tensor, nn
from torch.export import Dim

from conformance.scripted_cases import without_sources
from conformance.torchscript import script
from record.exported import FIXTURES, save

FOLDER = FIXTURES / "page"


class Signature(nn.Module):
    def forward(
        self,
        x: Tensor,
        sr: int,
        pair: tuple[Tensor, Tensor],
        extras: list[Tensor],
        mask: Tensor | None = None,
        gain: float = 2.0,
    ) -> Tensor:
        y = x * sr + pair[0] - pair[1] + torch.stack(extras).sum(0)
        if mask is not None:
            y = y * mask
        return y * gain


class Codec(nn.Module):
    @torch.jit.export
    def encode(self, x: Tensor) -> Tensor:
        return x + 1

    @torch.jit.export
    def decode(self, code: Tensor) -> Tensor:
        return code - 1


class Masked(nn.Module):
    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return ids * mask


class Chooser(nn.Module):
    """Its classes are so alike that rounding the weights changes the best one for some rows."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(1, 32) + 0.01 * torch.randn(16, 32))

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        scores = nn.functional.linear(x, self.weight)
        return {"scores": scores, "best": scores.argmax(1)}


if __name__ == "__main__":
    torch.manual_seed(0)
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "signature.pt").write_bytes(without_sources(script(Signature())))
    (FOLDER / "codec.pt").write_bytes(without_sources(script(Codec())))
    axes = {0: Dim("batch"), 1: Dim("length")}
    save(
        FOLDER / "masked.pt2",
        Masked(),
        {"ids": torch.ones(2, 5), "mask": torch.ones(2, 5)},
        {"ids": axes, "mask": axes},
    )
    save(FOLDER / "chooser.pt2", Chooser(), {"x": torch.randn(64, 32)})
