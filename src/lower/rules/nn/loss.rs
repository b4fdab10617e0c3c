//! Losses that compare element by element, or vector by vector.

use std::f64::consts::TAU;

use super::distance::pairwise_distance;
use crate::lower::param::{Arguments, Param, Role};
use crate::lower::rules::pointwise::{activation::plain_softplus, arithmetic::xlogy};
use crate::lower::rules::prelude::*;

/// What keeps PyTorch's cosine and binary cross-entropy gradient from dividing by zero.
const TINY: f64 = 1e-12;

#[derive(Clone, Copy, PartialEq)]
pub enum Reduction {
    None,
    Mean,
    Sum,
}

impl Param for Reduction {
    type Bound = Reduction;
    const ROLE: Role = i64::ROLE;

    fn bind(value: Value, arguments: &Arguments) -> Result<Reduction> {
        let named = ["none", "mean", "sum"]
            .iter()
            .position(|name| matches!(&value, Value::Text(text) if &**text == *name));
        Ok(match named.map_or_else(|| i64::bind(value, arguments), |code| Ok(code as i64))? {
            0 => Reduction::None,
            1 => Reduction::Mean,
            2 => Reduction::Sum,
            other => bail!(Unsupported, "the reduction {other} is not supported"),
        })
    }
}

impl Reduction {
    pub fn of(self, losses: Val) -> Val {
        self.weighted(losses, losses.numel())
    }

    /// The mean divides by `total`.
    pub fn weighted(self, losses: Val, total: impl Operand) -> Val {
        if self == Reduction::None {
            losses
        } else {
            self.share(losses.sum(&losses.all_axes(), false), total)
        }
    }

    /// What each of `total` losses gets of the result's gradient.
    pub fn share(self, grad: Val, total: impl Operand) -> Val {
        if self == Reduction::Mean { grad / total } else { grad }
    }

    fn backward(self, grad: Val, slopes: Val) -> Val {
        slopes * self.share(grad, slopes.numel())
    }
}

pub fn times(x: Val, weight: Option<Val>) -> Val {
    weight.map_or(x, |weight| x * weight)
}

/// Quadratic up to `delta`, and linear beyond.
fn huber(differences: Val, delta: f64) -> Val {
    let size = differences.abs();
    size.less(delta).choose(size.square() * 0.5, (size - 0.5 * delta) * delta)
}

