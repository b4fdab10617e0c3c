"""Records a model from optimize_for_mobile. It needs a PyTorch with XNNPACK, such as 2.4: python -m record.mobile"""

import io
import zipfile
from pathlib import Path

import torch
from torch import nn
from torch.utils.mobile_optimizer import optimize_for_mobile

from record.cases import case_json

FOLDER = Path(__file__).parents[1] / "fixtures/samples" / ("torch-" + ".".join(torch.__version__.split(".")[:2]))


class Traced(nn.Module):
    """Tracing the optimised module again records its inputs, and leaves its code as it is."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x)


def main() -> None:
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3, stride=(2, 1), padding=(1, 2), dilation=(1, 2), groups=2),
        nn.ReLU(),
        nn.ConvTranspose2d(4, 2, 2, stride=2, output_padding=(1, 0), dilation=(1, 2), groups=2, bias=False),
        nn.Flatten(2),
        nn.Linear(63, 8),
        nn.Hardtanh(-0.1, 0.15),
        nn.Linear(8, 3),
    ).eval()
    x, saved = 4 * torch.randn(2, 2, 5, 4), io.BytesIO()
    traced = torch.jit.trace(Traced(optimize_for_mobile(torch.jit.script(model))), x)
    torch.jit.save(traced, saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(FOLDER / "layers.mobile.pt", "w") as target:
        for name in source.namelist():
            # These hold the paths of this machine.
            if not name.endswith(".debug_pkl"):
                target.writestr(zipfile.ZipInfo(name), source.read(name))
    (FOLDER / "layers.mobile.pt.json").write_text(case_json({"x": x}, [(None, traced(x))]))


if __name__ == "__main__":
    main()
