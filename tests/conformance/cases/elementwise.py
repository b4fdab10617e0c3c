"""Element-wise operators on the numbers that random samples miss, and on each dtype."""

import math

import torch
from torch import special
from torch.nn import functional

from conformance.operators.declare import case

aten, prims = torch.ops.aten, torch.ops.prims
inf, nan = math.inf, math.nan

EDGES = torch.tensor([0.0, -0.0, 1, -1, 0.5, -2.5, 3, -3, 1e-6, 30, -30, 100, -100, 1e30, -1e30, inf, -inf, nan])
FEW_EDGES = torch.tensor([0.0, -0.0, 1, -1, 0.3, -2.5, 7, inf, -inf, nan])
FLOATS = [torch.float32, torch.float64, torch.float16]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]


def each(name, functions, *args, namespace=aten, **options):
    """One case that applies all the functions, which may be given as names in `namespace`."""
    if isinstance(functions, str):
        functions = [getattr(namespace, function) for function in functions.split()]
    case(name, lambda *tensors: [function(*tensors) for function in functions], args, **options)


def pairs(values):
    return values[:, None].clone(), values


def extremes(dtype):
    limits = torch.iinfo(dtype)
    return torch.tensor([1, 2, 3, 7, -2, -7, limits.max, limits.min + 1]).to(dtype)


ELEMENTARY = """sqrt rsqrt reciprocal square exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh asin acos
    atan asinh acosh atanh sigmoid"""
for dtype in FLOATS:
    edges, few = EDGES.to(dtype), FEW_EDGES.to(dtype)
    each("elementary", ELEMENTARY + " erf logit special_entr deg2rad rad2deg angle", edges)
    each(
        "rounding",
        "abs neg sign floor ceil trunc frac round isnan isinf isfinite isposinf isneginf nan_to_num frexp",
        edges,
    )
    each(
        "activations",
        """relu relu6 hardtanh leaky_relu elu selu celu log_sigmoid silu hardsigmoid hardswish softplus mish hardshrink
        softshrink""",
        edges,
    )
    each("gelu", [functional.gelu, lambda x: functional.gelu(x, approximate="tanh")], edges[:-3])
    each(
        "arithmetic",
        "div floor_divide fmod remainder pow atan2 hypot logaddexp logaddexp2 xlogy special_xlog1py",
        *pairs(few),
    )
    each("choices", "le ge ne maximum minimum fmax fmin clamp_min clamp_max heaviside nextafter isclose", *pairs(few))
    each(
        "bounds",
        [
            lambda x: x.clamp(min=1),
            lambda x: x.clamp(max=1),
            lambda x: x.clamp(2, -2),
            lambda x: x.clamp(nan, 2),
            lambda x: functional.threshold(x, 1, 5),
            lambda x: functional.softplus(x, -2, 3),
            lambda x: functional.celu(x, -2),
            lambda x: functional.prelu(x, x[4]),
            lambda x: x.logit(0.1),
        ],
        edges,
    )

each("rounded_quotient", [lambda x, y: x.div(y, rounding_mode="trunc")], *torch.tensor([[3, 7], [0.1, 0.7]]).half())
each("powers", [lambda x, n=n: x**n for n in (0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.5)] + [lambda x: 2**x], EDGES)
each("signs", [torch.signbit, lambda x: x[2].copysign(x), lambda x: 1 / x.neg(), lambda x: 1 / x.trunc()], EDGES[:-1])
each("whole_logarithms", [lambda x: x.log2().floor(), lambda x: x.log10().floor()], torch.tensor([8, 1e3, 2**13, 1e5]))
each(
    "small_numbers",
    [lambda x, f=f: f(x) / x for f in (torch.expm1, torch.log1p, torch.tanh, torch.erf, torch.sinh, torch.asinh)],
    torch.tensor([1e-3, -1e-4, 1e-7, -1e-12]),
)
each(
    "tails",
    [lambda x, f=f: f(x).abs().log() for f in (functional.softplus, lambda x: functional.logsigmoid(-x))],
    torch.tensor([-5.0, -10, -15]),
)
each(
    "double_precision",
    [
        lambda x, f=f: (f(x + 1e-10) - f(x)) * 1e10
        for f in (torch.tan, torch.asin, torch.acos, torch.atan, torch.sinh, torch.cosh, torch.asinh, torch.atanh)
    ],
    torch.tensor([-0.9, 0, 0.3], dtype=torch.float64),
)

