"""Inputs and buffers that a model changes."""

import torch
from torch import nn

from conformance.operators.declare import case


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.randn(3))

    def forward(self, x):
        self.total.add_(x)
        return self.total * 2


case("input", lambda x, y: y.mul_(x) + 1, (torch.randn(2, 3), torch.randn(2, 3)))
case("input_through_view", lambda x: x[1].add_(1) * 2, torch.randn(2, 3))
case("input_decomposed", lambda x: x.mul_(3) + 1, torch.randn(2, 3), decompose=True)
case("buffer", Accumulator(), torch.randn(3))
case("buffer_decomposed", Accumulator(), torch.randn(3), decompose=True)
