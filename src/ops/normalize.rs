use super::{Call, around};
use crate::error::Result;
use crate::graph::NormalizeOp;
use crate::graph::attributes::LayerNorm;
use crate::tensor::{DType, Tensor};

pub fn compute(call: &Call, op: &NormalizeOp) -> Result<Vec<Tensor>> {
    let mut x = call.input(0)?.copied_as(DType::F64)?;
    let statistics = match op {
        NormalizeOp::BatchNormalization(norm) => {
            batch_norm(call, norm.epsilon, &mut x).map(|()| Vec::new())?
        }
        NormalizeOp::InstanceNormalization(norm) => {
            instance_norm(call, norm.epsilon, &mut x).map(|()| Vec::new())?
        }
        NormalizeOp::LayerNormalization(norm) => layer_norm(call, norm, &mut x)?,
        NormalizeOp::Softmax(along) | NormalizeOp::LogSoftmax(along) => {
            softmax(&mut x, call.axis(along.axis)?, matches!(op, NormalizeOp::LogSoftmax(_)));
            Vec::new()
        }
    };
    Ok([vec![x], statistics].concat())
}

fn softmax(x: &mut Tensor, axis: usize, is_logarithm: bool) {
    let (_, size, inner) = around(x.dims(), axis);
    for block in x.as_mut_slice::<f64>().chunks_mut(size * inner) {
        for lane in 0..inner {
            let values = || block[lane..].iter().copied().step_by(inner);
            let peak = values().fold(f64::NEG_INFINITY, f64::max);
            let log_sum = libm::log(values().map(|value| libm::exp(value - peak)).sum());
            for value in block[lane..].iter_mut().step_by(inner) {
                let logarithm = *value - peak - log_sum;
                *value = if is_logarithm { logarithm } else { libm::exp(logarithm) };
            }
        }
    }
}

fn batch_norm(call: &Call, epsilon: f32, x: &mut Tensor) -> Result<()> {
    let (_, channels, inner) = around(x.dims(), 1);
    let [scale, bias, mean, variance] =
        [1, 2, 3, 4].map(|position| call.input(position)?.cast(DType::F64));
    let parameters = [scale?, bias?, mean?, variance?];
    let [scale, bias, mean, variance] = parameters.each_ref().map(Tensor::as_slice::<f64>);
    for (plane, channel) in x.as_mut_slice::<f64>().chunks_mut(inner).zip((0..channels).cycle()) {
        let factor = scale[channel] / (variance[channel] + f64::from(epsilon)).sqrt();
        plane
            .iter_mut()
            .for_each(|value| *value = (*value - mean[channel]) * factor + bias[channel]);
    }
    Ok(())
}

/// The factor and the shift of each channel, for an input to which `offsets` are still to be added,
/// if there are any.
pub fn batch_norm_as_affine(
    epsilon: f32,
    parameters: &[Vec<f64>; 4],
    offsets: &[f64],
) -> (Vec<f32>, Vec<f64>) {
    let [scale, bias, mean, variance] = parameters;
    let channel = |index: usize| {
        let factor = scale[index] / (variance[index] + f64::from(epsilon)).sqrt();
        (factor as f32, (offsets.get(index).unwrap_or(&0.0) - mean[index]) * factor + bias[index])
    };
    (0..scale.len()).map(channel).unzip()
}

/// Gives the mean and the inverse standard deviation.
fn standardize(epsilon: f32, row: &mut [f64]) -> (f64, f64) {
    let mean = row.iter().sum::<f64>() / row.len() as f64;
    let variance = row.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / row.len() as f64;
    let factor = (variance + f64::from(epsilon)).sqrt().recip();
    row.iter_mut().for_each(|value| *value = (*value - mean) * factor);
    (mean, factor)
}

fn instance_norm(call: &Call, epsilon: f32, x: &mut Tensor) -> Result<()> {
    let (_, channels, inner) = around(x.dims(), 1);
    let scale = call.input(1)?.cast(DType::F64)?;
    let bias = call.input(2)?.cast(DType::F64)?;
    let scale = scale.as_slice::<f64>();
    let bias = bias.as_slice::<f64>();
    for (plane, channel) in x.as_mut_slice::<f64>().chunks_mut(inner).zip((0..channels).cycle()) {
        standardize(epsilon, plane);
        plane.iter_mut().for_each(|value| *value = *value * scale[channel] + bias[channel]);
    }
    Ok(())
}

/// Gives the means and the inverse standard deviations.
fn layer_norm(call: &Call, norm: &LayerNorm, x: &mut Tensor) -> Result<Vec<Tensor>> {
    let axis = call.axis(norm.axis)?;
    let dims = x.dims().to_vec();
    let statistic_dims = [&dims[..axis], &vec![1; dims.len() - axis]].concat();
    let unknown = || Tensor::scalar(f64::NAN).broadcast_to(&statistic_dims);
    let mut means = unknown()?;
    let mut factors = unknown()?;
    let statistics = means.as_mut_slice().iter_mut().zip(factors.as_mut_slice());
    let length: usize = dims[axis..].iter().product();
    for (row, (mean, factor)) in x.as_mut_slice::<f64>().chunks_mut(length.max(1)).zip(statistics) {
        (*mean, *factor) = standardize(norm.epsilon, row);
    }
    let steps: [fn(&mut f64, f64); 2] =
        [|value, scale| *value *= scale, |value, bias| *value += bias];
    for (parameter, step) in [call.optional(1), call.optional(2)].into_iter().zip(steps) {
        let Some(parameter) = parameter else { continue };
        let parameter = parameter.cast(DType::F64)?.broadcast_to(&dims)?;
        x.as_mut_slice::<f64>()
            .iter_mut()
            .zip(parameter.as_slice())
            .for_each(|(value, &by)| step(value, by));
    }
    Ok(vec![means, factors])
}