for dtype in INTEGERS:
    numbers = extremes(dtype)
    each("integers", "abs neg sign square bitwise_not relu floor round signbit isfinite sqrt", numbers)
    each(
        "integer_pairs",
        """add sub mul div floor_divide fmod remainder gcd maximum minimum lt ge eq bitwise_and bitwise_or bitwise_xor
        bitwise_left_shift bitwise_right_shift clamp_min""",
        *pairs(numbers),
    )
    each(
        "integers_and_numbers",
        [
            lambda x: x**3,
            lambda x: x ** x[:4, None],
            lambda x: 2 ** x[:4],
            lambda x: x * 2.5,
            lambda x: x < 2.5,
            lambda x: x.clamp(2, 5),
            lambda x: x.clamp(max=2.5),
            lambda x: x.div(2, rounding_mode="trunc"),
            lambda x: x.where(x > 2, 1),
            lambda x: x << 3,
            lambda x: x >> 1,
            lambda x: 5 - x,
        ],
        numbers,
    )

each(
    "large_integers",
    "maximum minimum clamp_min clamp_max lt eq remainder floor_divide",
    *pairs(torch.tensor([2**31 + 5, 2**32 + 1, 3, -(2**31) - 5, 2**53 + 1, 2**53, -(2**32)])),
    least_opset=9,
)
each(
    "large_integers",
    [
        torch.maximum,
        torch.minimum,
        torch.fmod,
        lambda x, _: x.clamp(-5, 2**31),
        lambda x, _: (x.sign(), x.relu(), x.abs()),
    ],
    *torch.tensor([2**31 + 5, 2**32, 3, -(2**31) - 5, 2**33 - 1, -1, -(2**32)])[torch.randint(7, (2, 40))].unbind(),
)
each(
    "bools",
    "add mul div maximum minimum lt le gt ge eq logical_xor bitwise_and fmax",
    *pairs(torch.tensor([True, False])),
)


def promotions(*tensors):
    return [x + y for x in tensors for y in tensors] + [x * number for x in tensors for number in (True, 2, 0.5)]


MIXED = [torch.bool, torch.uint8, torch.int8, torch.float16, torch.bfloat16, torch.complex64]
case(
    "promotions",
    promotions,
    (*(torch.tensor([0, 3]).to(dtype) for dtype in MIXED), torch.tensor(2), torch.tensor(1.5, dtype=torch.float64)),
)
each(
    "bfloat16",
    [
        torch.exp,
        torch.abs,
        torch.floor,
        torch.isnan,
        functional.silu,
        functional.hardswish,
        functional.hardsigmoid,
        functional.leaky_relu,
        functional.softshrink,
        lambda x: x * 0.1,
        lambda x: x % 0.75,
        lambda x: x.clamp(min=0.1),
    ],
    torch.randn(16).bfloat16() * 2,
)
for shape in [(), (0,), (2, 0)]:
    each("no_axes_or_elements", "gcd pow floor_divide bitwise_left_shift", *torch.full((2, *shape), 6).unbind())
    each("no_axes_or_elements", "atan2 nextafter ldexp isclose", *torch.rand(2, *shape).unbind())

