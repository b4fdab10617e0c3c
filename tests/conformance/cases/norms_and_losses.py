"""Norms, losses, embeddings and distances, with the forms and gradients that op_db leaves out."""

import torch
import torch.nn.functional as F
from torch import nn, rand, randn

from conformance.operators.declare import case, gradient_case, on_gpu, untraceable_case

aten = torch.ops.aten

IMAGE, OTHER_IMAGE = randn(2, 4, 3, 5), randn(3, 4, 6, 2)
WEIGHT, BIAS, MEAN, VARIANCE = randn(4), randn(4), randn(4), rand(4) + 0.5
BATCH = (IMAGE, WEIGHT, BIAS, MEAN, VARIANCE)

case("batch_norm_training", nn.BatchNorm2d(4), IMAGE, "auto", OTHER_IMAGE, train=True)
case("batch_norm_training_decomposed", nn.BatchNorm2d(4), IMAGE, train=True, decompose=True)
case("batch_norm_mixed_types", nn.BatchNorm2d(4), IMAGE.half())
case("batch_norm_no_training", lambda *args: aten._native_batch_norm_legit_no_training(*args, 0.1, 1e-3), BATCH)
case("batch_norm_no_update", lambda *args: aten._batch_norm_no_update(*args, 0.1, 1e-3), BATCH)
case("batch_norm_functional", lambda *args: aten._batch_norm_with_update_functional(*args, 0.1, 1e-3), BATCH)
case("batch_norm_by_index", lambda *args: aten._batch_norm_impl_index(*args, False, 0.1, 1e-3, False)[0], BATCH)
for training in (False, True):
    case(
        f"cudnn_batch_norm{'_training' * training}",
        on_gpu(
            lambda *args, training=training: aten.cudnn_batch_norm(*args, training, 0.1, 1e-3)[: 1 + 2 * training],
            lambda *args, training=training: aten.native_batch_norm(*args, training, 0.1, 1e-3)[: 1 + 2 * training],
        ),
        BATCH,
    )
case("instance_norm_tracked", nn.InstanceNorm2d(4, affine=True, track_running_stats=True), IMAGE, train=True)
case("instance_norm_any_size", nn.InstanceNorm2d(4), IMAGE, "auto", OTHER_IMAGE)
case("group_norm_any_size", nn.GroupNorm(2, 4), IMAGE, "auto", OTHER_IMAGE)
case("group_norm_any_size_decomposed", nn.GroupNorm(2, 4), IMAGE, "auto", OTHER_IMAGE, decompose=True)
case("norms_far_from_zero", lambda x: (F.layer_norm(x, [5]), F.group_norm(x, 2), F.instance_norm(x)), IMAGE + 100)
case("layer_norm_mixed_types", nn.LayerNorm(5), IMAGE.half())
case("layer_norm_mixed_types_decomposed", nn.LayerNorm(5), IMAGE.half(), decompose=True)
case("group_norm_mixed_types_decomposed", nn.GroupNorm(2, 4), IMAGE.half(), decompose=True)
case("rms_norm_types", lambda x: [F.rms_norm(x.to(t) / 50, [5]) for t in (torch.half, torch.double)], IMAGE)
case("rms_norm_fused", lambda x, w: aten._fused_rms_norm(x, [3, 5], w, 1e-3), (IMAGE, randn(3, 5)))
for dim in (0, 2, None):
    case(f"weight_norm_{dim}", nn.utils.parametrizations.weight_norm(nn.Conv1d(3, 2, 2), dim=dim), IMAGE[0])
case("spectral_norm", nn.utils.parametrizations.spectral_norm(nn.Linear(5, 3)), IMAGE)
gradient_case("weight_norm", lambda v, g: torch._weight_norm(v, g, 0), (IMAGE, randn(2, 1, 1, 1)))
gradient_case("group_norm", lambda x, w, b: F.group_norm(x, 2, w, b), BATCH[:3])
gradient_case("layer_norm", lambda x, w, b: F.layer_norm(x, [3, 5], w, b), (IMAGE, randn(3, 5), randn(3, 5)))
gradient_case("batch_norm", lambda x, w, b, *running: F.batch_norm(x, *running, w, b), BATCH, 3)
gradient_case("batch_norm_training", lambda x, w, b: F.batch_norm(x, None, None, w, b, True), BATCH[:3])

REDUCTIONS = ("none", "mean", "sum")
CLASSES = torch.randint(4, (2, 3, 5))


def entropies(x, target, weight):
    return [F.cross_entropy(x, target, weight, ignore_index=1, reduction=r, label_smoothing=0.2) for r in REDUCTIONS]


