"""How the files in tests/conformance/cases declare their cases."""

import io
import json
import runpy
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from conformance import torchscript
from conformance.operators import capture
from conformance.operators.corpus import TESTS, Sample

_declared: list[Sample] = []


def _declare(sample: Sample) -> None:
    sample.number = sum(other.entry == sample.entry for other in _declared)
    _declared.append(sample)
    # So that editing one case leaves the random inputs of the others as they are.
    torch.manual_seed(0)


def case(
    name: str,
    model: Callable,
    args: Tensor | tuple,
    dynamic_shapes: tuple | dict | str | None = None,
    other_args: Tensor | tuple | None = None,
    *,
    opset: int | None = None,
    least_opset: int = 8,
    decompose: bool = False,
    train: bool = False,
    compare: str = "values",
) -> None:
    """Exports a function or a module, and notes what it gives for `args` and for `other_args`.

    `dynamic_shapes` is that of torch.export, or "auto" for every axis. `opset` overrides that of the run. `decompose`
    calls run_decompositions(). `compare` may be "shape", or name a function of invariants.py. `least_opset` is
    for integers beyond 2^53, which the oldest opsets can only warn of.
    """
    sample = Sample("cases", name, 0, opset=opset, least_opset=least_opset, compare=compare)
    module = model.train(train) if isinstance(model, nn.Module) else capture.Function(model)
    all_args = [(given,) if isinstance(given, Tensor) else given for given in (args, other_args) if given is not None]
    try:
        sample.runs = [capture.run_eagerly(module, given, compare == "values") for given in all_args]
        shapes = capture.all_dynamic(all_args[0]) if dynamic_shapes == "auto" else dynamic_shapes
        capture.export_into(sample, module, all_args[0], shapes, decompose)
    except Exception as error:
        sample.refusal = capture.refusal_of(error)
    _declare(sample)


def script_case(name: str, expression: str, args: Tensor | tuple, *, version: int = 10) -> None:
    """A TorchScript file of the given version that returns `expression`, which is saved code in `x`, `y` and `z`."""
    sample, args = Sample("cases", name, 0), (args,) if isinstance(args, Tensor) else args
    try:
        sample.model = torchscript.returning(expression, args, version)
        module = torchscript.load(io.BytesIO(sample.model))
        sample.calls = list(capture.script_calls_in(module.inlined_graph))
        sample.runs = [capture.run_eagerly(capture.Function(module), args)]
    except Exception as error:
        sample.refusal = capture.refusal_of(error)
    _declare(sample)


def traced_case(name: str, model: Callable, args: Tensor | tuple) -> None:
    """Traces a function or a module to TorchScript."""
    sample, args = Sample("cases", name, 0), (args,) if isinstance(args, Tensor) else args
    try:
        loaded = capture.trace_into(sample, model if isinstance(model, nn.Module) else capture.Function(model), args)
        sample.runs = [capture.run_eagerly(capture.Function(loaded), args)]
    except Exception as error:
        sample.refusal = capture.refusal_of(error)
    _declare(sample)


def recorded_case(name: str, file: str) -> None:
    """A file of tests/fixtures/samples that this PyTorch can neither write nor run."""
    path = TESTS / "fixtures/samples" / file
    recorded = json.loads(Path(f"{path}.json").read_text())
    inputs, outputs = (
        tuple(torch.tensor(item["data"], dtype=getattr(torch, item["dtype"])).view(item["shape"]) for item in items)
        for items in (recorded["inputs"], recorded["outputs"])
    )
    sample = Sample("cases", name, 0)
    sample.model, sample.runs = path.read_bytes(), [capture.run_eagerly(capture.Function(lambda *_: outputs), inputs)]
    _declare(sample)


def gradient_case(name: str, function: Callable, args: Tensor | tuple, tracked_count: int | None = None) -> None:
    """A case of the operators that give the gradients of the first arguments, by default of all floats."""
    args = (args,) if isinstance(args, Tensor) else args
    case(f"{name}_gradient", *capture.traced_gradient(function, args, tracked_count))


def untraceable_case(name: str, operator: torch._ops.OpOverload, *arguments: object) -> None:
    """One call of an operator whose shapes torch.export cannot work out. It is told those of an eager run."""
    leaves, spec = pytree.tree_flatten(arguments)
    results = operator(*arguments)

    def call(*tensors: Tensor) -> object:
        rest = iter(tensors)
        return operator(*spec.unflatten([next(rest) if isinstance(leaf, Tensor) else leaf for leaf in leaves]))

    def shaped(*_: object) -> object:
        return pytree.tree_map(lambda result: torch.empty(result.shape, dtype=result.dtype), results)

    keys = (torch.DispatchKey.Autograd, torch.DispatchKey.CompositeImplicitAutograd)
    with mock.patch.dict(operator.py_kernels, dict.fromkeys(keys, shaped)), mock.patch.dict(operator._dispatch_cache):
        operator._dispatch_cache.clear()
        case(name, call, tuple(capture.tensors_in(leaves)))


def on_gpu(exported: Callable, equivalent: Callable) -> Callable:
    """Exports an operator that a CPU cannot run, and compares it with one that means the same."""
    return lambda *args: (exported if torch.compiler.is_exporting() else equivalent)(*args)


def samples_in(source: Path) -> list[Sample]:
    _declared.clear()
    torch.manual_seed(0)
    runpy.run_path(str(source))
    for sample in _declared:
        sample.entry = f"{source.stem}.{sample.entry}"
    return list(_declared)
