"""Special functions at their poles, at infinities and NaN, and far from the range of op_db's samples."""

import torch
from torch import special

from conformance.operators.declare import case

inf, nan = float("inf"), float("nan")
edges = torch.tensor([-inf, -100, -3, -2.5, -1, -0.0, 0, 1e-30, 0.5, 1, 2, 89, 100, 1e30, inf, nan])
ordinary = torch.cat([torch.linspace(-12.05, 12, 41), torch.logspace(-4, 1.8, 12)])

FAMILIES = {
    "error": "erfc erfcx erfinv ndtr log_ndtr ndtri",
    "gamma": "gammaln digamma psi",
    "bessel": "bessel_j0 bessel_j1 bessel_y0 bessel_y1 spherical_bessel_j0 airy_ai",
    "modified_i": "i0 i0e i1 i1e modified_bessel_i0 modified_bessel_i1",
    "modified_k": "modified_bessel_k0 modified_bessel_k1 scaled_modified_bessel_k0 scaled_modified_bessel_k1",
}
for family, names in FAMILIES.items():
    functions = [getattr(special, name) for name in names.split()]
    case(family, lambda x, functions=functions: [f(x) for f in functions], edges, "auto", ordinary)

# The logarithm shows the relative error of a tiny result.
case("erfc_tail", lambda x: special.erfc(x).log(), torch.linspace(2, 9, 15))
case("ndtri_tails", special.ndtri, torch.cat([torch.logspace(-36, -1, 15), 1 - torch.logspace(-7, -1, 7)]))
case("polygamma", lambda x: [special.polygamma(n, x) for n in range(5)], edges, "auto", ordinary)
case("polygamma_in_place", lambda x: x.clone().polygamma_(2), ordinary)
case("multigammaln", lambda x: special.multigammaln(x.abs() + 1.1, 3), ordinary)

corners = torch.tensor([-inf, -2, -1.5, 0, 0.5, 1, 2, 2.5, 3, inf, nan])
case("zeta", special.zeta, (corners[:, None].clone(), corners))
case("zeta_far", special.zeta, (torch.tensor([[1.001], [2], [7], [60]]), torch.tensor([-1000.25, 0.9, 40, 1e6])))


def both_shares(a, x):
    return special.gammainc(a, x), special.gammaincc(a, x)


case("incomplete_gamma", both_shares, (corners[:, None].clone(), corners))
peaks = torch.tensor([[1e-3], [30], [2e3], [9e4], [2e5], [1e7]])
case("incomplete_gamma_peak", both_shares, (peaks, (peaks + peaks.sqrt() * torch.linspace(-3, 3, 7)).abs()))

polynomials = [getattr(special, name) for name in dir(special) if "polynomial" in name]
points = torch.tensor([-inf, -1.5, -1, -0.3, 0, 0.4, 1, nan])
degrees = torch.tensor([[-1], [-0.5], [0], [1], [2.5], [3], [11], [20]])
case("polynomials", lambda x, n: [f(x, n) for f in polynomials], (points, degrees))
case("polynomials_of_fixed_degree", lambda x: [f(x, n) for f in polynomials for n in (0, 1, 4)], points)
case("hermite_limit", special.hermite_polynomial_he, (torch.tensor(0.0), torch.tensor([5, 129, 1000])))


def finer_than_float32(x):
    """The digits of float64 results that lie behind those which the comparison sees."""
    names = "erfc erfcx log_ndtr ndtri erfinv gammaln digamma i0e i1e modified_bessel_k0 modified_bessel_k1"
    results = [getattr(special, name)(x) for name in names.split()]
    results += [special.zeta(x + 1, x), special.gammainc(x * 9, 9 - x * 9)]
    waves = "bessel_j0 bessel_j1 bessel_y0 bessel_y1 i0e i1e scaled_modified_bessel_k0 scaled_modified_bessel_k1"
    results += [getattr(special, name)(x * x * 40) for name in waves.split()]
    results += [f(x * 24 - 12.1) for f in (special.airy_ai, special.gammaln, special.digamma, special.erfc)]
    results += [special.ndtri(x**200), special.gammainc(x * 0 + 2e5, 2e5 + 900 * x) * 1e-4]
    return [(result * 1e9).sin() for result in results]


case("float64", finer_than_float32, torch.linspace(0.03, 0.97, 9, dtype=torch.float64))
