//! Softmax, its logarithm and their gradients.

use crate::lower::rules::prelude::*;

/// Only a GPU takes the option, and its result is float32 where the rules would give float16.
fn refuse_widening(half_to_float: bool) -> Result<()> {
    ensure!(
        !half_to_float,
        Unsupported,
        "half_to_float is not supported. Export the model on a CPU"
    );
    Ok(())
}

rules!(
    #[lowers("aten::softmax", "aten::_softmax", "aten::special_softmax")]
    #[with(Float, Vector)]
    fn softmax(x: Val, dim: Axis, half_to_float: bool) -> Result<Val> {
        refuse_widening(half_to_float).map(|()| x.softmax(dim))
    }

    #[lowers("aten::log_softmax", "aten::_log_softmax", "aten::special_log_softmax")]
    #[with(Float, Vector)]
    fn log_softmax(x: Val, dim: Axis, half_to_float: bool) -> Result<Val> {
        refuse_widening(half_to_float).map(|()| x.log_softmax(dim))
    }

    /// Gives zeros for a row that is masked out whole.
    #[lowers("aten::_safe_softmax")]
    #[with(Float, Vector)]
    pub fn safe_softmax(x: Val, dim: Axis) -> Val {
        x.softmax(dim).fill_where(x.equal(f64::NEG_INFINITY).all(&[dim], true), 0.0)
    }

    /// The mask is true where an element is left out. Types 0 and 1 are attention's, by position
    /// and by key.
    #[lowers("aten::_masked_softmax")]
    #[with(Float, Vector)]
    pub fn masked_softmax(x: Val, mask: AsIs, dim: Option<Axis>, mask_type: Option<i64>) -> Val {
        let mask = if mask_type == Some(1) && mask.rank() == 2 && x.rank() == 4 {
            mask.unsqueeze_axes(&[1, 2])
        } else {
            mask
        };
        x.fill_where(mask, f64::NEG_INFINITY).softmax(dim.unwrap_or(-1))
    }

    #[lowers("aten::_softmax_backward_data")]
    #[with(Float, Vector)]
    fn softmax_backward(grad_output: Val, output: Val, dim: Axis, input_dtype: DType) -> Val {
        (output * (grad_output - (grad_output * output).sum(&[dim], true))).cast(input_dtype)
    }

    #[lowers("aten::_log_softmax_backward_data")]
    #[with(Float, Vector)]
    fn log_softmax_backward(grad_output: Val, output: Val, dim: Axis, input_dtype: DType) -> Val {
        (grad_output - output.exp() * grad_output.sum(&[dim], true)).cast(input_dtype)
    }
);
