"""Saves models of torchscript.json as TorchScript, and skips what exists. Each gets a folder that holds:

traced.pt, scripted.pt  the forms that its row lists
cases/NAME.json         inputs, and the outputs of eager PyTorch

A row without a loader has that of its namesake in models.json.
"""

import argparse
import inspect
import json
from pathlib import Path

import torch
from torch import Tensor, nn

from conformance import torchscript
from conformance.export_models import record_cases
from conformance.zoo import MODELS, Inputs, load

ROWS: dict[str, dict] = json.loads(Path(__file__).with_name("torchscript.json").read_text())


def traced(model: nn.Module, inputs: Inputs) -> torchscript.ScriptModule:
    """The tracer passes arguments by position, names them by the signature, and takes only a plain dict back."""

    class ByPosition(nn.Module):
        def forward(self, *tensors: Tensor) -> Tensor | dict[str, Tensor]:
            result = self.model(**dict(zip(inputs, tensors, strict=True)))
            return result if isinstance(result, Tensor) else dict(result)

    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in ("self", *inputs)]
    ByPosition.forward.__signature__ = inspect.Signature(parameters)
    wrapper = ByPosition()
    wrapper.model = model
    with torch.no_grad():
        return torchscript.trace(wrapper.eval(), tuple(inputs.values()), check_trace=False, strict=False)


def export(name: str, folder: Path) -> None:
    subject = load(MODELS.get(name, {}) | ROWS[name])
    model = subject.model.eval()
    record_cases(subject, folder)
    for form in ROWS[name]["forms"]:
        module = traced(model, subject.cases["example"]) if form == "traced" else torchscript.script(model)
        # Renamed last, so that an interrupted export is done again.
        (folder / "model.partial").write_bytes(torchscript.saved(module))
        (folder / "model.partial").rename(folder / f"{form}.pt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=ROWS)
    options = parser.parse_args()
    for name in options.names:
        if not all((options.folder / name / f"{form}.pt").exists() for form in ROWS[name]["forms"]):
            print(f"Saving {name} as TorchScript", flush=True)
            export(name, options.folder / name)


if __name__ == "__main__":
    main()
