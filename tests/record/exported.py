"""Saves a model as a fixture."""

import re
from pathlib import Path

import torch
from torch import Tensor, nn

from record.cases import case_json, named_outputs

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
Inputs = dict[str, Tensor]


def save(path: Path, model: nn.Module, example: Inputs, dynamic_shapes: dict[str, object] | None = None) -> None:
    """The first input goes by position and the others by keyword, since a file stores the two kinds apart."""
    (_, first), *rest = example.items()
    program = torch.export.export(model, (first,), dict(rest), dynamic_shapes=dynamic_shapes)
    for node in program.graph.nodes:
        # A fixture must not hold the folders of the machine that recorded it.
        if trace := node.meta.get("stack_trace"):
            node.meta["stack_trace"] = re.sub(r'File "[^"]*[/\\]', 'File "', trace)
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.export.save(program, path)


def save_case(path: Path, model: nn.Module, inputs: Inputs) -> None:
    path.write_text(case_json(inputs, named_outputs(model(**inputs))))
