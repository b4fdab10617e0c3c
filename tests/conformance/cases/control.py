"""Operators that take functions."""

import torch
from torch import nn
from torch._higher_order_ops import associative_scan, scan, while_loop
from torch._higher_order_ops import map as map_rows
from torch.export import Dim

from conformance.operators.declare import case

positive, negative = torch.rand(4, 3), -torch.rand(4, 3)
rows = {"args": positive, "dynamic_shapes": ({0: Dim.DYNAMIC},), "other_args": torch.randn(7, 3)}


def branches(yes, no):
    return lambda x: torch.cond(x.sum() > 0, yes, no, (x,))


case("cond_two_results", branches(lambda x: (x + 1, x.sum(0)), lambda x: (x * 2, x[0] - 1)), positive, None, negative)
case("cond_other_shapes", branches(lambda x: x[:2].clone(), lambda x: x[1:].clone()), positive, None, negative)
case("cond_on_size", lambda x: torch.cond(x.shape[0] > 5, torch.neg, torch.exp, (x,)), **rows)
case("cond_uses_size", branches(lambda x: x.reshape(-1) * x.shape[0], lambda x: x.flatten() + 1), **rows)


class Halving(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(3, 3, bias=False)

    def forward(self, x):
        def body(count, value):
            return count + 1, self.mix(value) / 2

        return while_loop(lambda _, value: value.abs().sum() > 0.1, body, (torch.tensor(0), x))


case("while_with_weights", Halving(), **rows)
case("while_never", Halving(), positive * 0, None, positive)


def count_rows(x):
    def body(index, total):
        row = index.item()
        torch._check(row >= 0)
        torch._check(row < x.shape[0])
        return index + 1, total + x.select(0, row) * row

    return while_loop(lambda index, _: index < x.shape[0], body, (torch.tensor(0), x[0] * 0))[1]


case("while_with_item", count_rows, **rows)


def nested(x):
    def body(count, value):
        return count + 1, torch.cond(count % 2 == 0, lambda v: v * 3, lambda v: v - 1, (value,))

    return while_loop(lambda count, _: count < 5, body, (torch.tensor(0), x))


case("cond_in_while", nested, positive)


class Recurrence(nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.cell, self.options = nn.Linear(3, 3), options

    def forward(self, x):
        def step(state, row):
            state = torch.tanh(self.cell(state) + row)
            return state, (state * 2, row.sum())

        return scan(step, torch.zeros(3), x, **self.options)


case("scan", Recurrence(), **rows)
case("scan_reversed", Recurrence(reverse=True), **rows)
case("associative_scan", lambda x: associative_scan(torch.mul, x, 0, combine_mode="pointwise"), positive + 1)
case("map", lambda x: map_rows(lambda row, shift: (row.exp() + shift, row.sum()), x, x[0] * 2), **rows)
case("map_in_map", lambda x: map_rows(lambda row: map_rows(lambda cell: cell * 2, row), x), **rows)


class Modes(nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.mix, self.dtype = nn.Linear(3, 3), dtype

    def forward(self, x):
        with torch.no_grad():
            x = x * 2
        with torch.autocast("cpu", self.dtype):
            low = self.mix(x).relu() @ x.T
            with torch.autocast("cpu", enabled=False):
                high = x @ x.T
        return low, low + high


case("autocast", Modes(torch.float16), **rows)
case("autocast_decomposed", Modes(torch.float16), positive, decompose=True)


def twice(x):
    def region(y):
        return (y.sin() * 2,)

    if not torch.compiler.is_exporting():
        return region(region(x)[0] + 1)
    invoke = torch.ops.higher_order.invoke_subgraph
    return invoke(region, "region", invoke(region, "region", x)[0] + 1)


case("invoked_subgraph", twice, torch.randn(3))
