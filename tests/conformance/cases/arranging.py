"""Views, writes through them, and indexing, beyond what op_db reaches."""

from math import inf, nan

import torch
from torch.nn.utils.rnn import pad_sequence

from conformance.operators.declare import case

aten, prims = torch.ops.aten, torch.ops.prims

VIEWS = {
    "diagonal": lambda x: x.diagonal(1, 2, 0),
    "unfold": lambda x: x.unfold(2, 2, 3),
    "as_strided": lambda x: x.as_strided((2, 3), (7, 2), 1),
    "as_strided_dense": lambda x: x.as_strided((2, 3), (1, 2), 4),
    "movedim": lambda x: x.movedim(0, -1)[1:, ::2],
    "tensor_split": lambda x: x.tensor_split(3, 2)[1].mT[0],
    "unbind": lambda x: x.unbind(1)[2],
    "ravel_copies": lambda x: x[0, 0, ::2].ravel(),
    "complex": lambda x: torch.view_as_complex(x.unflatten(2, (-1, 2))).conj().imag,
}


def write_through(view):
    def function(x):
        base = x + 1
        earlier = base[1]
        view(base).mul_(-2)
        return base, earlier + 0

    return function


for name, view in VIEWS.items():
    case(f"write_through_{name}", write_through(view), torch.randn(3, 4, 6))
    # PyTorch's own decomposition zeroes the elements between the windows of unfold.
    if name != "unfold":
        case(f"write_through_{name}_decomposed", write_through(view), torch.randn(3, 4, 6), decompose=True)
for name in ["diagonal", "movedim", "tensor_split"]:
    case(
        f"write_through_{name}_dynamic", write_through(VIEWS[name]), torch.randn(3, 4, 6), "auto", torch.randn(4, 5, 9)
    )

FLOATS = torch.tensor([[0.0, -0.0, 1, -2.5], [inf, -inf, 1e-42, 3.4e38], [2**-126, 2 - 2**-23, 0.1, 65504]])
for dtype in [torch.int32, torch.uint8, torch.int64, torch.complex64]:
    case("floats_as_other_types", lambda x, dtype=dtype: x.view(dtype), FLOATS)
for source, bits in [(FLOATS.half(), torch.int16), (FLOATS.double() / 3, torch.int64)]:
    case("bits_of_other_floats", lambda x, bits=bits: (x.view(bits), (x.view(bits) + 0).view(x.dtype)), source)
case("bytes_as_floats", lambda x: (x.view(torch.float32), x.view(torch.bfloat16).float()), FLOATS.view(torch.uint8))
case("write_through_bits", write_through(lambda x: x.view(torch.int16)[:, ::2]), torch.randn(3, 4))


def assign(key, accumulate=False):
    def function(x, rows, columns, values):
        return aten.index_put(x, key(x, rows, columns), values, accumulate)

    return function


ROWS, COLUMNS = torch.tensor([[0], [-1]]), torch.tensor([1, -2, 0])
for accumulate in (False, True):
    for key, shape in [
        (lambda x, r, c: [r, None, c], (2, 3, 4)),
        (lambda x, r, c: [None, r, c], (3, 1, 3)),
        (lambda x, r, c: [None, None, c], (4, 1)),
        (lambda x, r, c: [None, x[0] > 0], ()),
        (lambda x, r, c: [x[:, :, 0] > 0], (5,)),
        (lambda x, r, c: [x[:, :, 0] > 9], (5,)),
    ]:
        case("index_put", assign(key, accumulate), (torch.randn(3, 4, 5), ROWS, COLUMNS, torch.randn(shape)))
for dtype in (torch.float16, torch.bool):
    case(
        "accumulate_duplicates",
        lambda x, i, v: x.index_put((i, i), v, accumulate=True),
        (torch.eye(3).to(dtype), torch.tensor([1, -2, 1, 0]), torch.arange(4).to(dtype)),
    )


