"""What all right answers share, where a result is not unique. Each takes the first input, then the outputs."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray


def adjoint(matrix: ndarray) -> ndarray:
    return matrix.conj().swapaxes(-1, -2)


def gram(matrix: ndarray) -> ndarray:
    return adjoint(matrix) @ matrix


def svd(_: ndarray, u: ndarray, s: ndarray, vh: ndarray) -> list[ndarray]:
    rank = s.shape[-1]
    return [s, (u[..., :rank] * s[..., None, :]) @ vh[..., :rank, :], gram(u), gram(adjoint(vh))]


def svd_with_v(source: ndarray, u: ndarray, s: ndarray, v: ndarray) -> list[ndarray]:
    return svd(source, u, s, adjoint(v))


def qr(_: ndarray, q: ndarray, r: ndarray) -> list[ndarray]:
    # With mode="r", q is an empty vector.
    return [np.tril(r, -1), *([gram(r)] if q.ndim == 1 else [q @ r, gram(q)])]


def eigh(_: ndarray, values: ndarray, vectors: ndarray) -> list[ndarray]:
    return [values, (vectors * values[..., None, :]) @ adjoint(vectors), gram(vectors)]


def eigvals(_: ndarray, values: ndarray) -> list[ndarray]:
    # Along a slanted line, since a conjugate pair ties in its real part.
    return [np.take_along_axis(values, np.argsort(values.real + 0.37 * values.imag), -1)]


def eig(source: ndarray, values: ndarray, vectors: ndarray) -> list[ndarray]:
    product = (vectors * values[..., None, :]) @ np.linalg.inv(vectors.astype(np.complex128))
    return [*eigvals(source, values), product, np.linalg.norm(vectors, axis=-2)]


def lu(_: ndarray, p: ndarray, lower: ndarray, upper: ndarray) -> list[ndarray]:
    # Pivoting keeps the multipliers at or below 1, whichever of two tied rows it takes.
    bounded = np.maximum(np.abs(lower), 1)
    return [p @ lower @ upper, np.sort(p), gram(p), np.triu(lower), np.tril(upper, -1), bounded]


def lu_factor(source: ndarray, packed: ndarray, pivots: ndarray, *info: ndarray) -> list[ndarray]:
    rows, rank = packed.shape[-2], pivots.shape[-1]
    p = np.tile(np.eye(rows, dtype=packed.dtype), (*pivots.shape[:-1], 1, 1))
    for (*batch, row), pivot in np.ndenumerate(pivots):
        matrix = p[tuple(batch)]
        matrix[:, [row, pivot - 1]] = matrix[:, [pivot - 1, row]]
    lower = np.tril(packed[..., :rank], -1) + np.eye(rows, rank, dtype=packed.dtype)
    return [*lu(source, p, lower, np.triu(packed[..., :rank, :])), *info]


def selection(source: ndarray, *outputs: ndarray, dim: int, is_sorted: bool = True) -> list[ndarray]:
    """Among equal elements any may be chosen, but none twice. The last output holds the indices."""
    source = np.atleast_1d(source)
    *values, indices = (array if array.ndim == source.ndim else np.expand_dims(array, dim) for array in outputs)
    chosen = np.take_along_axis(source, indices, dim)
    is_distinct = np.diff(np.sort(indices, dim), axis=dim) != 0
    if is_sorted:
        return [*values, chosen, is_distinct, indices >= 0]
    return [np.sort(chosen, dim), is_distinct, indices >= 0, *(array == chosen for array in values)]


INVARIANTS: dict[str, Callable[..., list[ndarray]]] = {
    check.__name__: check for check in (svd, svd_with_v, qr, eigh, eigvals, eig, lu, lu_factor, selection)
}
