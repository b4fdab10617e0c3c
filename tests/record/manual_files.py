"""Records tests/fixtures/manual.zip, for the manual's code. From tests/: python -m record.manual_files"""

import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim

from conformance.scripted_cases import without_sources
from conformance.torchscript import script
from record.exported import FIXTURES, save


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 8, 4, stride=4), nn.BatchNorm2d(8), nn.ReLU())
        self.head = nn.Linear(8, 10)

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        return {"logits": self.head(self.features(x).mean((2, 3)))}


class Text(nn.Module):
    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return ids * mask


class Scripted(nn.Module):
    def forward(self, x: Tensor, sr: int) -> Tensor:
        return x.mean(1) * sr

    @torch.jit.export
    def encode(self, ids: Tensor) -> Tensor:
        return ids + 1


def write_files(folder: Path) -> None:
    model = Classifier().eval()
    # Stripes, which compress well.
    x = (torch.arange(2 * 3 * 224 * 224) % 7 / 7).reshape(2, 3, 224, 224)
    save(folder / "model.pt2", model, {"x": x}, {"x": {0: Dim("batch")}})
    program = torch.export.load(folder / "model.pt2")
    onnx = torch.onnx.export(program, output_names=["logits"], verbose=False).model_proto
    for node in onnx.graph.node:
        del node.metadata_props[:]
    (folder / "model.onnx").write_bytes(onnx.SerializeToString())
    np.save(folder / "image.npy", x[0])
    np.savez(folder / "inputs.npz", x=x)
    np.savez(folder / "outputs.npz", logits=model(x)["logits"].detach())

    ids, mask = torch.tensor([[101, 7592]]), torch.tensor([[True, True]])
    save(folder / "text.pt2", Text(), {"ids": ids, "mask": mask})
    np.save(folder / "ids.npy", ids)
    (folder / "mask.json").write_text(json.dumps(mask.tolist()))

    (folder / "scripted.pt").write_bytes(without_sources(script(Scripted())))


def main() -> None:
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder)
        with zipfile.ZipFile(FIXTURES / "manual.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(folder.iterdir()):
                archive.write(path, path.name)


if __name__ == "__main__":
    main()
