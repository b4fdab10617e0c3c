//! The geometry of a sliding window, which convolution and pooling share.

use super::{Attrs, Dim};
use crate::error::{Result, ensure};

/// Keeps every product of a window's numbers far inside an `i64`.
const MAX_EXTENT: i64 = 1 << 24;

#[derive(Clone, Copy, Debug)]
pub struct WindowAxis {
    pub kernel: Dim,
    pub stride: i64,
    pub dilation: i64,
    pub pad_before: Dim,
    pub pad_after: Dim,
    /// How many places the window takes.
    pub output: Dim,
}

impl WindowAxis {
    /// How far the last window reaches beyond an input of this size.
    pub fn overhang(&self, size: Dim) -> Dim {
        ((self.output - 1) * self.stride + (self.kernel - 1) * self.dilation + 1
            - size
            - self.pad_before)
            .at_least(0)
    }
}

/// An attribute of `count` numbers, each of which is `least` if it is left out.
fn list(attrs: &Attrs, name: &str, count: usize, least: i64) -> Result<Vec<i64>> {
    let values = attrs.ints(name);
    let valid =
        values.len() == count && values.iter().all(|value| (least..=MAX_EXTENT).contains(value));
    ensure!(
        valid || values.is_empty(),
        InvalidInput,
        "{name} must be {count} numbers from {least} on, not {values:?}"
    );
    Ok(if valid { values.to_vec() } else { vec![least; count] })
}

/// Resolves `strides`, `dilations`, `pads`, `auto_pad` and `ceil_mode` for each spatial axis.
pub fn window_axes(attrs: &Attrs, input: &[Dim], kernel: &[Dim]) -> Result<Vec<WindowAxis>> {
    let rank = input.len();
    ensure!(
        kernel.len() == rank,
        InvalidInput,
        "a window of {kernel:?} does not suit the spatial sizes {input:?}"
    );
    let list = |name, count, least| list(attrs, name, count, least);
    let (strides, dilations, pads) =
        (list("strides", rank, 1)?, list("dilations", rank, 1)?, list("pads", 2 * rank, 0)?);
    let axis = |axis: usize| {
        let (size, kernel, stride, dilation) =
            (input[axis], kernel[axis], strides[axis], dilations[axis]);
        let usable = kernel.fixed().is_none_or(|kernel| (1..=MAX_EXTENT).contains(&kernel));
        ensure!(usable, InvalidInput, "a window cannot have a size of {kernel}");
        let span = (kernel - 1) * dilation + 1;
        let (pad_before, pad_after, output) = match attrs.text("auto_pad") {
            mode @ ("SAME_UPPER" | "SAME_LOWER") => {
                let output = size.ceil_div(stride);
                let total = ((output - 1) * stride + span - size).at_least(0);
                let before =
                    if mode == "SAME_UPPER" { total.floor_div(2) } else { total.ceil_div(2) };
                (before, total - before, output)
            }
            mode => {
                let (before, after) =
                    if mode == "VALID" { (0, 0) } else { (pads[axis], pads[rank + axis]) };
                let room = size + before + after - span;
                let output = if attrs.flag("ceil_mode") {
                    // A window that would start in the trailing padding is left out.
                    (room.ceil_div(stride) + 1).at_most((size + before).ceil_div(stride))
                } else {
                    room.floor_div(stride) + 1
                };
                (before.into(), after.into(), output)
            }
        };
        let fits = output.is_at_least(1) != Some(false);
        ensure!(
            fits,
            InvalidInput,
            "a window that spans {span} does not fit a padded size of {size}"
        );
        Ok(WindowAxis { kernel, stride, dilation, pad_before, pad_after, output })
    };
    (0..rank).map(axis).collect()
}

pub fn kernel_shape(attrs: &Attrs) -> Vec<Dim> {
    attrs.ints("kernel_shape").iter().map(|&size| size.into()).collect()
}

/// As `window_axes`, for a pool, whose attributes hold its kernel.
pub fn pool_axes(attrs: &Attrs, input: &[Dim]) -> Result<Vec<WindowAxis>> {
    window_axes(attrs, input, &kernel_shape(attrs))
}

/// As `window_axes`, for ConvTranspose. Its pads are cut off the output, and `output` is the size
/// that remains.
pub fn transposed_window_axes(
    attrs: &Attrs,
    input: &[Dim],
    kernel: &[Dim],
) -> Result<Vec<WindowAxis>> {
    let rank = input.len();
    ensure!(
        kernel.len() == rank,
        InvalidInput,
        "a window of {kernel:?} does not suit the spatial sizes {input:?}"
    );
    let list = |name, count, least| list(attrs, name, count, least);
    let (strides, dilations) = (list("strides", rank, 1)?, list("dilations", rank, 1)?);
    let (pads, extra) = (list("pads", 2 * rank, 0)?, list("output_padding", rank, 0)?);
    let (stated, mode) = (list("output_shape", rank, 0)?, attrs.text("auto_pad"));
    let axis = |axis: usize| {
        let (size, kernel, stride, dilation) =
            (input[axis], kernel[axis], strides[axis], dilations[axis]);
        let full = (size - 1) * stride + (kernel - 1) * dilation + 1 + extra[axis];
        let ending_at = |output: Dim| {
            let total = (full - output).at_least(0);
            (if mode == "SAME_UPPER" { total.floor_div(2) } else { total.ceil_div(2) }, output)
        };
        let (pad_before, output) = match mode {
            _ if !attrs.ints("output_shape").is_empty() => ending_at(stated[axis].into()),
            "SAME_UPPER" | "SAME_LOWER" => ending_at(size * stride),
            "VALID" => (0.into(), full),
            _ => (pads[axis].into(), full - pads[axis] - pads[rank + axis]),
        };
        WindowAxis {
            kernel,
            stride,
            dilation,
            pad_before,
            pad_after: full - pad_before - output,
            output,
        }
    };
    Ok((0..rank).map(axis).collect())
}
