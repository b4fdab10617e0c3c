use super::{Query, require_broadcast_to, same_shape};
use crate::error::{Result, ensure};
use crate::graph::{Fact, NormalizeOp, wrap_axis};
use crate::tensor::DType;

pub fn infer(query: &mut Query, op: &NormalizeOp) -> Result<Vec<Fact>> {
    let x = query.input_of_rank(0, 1)?;
    ensure!(x.dtype.is_float(), InvalidInput, "the input must hold floats");
    let with_parameters = |count: usize| {
        let channels = query.input_of_rank(0, 2)?.shape[1];
        for position in 1..=count {
            same_shape(&query.input(position)?.shape, &[channels])?;
        }
        Ok(vec![x.like()])
    };
    match op {
        NormalizeOp::BatchNormalization(norm) => {
            ensure!(!norm.training_mode, Unsupported, "training mode is not supported");
            with_parameters(4)
        }
        NormalizeOp::InstanceNormalization(_) => with_parameters(2),
        NormalizeOp::LayerNormalization(norm) => {
            let axis = wrap_axis(norm.axis, x.rank())?;
            query.common_dtype(0..3)?;
            for parameter in [Some(query.input(1)?), query.optional(2)].into_iter().flatten() {
                require_broadcast_to(&parameter.shape, &x.shape)?;
            }
            let shape = [&x.shape[..axis], &vec![1.into(); x.rank() - axis]].concat();
            let statistic = Fact::new(DType::F32, shape);
            Ok(vec![x.like(), statistic.clone(), statistic])
        }
        NormalizeOp::Softmax(softmax) | NormalizeOp::LogSoftmax(softmax) => {
            wrap_axis(softmax.axis, x.rank()).map(|_| vec![x.like()])
        }
    }
}
