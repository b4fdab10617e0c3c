"""The JSON form of a case: a model's inputs, and its outputs. tests/support/cases.ts reads it."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import Tensor


def describe(tensor: Tensor | ndarray, name: str | None) -> dict[str, object]:
    # JSON has no NaN or infinity, so they become strings that JavaScript's Number() reads.
    data = [value if math.isfinite(value) else json.dumps(value) for value in tensor.flatten().tolist()]
    fields = {"dtype": str(tensor.dtype).removeprefix("torch."), "shape": list(tensor.shape), "data": data}
    return ({"name": name} if name else {}) | fields


def named_outputs(result: Tensor | Mapping[str, Tensor] | tuple[Tensor, ...]) -> list[tuple[str | None, Tensor]]:
    if isinstance(result, Mapping):
        return list(result.items())
    return [(None, tensor) for tensor in (result if isinstance(result, tuple) else [result])]


def case_json(inputs: Mapping[str, Tensor], outputs: list[tuple[str | None, Tensor]]) -> str:
    case = {
        "inputs": [describe(tensor, name) for name, tensor in inputs.items()],
        "outputs": [describe(tensor, name) for name, tensor in outputs],
    }
    return json.dumps(case) + "\n"
