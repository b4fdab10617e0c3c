//! The strides that PyTorch gives a new tensor. A `.pt2` file records them, and TorchScript does
//! not.

use crate::lower::layout::{Layout, format_order};
use crate::lower::rules::is_elementwise;
use crate::lower::tensor::Tensor;

/// These keep the order of their first argument's axes in memory, as do the operators that end in
/// `_like`.
const COPIES: &str = "clone _to_copy to type_as chalf fill zero copy dropout alpha_dropout \
                      native_dropout flip fliplr flipud sort argsort msort slice_scatter";
/// The element-wise operators with one of these in their names give a contiguous result all the
/// same.
const CONTIGUOUS: &str = "softmax masked_fill log_sigmoid mvlgamma multigammaln";
/// The operators with one of these in their names give channels last for channels last.
const IMAGE_OPERATORS: &str = "conv pool batch_norm group_norm upsample";

/// The axes from outermost to innermost, sorted as TensorIterator does: the first operand that
/// tells two apart decides.
fn shared_order(operands: &[Tensor], rank: usize) -> Vec<usize> {
    let steps_of = |operand: &Tensor| -> Vec<(i64, i64)> {
        let own = operand.shape().into_iter().zip(operand.layout().strides);
        let own = own.map(|(size, stride)| (stride.hint().unwrap_or(0), size.hint().unwrap_or(2)));
        std::iter::repeat_n((0, 1), rank.saturating_sub(operand.shape().len())).chain(own).collect()
    };
    let operands: Vec<_> = operands.iter().map(steps_of).collect();
    let is_outside = |a: usize, b: usize| {
        let is_broadcast = |steps: &[(i64, i64)], axis: usize| {
            steps[axis].0 == 0
                || (steps[axis].1 == 1 && operands.iter().any(|other| other[axis].1 != 1))
        };
        let mut telling =
            operands.iter().filter(|steps| !is_broadcast(steps, a) && !is_broadcast(steps, b));
        telling
            .find(|steps| steps[a].0 != steps[b].0 || steps[a].1 > steps[b].1)
            .map(|steps| steps[a] > steps[b])
    };
    let mut inner_first: Vec<usize> = (0..rank).rev().collect();
    for mut moving in 1..rank {
        for place in (0..moving).rev() {
            match is_outside(inner_first[place], inner_first[moving]) {
                Some(true) => inner_first.swap(place, std::mem::replace(&mut moving, place)),
                Some(false) => break,
                None => {}
            }
        }
    }
    inner_first.into_iter().rev().collect()
}

/// `None` where the result is contiguous. `operator` is an entry of a rule's `lowers`.
fn result_order(
    operator: &str,
    operands: &[Tensor],
    format: Option<i64>,
    rank: usize,
) -> Option<Vec<usize>> {
    let is_contiguous =
        |x: &Tensor| x.layout().is_dense_in(&x.shape(), &Vec::from_iter(0..x.shape().len()));
    if format.is_some_and(|format| format != 1) || operands.iter().all(is_contiguous) {
        return format_order(format, rank);
    }
    let name = operator.split('.').next()?.rsplit("::").next()?;
    let is_among = |parts: &str| parts.split(' ').any(|part| name.contains(part));
    let is_channels_last = |x: &Tensor| x.layout().resembles_channels_last(&x.shape());
    if name.ends_with("_like") || COPIES.split(' ').any(|copy| copy == name) {
        Some(shared_order(operands.get(..1)?, rank))
    } else if is_elementwise(operator) && !is_among(CONTIGUOUS) {
        Some(shared_order(operands, rank))
    } else if name == "cat" {
        format_order(Some(2), rank).filter(|_| operands.iter().all(is_channels_last))
    } else {
        format_order(Some(2), rank)
            .filter(|_| is_among(IMAGE_OPERATORS) && operands.iter().any(is_channels_last))
    }
}

/// Lays out a result that has a storage of its own.
pub fn lay_out(result: &Tensor, operator: &str, operands: &[Tensor], format: Option<i64>) {
    let shape = result.shape();
    if let Some(order) = result_order(operator, operands, format, shape.len()) {
        result.clone().with_layout(Layout::dense(&shape, &order));
    }
}
