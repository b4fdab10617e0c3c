//! Pooling.

use super::convolution::{batched, per_axis};
use crate::lower::rules::prelude::*;

/// The number of spatial axes in a name such as `max_pool2d`.
pub fn spatial_rank(name: &str) -> i64 {
    name.chars().find_map(|letter| letter.to_digit(10)).unwrap_or(0).into()
}

rules!(
    #[lowers("aten::max_pool1d", "aten::max_pool2d", "aten::max_pool3d")]
    fn max_pool(x: Val, kernel_size: Vec<i64>, stride: Vec<i64>, padding: Vec<i64>, dilation: Vec<i64>, name: Called) -> Val {
        let spatial = spatial_rank(name);
        let attrs = attrs!(
            kernel_shape = per_axis(&kernel_size, spatial),
            strides = per_axis(if stride.is_empty() { &kernel_size } else { &stride }, spatial),
            pads = per_axis(&padding, spatial).repeat(2),
            dilations = per_axis(&dilation, spatial),
        );
        batched(x, spatial, |x| emit(Op::MaxPool, attrs, &[x]))
    }

    #[lowers("aten::adaptive_avg_pool1d", "aten::adaptive_avg_pool2d", "aten::adaptive_avg_pool3d")]
    fn adaptive_avg_pool(x: Val, output_size: Vec<Dim>, name: Called) -> Result<Val> {
        ensure!(output_size.iter().all(|&size| size == 1), Unsupported, "only an output size of 1 is supported");
        Ok(batched(x, spatial_rank(name), |x| x.unary(Op::GlobalAveragePool)))
    }
);
