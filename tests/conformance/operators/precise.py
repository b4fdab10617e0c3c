"""Judges a sample by PyTorch's float64, for when the rounding in its own type is beyond the tolerance."""

import io
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.export.graph_signature import OutputKind
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from conformance import torchscript
from conformance.operators import capture
from conformance.operators.corpus import Run, Sample
from conformance.operators.judge import Verdict, answer_mismatch
from conformance.operators.matching import outputs_mismatch


class Widening(TorchDispatchMode):
    """Puts float64 in the place of one dtype, so that a cast to any other still rounds."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype

    def widened(self, value: object) -> object:
        if isinstance(value, Tensor) and value.dtype == self.dtype:
            return value.double()
        return torch.float64 if value is self.dtype else value

    def __torch_dispatch__(self, operator: Callable, _: object, args: tuple, kwargs: dict | None = None) -> object:
        args, kwargs = pytree.tree_map(self.widened, (args, kwargs or {}))
        return pytree.tree_map(self.widened, operator(*args, **kwargs))


def function_of(sample: Sample) -> Callable:
    if sample.group == "traced":
        return torchscript.load(io.BytesIO(sample.model))
    program = torch.export.load(io.BytesIO(sample.model))
    specs = program.graph_signature.output_specs

    def call(*args: Tensor) -> list[object]:
        results = program.graph_module(*program._graph_module_flat_inputs(args, {}))
        return [result for result, spec in zip(results, specs, strict=True) if spec.kind == OutputKind.USER_OUTPUT]

    return call


def arrays_of(result: object) -> list[ndarray]:
    return [capture.to_array(tensor) for tensor in capture.outputs_in(result)]


def in_float64(function: Callable, sample: Sample, run: Run) -> Run:
    args = tuple(torch.tensor(array) for array in run.inputs)
    # The recorded inputs lack their strides, which a few operators read.
    if mismatch := outputs_mismatch(arrays_of(function(*capture.copied(args))), sample, run):
        raise ValueError(mismatch)
    widening = Widening(next(arg.dtype for arg in args if arg.is_floating_point()))
    wide_args = [widening.widened(arg) for arg in args]
    with widening:
        result = function(*wide_args)
    # An overflow or a NaN is PyTorch's result, and not noise.
    outputs = [
        np.where(np.isfinite(own), precise.astype(own.dtype), own) if own.dtype.kind == "f" else own
        for own, precise in zip(run.outputs, arrays_of(result), strict=True)
    ]
    return replace(run, outputs=outputs)


def judge_again(verdict: Verdict) -> None:
    """Drops the faults of the steps that match float64 at the usual tolerance."""
    sample = verdict.sample
    try:
        function = function_of(sample)
        with torchscript.optimized_execution(False):
            precise = replace(sample, runs=[in_float64(function, sample, run) for run in sample.runs])
    except Exception:
        # Without a float64 result, the faults stand.
        return
    verdict.faults = [
        (outcome, step, message)
        for outcome, step, message in verdict.faults
        if outcome != "wrong" or answer_mismatch(verdict.answers[step], precise)
    ]
