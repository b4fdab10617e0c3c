//! Reductions over consecutive runs of an axis.

use super::search::insertion_places;
use crate::lower::rules::arrange::scatter::scatter_reduce;
use crate::lower::rules::prelude::*;

struct Segments {
    axis: i64,
    count: Dim,
    /// For each element of the data, its segment counted from 1. Those before and after all
    /// segments get one each.
    slots: Val,
}

impl Segments {
    fn new(data: Val, axis: i64, lengths: Option<Val>, offsets: Option<Val>) -> Result<Segments> {
        let from_lengths = || Some(lengths?.cast(DType::I64).cumsum(-1).pad_axis(-1, 1, 0, 0));
        let Some(offsets) = offsets.map(|offsets| offsets.cast(DType::I64)).or_else(from_lengths)
        else {
            bail!(Unsupported, "it needs lengths or offsets");
        };
        let positions = Val::iota(data.size(axis)).expand(&data.sizes_before(axis + 1));
        let slots = insertion_places(offsets, positions, true)
            .unsqueeze_axes(&(axis + 1..data.rank()).collect::<Vec<_>>());
        Ok(Segments { axis, count: offsets.size(-1) - 1, slots: slots.expand(&data.shape()) })
    }

    fn reduce(&self, data: Val, reduction: &str, initial: Val) -> Result<Val> {
        let start = initial.expand(&data.shape_with(self.axis, &[self.count + 2]));
        Ok(scatter_reduce(start, self.axis, self.slots, data, reduction.into(), true)?
            .narrow(self.axis, 1, self.count))
    }

    fn sum(&self, data: Val) -> Result<Val> {
        self.reduce(data, "sum", data.scalar(0.0))
    }

    /// Gives each element the value of its segment.
    fn spread(&self, values: Val) -> Val {
        values.pad_axis(self.axis, 1, 1, 0.0).gather_elements(self.axis, self.slots)
    }
}

rules!(
    #[lowers("aten::segment_reduce")]
    #[with(Common)]
    fn segment_reduce(
        data: Val,
        reduce: Text,
        lengths: Option<AsIs>,
        offsets: Option<AsIs>,
        axis: Axis,
        _unsafe: bool,
        initial: Option<Scalar>,
    ) -> Result<Val> {
        let segments = Segments::new(data, axis, lengths, offsets)?;
        let (reduction, neutral) = match &*reduce {
            "max" | "amax" => ("amax", f64::NEG_INFINITY),
            "min" | "amin" => ("amin", f64::INFINITY),
            "prod" => ("prod", 1.0),
            "mean" => ("sum", 0.0),
            other => (other, 0.0),
        };
        let result = segments.reduce(
            data,
            reduction,
            data.scalar(initial.unwrap_or(Scalar::Float(neutral))),
        )?;
        if &*reduce != "mean" {
            return Ok(result);
        }
        let lengths = segments.sum(data.full_like(1.0))?;
        Ok(result / if initial.is_some() { lengths.maximum(1.0) } else { lengths })
    }

    #[lowers("aten::_segment_reduce_backward")]
    #[with(Common)]
    fn segment_reduce_backward(
        grad: Val,
        output: Val,
        data: Val,
        reduce: Text,
        lengths: Option<AsIs>,
        offsets: Option<AsIs>,
        axis: Axis,
        initial: Option<Scalar>,
    ) -> Result<Val> {
        let segments = Segments::new(data, axis, lengths, offsets)?;
        let count = |flags: Val| segments.sum(flags.cast(data.dtype()));
        let own_grad = segments.spread(grad);
        let own_output = segments.spread(output);
        Ok(match &*reduce {
            "sum" => own_grad,
            "mean" => segments.spread(grad / count(data.full_like(1.0))?),
            "prod" => {
                // An element that cannot be divided out gets the product of the others.
                let is_stuck = data.equal(0.0) | data.is_nan();
                let rest = segments.reduce(
                    data.fill_where(is_stuck, 1.0),
                    "prod",
                    data.scalar(initial.unwrap_or(Scalar::Float(1.0))),
                )?;
                let among_others = |flags: Val| {
                    count(flags)
                        .map(|count| segments.spread(count).greater(flags.cast(data.dtype())))
                };
                let others = segments
                    .spread(rest)
                    .fill_where(among_others(data.equal(0.0))?, 0.0)
                    .fill_where(among_others(data.is_nan())?, f64::NAN);
                own_grad * is_stuck.choose(others, own_output / data)
            }
            "max" | "amax" | "min" | "amin" => {
                // PyTorch shares a gradient among equal elements only if it is positive.
                let is_extreme = data.equal(own_output) | data.is_nan();
                is_extreme.choose(
                    segments.spread(grad.greater(0.0).choose(grad / count(is_extreme)?, grad)),
                    0.0,
                )
            }
            other => bail!(Unsupported, "the reduction {other:?} is not supported"),
        })
    }
);
