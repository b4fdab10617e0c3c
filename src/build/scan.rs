//! Scans, folds and searches that ONNX has no operator for, each in a logarithmic number of rounds.

use super::{Iteration, Loop, Operand, Val};
use crate::graph::Dim;
use crate::tensor::DType;

/// Joins an earlier run of elements with a later one. It must be associative.
pub type Combine<'a> = &'a dyn Fn(&[Val], &[Val]) -> Vec<Val>;

/// Up to this many rounds are written out, since a Loop would be no smaller.
const MAX_UNROLLED_ROUNDS: usize = 2;

/// Applies `round` as often as 1 must be doubled to reach `size`. The values may change size along
/// `varying`.
fn doubling(
    size: Dim,
    start: Vec<Val>,
    varying: Option<i64>,
    round: &dyn Fn(Vec<Val>) -> Vec<Val>,
) -> Vec<Val> {
    let powers: Vec<i64> = (0..40).map(|exponent| 1 << exponent).collect();
    let trips = match size.fixed().map(|size| powers.iter().filter(|&&power| power < size).count())
    {
        Some(count) if count <= MAX_UNROLLED_ROUNDS => {
            return (0..count).fold(start, |state, _| round(state));
        }
        Some(count) => (count as i64).to_val(DType::I64),
        None => Val::ints(&powers).less(size).cast(DType::I64).sum(&[0], false),
    };
    let varying =
        (0..start.len()).filter_map(|position| Some((position, varying? as usize))).collect();
    Loop { trips: Some(trips), carried: start, varying, ..Loop::default() }
        .build(|_, _, state| Iteration { carried: round(state), ..Iteration::default() })
}

/// The running results of `combine` along an axis of values that have one shape.
pub fn scan(values: &[Val], axis: i64, combine: Combine) -> Vec<Val> {
    let x = values[0];
    let count = values.len();
    let positions = Val::iota(x.size(axis));
    let mut state =
        doubling(x.size(axis), [values, &[positions.scalar(1)]].concat(), None, &|state| {
            let own = &state[..count];
            let distance = state[count];
            // The first positions count from the end, and what they find there is not used.
            let sources = positions - distance;
            let earlier: Vec<Val> = own.iter().map(|value| value.gather(axis, sources)).collect();
            let is_done = sources.less(0).align(x.axis(axis), x.rank());
            let joined = combine(&earlier, own)
                .into_iter()
                .zip(own)
                .map(|(joined, &own)| is_done.choose(own, joined));
            joined.chain([distance * 2]).collect()
        });
    state.truncate(count);
    state
}

/// Reduces an axis by a `combine` that is also commutative. `neutral` is the result for no
/// elements.
pub fn fold(values: &[Val], axis: i64, neutral: &[f64], combine: Combine) -> Vec<Val> {
    let (axis, size) = (values[0].axis(axis), values[0].size(axis));
    let padded = |values: &[Val], length: Dim| -> Vec<Val> {
        values
            .iter()
            .zip(neutral)
            .map(|(x, &neutral)| x.pad_axis(axis, 0, length - x.size(axis), neutral))
            .collect()
    };
    let halved = doubling(size, padded(values, size.at_least(1)), Some(axis), &|state| {
        let half = state[0].size(axis).ceil_div(2);
        let even = padded(&state, half * 2);
        let from =
            |start: Dim| even.iter().map(|x| x.narrow(axis, start, half)).collect::<Vec<_>>();
        combine(&from(0.into()), &from(half))
    });
    halved.into_iter().map(|x| x.select(axis, 0)).collect()
}

impl Val {
    /// Searches the last axis once for each element of `shape`, for the first place whose element
    /// is `is_beyond`. The other axes, if there are any, are those of `shape`. It halves as PyTorch
    /// does, so unsorted data agree too.
    pub fn bisect(self, shape: &[Dim], is_beyond: &dyn Fn(Val) -> Val) -> Val {
        let size = self.size(-1);
        let padded = self.pad_axis(-1, 0, 1, 0);
        let bounds = vec![Val::full(shape, 0, DType::I64), Val::full(shape, size, DType::I64)];
        doubling(size + 1, bounds, None, &|bounds| {
            let start = bounds[0];
            let end = bounds[1];
            let middle = (start + end) / 2;
            let found = if self.rank() == 1 {
                padded.gather(0, middle)
            } else {
                padded.gather_elements(-1, middle)
            };
            let goes_left = is_beyond(found) | start.equal(end);
            vec![goes_left.choose(start, middle + 1), goes_left.choose(middle, end)]
        })[0]
    }
}
