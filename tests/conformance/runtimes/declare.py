"""How a subject is declared."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Subject:
    model: nn.Module
    # The first run is the export's example.
    runs: list[tuple[Tensor, ...]]
    dynamic_shapes: tuple | None = None
    # Whether the model's results on NaN and infinity are checked too.
    sees_nan: bool = False


class Function(nn.Module):
    """A function of the inputs, which first gets the modules that it needs."""

    def __init__(self, function: Callable, *parts: nn.Module) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        return self.function(*self.parts, *inputs)


def with_nan(x: Tensor) -> Tensor:
    """Some rows get NaN, some infinities, and some both. No row gets one of them twice, since ties have no order."""
    rows = x.clone().flatten(0, -2)
    rows[0::2, 3] = torch.nan
    rows[0::3, 1] = torch.inf
    rows[1::3, 5] = -torch.inf
    return rows.view_as(x)
