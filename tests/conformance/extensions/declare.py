"""What a generator of samples is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import onnx
from numpy import ndarray
from onnx import helper, numpy_helper

from conformance.operators.matching import type_mismatch, value_mismatch

T = TypeVar("T")


@dataclass
class Fed:
    """An input of the model. Its `free` axes have no size in the file."""

    array: ndarray
    free: Sequence[int] = ()


Operand = ndarray | Fed | None


@dataclass
class Sample:
    model: onnx.ModelProto
    # They are in the order of the model's inputs.
    feeds: list[ndarray]
    # It gets an output, onnxruntime's, and their position. It gives the first mismatch, or None.
    compare: Callable[[ndarray, ndarray, int], str | None] = lambda got, want, _: value_mismatch(got, want)
    # It gets the converted model and its opset, and gives what is wrong with it, or None.
    audit: Callable[[onnx.ModelProto, int], str | None] = lambda *_: None
    # It says what was drawn, in a report of a failure.
    notes: dict[str, object] = field(default_factory=dict)


class Draw:
    def __init__(self, *seeds: int) -> None:
        self.random = np.random.default_rng(seeds)

    def choice(self, *options: T) -> T:
        return options[self.random.integers(len(options))]

    def flag(self, chance: float = 0.5) -> bool:
        return bool(self.random.random() < chance)

    def size(self, least: int, most: int) -> int:
        return int(self.random.integers(least, most + 1))

    def normal(self, *shape: int, scale: float = 1.0, dtype: object = np.float32) -> ndarray:
        return np.asarray(self.random.standard_normal(shape) * scale).astype(dtype)

    def uniform(self, low: float, high: float, *shape: int, dtype: object = np.float32) -> ndarray:
        return np.asarray(self.random.uniform(low, high, shape)).astype(dtype)

    def integers(self, low: int, high: int, *shape: int, dtype: object = np.int64) -> ndarray:
        """`high` is included."""
        return np.asarray(self.random.integers(low, high + 1, shape)).astype(dtype)

    def maybe(self, operand: T, chance: float = 0.5) -> T | None:
        return operand if self.flag(chance) else None

    def weight(self, array: ndarray | None) -> Operand:
        """Most weights are constants, and some are fed."""
        return Fed(array) if array is not None and self.flag(0.2) else array

    def fed(self, array: ndarray, *may_be_free: int) -> Fed:
        return Fed(array, may_be_free if self.flag() else ())


GENERATORS: dict[str, Callable[[Draw], Sample]] = {}


def generator(draw_sample: Callable[[Draw], Sample]) -> Callable[[Draw], Sample]:
    GENERATORS[draw_sample.__name__] = draw_sample
    return draw_sample


def single(
    operator: str,
    operands: Sequence[Operand],
    outputs: int | Sequence[bool] = 1,
    opset: int = 17,
    version: int = 1,
    **attributes: object,
) -> Sample:
    """One node of `domain::name`, at `version` of that domain. Attributes that are None are left out.

    `outputs` is their number, or tells for each whether the node names it.
    """
    domain, _, name = operator.rpartition("::")
    names = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    while names and not names[-1]:
        names.pop()
    named = [True] * outputs if isinstance(outputs, int) else outputs
    results = [f"y{index}" if is_named else "" for index, is_named in enumerate(named)]
    given = {key: value for key, value in attributes.items() if value is not None}
    graph = helper.make_graph([helper.make_node(name, names, results, domain=domain, **given)], "main", [], [])
    graph.output.extend(onnx.ValueInfoProto(name=result) for result in results if result)
    notes: dict[str, object] = {"outputs": results, **given}
    for own, operand in zip(names, operands, strict=False):
        if isinstance(operand, Fed):
            sizes = [f"{own}_{axis}" if axis in operand.free else size for axis, size in enumerate(operand.array.shape)]
            code = helper.np_dtype_to_tensor_dtype(operand.array.dtype)
            graph.input.append(helper.make_tensor_value_info(own, code, sizes))
            notes[own] = f"fed {operand.array.dtype}{list(operand.array.shape)} free {list(operand.free)}"
        elif operand is not None:
            graph.initializer.append(numpy_helper.from_array(np.asarray(operand), own))
            notes[own] = f"{operand.dtype}{list(operand.shape)}"
    imports = [helper.make_opsetid("", opset), *([helper.make_opsetid(domain, version)] if domain else [])]
    model = helper.make_model(graph, opset_imports=imports, ir_version=10 if opset < 23 else 13)
    return Sample(model, [operand.array for operand in operands if isinstance(operand, Fed)], notes=notes)


def within_one_step(got: ndarray, want: ndarray, _: int) -> str | None:
    """A value that lies almost between two steps of a quantised output may round to either."""
    if want.dtype.kind not in "iu" or type_mismatch(got, want):
        return value_mismatch(got, want)
    distance = np.abs(got.astype(np.int64) - want)
    is_close = distance.max(initial=0) <= 1 and np.count_nonzero(distance) <= 1 + distance.size // 50
    return None if is_close else value_mismatch(got, want)


def keeps_integers(count: int, least_opset: int = 10) -> Callable[[onnx.ModelProto, int], str | None]:
    """An audit that the converted model still has a weight of integers with `count` elements or more."""

    def audit(model: onnx.ModelProto, opset: int) -> str | None:
        floats = {onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE}
        sizes = [np.prod(weight.dims) for weight in model.graph.initializer if weight.data_type not in floats]
        return None if opset < least_opset or max(sizes, default=0) >= count else "its weights became floats"

    return audit
