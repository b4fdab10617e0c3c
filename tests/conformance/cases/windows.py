"""Convolution, pooling and padding, with the options, sizes and gradients that op_db leaves out."""

import itertools

import torch
import torch.nn.functional as F
from torch import nn, randn

from conformance.operators.declare import case, gradient_case

aten = torch.ops.aten

IMAGE, OTHER_IMAGE = randn(2, 4, 7, 6), randn(3, 4, 10, 9)
VOLUME, OTHER_VOLUME = randn(2, 2, 5, 4, 6), randn(3, 2, 6, 7, 5)
WAVE, OTHER_WAVE = randn(2, 4, 9), randn(3, 4, 14)

for name, layer in {
    "grouped": nn.ConvTranspose2d(4, 6, (3, 2), (2, 3), (1, 0), (1, 2), groups=2, dilation=(1, 2)),
    "padding_beyond_stride": nn.ConvTranspose2d(4, 2, 2, 1, 0, (2, 1), dilation=3),
    "padding_beyond_kernel": nn.ConvTranspose2d(4, 2, 2, 2, 3, 1),
}.items():
    case(f"conv_transpose_{name}", layer, IMAGE, "auto", OTHER_IMAGE)
case("conv_transpose_volume", nn.ConvTranspose3d(2, 2, 2, (2, 1, 2), 1, (1, 0, 0)), VOLUME)
case("conv_same_even_kernel", nn.Conv2d(4, 2, (2, 4), padding="same", dilation=(3, 1)), IMAGE, "auto", OTHER_IMAGE)
case("conv_circular", nn.Conv1d(4, 2, 3, padding=2, padding_mode="circular"), WAVE, "auto", OTHER_WAVE)
case("conv_float64", nn.Conv2d(4, 2, 3).double(), IMAGE.double())
case("conv_bfloat16", nn.Conv2d(4, 2, 1).bfloat16(), IMAGE.bfloat16())
# These two are large enough for the executor to work in several blocks.
case(
    "conv_volume_in_blocks",
    lambda plane, line, w: F.conv3d(plane * line, w.tile(4, 1, 1, 1), padding=(0, 1, 0))[..., ::3, ::4],
    (randn(1, 1, 1, 15, 15), randn(1, 8, 15, 1, 1), randn(1, 2, 5, 5, 5)),
)
case(
    "conv_transpose_in_blocks",
    lambda row, column, w: F.conv_transpose2d(row * column, w)[..., ::50, ::50],
    (randn(1, 1, 1, 128), randn(1, 1, 128, 1), randn(1, 17, 4, 4)),
)
case("conv_tbc", lambda x, w, b: torch.conv_tbc(x, w, b, 1), (randn(5, 2, 3), randn(2, 3, 4), randn(4)))


def inner_convolutions(x, w, b):
    one, two = [1, 1], [2, 1]
    return (
        aten._convolution(x, w, b, two, one, one, False, [0, 0], 1, False, False, True, True),
        aten._convolution(x, w, b, two, one, one, True, [1, 0], 1, False, False, True),
        aten._convolution_mode(x, w, b, one, "same", two, 1),
    )


case("conv_inner_forms", inner_convolutions, (IMAGE, randn(4, 4, 2, 3), randn(4)))
for transposed, groups in itertools.product((False, True), (1, 2)):
    gradient_case(
        f"convolution_{'transposed_' * transposed}in_{groups}",
        lambda x, w, b, t=transposed, g=groups: aten.convolution(x, w, b, [3, 2], [2, 0], [1, 2], t, [2 * t, t], g),
        (IMAGE, randn(4, 4 // groups, 3, 2), randn(4)),
    )


def convolution_backward(x, w):
    options = [2, 2], [1, 1], [1, 1], False, [0, 0], 1
    return aten.convolution_backward(aten.convolution(x, w, None, *options), x, w, [2], *options, [True] * 3)


case(
    "convolution_backward_any_size",
    convolution_backward,
    (IMAGE, randn(2, 4, 3, 3)),
    "auto",
    (OTHER_IMAGE, randn(2, 4, 3, 3)),
)

WINDOWS = [(2, 2, 1), (3, 2, 0), (3, 2, 1), (2, 3, 0), (1, 2, 0), (4, 3, 2)]


def max_pools(x):
    return [F.max_pool2d(x, *window, step, True, True) for window in WINDOWS for step in (1, 2) if window[0] * step < 7]


def average_pools(x):
    options = [(True, None), (False, None), (True, 3)]
    return [F.avg_pool2d(x, *window, True, *option) for window in WINDOWS for option in options]


PLANE, OTHER_PLANE = randn(2, 2, 7, 6), randn(1, 2, 8, 11)
SPATIAL = ({2: torch.export.Dim.AUTO, 3: torch.export.Dim.AUTO},)
case("max_pool_ceil", max_pools, PLANE)
case("max_pool_ceil_any_size", max_pools, PLANE, SPATIAL, randn(2, 2, 13, 12))
case("max_pool_ties", lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True), PLANE.round())
case("max_pool_integers", lambda x: [F.max_pool2d(x.to(t), 3, 2, 1) for t in (torch.int8, torch.int64)], PLANE * 20)
case("max_pool_volume_indices", lambda x: F.max_pool3d(x, 2, 2, 1, return_indices=True), VOLUME, "auto", OTHER_VOLUME)
case("avg_pool_ceil", average_pools, PLANE)
case("avg_pool_ceil_any_size", average_pools, PLANE, SPATIAL, randn(2, 2, 13, 12))
gradient_case("avg_pool_ceil", lambda x: average_pools(x)[:9], PLANE)
gradient_case("max_pool", lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True), PLANE)
case("lp_pool", lambda x: F.lp_pool2d(x, 2, 3, 2, True), IMAGE, "auto", OTHER_IMAGE)


