"""Tiny models, each of which stands for a kind of fault that converters have."""

import torch
import torch.nn.functional as F
import torchvision
from torch import nn
from torch.export import Dim

from conformance.operators.declare import case

# Bins overlap and differ in width when the output size does not divide the input size.
case("adaptive_avg_pool_uneven", nn.AdaptiveAvgPool2d((3, 4)), (torch.randn(1, 2, 7, 5),))

# Window sums are divided by divisor_override, not by the window area.
case("avg_pool_divisor_override", nn.AvgPool2d(2, divisor_override=7), (torch.randn(1, 2, 4, 6),))


# Pooling indices are local to each plane, so every batch item and channel unpools in place.
def max_unpool_round_trip(x):
    peaks, where = F.max_pool2d(x, 2, return_indices=True)
    return F.max_unpool2d(peaks, where, 2), where


case("max_unpool_round_trip", max_unpool_round_trip, (torch.randn(2, 3, 4, 6),))


# Antialiased shrinking renormalises the filter taps that fall off the border.
def interpolate_antialias(x):
    return tuple(F.interpolate(x, size=(4, 3), mode=m, antialias=True) for m in ("bilinear", "bicubic"))


case("interpolate_antialias", interpolate_antialias, (torch.randn(1, 2, 9, 11),))

# grid_sample takes a 5-D volume and reads zeros outside it.
case(
    "grid_sample_volume",
    lambda volume, grid: F.grid_sample(volume, grid, align_corners=False),
    (torch.randn(1, 2, 3, 4, 5), torch.rand(1, 2, 3, 2, 3) * 2.4 - 1.2),
    opset=20,
)


