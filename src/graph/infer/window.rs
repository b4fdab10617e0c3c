use super::{Query, same_shape, same_size};
use crate::error::{Result, ensure};
use crate::graph::attributes::{Conv, Pool};
use crate::graph::{Dim, Fact, WindowAxis, WindowOp};
use crate::tensor::DType;

pub fn infer(query: &mut Query, op: &WindowOp) -> Result<Vec<Fact>> {
    let x = query.input_of_rank(0, 3)?;
    let pooled = |pool: &Pool| -> Result<Fact> {
        Ok(x.with_shape(result_shape(x, x.shape[1], &pool.axes(&x.shape[2..])?)))
    };
    let with_bias = |shape: Vec<Dim>| -> Result<Fact> {
        query.optional(2).map(|bias| same_shape(&bias.shape, &shape[1..2])).transpose()?;
        Ok(Fact::new(query.common_dtype(0..3)?, shape))
    };
    Ok(match op {
        WindowOp::GlobalAveragePool => {
            vec![x.with_shape([&x.shape[..2], &vec![1.into(); x.rank() - 2]].concat())]
        }
        WindowOp::Conv(conv) => {
            vec![with_bias(convolution_shape(conv, x, query.input_of_rank(1, 3)?)?)?]
        }
        WindowOp::ConvTranspose(transposed) => {
            let weights = &query.input_of_rank(1, 3)?.shape;
            check_weights(&transposed.conv, weights)?;
            same_size(x.shape[1], weights[0])?;
            let axes = transposed.axes(&x.shape[2..], &weights[2..])?;
            vec![with_bias(result_shape(x, weights[1] * transposed.conv.group, &axes))?]
        }
        WindowOp::MaxPool(max) => {
            let values = pooled(&max.pool)?;
            vec![values.like(), values.with_dtype(DType::I64)]
        }
        WindowOp::AveragePool(average) => vec![pooled(&average.pool)?],
    })
}

fn result_shape(x: &Fact, channels: Dim, axes: &[WindowAxis]) -> Vec<Dim> {
    [x.shape[0], channels].into_iter().chain(axes.iter().map(|axis| axis.output)).collect()
}

fn check_weights(conv: &Conv, weights: &[Dim]) -> Result<()> {
    let groups = conv.group;
    let splits_evenly = groups > 0 && weights[0].modulo(groups).equals(0) != Some(false);
    ensure!(splits_evenly, InvalidInput, "{} filters do not form {groups} groups", weights[0]);
    if !conv.window.kernel_shape.is_empty() {
        same_shape(&conv.window.kernel(), &weights[2..])?;
    }
    Ok(())
}

/// Both operands have at least three axes.
pub fn convolution_shape(conv: &Conv, x: &Fact, weights: &Fact) -> Result<Vec<Dim>> {
    let weights = &weights.shape;
    check_weights(conv, weights)?;
    same_size(x.shape[1], weights[1] * conv.group)?;
    Ok(result_shape(x, weights[0], &conv.window.axes(&x.shape[2..], &weights[2..])?))
}
