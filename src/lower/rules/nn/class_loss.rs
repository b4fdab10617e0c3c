//! Losses over the scores of classes.

use super::loss::{Reduction, times};
use super::taps::add_elements;
use crate::lower::rules::linalg::product::linear;
use crate::lower::rules::prelude::*;

fn class_axis(x: Val) -> i64 {
    (x.rank() > 1).into()
}

/// The target classes of scores, with a size of 1 along the class axis.
struct Targets {
    classes: Val,
    is_ignored: Val,
    weights: Val,
}

impl Targets {
    fn new(x: Val, target: Val, weight: Option<Val>, ignore_index: Dim) -> Targets {
        let target = target.cast(DType::I64).reshape(&x.shape_with(class_axis(x), &[1.into()]));
        let is_ignored = target.equal(ignore_index);
        let classes = target.fill_where(is_ignored, 0);
        let weights = weight
            .map_or(x.scalar(1), |weight| weight.gather(0, classes))
            .fill_where(is_ignored, 0);
        Targets { classes, is_ignored, weights }
    }

    fn total_weight(&self) -> Val {
        Reduction::Sum.of(self.weights)
    }

    fn reduced(&self, losses: Val, reduction: Reduction) -> Val {
        reduction.weighted(
            losses.fill_where(self.is_ignored, 0).squeeze(class_axis(losses)),
            self.total_weight(),
        )
    }

    fn losses(&self, log_chances: Val) -> Val {
        -log_chances.gather_elements(class_axis(log_chances), self.classes) * self.weights
    }
}

/// Scores as a matrix with a row for each sample.
fn rows(x: Val) -> Val {
    x.with_rank(2)
}

/// How far each class comes within the margin of its sample's target, the weight of each sample,
/// and where the targets are.
fn violations(x: Val, target: Val, margin: f64, weight: Option<Val>) -> (Val, Val, Val) {
    let x = rows(x);
    let target = target.ravel().unsqueeze(1);
    let is_target = x.positions(1).equal(target);
    let excess = (margin - x.gather_elements(1, target) + x).relu().fill_where(is_target, 0);
    (
        excess,
        times(x.scalar(1) / x.size(1), weight.map(|weight| weight.gather(0, target))),
        is_target,
    )
}

/// For each sample, how far each other class (the last axis) comes within 1 of each label. Then the
/// labels, and which classes are among them. A sample's labels end at the first negative one.
fn label_violations(x: Val, target: Val) -> (Val, Val, Val) {
    let x = rows(x);
    let target = rows(target);
    let is_listed = target.less(0).cast(DType::I64).cumsum(1).equal(0);
    let labels = is_listed.choose(target, 0);
    let is_label = add_elements(is_listed.cast(x.dtype()), 1, labels, x.size(1)).greater(0);
    let excess = (1.0 - x.gather_elements(1, labels).unsqueeze(2) + x.unsqueeze(1)).relu();
    ((is_listed.unsqueeze(2) & !is_label.unsqueeze(1)).choose(excess, 0), labels, is_label)
}