def copy_selected(x, y):
    x = x.clone()
    x[y > 0] = y[y > 0] * 2
    return x, x[:, y[0] > 0], torch.where(y > 0), x.masked_scatter(y > 0, y[y > 0]), y[y > 0].flip(0)


case(
    "copy_selected",
    copy_selected,
    (torch.randn(3, 4), torch.randn(3, 4)),
    "auto",
    (torch.randn(5, 2), -torch.ones(5, 2)),
)
case(
    "scatter_nan",
    lambda x, i, v: [
        x.scatter_reduce(0, i, v, kind, include_self=own) for kind in ("amax", "amin") for own in (True, False)
    ],
    (torch.tensor([1, nan, 2, nan, inf]), torch.tensor([0, 0, 1, 2, 2, 4]), torch.tensor([nan, 5, 3, 1, nan, -inf])),
)
case(
    "repeat_by_counts",
    lambda x, n: (torch.repeat_interleave(n), x.repeat_interleave(n, 1), x.repeat_interleave(n[:1])),
    (torch.randn(2, 3), torch.tensor([2, 0, 3])),
    other_args=(torch.randn(2, 3), torch.tensor([0, 0, 0])),
)
case(
    "any_size",
    lambda x: (
        x.roll((7, -1), (0, 1)),
        x.diag_embed(-1),
        x.diagonal(-4),
        x.tile(2),
        x.rot90(),
        torch.block_diag(x, x[0]),
    ),
    torch.randn(6, 4),
    "auto",
    torch.randn(7, 9),
)
case(
    "pad_sequence",
    lambda a, b: (pad_sequence([a, b]), pad_sequence([a, b], True, -1.0, "left")),
    (torch.randn(2, 3), torch.randn(4, 3)),
)


def resized(x):
    shrunk, grown, renamed = x + 1, x + 2, x + 3
    shrunk.resize_(2, 2)
    grown.resize_(20)[12:] = 7
    renamed.set_(shrunk)
    renamed.mul_(2)
    return shrunk, grown, aten.resize(x, [5]), aten.resize_as(x, shrunk), aten.set(x, grown), (x + 4).resize_as_(shrunk)


case("resize_views", lambda x: (aten.resize(x[1:, ::2], [3]), aten.resize(x.t(), [2, 3])), torch.randn(3, 4))
case("resize_and_set", resized, torch.randn(3, 4))


def strides(x):
    view = x.t()[1:]
    return x.new_zeros(aten.sym_stride(view, 1), aten.sym_storage_offset(view)), x.flatten()[: x.stride(0)]


case("strides", strides, torch.randn(3, 4), "auto", torch.randn(5, 6))
case(
    "internals",
    lambda x, i: (
        aten._reshape_alias(x, [4, 3], [3, 1]),
        aten._reshape_copy(x, [2, 6]),
        aten._stack([x, x], 1),
        aten._neg_view(x).resolve_neg(),
        aten._unsafe_index(x, [None, i]),
        aten._unsafe_index_put(x, [i], x[:2]),
        aten._index_put_impl_(x.clone(), [i], x[:2], True),
        x.adjoint(),
        x.moveaxis(0, 1),
        torch.row_stack([x, x[0]]),
        prims.collapse(x, 0, 1),
        prims.collapse_view(x, 0, 1),
        prims.split_dim(x, 1, 2),
        prims.rev(x, [1]),
        prims.view_of_dtype(x, torch.int32),
        prims.as_strided_scatter(x, x[0], [4], [2], 1),
    ),
    (torch.randn(3, 4), torch.tensor([2, 0])),
)
case(
    "gradients",
    lambda x, i: (
        aten.gather_backward(x[:2, :1], x, 1, i[:, None], False),
        aten.index_select_backward(x[:2], [5, 4], 0, i),
        aten.value_selecting_reduction_backward(x[0, :2], 1, i, [2, 3], False),
        aten.trace_backward(x[0, 0], [2, 3]),
        aten.masked_select_backward(x[x > 0], x, x > 0),
        aten.masked_scatter_backward(x, x > 0, [2, 7]),
    ),
    (torch.randn(3, 4), torch.tensor([2, 0])),
)


