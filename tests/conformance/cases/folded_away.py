"""Operators that torch.export evaluates or cannot trace, but that other graphs hold. Here they are kept as nodes."""

import torch
from torch.fx.experimental import proxy_tensor

from conformance.operators.declare import case
from conformance.operators.nodes import as_tensor, kept

aten = torch.ops.aten


def covariances(x, counts, trust):
    rows = len(x) if x.dim() == 2 else 1
    options = [{}, {"correction": 0}, {"fweights": counts}, {"aweights": trust}]
    options += [{"fweights": counts, "aweights": trust, "correction": correction} for correction in (0, 2)]

    def square():
        return x.new_empty(rows, rows).squeeze()

    return [kept(aten.cov.default, square, x, **option) for option in options], kept(aten.corrcoef.default, square, x)


for shape in [(3, 5), (1, 5), (5,)]:
    case("covariances", covariances, (torch.randn(shape), torch.tensor([1, 3, 0, 2, 1]), torch.rand(5)))


def layout(x):
    view = x.permute(0, 3, 1, 2)[1:]
    return (
        as_tensor(aten.sym_stride.int, view, 2),
        as_tensor(aten.sym_storage_offset.default, view),
        as_tensor(aten.sym_is_contiguous.default, view),
        as_tensor(aten.sym_is_contiguous.default, view, torch.channels_last),
    )


case("layout", layout, torch.randn(3, 2, 4, 5))


def by_tensors(x, cuts):
    return (
        kept(aten.tensor_split.tensor_indices_or_sections, lambda: x.tensor_split([1, 3]), x, cuts),
        kept(aten.narrow.Tensor, lambda: x[:2], x, 0, cuts[0], 2),
        kept(aten._reshape_from_tensor.default, lambda: x[:3].view(1, 3), x[:3], cuts),
    )


case("by_tensors", by_tensors, (torch.randn(5), torch.tensor([1, 3])))


def from_numbers(x):
    rows = [[1, 2], [3, 4]]
    # Python cannot hand nested lists to the operator itself.
    from_rows = aten.tensor.default if proxy_tensor.get_proxy_mode() else torch.tensor
    return (
        kept(from_rows, lambda: torch.zeros(2, 2, dtype=torch.int64), rows),
        kept(aten.tensor.float, lambda: torch.zeros(()), 2.5),
        kept(aten._shape_as_tensor.default, lambda: torch.zeros(2, dtype=torch.int64), x),
        as_tensor(aten.floordiv.int, -7, 2),
        kept(aten.cpu.default, x.clone, x),
    )


case("from_numbers", from_numbers, torch.randn(2, 3))


def whole_comparisons(x, y):
    pairs = [(x, x.clone()), (x, y), (x, x + 1e-7), (x[0], x[0].clone())]
    other_shapes = [(x, x.mT), (x, x[0]), (x[:0], y[:0])]
    return (
        [as_tensor(aten.allclose.default, *pair, stand_in=False) for pair in pairs],
        [as_tensor(aten.equal.default, *pair, stand_in=False) for pair in pairs + other_shapes],
        as_tensor(aten.is_nonzero.default, x[0, 0], stand_in=False),
        as_tensor(torch.ops.prims.item.default, x[0, 0], stand_in=0.0),
    )


case("whole_comparisons", whole_comparisons, (torch.full((2, 3), 0.5), torch.rand(2, 3)))


def extreme_values(x):
    greatest, least = torch.ops.prims.maximum_value.default, torch.ops.prims.minimum_value.default
    return (
        as_tensor(greatest, torch.bool, stand_in=True),
        as_tensor(greatest, torch.int8, stand_in=127),
        as_tensor(least, torch.int8, stand_in=-128),
        as_tensor(least, torch.float16, stand_in=0.0),
    )


case("extreme_values", extreme_values, torch.randn(1))


def products(x, small):
    whole, scales = small.repeat(8, 2)[:17, :8], x[0, :3].abs()
    return (
        aten._int_mm(whole, small.repeat(3, 2)[:8, :8]),
        aten._weight_int8pack_mm(x, small, scales),
        [aten._addmm_activation(x[0], x, x, beta=2, alpha=0.5, use_gelu=flag) for flag in (False, True)],
        kept(aten.nuclear_norm.default, lambda: x.new_empty(()), x),
        kept(aten.matrix_exp_backward.default, x.clone, x / 4, x.mT),
        torch.nn.functional.linear(torch.complex(x, x.mT), torch.complex(x.mT, x), torch.complex(x[0], x[1])),
    )


case("products", products, (torch.randn(4, 4), torch.randint(-9, 9, (3, 4), dtype=torch.int8)))


def least_squares(a, b):
    def results():
        return b.new_empty(3, 2), b.new_empty(2), a.new_empty(0, dtype=torch.int64), a.new_empty(0)

    return kept(aten.linalg_lstsq.default, results, a, b, driver="gels")[0]


case("least_squares", least_squares, (torch.randn(5, 3), torch.randn(5, 2)))


def without_effect(x):
    if proxy_tensor.get_proxy_mode():
        kept(
            torch.ops.prims._sink_tokens.default,
            lambda: None,
            [kept(torch.ops.prims._make_token.default, lambda: x[:0].clone())],
        )
    return kept(torch.ops.prims.resize.default, lambda: x.new_empty(2, 3), x.new_empty(0), [2, 3]).copy_(x)


case("without_effect", without_effect, torch.randn(2, 3))