rules!(
    #[lowers("aten::nll_loss_forward", "aten::nll_loss2d_forward")]
    #[with(Common)]
    fn nll_loss_forward(
        x: Val,
        target: AsIs,
        weight: Option<Val>,
        reduction: Reduction,
        ignore_index: Dim,
    ) -> (Val, Val) {
        let targets = Targets::new(x, target, weight, ignore_index);
        let total = if reduction == Reduction::None && x.rank() > 1 {
            x.scalar(0)
        } else {
            targets.total_weight()
        };
        (targets.reduced(targets.losses(x), reduction), total)
    }

    #[lowers("aten::nll_loss", "aten::nll_loss2d", "aten::nll_loss_nd")]
    #[with(Common)]
    fn nll_loss(
        x: Val,
        target: AsIs,
        weight: Option<Val>,
        reduction: Reduction,
        ignore_index: Dim,
    ) -> Val {
        nll_loss_forward(x, target, weight, reduction, ignore_index).0
    }

    #[lowers("aten::nll_loss_backward", "aten::nll_loss2d_backward")]
    #[with(Common)]
    fn nll_loss_backward(
        grad: Val,
        x: Val,
        target: AsIs,
        weight: Option<Val>,
        reduction: Reduction,
        ignore_index: Dim,
        total_weight: Val,
    ) -> Val {
        let targets = Targets::new(x, target, weight, ignore_index);
        let grad = if reduction == Reduction::None {
            grad.reshape(&targets.classes.shape())
        } else {
            reduction.share(grad, total_weight)
        };
        (x.positions(class_axis(x)).equal(targets.classes) & !targets.is_ignored)
            .choose(-grad * targets.weights, 0)
    }

    /// The target holds classes, or a chance for each class.
    #[lowers("aten::cross_entropy_loss")]
    #[with(Common)]
    fn cross_entropy(
        x: Val,
        target: AsIs,
        weight: Option<Val>,
        reduction: Reduction,
        ignore_index: Dim,
        label_smoothing: f64,
    ) -> Val {
        let axis = class_axis(x);
        let log_chances = x.log_softmax(axis);
        let even_share = x.scalar(label_smoothing) / x.size(axis);
        let surprises = -times(log_chances, weight.map(|weight| weight.align(axis, x.rank())));
        if target.dtype().is_float() {
            let chances = target.cast(x.dtype()) * (1.0 - label_smoothing) + even_share;
            return reduction.of((surprises * chances).sum(&[axis], false));
        }
        let targets = Targets::new(x, target, weight, ignore_index);
        let losses = targets.losses(log_chances) * (1.0 - label_smoothing);
        targets.reduced(
            if label_smoothing > 0.0 {
                losses + surprises.sum(&[axis], true) * even_share
            } else {
                losses
            },
            reduction,
        )
    }

    #[lowers("torch_nn::_linear_cross_entropy_batch_chunked_no_reduction")]
    #[with(Common)]
    fn linear_cross_entropies(
        x: Val,
        matrix: Val,
        target: AsIs,
        bias: Option<Val>,
        weight: Option<Val>,
        ignore_index: Dim,
        _chunking: Rest,
    ) -> Val {
        cross_entropy(linear(x, matrix, bias), target, weight, Reduction::None, ignore_index, 0.0)
    }

    /// Also gives the gradients of the input, the matrix and the bias, which are empty unless they
    /// are asked for.
    #[lowers("torch_nn::_linear_cross_entropy_batch_chunked")]
    #[with(Common)]
    fn linear_cross_entropy(
        x: Val,
        matrix: Val,
        target: AsIs,
        bias: Option<Val>,
        weight: Option<Val>,
        reduction: Reduction,
        ignore_index: Dim,
        label_smoothing: f64,
        _chunk_size: Value,
        _policy: Value,
        _dtype: Value,
        _retains: Value,
        of_x: bool,
        of_matrix: bool,
        of_bias: bool,
    ) -> Result<Vec<Val>> {
        ensure!(label_smoothing == 0.0, Unsupported, "label smoothing is not supported in chunks");
        let scores = linear(x, matrix, bias);
        let shares = if target.dtype().is_float() {
            reduction.share(times(target.cast(x.dtype()), weight), x.size(0))
        } else {
            let total = Targets::new(scores, target, weight, ignore_index).total_weight();
            let grad = reduction.share(x.scalar(-1), total);
            nll_loss_backward(grad, scores, target, weight, Reduction::Sum, ignore_index, total)
        };
        let slopes = scores.softmax(1) * shares.sum(&[1], true) - shares;
        let gradients = [
            (of_x, slopes.matmul(matrix)),
            (of_matrix, slopes.transposed().matmul(x)),
            (of_bias, slopes.sum(&[0], false)),
        ];
        let shown = gradients.map(|(is_wanted, all)| {
            if is_wanted {
                all
            } else {
                Val::full(&vec![0.into(); all.rank() as usize], 0, x.dtype())
            }
        });
        Ok([&[cross_entropy(scores, target, weight, reduction, ignore_index, 0.0)], &shown[..]]
            .concat())
    }

    #[lowers("aten::multi_margin_loss")]
    #[with(Common)]
    fn multi_margin_loss(
        x: Val,
        target: AsIs,
        p: f64,
        margin: f64,
        weight: Option<Val>,
        reduction: Reduction,
    ) -> Val {
        let (excess, weights, _) = violations(x, target, margin, weight);
        reduction.of((excess.pow(p) * weights).sum(&[1], false).reshape(&target.shape()))
    }

    #[lowers("aten::multi_margin_loss_backward")]
    #[with(Common)]
    fn multi_margin_loss_backward(
        grad: Val,
        x: Val,
        target: AsIs,
        p: f64,
        margin: f64,
        weight: Option<Val>,
        reduction: Reduction,
    ) -> Val {
        let (excess, weights, is_target) = violations(x, target, margin, weight);
        let slopes = if p == 1.0 { excess.sign() } else { excess * 2.0 } * weights;
        let slopes = is_target.choose(-slopes.sum(&[1], true), slopes);
        (slopes * reduction.share(grad.ravel().unsqueeze(1), slopes.size(0))).reshape(&x.shape())
    }

    #[lowers("aten::multilabel_margin_loss_forward")]
    #[with(Common)]
    fn multilabel_margin_loss_forward(x: Val, target: AsIs, reduction: Reduction) -> (Val, Val) {
        let (excess, _, is_label) = label_violations(x, target);
        let losses = excess.sum(&[1, 2], false) / excess.size(2);
        (
            reduction.of(if x.rank() < 2 { losses.squeeze(0) } else { losses }),
            is_label.cast(x.dtype()).reshape(&target.shape()),
        )
    }

    #[lowers("aten::multilabel_margin_loss")]
    #[with(Common)]
    fn multilabel_margin_loss(x: Val, target: AsIs, reduction: Reduction) -> Val {
        multilabel_margin_loss_forward(x, target, reduction).0
    }

    #[lowers("aten::multilabel_margin_loss_backward")]
    #[with(Common)]
    fn multilabel_margin_loss_backward(
        grad: Val,
        x: Val,
        target: AsIs,
        reduction: Reduction,
        _is_target: Value,
    ) -> Val {
        let (excess, labels, _) = label_violations(x, target);
        let active = excess.sign();
        let classes = excess.size(2);
        let slopes =
            active.sum(&[1], false) - add_elements(active.sum(&[2], false), 1, labels, classes);
        (slopes / classes * reduction.share(grad.ravel().unsqueeze(1), slopes.size(0)))
            .reshape(&x.shape())
    }
);
