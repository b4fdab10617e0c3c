"""Interpolation, grid sampling and torchvision's operators for detection."""

import itertools

import torch
import torch.nn.functional as F
from torch import rand, randn
from torch.export import Dim
from torchvision import ops

from conformance.operators.declare import case, gradient_case

aten = torch.ops.aten

IMAGE, OTHER_IMAGE = randn(1, 2, 7, 6), randn(1, 2, 10, 13)
TARGETS = [
    {"size": (5, 9)},
    {"size": (1, 6)},
    *({"scale_factor": by} for by in (2, 0.5, 1.01, 1.7, (1.1, 0.6), (2.05, 1.5))),
]
METHODS = {
    "nearest": {"mode": "nearest"},
    "nearest_exact": {"mode": "nearest-exact"},
    "area": {"mode": "area"},
    "bilinear": {"mode": "bilinear"},
    "bilinear_corners": {"mode": "bilinear", "align_corners": True},
    "bilinear_smooth": {"mode": "bilinear", "antialias": True},
    "bicubic": {"mode": "bicubic"},
    "bicubic_corners": {"mode": "bicubic", "align_corners": True},
    "bicubic_smooth": {"mode": "bicubic", "antialias": True},
    "bicubic_smooth_corners": {"mode": "bicubic", "antialias": True, "align_corners": True},
    "lanczos": {"mode": "lanczos", "antialias": True},
}
for name, method in METHODS.items():

    def resized(x, method=method):
        return [F.interpolate(x, **target, **method) for target in TARGETS]

    case(name, resized, IMAGE)
    case(f"{name}_any_size", resized, IMAGE, "auto", OTHER_IMAGE)
    gradient_case(name, resized, IMAGE)


def by_area(x):
    return [F.interpolate(x, **target, mode="inter-area") for target in (*TARGETS, {"size": 3}, {"scale_factor": 0.45})]


case("inter_area", by_area, IMAGE)
case("inter_area_any_size", by_area, IMAGE, "auto", OTHER_IMAGE)
for name in ["nearest", "bilinear", "bilinear_smooth", "bicubic", "bicubic_smooth"]:
    case(
        f"{name}_bytes",
        lambda x, name=name: [F.interpolate(x, size, **METHODS[name]) for size in ((4, 5), (13, 9), (10, 6))],
        torch.randint(256, (1, 3, 10, 13), dtype=torch.uint8),
    )
for name, x, linear in (("wave", randn(2, 2, 7), "linear"), ("volume", randn(1, 2, 3, 4, 5), "trilinear")):

    def resized(x, linear=linear):
        modes = ("nearest", "nearest-exact", linear)
        return [F.interpolate(x, scale_factor=by, mode=mode) for mode in modes for by in (0.7, 1.2, 2)]

    case(name, resized, x)
    gradient_case(name, resized, x)
case(
    "resize_like_another",
    lambda x, like: [F.interpolate(x, like.shape[2:], mode=mode) for mode in ("nearest", "nearest-exact", "bilinear")],
    (IMAGE, randn(1, 1, 14, 9)),
    "auto",
    (randn(1, 2, 14, 26), randn(1, 1, 46, 22)),
)
case(
    "recomputed_scale",
    lambda x: F.interpolate(x, scale_factor=1.7, mode="bilinear", recompute_scale_factor=True),
    IMAGE,
    "auto",
    OTHER_IMAGE,
)

GRID = rand(1, 4, 3, 2) * 5 - 2.5


def sampled(x, grid):
    modes = ["bilinear", "nearest", "bicubic"][: 3 if x.dim() == 4 and x.dtype == torch.float32 else 2]
    options = itertools.product(modes, ("zeros", "border", "reflection"), (False, True))
    return [F.grid_sample(x, grid, *option) for option in options]