# stft centres a window shorter than n_fft and follows a dynamic signal length.
class Spectrogram(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("taper", torch.hann_window(10))

    def forward(self, wave):
        bins = torch.stft(wave, 16, hop_length=4, win_length=10, window=self.taper, return_complex=True)
        return torch.view_as_real(bins)


case("stft_short_window", Spectrogram(), (torch.randn(2, 48),), ({1: Dim.DYNAMIC},), (torch.randn(2, 70),))

# A 2-D real FFT, a per-bin gain and the inverse restore an odd-width image.
case(
    "rfft2_filter_irfft2",
    lambda image, gain: torch.fft.irfft2(torch.fft.rfft2(image) * gain, s=(4, 7)),
    (torch.randn(1, 2, 4, 7), torch.rand(4, 4)),
)


# A row mask combined with an integer index writes only as many values as the mask selects.
def masked_assign_one_column(table, level):
    chosen = level > 0.5
    table = table.clone()
    table[chosen, 2] = level[chosen]
    return table


args = (torch.randn(4, 3), torch.tensor([0.9, 0.1, 0.7, 0.8]))
other = (torch.randn(4, 3), torch.tensor([0.2, 0.6, 0.0, 0.3]))
case("masked_assign_one_column", masked_assign_one_column, args, other_args=other)

# include_self=False ignores the old value in written slots and keeps it in the rest.
case(
    "scatter_amax_without_self",
    lambda base, index, src: base.scatter_reduce(0, index, src, "amax", include_self=False),
    (torch.full((4,), 9.0), torch.tensor([3, 0, 3, 1, 0]), torch.randn(5)),
)


# In-place writes to a reshaped or selected view show up in the tensor it came from.
def write_through_view(x):
    flat = x * 2
    grid = flat.view(2, 4)
    grid.masked_fill_(grid < 0, -5.0)
    grid[1].add_(10)
    return flat


case("write_through_view", write_through_view, (torch.randn(8),))

# Per-row repeat counts, zero included, set the output length at run time.
args = (torch.randn(3, 2), torch.tensor([2, 0, 3]))
case(
    "repeat_interleave_by_counts",
    lambda rows, counts: rows.repeat_interleave(counts, dim=0),
    args,
    other_args=(torch.randn(3, 2), torch.tensor([1, 4, 2])),
)

# roll accepts negative dims and shifts longer than the axis.
case("roll_wraps_around", lambda x: (x.roll(2, -1), x.roll(-7, 0), x.roll(13, 1)), (torch.randn(3, 5),))


# searchsorted puts a value equal to an edge on the requested side.
def searchsorted_with_ties(edges, probes):
    return torch.searchsorted(edges, probes), torch.searchsorted(edges, probes, right=True)


case(
    "searchsorted_with_ties",
    searchsorted_with_ties,
    (torch.tensor([-1.0, 0.5, 0.5, 2.0]), torch.tensor([0.5, -3.0, 2.0, 1.0, 8.0])),
)

# Integer floor division rounds down and the remainder takes the sign of the divisor.
case(
    "floor_divide_negative_integers",
    lambda a, b: (a // b, torch.div(a, b, rounding_mode="floor"), a % b),
    (torch.tensor([-9, 9, -9, 9, -8, 0]), torch.tensor([4, -4, -4, 4, 4, -3])),
)

# atan2 is exact at the origin and on all four half-axes.
rise = torch.tensor([0.0, 0.0, 0.0, 2.0, -2.0, -1.0])
run = torch.tensor([0.0, 3.0, -3.0, 0.0, 0.0, -1.0])
case("atan2_on_the_axes", torch.atan2, (rise, run))

# cumprod survives negative factors and zeros, which a log-and-sum lowering does not.
x = torch.tensor([[2.0, -0.5, -3.0, 1.5], [4.0, 0.0, -2.0, 5.0]])
case("cumprod_with_signs_and_zero", lambda x: x.cumprod(1), (x,))

# Batched 3x3 matrices invert, even with a zero pivot, though ONNX has no inverse operator.
camera = [[5.0, 0.0, 2.0], [0.0, 4.0, 1.0], [0.0, 0.0, 1.0]]
swapped = [[0.0, 2.0, 1.0], [3.0, 0.0, 0.0], [1.0, 1.0, 4.0]]
case("small_matrix_inverse", torch.linalg.inv, (torch.tensor([camera, swapped]),))

# Negative padding crops, so it must not be folded into the following Conv's pads.
case("crop_then_convolve", nn.Sequential(nn.ZeroPad2d((-1, 1, 0, -2)), nn.Conv2d(2, 3, 3)), (torch.randn(1, 2, 7, 6),))

# Each key/value head serves a run of adjacent query heads.
case(
    "attention_grouped_queries",
    lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True),
    (torch.randn(1, 6, 3, 4), torch.randn(1, 2, 3, 4), torch.randn(1, 2, 3, 4)),
)

# Attention reshapes follow the run-time batch and sequence sizes.
layer = nn.TransformerEncoderLayer(8, 2, dim_feedforward=12, batch_first=True)
shapes = ({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},)
case("transformer_dynamic_length", layer, (torch.randn(3, 5, 8),), shapes, (torch.randn(2, 7, 8),))


# A forward and a time-reversed LSTM size their zero states from the run-time batch.
class TwoWay(nn.Module):
    def __init__(self):
        super().__init__()
        self.ahead = nn.LSTM(3, 4, batch_first=True)
        self.behind = nn.LSTM(3, 4, batch_first=True)

    def forward(self, steps):
        return torch.cat([self.ahead(steps)[0], self.behind(steps.flip(1))[0].flip(1)], dim=2)


# torch.export fixes an LSTM's time axis to the example length, so only the batch varies.
case("lstm_two_way_dynamic_batch", TwoWay(), (torch.randn(2, 5, 3),), ({0: Dim.DYNAMIC},), (torch.randn(3, 5, 3),))

# nms returns a run-time number of indices by falling score, negative scores included.
crowded = torch.tensor([[0.0, 0, 4, 4], [0, 1, 4, 4], [6, 6, 9, 9], [10, 0, 12, 3]])
spread = torch.tensor([[0.0, 0, 1, 1], [2, 2, 3, 3], [4, 4, 5, 5], [6, 6, 7, 7]])
scores = torch.tensor([0.4, 0.9, -0.3, 0.6])
case(
    "nms_keeps_best_boxes",
    lambda boxes, scores: torchvision.ops.nms(boxes, scores, 0.5),
    (crowded, scores),
    other_args=(spread, scores),
)


# roi_align honours the batch column, spatial scale, adaptive sampling and the aligned flag.
def roi_align_both_conventions(features, rois):
    return tuple(torchvision.ops.roi_align(features, rois, (2, 3), 0.5, aligned=a) for a in (True, False))


rois = torch.tensor([[1.0, 1.0, 2.0, 9.0, 10.0], [0.0, 3.0, 0.5, 6.0, 4.0]])
case("roi_align_both_conventions", roi_align_both_conventions, (torch.randn(2, 2, 6, 6), rois))

# A modulated deformable convolution applies its offsets, mask and bias.
conv = torchvision.ops.DeformConv2d(2, 3, 2)
case(
    "deformable_convolution", conv, (torch.randn(1, 2, 4, 4), torch.randn(1, 8, 3, 3), torch.rand(1, 4, 3, 3)), opset=19
)


# Split, SiLU, pooling and upsampling come out at the opset an NPU toolchain asks for.
class Neck(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3, padding=1)

    def forward(self, image):
        left, right = F.silu(self.stem(image)).chunk(2, dim=1)
        coarse = F.interpolate(F.max_pool2d(right, 2), scale_factor=2.0)
        return torch.cat([left, coarse], dim=1).flatten(2).softmax(1)


case("detector_neck_opset12", Neck(), (torch.randn(1, 3, 4, 6),), opset=12)

# pixel_unshuffle keeps PyTorch's channel order, which is not SpaceToDepth's, at opset 9.
case("pixel_unshuffle_opset9", nn.PixelUnshuffle(2), (torch.randn(1, 3, 4, 6),), opset=9)


# Nested conditionals keep every branch and the parameters those branches capture.
class Router(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(3, 3)
        self.gain = nn.Parameter(torch.randn(3))

    def forward(self, x):
        def bright(v):
            return torch.cond(v.max() > 2, lambda u: self.mix(u), lambda u: u * self.gain, (v,))

        return torch.cond(x.mean() > 0, bright, lambda v: v.cos() + self.gain, (x,))


case(
    "nested_cond_with_weights",
    Router(),
    (torch.tensor([[3.0, 0.5, -1.0]]),),
    other_args=(torch.tensor([[-3.0, 0.5, 1.0]]),),
)