PLANE = torch.complex(
    *torch.meshgrid(torch.tensor([-2, -0.5, 0, 0.25, 3]), torch.tensor([-1.5, -0.0, 0, 0.5]), indexing="ij")
)
each("complex", ELEMENTARY + " abs angle sgn isreal isnan isinf logical_not conj_physical", PLANE[[0, 1, 3, 4]].clone())
each("complex_zero", "sqrt exp abs sgn sin tanh asin", PLANE[2].clone())
each(
    "complex_pairs",
    [
        aten.pow,
        aten.float_power,
        aten.rsub,
        aten.isclose,
        aten.logaddexp,
        aten.logical_and,
        lambda x, y: x.add(y, alpha=2j),
        lambda x, y: x.addcmul(x, y, value=1 - 1j),
        lambda x, y: x.addcdiv(x, y),
        lambda x, y: x.lerp(y, 0.3j),
        lambda x, y: x.real / y * 2,
        lambda x, y: x.ldexp(y.real),
        lambda x, y: x.sinc(),
        aten.tanh_backward,
        aten.sigmoid_backward,
    ],
    *torch.randn(2, 4, dtype=torch.complex64).unbind(),
)

each(
    "gradients",
    [
        lambda g, x: aten.threshold_backward(g, x, 1),
        lambda g, x: aten.hardtanh_backward(g, x, -1, 1),
        lambda g, x: aten.hardshrink_backward(g, x, 0.5),
        lambda g, x: aten.softshrink_backward(g, x, 0.5),
        lambda g, x: aten.leaky_relu_backward(g, x, 0.1, False),
        lambda g, x: aten.elu_backward(g, 2, 3, 0.5, False, x),
        lambda g, x: aten.elu_backward(g, 2, 3, 0.5, True, x),
        lambda g, x: aten.softplus_backward(g, x, 2, 5),
        lambda g, x: aten.gelu_backward(g, x, approximate="tanh"),
        lambda g, x: aten.logit_backward(g, x, 0.1),
        lambda g, x: aten.log_sigmoid_backward(g, x, aten.log_sigmoid_forward(x)[1]),
        lambda g, x: aten.rrelu_with_noise_backward(g, x, x.abs(), 0.1, 0.3, True, False),
        lambda g, x: aten.rrelu_with_noise_backward(g, x, x.abs(), 0.1, 0.3, False, False),
        lambda g, x: aten._prelu_kernel_backward(g, x, g[:1]),
        aten.gelu_backward,
        aten.infinitely_differentiable_gelu_backward,
        aten.hardsigmoid_backward,
        aten.hardswish_backward,
        aten.silu_backward,
        aten.mish_backward,
        aten.sigmoid_backward,
        aten.tanh_backward,
        lambda g, x: aten.glu_backward(g[:6], x[:12], 0),
    ],
    torch.randn(13),
    EDGES[:13].clone(),
)

each(
    "other_names",
    """absolute negative fix arcsin arccos arctan arcsinh arccosh arctanh special_erf special_exp2 special_expm1
    special_log1p special_logit special_expit special_round special_sinc _conj_physical""",
    torch.rand(3),
)
each(
    "other_names",
    """subtract multiply divide true_divide arctan2 not_equal less less_equal greater greater_equal special_xlogy
    _add_relu _prelu_kernel""",
    *torch.rand(2, 3).unbind(),
)
each("other_names", "__and__ __or__ __xor__ __lshift__ __rshift__", torch.tensor([5, -9]), torch.tensor([1, 3]))
each("other_names", [prims.cbrt, lambda x: special.softmax(x, 0), lambda x: special.log_softmax(x, 0)], torch.randn(3))

each(
    "other_names",
    [lambda x: torch.where(x > 0, 1, x), lambda x: torch.where(x > 0, 1, 2.5), lambda x: x.clip(0, 1)],
    torch.randn(5),
)
each("other_names", "real conj", torch.randn(2, dtype=torch.complex64), namespace=prims)

