//! Convolutions.

use crate::lower::rules::prelude::*;

/// One value per spatial axis. PyTorch lets a single value stand for all.
pub fn per_axis<T: Copy>(values: &[T], count: i64) -> Vec<T> {
    if let [only] = *values { vec![only; count.max(0) as usize] } else { values.to_vec() }
}

/// Runs `operator` on `x` with a batch axis, where `x` lacks one in front of its channels and `spatial` axes.
pub fn batched(x: Val, spatial: i64, operator: impl FnOnce(Val) -> Val) -> Val {
    if x.rank() == spatial + 1 { operator(x.unsqueeze(0)).squeeze(0) } else { operator(x) }
}

/// `pads` are those before each axis, then those after.
fn convolve(x: Val, weight: Val, bias: Option<Val>, stride: &[i64], pads: Vec<i64>, dilation: &[i64], groups: i64) -> Val {
    let spatial = weight.rank() - 2;
    let attrs = attrs!(strides = per_axis(stride, spatial), pads = pads, dilations = per_axis(dilation, spatial), group = groups);
    batched(x, spatial, |x| emit_many(Op::Conv, attrs, &[Some(x), Some(weight), bias], 1)[0])
}

rules!(
    #[lowers("aten::conv1d.default", "aten::conv2d.default", "aten::conv3d.default")]
    #[with(Same)]
    fn conv(x: Val, weight: Val, bias: Option<Val>, stride: Vec<i64>, padding: Vec<i64>, dilation: Vec<i64>, groups: i64) -> Val {
        convolve(x, weight, bias, &stride, per_axis(&padding, weight.rank() - 2).repeat(2), &dilation, groups)
    }

    #[lowers("aten::conv1d.padding", "aten::conv2d.padding", "aten::conv3d.padding")]
    #[with(Same)]
    fn conv_padded(x: Val, weight: Val, bias: Option<Val>, stride: Vec<i64>, padding: Text, dilation: Vec<i64>, groups: i64) -> Result<Val> {
        let mut totals = Vec::new();
        for (size, dilation) in weight.sizes_from(2).into_iter().zip(per_axis(&dilation, weight.rank() - 2)) {
            totals.push(match (&*padding, ((size - 1) * dilation).fixed()) {
                ("valid", _) => 0,
                ("same", Some(total)) => total,
                _ => bail!(Unsupported, "the padding {padding:?} is not supported for a kernel of size {size}"),
            });
        }
        let pads = totals.iter().map(|total| total / 2).chain(totals.iter().map(|total| total - total / 2)).collect();
        Ok(convolve(x, weight, bias, &stride, pads, &dilation, groups))
    }
);