def rank_zero(x, i):
    one = x[None]
    return (
        [x.gather(0, i), x.gather(0, i[None]), one.gather(0, i), x.index_select(0, i), x.take(i), x.take_along_dim(i)],
        [x.scatter(0, i, -x), x.scatter_add(-1, i[None], one), one.scatter_reduce(0, i, -x, "mean"), x.put(i, x, True)],
        [x.index_add(0, i, x, alpha=2), x.index_copy(0, i, -x), one.index_copy(0, i, -x), x.index_fill(0, i[None], 3)],
        [x.index_reduce(0, i, -x, "amin"), x.masked_select(i == 0), x.masked_scatter(i == 0, -x), x.nonzero()],
        [x.nonzero(as_tuple=True), x.nonzero_static(size=2), x.flip(0), x.roll(1), x.repeat(2, 1), x.tile(())],
        [x.repeat_interleave(2), x.repeat_interleave(i + 2), x.diagflat(1), x.movedim(0, -1), x.unfold(0, 1, 1)],
        [
            torch.hstack([one, x.double()]),
            torch.dstack([x, x]),
            torch.meshgrid(x, one, indexing="xy"),
            x.sum_to_size(()),
        ],
    )


def empty(x, i):
    full = x.new_ones(2, 3)
    return (
        [x.gather(1, i[None]), full.gather(0, i[None]), x.index_select(1, i), x.index_select(0, i), x.take(i)],
        [full.scatter(0, i[None], 2), full.index_add(1, i, x), full.index_copy(1, i, x), x.index_fill(1, i, 3)],
        [full.index_put((i, i), full[0, 0], True), x.index_put((i, i), x[0]), full[i, i], x.put(i, x[0]), x.nonzero()],
        [
            x.masked_select(x > 0),
            x.masked_scatter(x > 0, x),
            full.masked_scatter(full < 0, x),
            x.nonzero_static(size=2),
        ],
        [x.flip(0, 1), x.roll(1, 1), x.roll(3), x.repeat(2, 2), full.repeat(0, 2), x.repeat_interleave(i, 1), x.triu()],
        [
            x.diagonal(),
            full.diagonal(5),
            x.diag_embed(1),
            x.trace(),
            x.unfold(1, 0, 1),
            x.tensor_split(3, 1),
            x.rot90(),
        ],
        [full.diagonal_scatter(x[0], 5), full.slice_scatter(x, 1, 2, 1, 2), torch.block_diag(x, full), x.chunk(2, 1)],
        [
            torch.cartesian_prod(x[0], full[0]),
            torch.combinations(x[0]),
            torch.combinations(full[0], 4),
            x.view(torch.int32),
        ],
    )


case("rank_zero", rank_zero, (torch.tensor(1.5), torch.tensor(0)))
case("empty", empty, (torch.zeros(2, 0), torch.zeros(0, dtype=torch.int64)))


def by_items(x, numbers):
    start, end, count = numbers.tolist()
    torch._check(count >= 0)
    torch._check(count <= 5)
    return x[start:end], x[start], x.topk(count, 0)[0], x.split([count, 5 - count]), x.repeat(count, 1), x.triu(start)


case(
    "by_items",
    by_items,
    (torch.randn(5, 3), torch.tensor([1, 4, 2])),
    other_args=(torch.randn(5, 3), torch.tensor([-4, -2, 0])),
)
case(
    "slice_of_any_size_at_10",
    lambda x: ((x[:, 1:] - x[:, :-1]).sum(), (x * 3).sum()),
    torch.randn(2, 5),
    "auto",
    opset=10,
)
