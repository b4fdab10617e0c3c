"""Models from x, which is [batch, length, 4], and y, which is [batch, other, 4]."""

import math
from collections.abc import Callable
from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

Step = Callable[[Tensor, Tensor], Tensor]


def size_test(random: Random) -> Callable[[int, int], bool]:
    k = random.randint(2, 6)
    bound = random.randint(3, 30)
    return random.choice(
        [
            lambda a, b: a % k == 0,
            lambda a, b: a % k != 1,
            lambda a, b: a > bound,
            lambda a, b: a <= bound,
            lambda a, b: a != bound,
            lambda a, b: a > b,
            lambda a, b: a == b + k,
            lambda a, b: a * b < bound * 8,
            lambda a, b: a // k > 1,
            lambda a, b: a // k >= b // 2,
            lambda a, b: (a + b) % 2 == 1 and a < bound,
            lambda a, b: a < k * 3 or b > bound,
            lambda a, b: a / b > 1.3,
            lambda a, b: a**0.5 > k,
            lambda a, b: math.floor(a * 0.3) > k,
            lambda a, b: torch.sym_min(a, b) > k * 2,
            lambda a, b: abs(a - b) < k,
        ]
    )


def windows(x: Tensor, size: int) -> Tensor:
    """It pads only where it must, as Swin does."""
    if x.shape[1] % size:
        x = functional.pad(x, (0, 0, 0, size - x.shape[1] % size))
    return x.reshape(x.shape[0], -1, size, 4).mean(2)


def checked(x: Tensor, size: int) -> Tensor:
    torch._check(x.shape[1] % size == 0)
    return x


def branching_step(random: Random) -> Step:
    test = size_test(random)
    k = random.randint(2, 6)
    return random.choice(
        [
            lambda x, y: x + 1 if test(x.shape[1], y.shape[1]) else x * 2,
            lambda x, y: x.flip(1) if test(y.shape[1], x.shape[1]) else x - y.mean(),
            lambda x, y: torch.cat([part * (index + 1) for index, part in enumerate(x.split(k + 2, 1))], 1),
            lambda x, y: torch.cat(x.chunk(k, 1)[::-1], 1),
            lambda x, y: windows(x, k),
            lambda x, y: checked(x, 2) + 1,
            lambda x, y: x[:, k:] + 1,
            lambda x, y: x[:, : k + 4] + 1,
        ]
    )


def plain_step(random: Random) -> Step:
    """These take any sizes, so they must not cost a model its batch of one or its empty cache."""
    return random.choice(
        [
            lambda x, y: torch.cat([y, x], 1),
            lambda x, y: x.transpose(1, 2).contiguous().transpose(1, 2) * 2,
            lambda x, y: x.reshape(-1, 4).tanh().reshape(x.shape),
            lambda x, y: x.transpose(0, 1).reshape(-1, 4).cumsum(0).reshape(x.shape[1], -1, 4).transpose(0, 1),
            lambda x, y: (x @ torch.cat([y, x], 1).transpose(1, 2)).softmax(-1) @ torch.cat([y, x], 1),
            lambda x, y: functional.scaled_dot_product_attention(x[:, None], *[torch.cat([y, x], 1)[:, None]] * 2)[
                :, 0
            ],
            lambda x, y: functional.conv1d(x.transpose(1, 2), torch.ones(4, 4, 3) / 9, stride=2, padding=1).transpose(
                1, 2
            ),
            lambda x, y: functional.layer_norm(x, [4]) + y.sum(1, keepdim=True),
        ]
    )


class Chain(nn.Module):
    def __init__(self, random: Random, branches: bool) -> None:
        super().__init__()
        self.steps = [plain_step(random) for _ in range(random.randint(0, 1) if branches else 3)]
        self.steps += [branching_step(random) for _ in range(random.randint(1, 2) if branches else 0)]
        random.shuffle(self.steps)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        for step in self.steps:
            x = step(x, y)
        return x
