"""Saves models of torchscript.json as TorchScript. Each gets a folder that holds:

traced.pt, scripted.pt  the forms that its row lists
cases/NAME.json         inputs, and the outputs of eager PyTorch

A row without a loader has that of its namesake in models.json.
"""

import argparse
import inspect
import json
import shutil
import wave
from pathlib import Path

import torch
from torch import Tensor, nn

from conformance import torchscript
from conformance.export_models import record_cases
from conformance.zoo import MODELS, Inputs, load
from record.cases import case_json

ROWS: dict[str, dict] = json.loads(Path(__file__).with_name("torchscript.json").read_text())

CHUNK_COUNT, CHUNK_SIZE = 320, 512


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


def export_silero(wheels: Path, folder: Path) -> None:
    """Its case is a stream: ten seconds of a conversation, from before its first word."""
    source = wheels / "silero_vad/data/silero_vad.jit"
    with wave.open(str(wheels / "pyannote/audio/sample/sample.wav")) as recording:
        rate = recording.getframerate()
        recording.setpos(5 * rate)
        samples = torch.frombuffer(bytearray(recording.readframes(CHUNK_COUNT * CHUNK_SIZE)), dtype=torch.int16)
    chunks, model = samples.view(CHUNK_COUNT, 1, CHUNK_SIZE) / 2**15, torchscript.load(source)
    with torch.no_grad():
        speech = torch.stack([model(chunk, rate) for chunk in chunks])
    assert speech.min() < 0.1 and speech.max() > 0.9, "the recording lacks speech or silence"
    (folder / "cases").mkdir(parents=True, exist_ok=True)
    recorded = json.loads(case_json({"x": chunks}, [(None, speech)])) | {"isStream": True}
    (folder / "cases/speech.json").write_text(json.dumps(recorded))
    shutil.copyfile(source, folder / "scripted.pt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("wheels", type=Path, help="where silero-vad and pyannote-audio are unpacked")
    parser.add_argument("names", nargs="+", choices=ROWS)
    options = parser.parse_args()
    for name in options.names:
        print(f"Saving {name} as TorchScript", flush=True)
        if name == "silero_vad":
            export_silero(options.wheels, options.folder / name)
        else:
            export(name, options.folder / name)


if __name__ == "__main__":
    main()
