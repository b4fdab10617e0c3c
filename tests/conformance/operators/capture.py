"""Runs a module eagerly, and exports it, into a `Sample`."""

import copy
import functools
import io
from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, fx, nn
from torch._export import utils as export_utils
from torch.export import Dim, ExportedProgram
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from conformance import torchscript
from conformance.operators.corpus import Run, Sample
from conformance.operators.frames import dtype_named
from conformance.operators.matching import spread_of

# run_decompositions() lists every operator anew for each namespace, which is nearly half of its time.
export_utils._materialize_cpp_cia_ops = functools.cache(export_utils._materialize_cpp_cia_ops)

DRAWS = 200
SCALAR_TYPES = {bool: torch.bool, int: torch.int64, float: torch.float32, complex: torch.complex64}


class Function(nn.Module):
    def __init__(self, function: Callable) -> None:
        super().__init__()
        # In a tuple, so that a traced graph does not become a submodule.
        self.function = (function,)

    def __deepcopy__(self, memo: dict) -> "Function":
        return self

    def forward(self, *args: object) -> object:
        return self.function[0](*args)


def to_array(tensor: Tensor) -> ndarray:
    tensor = tensor.detach().to_dense().resolve_conj().resolve_neg()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor)
    if tensor.dtype == torch.bfloat16:
        return tensor.float().numpy().astype(dtype_named("bfloat16"), order="C")
    return tensor.numpy().copy()


def tensors_in(tree: object) -> list[Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, Tensor)]


def outputs_in(result: object) -> list[Tensor]:
    leaves = [leaf for leaf in pytree.tree_leaves(result) if leaf is not None]
    flat = [part for leaf in leaves for part in (leaf if isinstance(leaf, torch.Size) else [leaf])]
    return [leaf if isinstance(leaf, Tensor) else torch.tensor(leaf, dtype=SCALAR_TYPES[type(leaf)]) for leaf in flat]


def copied(args: tuple) -> tuple:
    """Keeps strides and offsets, which `clone` does not. No two copies share a storage."""
    return pytree.tree_map_only(Tensor, lambda tensor: copy.deepcopy(tensor.detach()), args)


def run_eagerly(module: nn.Module, args: tuple, is_defined: bool = True) -> Run:
    own_module, own_args = copy.deepcopy(module), copied(args)
    states = dict(enumerate(tensors_in(own_args))) | dict(own_module.named_buffers())
    before = {key: to_array(tensor) for key, tensor in states.items()}
    generator = torch.get_rng_state()
    outputs = outputs_in(own_module(*own_args))
    after = {key: to_array(tensor) for key, tensor in (states | dict(own_module.named_buffers())).items()}
    run = Run(
        inputs=[array for key, array in before.items() if isinstance(key, int)],
        outputs=[to_array(tensor) for tensor in outputs],
        is_complex=[tensor.is_complex() for tensor in outputs],
        states={
            key: (before[key], False) if array.tobytes() == before[key].tobytes() else (array, True)
            for key, array in after.items()
            if array.shape == before[key].shape
        },
    )
    if is_defined and not torch.equal(generator, torch.get_rng_state()):
        draws = [outputs_in(own_module(*pytree.tree_map_only(Tensor, torch.clone, args))) for _ in range(DRAWS)]
        for index, column in enumerate(zip(*draws, strict=True)):
            arrays = [to_array(tensor) for tensor in column]
            if any(not np.array_equal(array, arrays[0], equal_nan=True) for array in arrays):
                run.spreads[index] = spread_of(arrays)
    return run


def traced_gradient(function: Callable, args: tuple, tracked_count: int | None = None) -> tuple[Callable, tuple]:
    """The graph takes the arguments, then a gradient for each output. It gives the gradients of the first arguments."""

    def forward(tensors: tuple) -> tuple[list[Tensor], list[Tensor]]:
        detached = [tensor.detach() for tensor in tensors]
        tracked = [tensor.requires_grad_() for tensor in detached[:tracked_count] if tensor.is_floating_point()]
        return tracked, [output for output in tensors_in(function(*detached)) if output.requires_grad]

    def gradient(*tensors: Tensor) -> list[Tensor]:
        tracked, outputs = forward(tensors[: len(args)])
        return tensors_in(torch.autograd.grad(outputs, tracked, tensors[len(args) :], allow_unused=True))

    extended = (*args, *(torch.randn(output.shape, dtype=output.dtype) for output in forward(copied(args))[1]))
    return make_fx(gradient)(*copied(extended)), extended


def all_dynamic(args: tuple) -> tuple:
    def sizes(leaf: object) -> dict | None:
        return dict.fromkeys(range(leaf.dim()), Dim.AUTO) if isinstance(leaf, Tensor) else None

    return pytree.tree_map(sizes, args)


def describe(value: object) -> str:
    if isinstance(value, fx.Node):
        return describe(value.meta.get("val", value.name))
    if isinstance(value, Tensor):
        sizes = [f"~{size.node.hint}" if isinstance(size, torch.SymInt) else size for size in value.shape]
        return f"{describe(value.dtype)}[{','.join(map(str, sizes))}]"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(describe, value))}]"
    return str(value).removeprefix("torch.")


def calls_in(program: ExportedProgram) -> list[str]:
    def call(node: fx.Node) -> str:
        is_aten = isinstance(node.target, torch._ops.OpOverload)
        arguments = [*map(describe, node.args), *(f"{key}={describe(value)}" for key, value in node.kwargs.items())]
        return f"{node.target.name() if is_aten else node.target.__name__}({', '.join(arguments)})"

    graphs = [module.graph for module in program.graph_module.modules() if isinstance(module, fx.GraphModule)]
    return [call(node) for graph in graphs for node in graph.nodes if node.op == "call_function"]


def export_into(
    sample: Sample,
    module: nn.Module,
    args: tuple,
    dynamic_shapes: tuple | dict | None = None,
    decompose: bool = False,
) -> ExportedProgram:
    if dynamic_shapes is not None and isinstance(module, Function):
        dynamic_shapes = (tuple(dynamic_shapes),)
    program = torch.export.export(module, copied(args), dynamic_shapes=dynamic_shapes)
    if decompose:
        program = program.run_decompositions()
    file = io.BytesIO()
    torch.export.save(program, file)
    sample.model, sample.calls = file.getvalue(), calls_in(program)
    return program


def script_calls_in(graph: torch.Graph | torch.Block) -> Iterator[str]:
    def argument(value: torch.Value) -> str:
        source, kind = value.node(), value.type()
        if source.kind() == "prim::ListConstruct":
            return f"[{', '.join(map(argument, source.inputs()))}]"
        if source.kind() == "prim::Constant":
            return describe(value.toIValue())
        is_known = isinstance(kind, torch.TensorType) and kind.dtype()
        return f"{describe(kind.dtype())}{kind.sizes()}" if is_known else str(kind)

    for node in graph.nodes():
        if not node.kind().startswith("prim::"):
            name = node.schema().partition("(")[0] or node.kind()
            yield f"{name}({', '.join(map(argument, node.inputs()))})"
        for block in node.blocks():
            yield from script_calls_in(block)


def trace_into(sample: Sample, module: nn.Module, args: tuple) -> torchscript.ScriptModule:
    """Gives the module as PyTorch reads it back, since saving loses the overloads that were called."""
    traced = torchscript.trace(module, copied(args), check_trace=False, strict=False)
    sample.model, sample.calls = torchscript.saved(traced), list(script_calls_in(traced.inlined_graph))
    return torchscript.load(io.BytesIO(sample.model))


def refusal_of(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
