//! Connectionist temporal classification. A path moves through a sample's labels, with a blank
//! around each.

use super::loss::Reduction;
use super::taps::{add_elements, column};
use crate::build::{Iteration, Loop};
use crate::lower::param::parts_of;
use crate::lower::rules::prelude::*;
use crate::lower::rules::reduce::reduction::logsumexp;

const NEVER: f64 = f64::NEG_INFINITY;

/// A tensor or a list of integers, as a column.
fn lengths_of(value: &Value) -> Result<Val> {
    let parts =
        value.leaves().into_iter().map(|leaf| Ok(parts_of(leaf)?.re.cast(DType::I64).ravel()));
    Ok(Val::concat(&parts.collect::<Result<Vec<_>>>()?, 0).unsqueeze(1))
}

struct Lattice {
    /// The class of each state of each sample.
    classes: Val,
    /// The log chance of each state of each sample at each time.
    emissions: Val,
    input_lengths: Val,
    target_lengths: Val,
}

impl Lattice {
    fn new(
        log_probs: Val,
        targets: Val,
        input_lengths: &Value,
        target_lengths: &Value,
        blank: i64,
    ) -> Result<Lattice> {
        let input_lengths = lengths_of(input_lengths)?;
        let target_lengths = lengths_of(target_lengths)?;
        let states = Val::iota(target_lengths.amax(&[0, 1], false).item_as_size() * 2 + 1);
        let starts = match targets.rank() {
            2 => column(targets.size(0)) * targets.size(1),
            _ => target_lengths.cumsum(0) - target_lengths,
        };
        let is_label = states.modulo(2).equal(1) & states.less(target_lengths * 2);
        let labels = targets.cast(DType::I64).ravel().pad_axis(0, 1, 0, blank);
        let classes = labels.gather(0, is_label.choose(starts + states / 2 + 1, 0));
        let emissions = log_probs
            .gather_elements(2, classes.expand(&log_probs.shape_with(2, &[states.size(0)])));
        Ok(Lattice { classes, emissions, input_lengths, target_lengths })
    }

    /// The log chance of all paths to each state, from the start or from the end: after the last
    /// step, and at each time.
    fn paths(&self, from_end: bool) -> (Val, Val) {
        let steps = self.emissions.size(0);
        let count = self.classes.size(1);
        let states = self.classes.positions(1);
        let shifted = |x: Val, by: i64, fill: f64| match from_end {
            true => x.pad_axis(1, 0, by, fill).narrow(1, by, count),
            false => x.pad_axis(1, by, 0, fill).narrow(1, 0, count),
        };
        let may_skip = shifted(self.classes, 2, -1.0).not_equal(self.classes);
        let origin = states.equal(self.target_lengths * if from_end { 2 } else { 0 });
        let start = origin.choose(self.emissions.scalar(0), NEVER).expand(&self.classes.shape());
        let results =
            Loop { trips: Some(steps.to_val(DType::I64)), carried: vec![start], ..Loop::default() }
                .build(|round, _, carried| {
                    let time = if from_end { -round + (steps - 1) } else { round };
                    let old = carried[0];
                    let sources = [
                        old,
                        shifted(old, 1, NEVER),
                        may_skip.choose(shifted(old, 2, NEVER), NEVER),
                    ];
                    let new = logsumexp(Val::stack(&sources, 0), vec![0], false)
                        + self.emissions.gather(0, time);
                    let new = time.less(self.input_lengths).choose(new, old);
                    Iteration { carried: vec![new], scanned: vec![new], condition: None }
                });
        let all = results.last().copied().unwrap_or(start);
        (results[0], if from_end { all.flip(0) } else { all })
    }

    /// The loss of each sample, and the paths from the start.
    fn forward(&self) -> (Val, Val) {
        let ((last, all), behind) =
            (self.paths(false), self.target_lengths * 2 - self.classes.positions(1));
        (
            -logsumexp((behind.equal(0) | behind.equal(1)).choose(last, NEVER), vec![1], false),
            all.swap_axes(0, 1),
        )
    }
}

rules!(
    #[lowers("aten::_ctc_loss")]
    #[with(Common)]
    fn ctc_paths(
        log_probs: Val,
        targets: AsIs,
        input_lengths: Value,
        target_lengths: Value,
        blank: i64,
        _zero_infinity: bool,
    ) -> Result<(Val, Val)> {
        Ok(Lattice::new(log_probs, targets, &input_lengths, &target_lengths, blank)?.forward())
    }

    #[lowers("aten::ctc_loss")]
    #[with(Common)]
    fn ctc_loss(
        log_probs: Val,
        targets: AsIs,
        input_lengths: Value,
        target_lengths: Value,
        blank: i64,
        reduction: Reduction,
        zero_infinity: bool,
    ) -> Result<Val> {
        let is_single = log_probs.rank() == 2;
        let lattice = Lattice::new(
            if is_single { log_probs.unsqueeze(1) } else { log_probs },
            targets,
            &input_lengths,
            &target_lengths,
            blank,
        )?;
        let losses = lattice.forward().0;
        let losses =
            if zero_infinity { losses.fill_where(losses.equal(f64::INFINITY), 0) } else { losses };
        let losses = reduction
            .share(losses, lattice.target_lengths.squeeze(1).maximum(1).cast(losses.dtype()));
        Ok(reduction.of(if is_single { losses.squeeze(0) } else { losses }))
    }

    #[lowers("aten::_ctc_loss_backward")]
    #[with(Common)]
    fn ctc_loss_backward(
        grad: Val,
        log_probs: Val,
        targets: AsIs,
        input_lengths: Value,
        target_lengths: Value,
        neg_log_likelihood: Val,
        log_alpha: Val,
        blank: i64,
        zero_infinity: bool,
    ) -> Result<Val> {
        let lattice = Lattice::new(log_probs, targets, &input_lengths, &target_lengths, blank)?;
        let losses = neg_log_likelihood.unsqueeze(1);
        let through = log_alpha.swap_axes(0, 1) + lattice.paths(true).1;
        let visits = (through + losses - lattice.emissions).exp();
        let visits =
            add_elements(visits, 2, lattice.classes.expand(&visits.shape()), log_probs.size(2));
        let is_impossible = losses.equal(f64::INFINITY);
        let slopes = (log_probs.exp() - visits)
            .fill_where(is_impossible, if zero_infinity { 0.0 } else { f64::NAN });
        Ok(log_probs.positions(0).less(lattice.input_lengths).choose(slopes * grad.unsqueeze(1), 0))
    }
);
