"""Reductions, scans, sorting and searching, on the values and sizes that op_db leaves out."""

import functools
from math import inf, nan

import torch

from conformance.operators.declare import case

aten, prims = torch.ops.aten, torch.ops.prims

EDGES = torch.tensor(
    [
        [nan, 1, 2, 0, 5],
        [1, nan, 2, nan, 0],
        [1, 2, 3, -inf, nan],
        [-inf, -inf, -inf, -inf, -inf],
        [inf, -inf, inf, 0, 0],
        [nan, nan, nan, nan, nan],
        [2, 2, -1, -1, 2],
    ]
)
LARGE = torch.tensor([[2**62 + 1, 3, -(2**61) + 5, 2**31 + 7, 3**19], [3**20, -1, 3**19, 1, 1]])
LONG = torch.randn(3, 300)
LONG[0, 170] = LONG[0, 31] = LONG[2, 299] = nan


def on_both_axes(function):
    return lambda x: [function(x, 0), function(x, 1)]


for name in ["amax", "amin", "argmax", "argmin", "logsumexp", "logcumsumexp", "nansum", "nanmean", "cumprod"]:
    case(f"{name}_edges", on_both_axes(getattr(torch, name)), EDGES)
for name in ["max", "min", "cummax", "cummin", "median", "nanmedian"]:
    case(f"{name}_edges", on_both_axes(lambda x, axis, name=name: tuple(getattr(torch, name)(x, axis))), EDGES)
case("nan_in_long_rows", lambda x: (x.amax(1), x.amin(0), x.max(), x.argmax(1), x.argmin(), x.median()), LONG)
case("sort_edges", lambda x: [tuple(x.sort(stable=True, descending=down)) for down in (False, True)], EDGES)
case("topk_edges", lambda x: [x.topk(k, largest=up)[0] for k in (1, 2, 4) for up in (False, True)], EDGES)
case("topk_nan_in_long_rows", lambda x: [x.topk(k, largest=up)[0] for k in (1, 5, 299) for up in (False, True)], LONG)
case("norm_edges", lambda x: [torch.linalg.vector_norm(x, p, 1) for p in (0, 1, 2, 3, -1, inf, -inf)], EDGES)
case("quantile_edges", lambda x: (x.quantile(0.3, 1), x.nanquantile(torch.tensor([0, 0.6, 1]), 1)), EDGES)
case(
    "quantile_on_a_rank",
    lambda x, q: [x.quantile(q, interpolation=kind) for kind in ("lower", "higher", "nearest", "midpoint")],
    (torch.randn(11), torch.arange(21) / 20),
)
case(
    "large_integers",
    lambda x: (x.sum(1), x.sum(), x.prod(1), x.cumprod(1), x.cumsum(1), x.amax(1), x.argmin(1)),
    LARGE,
    least_opset=9,
)
case(
    "large_integers_sorted",
    lambda x: (x.sort()[0], x.median(), x.cummax(1)[0], torch.isin(x, x[0] - 1)),
    LARGE,
    least_opset=11,
)
case("narrow_sum_wraps", lambda x: x.sum(dtype=torch.int32), torch.full((3,), 2**30 + 1, dtype=torch.int32))
case("cumprod_wide_middle", lambda x: x.cumprod(0), torch.tensor([1e-30, 1e30, 1e30, 0, 1e30, 1e30]))


def of_selected(x):
    kept = x[x > 0]
    whole = kept.long()
    return kept.mean(), kept.sum(), kept.var(), whole.prod(), kept.cumprod(0), (kept > 2).all()


SOME, NONE = torch.tensor([3.0, -1, 2, 5, 2, 7, 1.5]), -torch.ones(7)
case("of_selected", of_selected, SOME, other_args=NONE)
case("order_of_selected", lambda x: (x[x > 0].sort()[0], x[x > 0].median(), x[x > 0].unique()), SOME, other_args=NONE)
case(
    "scans_of_any_length",
    lambda x: (x.cumprod(1), *x.cummin(1), x.logcumsumexp(1), (x * 3).long().prod(1), x.diff(2), *x.median(1)),
    torch.randn(2, 5),
    "auto",
    torch.randn(3, 17),
)

REPEATS = torch.tensor([[3.0, 3, 1], [0, 1, 1], [3, 3, 1], [3, 3, 1]])
for name, function in {"unique": torch.unique, "consecutive": torch.unique_consecutive}.items():
    for dim in (None, 0, 1):
        case(
            name,
            lambda x, function=function, dim=dim: function(x, return_inverse=True, return_counts=True, dim=dim),
            REPEATS,
            other_args=torch.randn(4, 3),
        )
    case(f"{name}_nan", lambda x, function=function: function(x, return_counts=True), EDGES)
