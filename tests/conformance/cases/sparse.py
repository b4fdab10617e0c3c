"""Sparse matrices that a model builds. PyTorch can save those in compressed rows only as TorchScript."""

import torch
from torch import Tensor
from torch.export import Dim

from conformance.operators.declare import case, traced_case

EDGES = torch.tensor([[0, 1, 1, 3], [2, 0, 0, 1]])
ARGS = torch.randn(3, 2), EDGES, torch.randn(4)


def matrix(edges: Tensor, values: Tensor) -> Tensor:
    return torch.sparse_coo_tensor(edges, values, (4, 3))


def products(x: Tensor, edges: Tensor, values: Tensor) -> tuple[Tensor, ...]:
    a = matrix(edges, values)
    y = torch.sparse.mm(a, x)
    blended = torch.sparse.addmm(y, a, x, beta=0.5, alpha=2), torch.addmm(y, a, x)
    return y, *blended, a @ x, torch.mv(a, x[:, 0]), torch.spmm(a.coalesce().t(), y), y.t() @ a, (a * 2 / 3) @ x


OTHER = torch.randn(3, 2), torch.tensor([[2, 2, 0], [1, 2, 0]]), torch.randn(3)
case("products", products, ARGS, (None, {1: Dim.DYNAMIC}, {0: Dim.DYNAMIC}), OTHER)
case("decomposed", lambda x, edges, values: torch.sparse.mm(matrix(edges, values), x), ARGS, decompose=True)
case("degrees", lambda _, edges, values: torch.sparse.sum(matrix(edges, values), 1).to_dense(), ARGS)
case("dense", lambda _, edges, values: (matrix(edges, values) + matrix(edges, -2 * values)).to_dense(), ARGS)
case("rows_as_values", lambda at, rows: torch.sparse_coo_tensor(at, rows, (4, 2)).to_dense(), (EDGES[:1], EDGES.T / 2))
# An element that is left out is no factor, so infinity does not turn it into NaN.
case("from_dense", lambda a, x: a.to_sparse() @ x, (torch.eye(3), torch.tensor([[1.0], [torch.inf], [2]])))
traced_case(
    "compressed_rows",
    lambda x, starts, columns, values: torch.sparse_csr_tensor(starts, columns, values, (4, 3)) @ x,
    (ARGS[0], torch.tensor([0, 1, 3, 3, 4]), torch.tensor([2, 0, 1, 1]), ARGS[2]),
)
traced_case("to_compressed_rows", lambda x, edges, values: matrix(edges, values).to_sparse_csr() @ x, ARGS)
