"""The operands of a case. They are drawn only when its files are written, from a seed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Values:
    dtype: str
    draw: Callable[[Generator], ArrayLike]
    # A weight is stored in the model. Everything else is fed to each run.
    is_weight: bool = False

    def array(self, generator: Generator) -> np.ndarray:
        return np.asarray(self.draw(generator)).astype(self.dtype)


def normal(shape: Shape, dtype: str = "float32", scale: float = 1) -> Values:
    return Values(dtype, lambda generator: generator.standard_normal(shape, np.float32) * scale)


def uniform(shape: Shape, low: float, high: float, dtype: str = "float32") -> Values:
    return Values(dtype, lambda generator: generator.uniform(low, high, shape))


def integers(shape: Shape, low: int, high: int, dtype: str = "int64") -> Values:
    """From `low` up to, but without, `high`."""
    return Values(dtype, lambda generator: generator.integers(low, high, shape))


def flags(shape: Shape, share: float = 0.5) -> Values:
    """Booleans, of which `share` are true."""
    return Values("bool", lambda generator: generator.random(shape, np.float32) < share)


def distinct(shape: Shape, high: int) -> Values:
    """Indices below `high` that never repeat, so that the order of writes cannot matter."""
    return Values("int64", lambda generator: generator.choice(high, shape, replace=False))


def typical(shape: Shape, dtype: str = "float32") -> Values:
    """Activations, pixels, small counts or a mask, as suits the dtype."""
    if dtype == "bool":
        return flags(shape)
    if "float" in dtype:
        return normal(shape, dtype)
    low, high = {"uint8": (0, 256), "int8": (-128, 128)}.get(dtype, (-1000, 1000))
    return integers(shape, low, high, dtype)


def fed(values: ArrayLike, dtype: str) -> Values:
    return Values(dtype, lambda _: values)


def weight(values: Values) -> Values:
    return replace(values, is_weight=True)


def constant(values: ArrayLike, dtype: str = "float32") -> Values:
    return weight(fed(values, dtype))


def trained(shape: Shape, dtype: str = "float32") -> Values:
    """A weight that is small enough to keep a layer's outputs near 1."""
    return weight(normal(shape, dtype, scale=0.05))
