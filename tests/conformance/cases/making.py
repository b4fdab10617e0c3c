"""Creation, copies and casts."""

import torch

from conformance.operators.declare import case

aten, prims = torch.ops.aten, torch.ops.prims
CPU = {"device": torch.device("cpu"), "requires_grad": False}


def by_size(x):
    rows, columns = x.shape
    return (
        torch.arange(rows, 0, -2),
        torch.arange(0.5, rows, 0.7),
        torch.arange(1, columns, dtype=torch.float16),
        torch.eye(rows, columns),
        torch.full((rows,), columns),
        x.new_full((columns,), rows / 2),
        prims.iota(rows, start=2, step=-3, dtype=torch.int32, **CPU),
    )


case("by_size", by_size, torch.randn(5, 3), "auto", torch.randn(2, 7))


def truncated(ends):
    """A last bit decides which whole number each one becomes."""
    spaced = [torch.linspace(0, end, steps) for end, steps in [(29, 8), (63, 22), (100, 31), (49, 15), (1, 1)]]
    return [x.long() for x in spaced], torch.linspace(ends[0], ends[1], 22).long()


case("truncated", truncated, torch.tensor([3.0, 66.0]))


def spaced(x):
    dtypes = [torch.float64, torch.float16, torch.bfloat16, torch.int32, torch.complex64]
    return (
        [torch.linspace(-2.7, 9.3, 7, dtype=dtype) for dtype in dtypes],
        [torch.logspace(0.7, 3.3, steps, 2, dtype=dtype) for dtype in dtypes for steps in (1, 4)],
        torch.linspace(1j, 2, 3),
        torch.range(1, 4, 0.5),
        torch.range(7, 0, -2, dtype=torch.int32),
    )


case("spaced", spaced, torch.randn(1))
case(
    "triangles",
    lambda x: [make(3, 4, offset) for make in (torch.tril_indices, torch.triu_indices) for offset in (-5, -1, 0, 2)],
    torch.randn(1),
)


def into_targets(x):
    doubles, integers = x.new_empty(3, dtype=torch.float64), x.new_empty(3, dtype=torch.int64)
    return torch.full((3,), 1 + 1e-12, out=doubles).sub(1) * 1e12, torch.linspace(0.9, 5.9, 3, out=integers)


case("into_targets", into_targets, torch.randn(1))


def primitives(x, y):
    options = {"dtype": torch.int32, **CPU}
    empties = [
        prims.empty([2, 3], **options),
        prims.empty_strided([2, 3], [1, 2], **options),
        prims.empty_permuted([2, 3], [1, 0], **options),
        x.new_empty_strided([2, 3], [1, 2]),
    ]
    return (
        [empty.copy_(x).as_strided([6], [1]) for empty in empties],
        prims.full([2], 3, **options),
        prims.full_like(x, 3, **options),
        prims.scalar_tensor(2.5, dtype=torch.float16, device=x.device),
        prims.fill(x, 2),
        prims.copy_strided(x, [1, 2]).as_strided([6], [1]),
        prims.device_put(x, torch.device("cpu")),
        prims.copy_to(y, x),
    )


case("primitives", primitives, (torch.randn(2, 3) * 9, torch.randn(2, 3)))

DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64, torch.float16, torch.bfloat16, torch.float64]
for values in [torch.tensor([0, -0.0, 0.4, 1.9, -1.9, 100.5]), torch.tensor([0, 1, -1, 200, 256, 2**32, 2**40 + 3])]:
    case("casts", lambda x: [x.to(dtype) for dtype in DTYPES], values)
case("not_a_number_is_true", lambda x: (x.bool(), x.half().bool(), x.logical_not()), torch.tensor([torch.nan, 1e-40]))
case("rounding_stays", lambda x: [(x.to(dtype).float() - x) * 1e4 for dtype in DTYPES[3:]], torch.randn(4))


def aliases(x):
    """Only some conversions copy, and a write shows which."""
    last = x.permute(0, 3, 1, 2)
    results = [
        x.to(torch.float32),
        x.to(torch.float32, copy=True),
        x.to(x),
        x.type_as(x),
        x.to_dense(),
        x.contiguous(),
        x.mT.contiguous(),
        x.mT.to(memory_format=torch.contiguous_format),
        x.to(memory_format=torch.channels_last),
        last.to(memory_format=torch.channels_last),
        last.to(memory_format=torch.contiguous_format),
        last.contiguous(memory_format=torch.channels_last),
        aten._lazy_clone(x),
    ]
    x.add_(1)
    return results


case("aliases", aliases, torch.randn(1, 2, 3, 2))
for shape in [(3, 4), (8, 3), (2, 2, 2)]:
    case("diagonals", lambda x: [x.clone().fill_diagonal_(5, wrap) for wrap in (False, True)], torch.randn(shape))
case("zeros", lambda x: x + aten._efficientzerotensor([2]), torch.randn(2))
case("positions", lambda x: aten._dim_arange(x, 1), torch.randn(2, 3))
case("powers", lambda x: (torch.vander(x), torch.vander(x, 2, True), torch.vander(x.long())), torch.randn(4) * 3)
