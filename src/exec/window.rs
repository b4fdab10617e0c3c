//! The sliding window of a node, in the form that the kernels take.

use crate::error::{Result, ensure};
use crate::graph::{Dim, WindowAxis};
use crate::kernels::{Axis, Window};

/// Whether a tensor of this rank has one or two spatial axes. Kernels see one as an image of one
/// row.
pub fn is_planar(rank: usize) -> bool {
    matches!(rank, 3 | 4)
}

/// The window over an input whose one or two spatial sizes are `sizes`.
pub fn planar_window(axes: &[WindowAxis], sizes: &[usize]) -> Result<Window> {
    let size =
        |dim: Dim| dim.fixed().and_then(|size| usize::try_from(size).ok()).unwrap_or(usize::MAX);
    let mut axes = axes.iter().zip(sizes).rev().map(|(axis, &input)| Axis {
        input,
        output: size(axis.output),
        kernel: size(axis.kernel),
        stride: axis.stride as usize,
        dilation: axis.dilation as usize,
        pad: size(axis.pad_before),
    });
    let single = Axis { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, pad: 0 };
    let window = Window { x: axes.next().unwrap_or(single), y: axes.next().unwrap_or(single) };
    let fits = window.x.span().max(window.y.span()) < usize::MAX;
    ensure!(fits, Limit, "the padded input is too large. Use a smaller input");
    Ok(window)
}
