"""Samples from PyTorch's operator database."""

import contextlib
import io
import random
import zlib
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch._prims.context import TorchRefsMode
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal import common_methods_invocations as database
from torch.testing._internal.opinfo.core import OpInfo, SampleInput
from torch.utils import _pytree as pytree

from conformance import torchscript
from conformance.operators import capture
from conformance.operators.corpus import Run, Sample, is_chosen
from conformance.operators.matching import outputs_mismatch

# The database reseeds around random operators, which would hide that they are random.
database.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)

ENTRIES: dict[str, OpInfo] = {info.full_name: info for info in database.op_db}
MAIN_COUNT = 10
# How many samples PyTorch may refuse before an entry is given up.
REFUSALS = 6
LARGE = 50_000

# fmt: off
COMPLEX_ENTRIES = [
    "fft", "stft", "istft", "view_as_real", "real", "imag", "conj*", "resolve_*", "angle", "abs", "sgn", "neg", "add",
    "sub", "mul", "div", "true_divide", "reciprocal", "square", "sqrt", "pow", "exp", "log", "sin", "cos", "eq", "ne",
    "isreal", "isnan", "isfinite", "where", "sum", "mean", "cumsum", "vector_norm", "matmul", "mm", "bmm", "dot",
    "einsum", "outer", "cat", "stack", "split", "chunk", "reshape", "view", "flatten", "permute", "transpose", "mH",
    "squeeze", "unsqueeze", "expand", "repeat", "flip", "roll", "select", "narrow", "gather", "index_select",
    "__getitem__", "constant_pad_nd", "clone", "contiguous", "to", "float", "cfloat", "cdouble", "zeros", "zeros_like",
    "ones_like", "full", "vdot",
]
FACTORISATIONS = {
    "linalg.svd": "svd", "svd": "svd_with_v", "svd_lowrank": "svd_with_v", "pca_lowrank": "svd_with_v",
    "linalg.qr": "qr", "linalg.eigh": "eigh", "linalg.eig": "eig", "linalg.eigvals": "eigvals", "linalg.lu": "lu",
    "lu": "lu_factor", "linalg.lu_factor": "lu_factor", "linalg.lu_factor_ex": "lu_factor",
}
# fmt: on
# Operators that may give the index of any of several equal elements, with their positional arguments.
SELECTIONS = {
    "sort": ["dim"],
    "argsort": ["dim"],
    "topk": ["k", "dim", "largest", "sorted"],
    "kthvalue": ["k", "dim"],
    "mode": ["dim"],
    "median": ["dim"],
    "nanmedian": ["dim"],
}


def plan(info: OpInfo, group: str) -> tuple[torch.dtype | None, int]:
    """The dtype and the number of an entry's samples in a group."""
    supported = info.supported_dtypes("cpu")
    main = next((dtype for dtype in (torch.float32, torch.int64, torch.complex64) if dtype in supported), None)
    if group in ("dynamic", "decomposed", "prims"):
        return main, 2 if main else 0
    if group == "traced":
        return main, 3 if main else 0
    if group == "backward":
        # The gradient of a factor depends on the sign that was chosen for it.
        return (
            main,
            3 if main == torch.float32 and info.supports_autograd and info.full_name not in FACTORISATIONS else 0,
        )
    dtype = getattr(torch, group)
    if dtype == main or dtype not in supported:
        return dtype, MAIN_COUNT if dtype == main else 0
    return dtype, int(is_chosen(info.full_name, COMPLEX_ENTRIES)) if group == "complex64" else 2


def choose_comparison(sample: Sample, info: OpInfo, given: SampleInput) -> None:
    if info.has_nondeterministic_output:
        sample.compare = "shape"
    elif sample.entry in FACTORISATIONS:
        sample.compare = FACTORISATIONS[sample.entry]
    elif sample.entry in SELECTIONS and sample.group != "backward":
        named = dict(zip(SELECTIONS[sample.entry], given.args, strict=False)) | given.kwargs
        has_indices = "dim" in named or "median" not in sample.entry
        if has_indices and not named.get("stable"):
            sample.compare = "selection"
            sample.options = {"dim": named.get("dim", -1), "is_sorted": named.get("sorted", True)}


def as_function(info: OpInfo, given: SampleInput) -> tuple[Callable, tuple[Tensor, ...]]:
    """Every tensor in the sample becomes an argument."""
    leaves, spec = pytree.tree_flatten((given.input, given.args, given.kwargs))

    def function(*tensors: Tensor) -> object:
        rest = iter(tensors)
        first, args, kwargs = spec.unflatten([next(rest) if isinstance(leaf, Tensor) else leaf for leaf in leaves])
        result = info.op(first, *args, **kwargs)
        # A file cannot name the named tuples that some operators give.
        return tuple(result) if isinstance(result, tuple) else result

    tensors = capture.tensors_in(leaves)
    if any(tensor.layout != torch.strided for tensor in tensors):
        raise TypeError("an input is sparse")
    return function, tuple(tensor.resolve_conj().resolve_neg() for tensor in tensors)


def as_prims(function: Callable, args: tuple) -> tuple[Callable, tuple]:
    with TorchRefsMode():
        traced = make_fx(function)(*capture.copied(args))
    if "ops.prims." not in traced.code:
        raise ValueError("the trace calls no prim")
    return traced, args


def as_gradient(function: Callable, args: tuple) -> tuple[Callable, tuple]:
    try:
        return capture.traced_gradient(function, args)
    except RuntimeError:
        # Some arguments, such as running statistics and class weights, refuse to be tracked.
        return capture.traced_gradient(function, args, 1)