case(
    "cross_entropy_smoothed",
    entropies,
    (IMAGE, CLASSES, VARIANCE),
    "auto",
    (OTHER_IMAGE, torch.randint(4, (3, 6, 2)), VARIANCE),
)
gradient_case("cross_entropy_smoothed", entropies, (IMAGE, CLASSES, VARIANCE), 1)
gradient_case(
    "elementwise_losses",
    lambda x, target: [
        loss(x, target, reduction=reduction)
        for loss in (F.mse_loss, F.smooth_l1_loss, F.huber_loss, F.binary_cross_entropy, F.soft_margin_loss)
        for reduction in REDUCTIONS
    ],
    (rand(2, 3), rand(2, 3)),
    1,
)
case("cross_entropy_all_ignored", F.cross_entropy, (randn(2, 3), torch.tensor([-100, -100])))
case("cross_entropy_masked_class", F.cross_entropy, (torch.tensor([[-torch.inf, 1, 2]] * 2), torch.tensor([1, -100])))
case(
    "nll_loss_inner_forms",
    lambda x, target, w: [
        (
            aten.nll_loss2d(x, target, w, n, 1),
            aten.nll_loss2d_forward(x, target, w, n, 1),
            aten.nll_loss(x[..., 0, 0], target[:, 0, 0], w, n),
            aten.nll_loss_forward(x[..., 0, 0], target[:, 0, 0], None, n, 2),
            aten.nll_loss_forward(x[0, :, 0, 0], target[0, 0, 0], w, n, -100),
        )
        for n in range(3)
    ],
    (IMAGE, CLASSES, VARIANCE),
)
case(
    "binary_cross_entropy_certain", F.binary_cross_entropy, (torch.tensor([0.0, 1, 0, 1]), torch.tensor([0.0, 1, 1, 0]))
)
case(
    "binary_cross_entropy_large_logits",
    lambda x, target: F.binary_cross_entropy_with_logits(x, target, reduction="none"),
    (torch.tensor([-200.0, 200, -200, 200, 15]), torch.tensor([0.0, 1, 1, 0, 1])),
)
LABELS = torch.tensor([[3, 0, -1, 1], [2, 2, 1, -1]])
case("multilabel_margin", lambda x, labels: aten.multilabel_margin_loss_forward(x, labels, 1), (randn(2, 4), LABELS))

SCORES, LENGTHS = randn(6, 2, 4).log_softmax(2), ([6, 3], [3, 2])
PADDED, JOINED = torch.tensor([[1, 1, 2], [3, 2, 0]]), torch.tensor([1, 1, 2, 3, 2])
for reduction in range(3):
    untraceable_case("ctc_joined", aten.ctc_loss.IntList, SCORES, JOINED, *LENGTHS, 0, reduction)
untraceable_case(
    "ctc_impossible", aten.ctc_loss.Tensor, SCORES, PADDED, *map(torch.tensor, ([3, 3], [3, 2])), 0, 0, True
)
untraceable_case("ctc_paths", aten._ctc_loss.default, SCORES, torch.tensor([[1, 1], [3, 2]]), [6, 6], [2, 2])
paths = aten._ctc_loss(SCORES, PADDED, *LENGTHS)
untraceable_case("ctc_backward", aten._ctc_loss_backward.default, randn(2), SCORES, PADDED, *LENGTHS, *paths, 0)

TABLE, INDICES, OFFSETS = randn(6, 3), torch.tensor([1, 4, 4, 0, 2, 5, 1]), torch.tensor([0, 3, 3, 4])
BAGS, OTHER_BAGS = (TABLE, INDICES, OFFSETS), (TABLE, INDICES[:5], torch.tensor([0, 2, 5]))


def bags(table, indices, offsets, **options):
    return [F.embedding_bag(indices, table, offsets, mode=mode, **options) for mode in ("sum", "mean", "max")]


case("bags_any_size", bags, BAGS, "auto", OTHER_BAGS)
case("bags_padded", lambda *args: bags(*args, padding_idx=0), BAGS)
case("bags_last_offset", lambda *args: bags(*args, include_last_offset=True), OTHER_BAGS)
case("bags_early_last_offset", lambda *args: bags(*args, include_last_offset=True), BAGS)
case("bags_decomposed", lambda *args: bags(*args, include_last_offset=True), OTHER_BAGS, decompose=True)
case("bags_of_rows", nn.EmbeddingBag(6, 3), INDICES[:6].view(2, 3).int(), "auto", INDICES[:6].view(3, 2).int())
for name in ("_embedding_bag", "_embedding_bag_forward_only"):
    case(name[1:], lambda *args, name=name: [getattr(aten, name)(*args, False, mode) for mode in range(3)], BAGS)
gradient_case("bags", lambda *args: bags(*args, padding_idx=2), BAGS)
gradient_case(
    "bags_weighted",
    lambda table, weights, *rest: F.embedding_bag(rest[0], table, rest[1], mode="sum", per_sample_weights=weights),
    (TABLE, randn(7), INDICES, OFFSETS),
)
gradient_case("embedding", lambda table, at: F.embedding(at, table, 0, scale_grad_by_freq=True), (TABLE, INDICES))
case(
    "embedding_backward", lambda grad, at: aten.embedding_backward(grad, at, 6, 4, False, False), (randn(7, 3), INDICES)
)
case("embedding_max_norm", lambda table, at: F.embedding(at, table, max_norm=1.0), (TABLE, INDICES[:3]))
case("one_hot", lambda x: (F.one_hot(x, 7), F.one_hot(x[0], 6)), INDICES, "auto", INDICES[:3])

POWERS = (0.0, 0.5, 1.0, 2.0, 3.0, torch.inf)
case("pdist_any_size", lambda x: [aten._pdist_forward(x, p) for p in POWERS], TABLE, "auto", randn(4, 5))
case(
    "cdist_any_size",
    lambda a, b: [aten._cdist_forward(a, b, p, None) for p in POWERS],
    (IMAGE[0], randn(4, 2, 5)),
    "auto",
)
case("cdist_many_rows", lambda a, b: (torch.cdist(a, b), aten._euclidean_dist(a, b)), (randn(30, 3), TABLE))
gradient_case(
    "distances", lambda a, b: [(torch.cdist(a, b, p), F.pdist(a, p)) for p in POWERS[1:]], (TABLE, randn(2, 3))
)
gradient_case("cdist_of_no_batch", lambda a, b: torch.cdist(a, b, 2.5), (randn(4, 5), randn(0, 3, 5)))
