"""Exports models of models.json, and skips what exists. Each gets a folder that holds:

model.pt2        from torch.export.save
cases/NAME.json  inputs, and the outputs of eager PyTorch
peer.onnx        what torch.onnx.export makes of model.pt2
peer.json        how long that took, or why it failed

A model that is ONNX already has only peer.onnx, and cases with the outputs of onnxruntime.
"""

import argparse
import json
import shutil
import time
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import transformers.modeling_outputs  # noqa: F401  Loading a program needs the classes of its outputs.
from huggingface_hub import hf_hub_download

from conformance.quantization import quantized_engine
from conformance.zoo import MODELS, Inputs, Subject, load, text
from record.cases import case_json, named_outputs


def record_case(model: torch.nn.Module, inputs: Inputs) -> str:
    with torch.no_grad():
        outputs = named_outputs(model(**inputs))
    for _, output in outputs:
        # Any answer would match outputs that are flat, or as small as the tolerance. A mask is zero outside its box.
        assert output.float().std() > 0.01 and output[output != 0].abs().median() > 0.01, "the outputs are degenerate"
    return case_json(inputs, outputs)


def distance_between_engines(subject: Subject, inputs: Inputs) -> float:
    """How far the furthest of PyTorch's other quantised engines is from its default one."""
    wanted = subject.model(**inputs)
    distances = []
    for engine, twin in subject.twins.items():
        with quantized_engine(engine):
            distances.append(float(torch.dist(twin(**inputs), wanted)))
    return max(distances)


def record_cases(subject: Subject, folder: Path) -> None:
    (folder / "cases").mkdir(parents=True, exist_ok=True)
    for case, inputs in subject.cases.items():
        recorded = json.loads(record_case(subject.model, inputs))
        if subject.twins:
            recorded["outputs"][0]["spread"] = distance_between_engines(subject, inputs)
        (folder / "cases" / f"{case}.json").write_text(json.dumps(recorded))


def export_program(name: str, folder: Path) -> None:
    subject = load(MODELS[name])
    model = subject.model.eval()
    record_cases(subject, folder)
    program = torch.export.export(model, (), next(iter(subject.cases.values())), dynamic_shapes=subject.dynamic_shapes)
    # Renamed last, so that an interrupted export is done again.
    with (folder / "model.partial").open("wb") as file:
        torch.export.save(program, file)
    (folder / "model.partial").rename(folder / "model.pt2")


def run_unoptimised(folder: Path, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(folder / "peer.onnx", options).run(None, feeds)


def fetch_onnx(name: str, folder: Path) -> None:
    (folder / "cases").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(hf_hub_download(MODELS[name]["id"], MODELS[name]["file"]), folder / "peer.onnx")
    session = onnxruntime.InferenceSession(folder / "peer.onnx")
    torch.manual_seed(0)
    for case, inputs in text(torch.nn.Identity()).cases.items():
        inputs["token_type_ids"] = torch.zeros_like(inputs["input_ids"])
        feeds = {key: x.numpy() for key, x in inputs.items()}
        arrays = session.run(None, feeds)
        outputs = zip(session.get_outputs(), arrays, strict=True)
        recorded = json.loads(case_json(inputs, [(output.name, torch.from_numpy(array)) for output, array in outputs]))
        if MODELS[name].get("spread"):
            for output, array, other in zip(recorded["outputs"], arrays, run_unoptimised(folder, feeds), strict=True):
                output["spread"] = float(np.linalg.norm(array - other))
        (folder / "cases" / f"{case}.json").write_text(json.dumps(recorded))
    (folder / "peer.json").write_text("{}")


def export_peer(folder: Path) -> None:
    program = torch.export.load(folder / "model.pt2")
    start = time.perf_counter()
    try:
        torch.onnx.export(program, f=folder / "peer.onnx", external_data=False, verbose=False)
        outcome = {"seconds": time.perf_counter() - start}
    except torch.onnx.OnnxExporterError as error:
        outcome = {"error": str(error)}
    (folder / "peer.json").write_text(json.dumps(outcome))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=MODELS)
    parser.add_argument("--peer", action="store_true", help="also write peer.onnx")
    options = parser.parse_args()
    for name in options.names:
        if MODELS[name]["loader"] == "hub-onnx":
            fetch_onnx(name, options.folder / name)
        elif not (options.folder / name / "model.pt2").exists():
            print(f"Exporting {name}", flush=True)
            export_program(name, options.folder / name)
    for name in options.names:
        if options.peer and not (options.folder / name / "peer.json").exists():
            print(f"Exporting {name} with torch.onnx.export", flush=True)
            export_peer(options.folder / name)


if __name__ == "__main__":
    main()
