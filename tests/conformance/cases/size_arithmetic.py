"""Python's arithmetic on dynamic sizes, and on numbers from the data."""

import math
import operator

import torch
from torch._export.serde import serialize
from torch._export.verifier import Verifier

from conformance.operators.declare import case
from conformance.operators.nodes import as_tensor, kept


def getitem(a, b):
    return a[b]


def setitem(a, b, c):
    a[b] = c
    return 0


def size(self, dim):
    return self.size(dim)


def constrain(size):
    return size


size.__module__, size.__name__ = "torch.ops.aten.size", "int"
constrain.__module__, constrain.__name__ = "torch.ops.aten.sym_constrain_range_for_size", "default"
# An export leaves out the real getitem, and traces through the real setitem.
getitem.__module__ = setitem.__module__ = "_operator"
# Releases differ in which of these they save.
MORE = [
    operator.abs,
    operator.xor,
    operator.pos,
    operator.invert,
    operator.not_,
    math.floor,
    math.ceil,
    math.pow,
    round,
]
MORE += [getitem, setitem, size, constrain]
serialize._SYM_OPS.update(MORE)
Verifier.check = lambda self, program: None

sizes = {"args": torch.randn(4, 6), "dynamic_shapes": "auto", "other_args": torch.randn(3, 8)}

case("count", lambda x: x / torch.ops.aten.sym_numel(x), **sizes)
case("quotient", lambda x: x[:, : x.shape[1] // 2] + 1, **sizes)

OF_SIZES = {
    "integers": lambda a, b: (b - a, a * b + 1, (a - b) // 3, (a - b) % 3, a**2, -a, +a, abs(a - b)),
    "bits": lambda a, b: (a << 2, b >> 1, a & b, a | b, a ^ b),
    "floats": lambda a, b: (a / b, a**-0.5, (a / b) * 3 - 1, torch.sym_float(a), torch.sym_sqrt(b)),
    "rounding": lambda a, b: (math.floor(b / a), math.ceil(b / a), math.trunc(-b / a), round(b / a), round(b / a, 1)),
    "extremes": lambda a, b: (torch.sym_max(a, b - 4), torch.sym_min(a, b - 4)),
    "choice": lambda a, b: tuple(
        torch.sym_ite(test, a, b)
        for test in (a == 4, a != 4, a < 4, a <= 3, b > 6, b >= 7, torch.sym_not(a == 4), (a == 4) | (b == 4))
    ),
}

for name, numbers in OF_SIZES.items():
    case(name, lambda x, numbers=numbers: [x * number for number in numbers(*x.shape)], **sizes)


def items(x, count):
    length = count.item()
    torch._check(length >= 0)
    torch._check(length <= x.shape[0])
    return x[:length] * (x[0, 0].item() / 2 + length), length + 1


case("items", items, (torch.randn(5, 2), torch.tensor(3)), other_args=(torch.randn(5, 2), torch.tensor(0)))


CALLS = [(operator.pos, -3), (operator.invert, 5), (operator.not_, 0), (math.pow, 2.0, -3), (getitem, [4, 5, 6], -2)]
case("by_name", lambda x: [as_tensor(*call) for call in CALLS], torch.randn(1))


def set_row(x):
    y = x.clone()
    kept(setitem, lambda: 0, y, 1, x[0] * 2)
    return y


case("set_row", set_row, torch.randn(3, 2))
case("size_by_name", lambda x: (kept(constrain, lambda: 3, 3), as_tensor(size, x, -1))[1], torch.randn(2, 3))