case("unique_rows_nan", lambda x: x.unique(dim=0), torch.tensor([[1, 2], [3, nan], [1, 2], [3, nan]]))
case("unique_internals", lambda x: aten._unique(x, True, True), REPEATS)
case("unique_bools", lambda x: (x.unique(), x.unique(dim=0)), REPEATS > 1)
case("mode_ties", lambda x: tuple(x.mode(1)), torch.tensor([[2, 1, 2, 1, 0], [4, 3, 2, 1, 0], [7, 7, 7, 1, 1]]))
case("isin_many", torch.isin, (EDGES, torch.cat([torch.arange(2.0, 40), torch.tensor([nan, inf, nan])])))
case(
    "search_edges",
    lambda x, edges: (torch.bucketize(x, edges), torch.bucketize(x, edges, right=True)),
    (EDGES, torch.tensor([-inf, 0, 1, 1, inf])),
)
case(
    "bincount",
    lambda x, weights: (x.bincount(), x.bincount(minlength=6)),
    (torch.tensor([1, 3, 1, 0]), torch.rand(4)),
    other_args=(torch.tensor([8, 3, 3, 3]), torch.rand(4)),
)
case("histc_on_edges", lambda x: (x.histc(10, 0, 1), x.histc(7), x[:1].histc(4)), torch.arange(-2, 23) / 20)
case("histogram_on_edges", lambda x: tuple(x.histogram(10, range=(0.0, 1.0))), torch.arange(-2, 23) / 20)
case(
    "histogram_internals",
    lambda x: (
        aten._histogramdd_from_bin_cts(x, [2, 3]),
        aten._histogramdd_from_bin_tensors(x, aten._histogramdd_bin_edges(x, [3, 2])),
    ),
    torch.randn(20, 2),
)
case(
    "internals",
    lambda x: (
        aten._logcumsumexp(x, 1),
        aten._is_all_true(x > 0),
        aten._is_any_true(x > 0),
        aten._aminmax(x, 1),
        aten.frobenius_norm(x, [0, 1]),
        aten.linalg__powsum(x, 3, [1]),
        aten.norm(x, 3, [0], True),
        aten.any.dims(x > 0, []),
        torch.norm_except_dim(x, 2, 1),
        torch.special.logsumexp(x, 0),
        prims.prod(x, [0]),
        prims.var(x, [1], 1),
    ),
    torch.randn(3, 4),
)
case(
    "hash_tensor",
    lambda x, n: (x.hash_tensor(1).view(torch.int64), n.hash_tensor().view(torch.int64)),
    (torch.randn(2, 5), LARGE),
)
case(
    "scan_gradients",
    lambda grad, x: (
        aten.cumprod_backward(grad, x, 1, x.cumprod(1)),
        aten.cummaxmin_backward(grad, x, x.cummax(1)[1], 1),
    ),
    (torch.randn(2, 5), torch.tensor([[2, 0, 3, 0, 1], [1, -2, 3, 0.5, 4]])),
)
case(
    "complex",
    lambda z: (z.prod(1), z.cumprod(0), z.var(1), z.norm(), z.count_nonzero()),
    torch.randn(3, 5, dtype=torch.cfloat),
)
case("long_running_sum", lambda x: x.expand(20_000).cumsum(0)[-9:].frac(), torch.tensor([0.1]))
case("unique_rows_of_selected", lambda x: x[x[:, 0] > 0].unique(dim=0), REPEATS, other_args=-REPEATS)


def xor_sum(x):
    """PyTorch can export this prim, but not run it."""
    return prims.xor_sum(x, [1]) if torch.compiler.is_exporting() else functools.reduce(torch.bitwise_xor, x.unbind(1))


case("xor_sum", xor_sum, LARGE)


def rank_zero(x):
    along = (
        "sum nansum mean nanmean prod amax argmin any var logsumexp count_nonzero cumsum cumprod logcumsumexp argsort"
    )
    paired = "max cummin sort median nanmedian mode std_mean"
    return (
        [getattr(torch, name)(x, dim=-1) for name in along.split()],
        [tuple(getattr(torch, name)(x, dim=0)) for name in paired.split()],
        [*x.aminmax(dim=0, keepdim=True), *x.topk(1), *x.kthvalue(1, keepdim=True), x.argmax(keepdim=True), x.median()],
        [x.quantile(0.5, 0, True), x.quantile(x.new_ones(2), keepdim=True), x.norm(0), x.histc(3), x.msort()],
        [*x.unique(True, True, True), *x.unique_consecutive(True, True), torch.isin(x, x), torch.bucketize(x, x[None])],
    )


def empty(x):
    along = "sum nansum mean nanmean prod any all var logsumexp count_nonzero cumsum cumprod logcumsumexp argsort diff"
    full = x.new_ones(3)
    return (
        [getattr(torch, name)(x, dim=axis) for name in [*along.split(), "trapezoid"] for axis in (0, 1)],
        [tuple(getattr(torch, name)(x, dim=0)) for name in ["max", "cummin", "sort", "median", "nanmedian", "mode"]],
        [
            *x.cummax(1),
            *x.topk(0),
            x.median(),
            x.long().prod(1),
            x.long().sum(0),
            x.norm(3, 1),
            x.norm(inf, 0),
            x.histc(3),
        ],
        [*x.unique(True, True, True), *x.unique_consecutive(True, True), torch.isin(x, full), torch.isin(full, x)],
        [
            torch.searchsorted(x[0], full),
            torch.searchsorted(full, x),
            *x.histogram(2),
            x[0].long().bincount(minlength=2),
        ],
    )


case("rank_zero", rank_zero, torch.tensor(1.5))
case("empty", empty, torch.zeros(2, 0))
case(
    "transposed_times_vector",
    lambda a, v, w: (a[0].T @ v, a.mT @ v, w @ a[0].T, w @ a.mT, a[0].T.mv(v)),
    (torch.randn(2, 3, 4), torch.randn(3), torch.randn(4)),
)
case(
    "histc_float16",
    lambda x: (x.histc(100, -3, 7), x.histc(7), x.histc(3000, -9, 9)),
    (torch.rand(300) * 18 - 9).half(),
)