PRIMITIVE = ELEMENTARY.replace("square", "abs neg").replace("sigmoid", "isfinite")
each("primitives", PRIMITIVE + " sign erf floor ceil trunc round signbit frexp", torch.randn(5), namespace=prims)
each("primitives", PRIMITIVE + " conj_physical", torch.randn(3, dtype=torch.complex64), namespace=prims)
each("primitives", "bitwise_not", torch.tensor([5, -9]), namespace=prims)
SHARED = "add sub mul div fmod remainder pow eq ne lt le gt ge maximum minimum fmax fmin"
each("primitives", SHARED + " atan2 hypot nextafter", *torch.randn(2, 5).unbind(), namespace=prims)
each(
    "primitives",
    SHARED + " gcd bitwise_and bitwise_or bitwise_xor shift_left shift_right_arithmetic",
    torch.tensor([5, -9, 6]),
    torch.tensor([1, 2, 4]),
    namespace=prims,
)
each("primitives", [lambda x, y: prims.where(prims.lt(x, y), x, y)], *torch.randn(2, 5).unbind())

each(
    "softmax",
    [lambda x, f=f, axis=axis: f(x, axis) for f in (torch.softmax, torch.log_softmax) for axis in (0, 1)],
    torch.tensor([[-inf, -inf, -inf], [1, -inf, 2], [1, inf, 2], [1, 2, nan], [-3e38, 0, -200]]),
)


def softmax_gradients(g, x):
    return (
        aten._softmax_backward_data(g, aten._softmax(x, 0, False), 0, x.dtype),
        aten._log_softmax_backward_data(g, aten._log_softmax(x, -1, False), -1, x.dtype),
    )


for shape in [(2, 3), ()]:
    case("softmax_gradients", softmax_gradients, (torch.randn(shape), torch.randn(shape)))


def masked_softmax(x, by_position, by_key):
    return (
        aten._masked_softmax(x, by_position, 3, 0),
        aten._masked_softmax(x, by_key, 3, 1),
        aten._masked_softmax(x, x > 1.5, 1, 2),
        aten._safe_softmax(x.masked_fill(by_key[0, :, None], -inf), -1),
    )


case("masked_softmax", masked_softmax, (torch.randn(2, 2, 3, 3), torch.eye(3).bool(), torch.eye(2, 3).bool()))


def fake_quantize(x, scales, zeros):
    return (
        torch.fake_quantize_per_tensor_affine(x, 0.1, 3, -8, 7),
        torch.fake_quantize_per_tensor_affine(x, scales[0], zeros[1], 0, 255),
        torch.fake_quantize_per_channel_affine(x, scales, zeros, 0, -8, 7),
        torch.fake_quantize_per_channel_affine(x, scales, zeros + 0.3, 0, -8, 7),
        aten.fake_quantize_per_tensor_affine_cachemask(x, 0.1, 3, -8, 7),
        aten.fake_quantize_per_channel_affine_cachemask(x, scales, zeros, 0, -8, 7),
        aten.fake_quantize_per_tensor_affine_cachemask_backward(x, x > 0),
        aten.fake_quantize_per_channel_affine_cachemask_backward(x, x < 0),
    )


case("fake_quantize", fake_quantize, (torch.randn(2, 8), torch.tensor([0.05, 0.25]), torch.tensor([0, 3]).int()))


def for_each(a, b, c, d):
    xs, ys = [a, b], [c, d]
    results = [
        torch._foreach_add(xs, ys, alpha=2),
        torch._foreach_mul(xs, [2.0, 0.5]),
        torch._foreach_div(xs, c[0]),
        torch._foreach_pow(2, xs),
        torch._foreach_maximum(xs, 0.5),
        torch._foreach_addcmul(xs, ys, ys, [2, 3]),
        torch._foreach_lerp(xs, ys, 0.25),
        torch._foreach_norm(xs, 1),
        torch._foreach_max(xs),
    ]
    torch._foreach_sub_(xs, ys)
    torch._foreach_sigmoid_(xs)
    torch._foreach_zero_(ys)
    return results


