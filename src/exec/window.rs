//! The sliding window of a node, in the form that the kernels take.

use crate::error::{Result, ensure};
use crate::graph::{Dim, WindowAxis};
use crate::kernels::{Axis, Window};

/// Whether a tensor of this rank has one or two spatial axes. Kernels see one as an image of one
/// row.
pub fn is_planar(rank: usize) -> bool {
    matches!(rank, 3 | 4)
}

/// The axes of a window over an input whose spatial sizes are `sizes`.
pub fn kernel_axes(axes: &[WindowAxis], sizes: &[usize]) -> Result<Vec<Axis>> {
    let size =
        |dim: Dim| dim.fixed().and_then(|size| usize::try_from(size).ok()).unwrap_or(usize::MAX);
    let axis = |(axis, &input): (&WindowAxis, &usize)| Axis {
        input,
        output: size(axis.output),
        kernel: size(axis.kernel),
        stride: axis.stride as usize,
        dilation: axis.dilation as usize,
        pad: size(axis.pad_before),
    };
    let axes: Vec<Axis> = axes.iter().zip(sizes).map(axis).collect();
    let fits = axes.iter().all(|axis| axis.span() < usize::MAX);
    ensure!(fits, Limit, "the padded input is too large. Use a smaller input");
    Ok(axes)
}

/// The window over an input that has one or two spatial sizes.
pub fn planar_window(axes: &[WindowAxis], sizes: &[usize]) -> Result<Window> {
    let mut axes = kernel_axes(axes, sizes)?;
    let single = Axis { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, pad: 0 };
    Ok(Window { x: axes.pop().unwrap_or(single), y: axes.pop().unwrap_or(single) })
}