rules!(
    #[lowers("aten::mse_loss")]
    #[with(Float, Rounding)]
    fn mse_loss(x: Val, target: Val, reduction: Reduction) -> Val {
        reduction.of((x - target).square())
    }

    #[lowers("aten::mse_loss_backward")]
    #[with(Float)]
    fn mse_loss_backward(grad: Val, x: Val, target: Val, reduction: Reduction) -> Val {
        reduction.backward(grad, (x - target) * 2.0)
    }

    #[lowers("aten::l1_loss")]
    #[with(Common)]
    fn l1_loss(x: Parts, target: Parts, reduction: Reduction) -> Val {
        reduction.of(x.zip(target, |a, b| a - b).magnitude())
    }

    #[lowers("aten::smooth_l1_loss")]
    #[with(Float, Rounding)]
    fn smooth_l1_loss(x: Val, target: Val, reduction: Reduction, beta: f64) -> Val {
        reduction.of(if beta == 0.0 { (x - target).abs() } else { huber(x - target, beta) / beta })
    }

    #[lowers("aten::smooth_l1_loss_backward")]
    #[with(Float)]
    fn smooth_l1_loss_backward(
        grad: Val,
        x: Val,
        target: Val,
        reduction: Reduction,
        beta: f64,
    ) -> Val {
        reduction.backward(
            grad,
            if beta == 0.0 { (x - target).sign() } else { ((x - target) / beta).clip(-1, 1) },
        )
    }

    #[lowers("aten::huber_loss")]
    #[with(Float, Rounding)]
    fn huber_loss(x: Val, target: Val, reduction: Reduction, delta: f64) -> Val {
        reduction.of(huber(x - target, delta))
    }

    #[lowers("aten::huber_loss_backward")]
    #[with(Float)]
    fn huber_loss_backward(
        grad: Val,
        x: Val,
        target: Val,
        reduction: Reduction,
        delta: f64,
    ) -> Val {
        reduction.backward(grad, (x - target).clip(-delta, delta))
    }

    #[lowers("aten::soft_margin_loss")]
    fn soft_margin_loss(x: Val, target: Val, reduction: Reduction) -> Val {
        let wide = x.dtype().widened();
        let errors = -x.cast(wide) * target.cast(wide);
        // PyTorch stores the exponential in the input's dtype, where it may overflow.
        let overflows = errors.exp().cast(x.dtype()).cast(wide).is_inf();
        reduction.of(plain_softplus(errors).fill_where(overflows, f64::INFINITY)).cast(x.dtype())
    }

    #[lowers("aten::soft_margin_loss_backward")]
    #[with(Float)]
    fn soft_margin_loss_backward(grad: Val, x: Val, target: Val, reduction: Reduction) -> Val {
        reduction.backward(grad, -target / ((x * target).exp() + 1.0))
    }

    #[lowers("aten::binary_cross_entropy")]
    #[with(Float)]
    fn binary_cross_entropy(x: Val, target: Val, weight: Option<Val>, reduction: Reduction) -> Val {
        let [yes, no] = [x, 1.0 - x].map(|chance| chance.log().maximum(-100.0));
        reduction.of(times((target - 1.0) * no - target * yes, weight))
    }

    #[lowers("aten::binary_cross_entropy_backward")]
    #[with(Float)]
    fn binary_cross_entropy_backward(
        grad: Val,
        x: Val,
        target: Val,
        weight: Option<Val>,
        reduction: Reduction,
    ) -> Val {
        reduction.backward(grad, times((x - target) / (x * (1.0 - x)).maximum(TINY), weight))
    }

    #[lowers("aten::binary_cross_entropy_with_logits")]
    #[with(Float)]
    fn binary_cross_entropy_with_logits(
        x: Val,
        target: Val,
        weight: Option<Val>,
        pos_weight: Option<Val>,
        reduction: Reduction,
    ) -> Val {
        let surprise =
            times(plain_softplus(-x), pos_weight.map(|weight| (weight - 1.0) * target + 1.0));
        reduction.of(times((1.0 - target) * x + surprise, weight))
    }

    #[lowers("aten::kl_div")]
    #[with(Float)]
    fn kl_div(x: Val, target: Val, reduction: Reduction, log_target: bool) -> Val {
        reduction.of(if log_target {
            target.exp() * (target - x)
        } else {
            xlogy(target, target) - target * x
        })
    }

    #[lowers("aten::poisson_nll_loss")]
    #[with(Float)]
    fn poisson_nll_loss(
        x: Val,
        target: Val,
        log_input: bool,
        full: bool,
        eps: f64,
        reduction: Reduction,
    ) -> Val {
        let losses = if log_input { x.exp() - target * x } else { x - target * (x + eps).log() };
        let stirling = (target * target.log() - target + (target * TAU).log() * 0.5)
            .fill_where(target.less_equal(1), 0);
        reduction.of(if full { losses + stirling } else { losses })
    }

    #[lowers("aten::hinge_embedding_loss")]
    #[with(Float)]
    fn hinge_embedding_loss(x: Val, target: AsIs, margin: f64, reduction: Reduction) -> Val {
        let target = target.cast(x.dtype());
        reduction
            .of((margin - x).relu().fill_where(target.equal(1), 0)
                + x.fill_where(target.equal(-1), 0))
    }

    #[lowers("aten::margin_ranking_loss")]
    #[with(Float)]
    fn margin_ranking_loss(
        input1: Val,
        input2: Val,
        target: Val,
        margin: f64,
        reduction: Reduction,
    ) -> Val {
        reduction.of((margin - target * (input1 - input2)).relu())
    }

    #[lowers("aten::cosine_embedding_loss")]
    #[with(Float)]
    fn cosine_embedding_loss(
        input1: Val,
        input2: Val,
        target: AsIs,
        margin: f64,
        reduction: Reduction,
    ) -> Val {
        let (dot, target) =
            (|a: Val, b: Val| (a * b).sum(&[-1], false), target.cast(input1.dtype()));
        let cosine = dot(input1, input2)
            / ((dot(input1, input1) + TINY) * (dot(input2, input2) + TINY)).sqrt();
        reduction.of(target.equal(1).choose(1.0 - cosine, 0)
            + target.equal(-1).choose((cosine - margin).relu(), 0))
    }

    #[lowers("aten::triplet_margin_loss")]
    #[with(Float)]
    fn triplet_margin_loss(
        anchor: Val,
        positive: Val,
        negative: Val,
        margin: f64,
        p: f64,
        eps: f64,
        swap: bool,
        reduction: Reduction,
    ) -> Val {
        let distance = |a, b| pairwise_distance(a, b, p, eps, false);
        let apart = distance(anchor, negative);
        let apart = if swap { apart.minimum(distance(positive, negative)) } else { apart };
        reduction.of((distance(anchor, positive) + margin - apart).relu())
    }
);