case("for_each", for_each, (torch.randn(3), torch.randn(2, 2), torch.randn(3), torch.randn(2, 2)))

# A Python number or a tensor of rank 0 may lie outside the range of the other operand's dtype.
for dtype, beyond in ((torch.uint8, 256), (torch.uint8, -2), (torch.int16, 32768), (torch.int32, 2**31)):
    for number in (beyond, torch.tensor(beyond)):
        quotients = [
            lambda x, number=number: x / number,
            lambda x, number=number: torch.div(x, number, rounding_mode=None),
            lambda x, number=number: torch.true_divide(x, number),
            lambda x, number=number: number / x,
            lambda x, number=number: torch._foreach_div([x], number)[0],
            lambda x, number=number: torch.xlogy(x, number),
            lambda x, number=number: torch.copysign(x, number),
            lambda x, number=number: torch.float_power(x, number) > 2,
        ]
        each("beyond_the_dtype", quotients, torch.tensor([1, 64, 127], dtype=dtype))

each("slope_in_float64", [lambda x: (functional.rrelu(x, 0.1, 0.3) + 0.2) * 1e9], torch.tensor([-1.0]).double())
each(
    "magnitude_far_from_one",
    [
        lambda x: torch.linalg.vector_norm(torch.complex(x, x) * 1e20, 1),
        lambda x: torch.linalg.vector_norm(torch.complex(x, x) * 1e-30, inf) * 1e30,
    ],
    torch.tensor([1.0, 2.0]),
)
each(
    "sum_into_another_dtype",
    [
        lambda x: torch.sum((x * 1e5).half(), 0, out=torch.zeros(())),
        lambda x: torch.cumsum(x, 0, out=torch.zeros(2, dtype=torch.int64)),
        lambda x: torch.prod(x * 4, 0, out=torch.zeros((), dtype=torch.int64)),
    ],
    torch.tensor([0.6, 0.6]),
)
for dtype in (torch.uint8, torch.int8):
    bounded = [lambda x: x.clamp(-200, 300), lambda x: x.clamp_max(256), lambda x: x.clamp_min(-129)]
    each("bounds_beyond_the_dtype", bounded, torch.tensor([0, 64, 127], dtype=dtype))
each("integers_become_halves", [torch.floor_divide], torch.tensor([70000, 3]), torch.tensor([0.5, 0.5]).half())

# Only a second factor or a divisor keeps the digits and the range that float16 lacks.
HALVES = torch.tensor([0.0, 1, -1, 0.1, 100.5, -3000, 60000, 2]).half()
for number in (0.1, 70000.0, 1e-9):
    binary = [torch.add, torch.sub, torch.mul, torch.div, torch.floor_divide, torch.xlogy, special.xlog1py]
    after = [lambda x, op=op, number=number: op(x, number) for op in [*binary, torch.rsub]]
    binary += [torch.pow]
    before = [lambda x, op=op, number=number: op(number, x) for op in binary]
    each("halves_and_a_number", after + before, HALVES)
    binary += [torch.atan2, torch.hypot, torch.logaddexp, torch.nextafter]
    swapped = [lambda x, y, op=op: op(y, x) for op in binary]
    each("halves_and_a_number", binary + swapped, HALVES, torch.tensor(number))
    fused = [lambda x, y, op=op: op(x, y, x) for op in (torch.addcmul, torch.addcdiv)]
    losses = [lambda x, y, op=op: op(x, y, 0) for op in (aten.mse_loss, aten.smooth_l1_loss, aten.huber_loss)]
    each("halves_and_a_number", [*fused, *losses, torch.igamma], HALVES, torch.tensor(number))
each("halves_and_an_exponent", [lambda x: x**2049, lambda x: x**1e-9], torch.tensor([-1.0, 0, 1]).half())
