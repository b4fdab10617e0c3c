"""Puts nodes into an export that it would fold away or refuse."""

from collections.abc import Callable

import torch
from torch.fx.experimental import proxy_tensor
from torch.utils import _pytree as pytree


def kept(operator: Callable, stand_in: Callable, *args: object, **kwargs: object) -> object:
    """Calls `operator`. An export gets a node for it, whose result has the type and shape of `stand_in()`."""
    mode = proxy_tensor.get_proxy_mode()
    if mode is None:
        return operator(*args, **kwargs)
    with proxy_tensor.disable_proxy_modes_tracing():
        result = stand_in()
    proxy = mode.tracer.create_proxy(
        "call_function", operator, *pytree.tree_map(mode.tracer.unwrap_proxy, (args, kwargs))
    )
    return proxy_tensor.track_tensor_tree(result, proxy, constant=None, tracer=mode.tracer)


def as_tensor(operator: Callable, *args: object, stand_in: float | None = None) -> torch.Tensor:
    """The number that `operator` gives. An export sees `stand_in`, where it depends on the data."""
    mode = proxy_tensor.get_proxy_mode()
    with proxy_tensor.disable_proxy_modes_tracing():
        number = operator(*args) if mode is None or stand_in is None else stand_in
    if mode is None:
        return torch.scalar_tensor(number)
    proxy = mode.tracer.create_proxy("call_function", operator, pytree.tree_map(mode.tracer.unwrap_proxy, args), {})
    proxy.node.meta["val"] = number
    return kept(torch.ops.aten.scalar_tensor.default, lambda: torch.scalar_tensor(number), proxy)