case("grid_any_size", sampled, (IMAGE, GRID), "auto", (OTHER_IMAGE, rand(1, 2, 5, 2) * 3 - 1.5))
case("grid_float16", sampled, (IMAGE.half(), GRID.half()))
case("grid_one_row", sampled, (randn(1, 2, 1, 5), GRID))
case("grid_volume", sampled, (randn(1, 2, 3, 4, 5), rand(1, 2, 2, 3, 3) * 4 - 2))
case(
    "grid_inner_forms",
    lambda x, grid: (
        aten.grid_sampler_2d(x, grid, 0, 1, True),
        aten._grid_sampler_2d_cpu_fallback(x, grid, 0, 0, False),
    ),
    (IMAGE, GRID),
)
gradient_case("grid", lambda x, grid: sampled(x, grid)[1::4], (IMAGE, GRID * 0.6))
gradient_case(
    "grid_volume", lambda x, grid: sampled(x, grid)[::5], (randn(1, 2, 3, 4, 5), rand(1, 2, 2, 3, 3) * 3 - 1.5)
)
case(
    "affine_grid",
    lambda theta: [F.affine_grid(theta, [len(theta), 1, 3, 4], corners) for corners in (False, True)],
    randn(2, 2, 3),
)
case(
    "affine_grid_backward",
    lambda grad: aten.affine_grid_generator_backward(grad, [2, 1, 4, 3], True),
    randn(2, 4, 3, 2),
)
gradient_case("affine_grid_volume", lambda theta: F.affine_grid(theta, [2, 1, 2, 4, 3], False), randn(2, 3, 4))


def boxes(count, size=16):
    corners = rand(count, 2) * size - 2
    return torch.cat([corners, corners + rand(count, 2) * size * 0.7], 1)


def regions(count):
    return torch.cat([torch.randint(2, (count, 1)), boxes(count)], 1)


ROWS = {0: Dim.DYNAMIC}
for name, count in (("any_count", 9), ("none", 0)):
    case(
        f"nms_{name}",
        lambda boxes, scores: [ops.nms(boxes, scores, limit) for limit in (0.0, 0.2, 1.0)],
        (boxes(30), randn(30).round()),
        (ROWS, ROWS),
        (boxes(count), randn(count)),
    )
ODD_BOXES = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 1], [2, 2, 0, 0], [1, 1, 1, 1], [1, 1, 1, 1]])
case("nms_at_the_limit", lambda boxes, scores: ops.nms(boxes, scores, 0.5), (ODD_BOXES, -torch.arange(5.0)))
case(
    "batched_nms",
    lambda boxes, scores, labels: ops.batched_nms(boxes, scores, labels, 0.1),
    (boxes(20), rand(20), torch.randint(3, (20,))),
)
FEATURES = randn(2, 12, 8, 7)
for name, pool in {
    "roi_align": lambda x, rois: [ops.roi_align(x, rois, (2, 3), 0.5, n, a) for n in (-1, 2) for a in (False, True)],
    "roi_pool": lambda x, rois: torch.ops.torchvision.roi_pool(x, rois, 0.5, 2, 3),
    "ps_roi_align": lambda x, rois: [torch.ops.torchvision.ps_roi_align(x, rois, 0.5, 2, 3, n) for n in (-1, 2)],
    "ps_roi_pool": lambda x, rois: torch.ops.torchvision.ps_roi_pool(x, rois, 0.5, 2, 3),
}.items():
    sizes = ({2: Dim.AUTO, 3: Dim.AUTO}, ROWS)
    case(name, pool, (FEATURES, regions(6)), sizes, (randn(2, 12, 5, 9), regions(3)))
    case(f"{name}_of_no_regions", pool, (FEATURES[:, :6], regions(2)), (None, ROWS), (FEATURES[:, :6], regions(0)))
case("roi_align_float64", lambda x, rois: ops.roi_align(x, [rois, rois], 2), (FEATURES.double(), boxes(2, 6).double()))
case(
    "deform_conv_groups",
    lambda x, offset, w: ops.deform_conv2d(x, offset, w, None, (2, 1), (1, 0), (1, 2)),
    (randn(2, 4, 5, 6), randn(2, 24, 3, 4) * 2, randn(6, 2, 3, 2)),
    (ROWS, ROWS, None),
    (randn(3, 4, 5, 6), randn(3, 24, 3, 4) * 2, randn(6, 2, 3, 2)),
)
case(
    "deform_conv_any_size",
    ops.DeformConv2d(2, 3, 3, padding=1),
    (IMAGE, randn(1, 18, 7, 6), rand(1, 9, 7, 6)),
    ({2: Dim.AUTO, 3: Dim.AUTO},) * 3,
    (randn(1, 2, 4, 5), randn(1, 18, 4, 5), rand(1, 9, 4, 5)),
)
