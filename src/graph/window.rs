//! The geometry of a sliding window, which convolution and pooling share.

use super::Dim;
use super::attributes::{AutoPad, ConvTranspose, Pool, Sliding};
use crate::error::{Result, ensure};

/// This keeps every product of a window's numbers far inside an `i64`.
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
        let span = (self.kernel - 1) * self.dilation + 1;
        ((self.output - 1) * self.stride + span - size - self.pad_before).at_least(0)
    }
}

/// An attribute of `count` numbers, each of which is `least` if it is left out.
fn list(name: &str, values: &[i64], count: usize, least: i64) -> Result<Vec<i64>> {
    let valid =
        values.len() == count && values.iter().all(|value| (least..=MAX_EXTENT).contains(value));
    ensure!(
        valid || values.is_empty(),
        InvalidInput,
        "{name} must be {count} numbers from {least} on, not {values:?}"
    );
    Ok(if valid { values.to_vec() } else { vec![least; count] })
}

impl Sliding {
    /// The `kernel_shape` attribute.
    pub fn kernel(&self) -> Vec<Dim> {
        self.kernel_shape.iter().map(|&size| size.into()).collect()
    }

    /// The axes as the attributes state them, with an output as large as the input.
    fn stated_axes(&self, input: &[Dim], kernel: &[Dim]) -> Result<Vec<WindowAxis>> {
        let rank = input.len();
        ensure!(
            kernel.len() == rank,
            InvalidInput,
            "a window of {kernel:?} does not suit the spatial sizes {input:?}"
        );
        let strides = list("strides", &self.strides, rank, 1)?;
        let dilations = list("dilations", &self.dilations, rank, 1)?;
        let mut pads = list("pads", &self.pads, 2 * rank, 0)?;
        if self.auto_pad == AutoPad::Valid {
            pads.fill(0);
        }
        let axis = |axis: usize| WindowAxis {
            kernel: kernel[axis],
            stride: strides[axis],
            dilation: dilations[axis],
            pad_before: pads[axis].into(),
            pad_after: pads[rank + axis].into(),
            output: input[axis],
        };
        Ok((0..rank).map(axis).collect())
    }

    /// Resolves the attributes for each spatial axis of a convolution.
    pub fn axes(&self, input: &[Dim], kernel: &[Dim]) -> Result<Vec<WindowAxis>> {
        self.resolve(input, kernel, false)
    }

    fn resolve(&self, input: &[Dim], kernel: &[Dim], ceil_mode: bool) -> Result<Vec<WindowAxis>> {
        let mut axes = self.stated_axes(input, kernel)?;
        for (axis, &size) in axes.iter_mut().zip(input) {
            let WindowAxis { kernel, stride, dilation, .. } = *axis;
            let usable = kernel.fixed().is_none_or(|kernel| (1..=MAX_EXTENT).contains(&kernel));
            ensure!(usable, InvalidInput, "a window cannot have a size of {kernel}");
            let span = (kernel - 1) * dilation + 1;
            match self.auto_pad {
                AutoPad::SameUpper | AutoPad::SameLower => {
                    axis.output = size.ceil_div(stride);
                    let total = ((axis.output - 1) * stride + span - size).at_least(0);
                    axis.pad_before = self.share_before(total);
                    axis.pad_after = total - axis.pad_before;
                }
                AutoPad::NotSet | AutoPad::Valid => {
                    let room = size + axis.pad_before + axis.pad_after - span;
                    axis.output = if ceil_mode {
                        // A window that would start in the trailing padding is left out.
                        let starts = (size + axis.pad_before).ceil_div(stride);
                        (room.ceil_div(stride) + 1).at_most(starts)
                    } else {
                        room.floor_div(stride) + 1
                    };
                }
            }
            ensure!(
                axis.output.is_at_least(1) != Some(false),
                InvalidInput,
                "a window that spans {span} does not fit a padded size of {size}"
            );
        }
        Ok(axes)
    }

    /// How much of an automatic padding goes before the input.
    fn share_before(&self, total: Dim) -> Dim {
        if self.auto_pad == AutoPad::SameUpper { total.floor_div(2) } else { total.ceil_div(2) }
    }
}

impl Pool {
    /// As `Sliding::axes`, with the kernel that the attributes hold.
    pub fn axes(&self, input: &[Dim]) -> Result<Vec<WindowAxis>> {
        self.window.resolve(input, &self.window.kernel(), self.ceil_mode)
    }
}

impl ConvTranspose {
    /// As `Sliding::axes`. The pads are cut off the output, and `output` is the size that remains.
    pub fn axes(&self, input: &[Dim], kernel: &[Dim]) -> Result<Vec<WindowAxis>> {
        let window = &self.conv.window;
        let mut axes = window.stated_axes(input, kernel)?;
        let extra = list("output_padding", &self.output_padding, input.len(), 0)?;
        let stated = list("output_shape", &self.output_shape, input.len(), 0)?;
        for (position, axis) in axes.iter_mut().enumerate() {
            let span = (axis.kernel - 1) * axis.dilation + 1;
            let full = (input[position] - 1) * axis.stride + span + extra[position];
            let wanted = match window.auto_pad {
                _ if !self.output_shape.is_empty() => Some(stated[position].into()),
                AutoPad::SameUpper | AutoPad::SameLower => Some(input[position] * axis.stride),
                AutoPad::NotSet | AutoPad::Valid => None,
            };
            if let Some(output) = wanted {
                axis.pad_before = window.share_before((full - output).at_least(0));
                axis.pad_after = full - axis.pad_before - output;
            }
            axis.output = wanted.unwrap_or(full - axis.pad_before - axis.pad_after);
        }
        Ok(axes)
    }
}