def require_faithful(result: object, sample: Sample, run: Run) -> None:
    """Where the exported program itself differs from eager PyTorch, no converter can match both."""
    if mismatch := outputs_mismatch([capture.to_array(tensor) for tensor in capture.outputs_in(result)], sample, run):
        raise ValueError(f"the exported program differs from eager PyTorch: {mismatch}")


def run_graph(program: ExportedProgram, args: tuple) -> list[object]:
    """Much quicker than building `program.module()`."""
    results = program.graph_module(*program._graph_module_flat_inputs(capture.copied(args), {}))
    specs = program.graph_signature.output_specs
    return [result for result, spec in zip(results, specs, strict=True) if spec.kind == OutputKind.USER_OUTPUT]


def smaller_inputs(program: ExportedProgram, args: tuple) -> Iterator[tuple]:
    """Cutting keeps values distinct and matrices definite, which growing would not."""
    inputs = program.graph_signature.user_inputs
    shapes = [node.meta["val"].shape for node in program.graph.find_nodes(op="placeholder") if node.name in inputs]
    free = sorted({size.node.hint for shape in shapes for size in shape if not isinstance(size, int)} - {2})
    for cut in [free, *([size] for size in free)] if free else []:
        yield tuple(
            tensor[tuple(slice(-1 if not isinstance(s, int) and s.node.hint in cut else None) for s in shape)].clone()
            for tensor, shape in zip(args, shapes, strict=True)
        )


def require_within_bounds(entry: str, args: tuple) -> None:
    """PyTorch does not check that segments end within the data, nor that pivots do if there is nothing to solve."""
    if entry.endswith("lu_solve") and any(x.numel() and x.max() > x.size(-1) for x in args if x.dtype == torch.int32):
        raise ValueError("a pivot lies outside the matrix")
    if entry.startswith("_segment_reduce"):
        data, bounds = args
        ends = bounds if entry.endswith("offsets") else bounds.sum(-1)
        if ends.max() > data.size(bounds.dim() - 1):
            raise ValueError("a segment ends outside the data")


def fill(sample: Sample, info: OpInfo, given: SampleInput) -> None:
    choose_comparison(sample, info, given)
    function, args = as_function(info, given)
    if sample.entry == "svd_lowrank" and given.kwargs.get("M") is not None:
        # The rank is then too high, and the result a random approximation. Its vectors have no definite signs.
        sample.compare, whole = "values", function
        function = lambda *tensors: whole(*tensors)[1]  # noqa: E731
    if trace := {"prims": as_prims, "backward": as_gradient}.get(sample.group):
        function, args = trace(function, args)
    is_dynamic = sample.group == "dynamic"
    if is_dynamic:
        args = tuple(tensor.contiguous() for tensor in args)
    module, is_defined = capture.Function(function), sample.compare in ("values", "selection")
    run = capture.run_eagerly(module, args, is_defined)
    if not run.outputs:
        raise ValueError("there is no output")
    sample.runs = [run]
    if sample.group == "traced":
        with torchscript.optimized_execution(False):
            require_faithful(capture.trace_into(sample, module, args)(*capture.copied(args)), sample, run)
        return
    shapes = capture.all_dynamic(args) if is_dynamic else None
    program = capture.export_into(sample, module, args, shapes, decompose=sample.group == "decomposed")
    require_faithful(run_graph(program, args), sample, run)
    for other_args in smaller_inputs(program, args) if is_dynamic else []:
        # The operator, or a guard of the export, may refuse these sizes.
        with contextlib.suppress(Exception):
            require_within_bounds(sample.entry, other_args)
            other = capture.run_eagerly(module, other_args, is_defined)
            require_faithful(program.module()(*capture.copied(other_args)), sample, other)
            sample.runs.append(other)
            break


def tensors_of(given: SampleInput) -> list[Tensor]:
    return capture.tensors_in((given.input, given.args, given.kwargs))


def has_room(given: SampleInput) -> bool:
    return any(tensor.numel() > 0 and max(tensor.shape, default=0) > 2 for tensor in tensors_of(given))


def samples_of(entry: str, group: str, seed: int, announce: Callable[[Sample], None]) -> list[Sample]:
    """`announce` hears of each sample before PyTorch runs it, and may refuse it by raising."""
    info = ENTRIES[entry]
    dtype, count = plan(info, group)
    if count == 0:
        return []
    own_seed = zlib.crc32(f"{seed}/{group}/{entry}".encode())
    for reseed in (torch.manual_seed, random.seed, np.random.seed):
        reseed(own_seed)
    try:
        announce(Sample(group, entry, -1))
        # `sample_inputs` would reseed before each sample.
        candidates = list(enumerate(info.sample_inputs_func(info, "cpu", dtype, False)))
    except Exception as error:
        return [Sample(group, entry, -1, refusal=capture.refusal_of(error))]
    random.Random(own_seed).shuffle(candidates)
    if group == "dynamic":
        candidates = [candidate for candidate in candidates if has_room(candidate[1])]
    elif group in ("backward", "traced"):
        candidates.sort(key=lambda candidate: not has_room(candidate[1]))
    # A few samples differ from others only in having millions of elements, and would take most of a run's time.
    candidates.sort(key=lambda candidate: any(tensor.numel() > LARGE for tensor in tensors_of(candidate[1])))
    samples = []
    for number, given in candidates:
        sample = Sample(group, entry, number)
        try:
            announce(sample)
            # A failed export prints its graph.
            with contextlib.redirect_stderr(io.StringIO()):
                fill(sample, info, given)
        except Exception as error:
            sample = Sample(group, entry, number, refusal=capture.refusal_of(error))
        samples.append(sample)
        refused = sum(sample.refusal is not None for sample in samples)
        if len(samples) - refused == count or refused == min(REFUSALS, count + 1):
            break
    return sorted(samples, key=lambda sample: sample.number)
