"""Random operators on many elements. The samples of op_db are too small to show a wrong moment."""

import torch
import torch.nn.functional as F

from conformance.operators.declare import case

ones = torch.ones(40, 100)

case("rand", torch.rand_like, ones)
case("randn", torch.randn_like, ones)
case("randint", lambda x: torch.randint_like(x, -3, 8), ones)
case("uniform", lambda x: x.clone().uniform_(-2, 5), ones)
case("normal", lambda x: torch.normal(3 * x, 0.5 * x), ones)
case("bernoulli", lambda x: torch.bernoulli(0.2 * x), ones)
case("cauchy", lambda x: x.clone().cauchy_(1, 2), ones)
case("exponential", lambda x: x.clone().exponential_(3), ones)
case("geometric", lambda x: x.clone().geometric_(0.3), ones)
case("log_normal", lambda x: x.clone().log_normal_(0.5, 0.7), ones)
case("multinomial", lambda p: torch.multinomial(p, 4000, replacement=True), torch.tensor([1.0, 0.0, 6.0, 3.0]))
case("dropout", lambda x: F.dropout(x, 0.3), ones)
case("alpha_dropout", lambda x: F.alpha_dropout(x, 0.3, training=True), ones)
case("rrelu", lambda x: F.rrelu(-x, training=True), ones)
case("draws_are_independent", lambda x: torch.randn_like(x) - torch.randn_like(x), ones)

aten, prims = torch.ops.aten, torch.ops.prims
cpu = torch.device("cpu")


def factories(x):
    return torch.rand(x.shape), torch.randn(x.shape), torch.randint(x.shape[1], x.shape), torch.normal(2, 3, x.shape)


def primitives(x):
    options = {"dtype": torch.float32, "device": cpu}
    return (
        prims.normal(x.shape, mean=1.0, std=3.0, requires_grad=False, **options),
        prims.uniform(x.shape, low=-1.0, high=4.0, stride=x.stride(), **options),
    )


def whole_numbers(x):
    fresh = x.long().clone
    return fresh().random_(5), fresh().random_() % 1000, x.to(torch.uint8).random_()


def dropped_channels(x):
    """A channel is dropped whole, so nothing varies within one."""
    results = F.dropout2d(x, 0.4), F.feature_alpha_dropout(x, 0.4, training=True)
    return results, [y.amax((2, 3)) - y.amin((2, 3)) for y in results]


def native_dropout(x):
    y, mask = aten.native_dropout(x, 0.2, True)
    return y, y - aten.native_dropout_backward(x, mask, 1.25), aten.native_dropout(x, 0.2, False)


def rrelu_noise(x):
    noise = torch.zeros_like(x)
    y = aten.rrelu_with_noise(x, noise, 0.1, 0.4, True)
    return noise, y - x * noise


def distinct_picks(p):
    picks = torch.multinomial(p, 3)
    return picks[:, 0], picks[:, 2], picks.sort().values


case("factories", factories, ones, "auto", torch.ones(70, 50))
case("primitives", primitives, ones)
case("half_stays_below_one", lambda x: torch.rand_like(x) < 1, torch.ones(200, 100).half())
case("complex", lambda x: (torch.randn_like(x * 1j), torch.rand_like(x * 1j)), ones)
case("normal_overloads", lambda x: (torch.normal(x, 2), torch.normal(4, x), x.clone().normal_(-1, 3)), ones)
case("normal_functional", lambda x: aten.normal_functional(x, -1, 3), ones)
case("whole_numbers", whole_numbers, ones)
case("randint_below_tensor", lambda x, high: torch.randint_like(x, high), (ones, torch.tensor(7)))
case("randperm", lambda x: torch.randperm(x.shape[0]).sort().values, ones, "auto", torch.ones(7, 3))
case("randperm_is_shuffled", lambda x: torch.randperm(4000)[:1000], ones)
case("bernoulli_in_place", lambda x: (x.long().bernoulli_(0.7), x.clone().bernoulli_(x[0] * 0.1)), ones)
case("multinomial_distinct", distinct_picks, torch.tensor([1.0, 0.0, 6.0, 3.0]).repeat(2000, 1))
case("multinomial_rows", lambda p: torch.multinomial(p, 2000, True).unbind(), torch.tensor([[0.0, 1, 4], [5, 2, 0]]))
case("poisson", lambda x: [torch.poisson(x * rate) for rate in (0, 0.3, 12, 900, 1e6)], ones)
case("binomial", lambda x: [torch.binomial(x * n, x * p) for n, p in ((9, 0.8), (500, 0.3), (1e6, 0.5), (4, 1))], ones)
case("gamma", lambda x: [torch._standard_gamma(x * alpha) for alpha in (0.3, 1, 40)], ones)
case("dirichlet", lambda x: torch._sample_dirichlet(x).unbind(1), torch.tensor([0.5, 2, 7]).repeat(2000, 1))
case("dropped_channels", dropped_channels, torch.ones(40, 50, 2, 2))
case("dropout_of_all", lambda x: (F.dropout(x, 1.0), F.alpha_dropout(x, 1.0, training=True)), torch.randn(3))
case("dropout_in_place", lambda x: F.dropout(x + 1, 0.6, inplace=True), ones)
case("native_dropout", native_dropout, ones)
case("rrelu_noise", rrelu_noise, -ones)
case("rrelu_functional", lambda x: aten.rrelu_with_noise_functional(x, x * 0, 0.1, 0.4, True), -ones)
