"""Inputs for the published models. The random ones come from NumPy's global generator, which each case seeds."""

import numpy as np
from numpy.typing import ArrayLike

Feeds = dict[str, np.ndarray]


def normal(*shape: int, scale: float = 1.0) -> np.ndarray:
    return (np.random.standard_normal(shape) * scale).astype(np.float32)


def ints(values: ArrayLike) -> np.ndarray:
    return np.array(values, np.int64)


def tokens() -> Feeds:
    ids = np.random.randint(2000, 9000, (2, 64))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def stripes(height: int, width: int) -> np.ndarray:
    """A picture of dark strokes on white, from -1 to 1."""
    y, x = np.mgrid[:height, :width]
    ink = (y % 48 > 12) & (y % 48 < 36) & (np.sin(x * 0.7 + np.sin(y * 0.4) * 2) > 0.3)
    return np.tile(np.where(ink, -1, 1).astype(np.float32), (1, 3, 1, 1))


def vowel(length: int) -> np.ndarray:
    """A sound of 140 Hz with its overtones, sampled at 16 kHz."""
    time = np.arange(length) / 16000
    return (sum(np.sin(2 * np.pi * 140 * k * time) / k for k in range(1, 12))[None] * 0.1).astype(np.float32)
