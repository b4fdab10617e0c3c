"""Exports each subject once into the cache: the `.pt2` file, the peer's ONNX file, and PyTorch's results."""

import logging
import sys
import warnings
from pathlib import Path

import onnx
import torch
from torch.utils._pytree import tree_leaves

from conformance.operators import frames
from conformance.runtimes.architectures import ARCHITECTURES
from conformance.runtimes.declare import Subject, with_nan
from conformance.runtimes.layers import LAYERS
from conformance.runtimes.packages import TOOLS, folder_of


def recorded(model: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> dict:
    with torch.no_grad():
        outputs = tree_leaves(model(*inputs))
    return {"inputs": [x.numpy() for x in inputs], "outputs": [x.detach().numpy() for x in outputs]}


def export_by_peer(program: torch.export.ExportedProgram, path: Path, opset: int) -> int | None:
    """Gives the number of the file's nodes after onnxslim, or None if the peer writes no file."""
    import onnxslim

    try:
        torch.onnx.export(program, f=path, opset_version=opset, external_data=False, verbose=False)
    except torch.onnx.OnnxExporterError:
        return None
    return len(onnxslim.slim(onnx.load(path)).graph.node)


def export(subject: Subject, folder: Path, opset: int) -> None:
    model, example = subject.model.eval(), subject.runs[0]
    runs = [recorded(model, inputs) for inputs in subject.runs]
    nan_runs = [recorded(model, (with_nan(example[0]),))] if subject.sees_nan else []
    program = torch.export.export(model, example, dynamic_shapes=subject.dynamic_shapes)
    folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(program, folder / "model.pt2")
    slim_nodes = export_by_peer(program, folder / "theirs.onnx", opset)
    # This comes last, since it marks the folder as whole.
    (folder / "record").write_bytes(frames.encode({"runs": runs, "nan_runs": nan_runs, "slim_nodes": slim_nodes}))


def main(root: Path, opset: int, filters: list[str]) -> None:
    sys.path += map(folder_of, TOOLS)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    names = []
    for group, subjects in {"layers": LAYERS, "architectures": ARCHITECTURES}.items():
        for name, make in subjects.items():
            names.append(f"{group}/{name}")
            is_wanted = not filters or any(part in names[-1] for part in filters)
            if is_wanted and not (root / names[-1] / "record").exists():
                print(f"exporting {name}", file=sys.stderr)
                torch.manual_seed(0)
                export(make(), root / names[-1], opset)
    root.mkdir(parents=True, exist_ok=True)
    (root / "names.txt").write_text("\n".join(names))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
