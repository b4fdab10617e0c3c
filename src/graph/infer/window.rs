use super::{Query, same_shape, same_size};
use crate::error::{Result, ensure};
use crate::graph::{Dim, Fact, Op, kernel_shape, transposed_window_axes, window_axes};
use crate::tensor::DType;

pub fn infer(query: &mut Query) -> Result<Vec<Fact>> {
    let x = query.input_of_rank(0, 3)?;
    let (batch, channels, spatial) = (x.shape[0], x.shape[1], &x.shape[2..]);
    let declared_kernel = kernel_shape(query.attrs);
    let result = |channels: Dim, kernel: &[Dim]| -> Result<Fact> {
        let axes = if query.op == Op::ConvTranspose { transposed_window_axes } else { window_axes };
        let sizes = axes(query.attrs, spatial, kernel)?.into_iter().map(|axis| axis.output);
        Ok(x.with_shape([batch, channels].into_iter().chain(sizes).collect()))
    };
    Ok(match query.op {
        Op::GlobalAveragePool => {
            vec![x.with_shape([vec![batch, channels], vec![1.into(); spatial.len()]].concat())]
        }
        Op::Conv | Op::ConvTranspose => {
            query.common_dtype(0..3)?;
            let (weight, groups) = (&query.input_of_rank(1, 3)?.shape, query.attrs.int("group"));
            let splits_evenly = groups > 0 && weight[0].modulo(groups).equals(0) != Some(false);
            ensure!(
                splits_evenly,
                InvalidInput,
                "{} filters do not form {groups} groups",
                weight[0]
            );
            let (taken, given) = if query.op == Op::Conv {
                (weight[1] * groups, weight[0])
            } else {
                (weight[0], weight[1] * groups)
            };
            same_size(channels, taken)?;
            query.optional(2).map(|bias| same_shape(&bias.shape, &[given])).transpose()?;
            (!declared_kernel.is_empty())
                .then(|| same_shape(&declared_kernel, &weight[2..]))
                .transpose()?;
            vec![result(given, &weight[2..])?]
        }
        Op::MaxPool => {
            let values = result(channels, &declared_kernel)?;
            vec![values.like(), values.with_dtype(DType::I64)]
        }
        _ => vec![result(channels, &declared_kernel)?],
    })
}