def adaptive_pools(x):
    sizes = [1, (3, 4), (2, 2), (9, 1)]
    return [(F.adaptive_avg_pool2d(x, size), F.adaptive_max_pool2d(x, size, True)) for size in sizes]


case("adaptive_any_size", adaptive_pools, PLANE, "auto", OTHER_PLANE)
case("adaptive_volume", lambda x: aten._adaptive_avg_pool3d(x, [2, 3, 4]), VOLUME, "auto", OTHER_VOLUME)
gradient_case("adaptive", lambda x: (F.adaptive_avg_pool2d(x, (3, 4)), F.adaptive_max_pool2d(x, (3, 4))), PLANE)
gradient_case("adaptive_volume", lambda x: (F.adaptive_avg_pool3d(x, 3), F.adaptive_max_pool3d(x, 3)), VOLUME)
for rank, x in ((2, PLANE), (3, VOLUME)):
    pool = getattr(aten, f"fractional_max_pool{rank}d")
    args = (x, torch.rand(2, 2, rank))
    case(f"fractional_{rank}d", lambda x, at, pool=pool, n=rank: pool(x, [2] * n, [3, 2, 4][:n], at), args)
    gradient_case(
        f"fractional_{rank}d", lambda x, at, pool=pool, n=rank: pool(x, [2] * n, [3, 2, 4][:n], at)[0], args, 1
    )


def unpool_volume(x):
    return F.max_unpool3d(*F.max_pool3d(x, 2, return_indices=True), 2, output_size=x.shape[2:])


case("unpool_volume", unpool_volume, VOLUME)


def paddings(x, widths):
    return [F.pad(x, widths, mode) for mode in ("constant", "reflect", "replicate", "circular")]


case("pad_any_size", lambda x: paddings(x, (2, -1, -2, 3)), PLANE, "auto", OTHER_PLANE)
case("pad_to_multiple", lambda x: paddings(x, (0, -x.shape[3] % 4, 0, -x.shape[2] % 4))[:3], PLANE, "auto", OTHER_PLANE)
case("pad_integers", lambda x: (paddings(x, (1, 2)), F.pad(x, (1, 0), value=-3)), (WAVE * 9).long())
case(
    "pad_inner_forms",
    lambda x: [aten._pad_circular(x, [1, 2]), *(aten._pad_enum(x, [2, 1], n) for n in range(4))],
    WAVE,
)
for rank, x in ((1, WAVE), (2, PLANE), (3, VOLUME)):
    pads = [getattr(aten, f"{mode}_pad{rank}d") for mode in ("reflection", "replication")]
    widths = [2, 1, -1, 3, 0, 2][: 2 * rank]
    gradient_case(f"pad_{rank}d", lambda x, pads=pads, widths=widths: [pad(x, widths) for pad in pads], x)
case(
    "pad_sequence",
    lambda *rows: [nn.utils.rnn.pad_sequence(rows, side == "left", -1.0, side) for side in ("left", "right")],
    (randn(3, 2), randn(5, 2), randn(1, 2)),
)


def fold_round_trip(x):
    options = {"kernel_size": (2, 3), "dilation": (2, 1), "padding": (1, 2), "stride": (2, 1)}
    patches = F.unfold(x, **options)
    return patches, F.fold(patches, x.shape[2:], **options)


case("fold_any_size", fold_round_trip, PLANE, "auto", randn(3, 2, 8, 11))
case(
    "shuffles_any_size",
    lambda x: (F.pixel_unshuffle(F.pixel_shuffle(x, 2), 2), F.pixel_shuffle(x, 2), F.channel_shuffle(x, 2)),
    IMAGE,
    "auto",
    OTHER_IMAGE,
)
case("native_channel_shuffle", lambda x: F.native_channel_shuffle(x, 2), IMAGE)

# cuDNN's convolutions run only on a GPU, so each gets a kernel here that means the same.
KERNEL, CUDNN = randn(4, 4, 3, 3), torch.library.Library("aten", "IMPL")
for name, kernel in {
    "cudnn_convolution": lambda x, w, padding, stride, dilation, groups, *_: F.conv2d(
        x, w, None, stride, padding, dilation, groups
    ),
    "cudnn_convolution_transpose": lambda x, w, padding, extra, stride, dilation, groups, *_: F.conv_transpose2d(
        x, w, None, stride, padding, extra, groups, dilation
    ),
    "cudnn_convolution_relu": lambda *args: F.conv2d(*args).relu(),
    "cudnn_convolution_add_relu": lambda x, w, z, alpha, *rest: (F.conv2d(x, w, *rest) + alpha * z).relu(),
}.items():
    for device in ("CPU", "Meta"):
        CUDNN.impl(name, kernel, device, allow_override=True)


def cudnn_convolutions(x: torch.Tensor, w: torch.Tensor, _kept: object = CUDNN) -> tuple[torch.Tensor, ...]:
    sizes, flags = ([1, 2], [2, 1], [1, 1], 1), (False, False, True)
    return (
        aten.cudnn_convolution(x, w, *sizes, *flags),
        aten.cudnn_convolution_transpose(x, w, sizes[0], [1, 0], *sizes[1:], *flags),
        aten.cudnn_convolution_relu(x, w, w[0, :, 0, 0], *sizes),
        aten.cudnn_convolution_add_relu(x, w, x, 0.5, None, [1, 1], [1, 1], [1, 1], 1),
    )


case("cudnn_convolutions", cudnn_convolutions, (IMAGE, KERNEL))
