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
