use super::{Query, require_broadcast_to, same_shape};
use crate::error::{Result, ensure};
use crate::graph::{Fact, Op};
use crate::tensor::DType;

pub fn infer(query: &mut Query) -> Result<Vec<Fact>> {
    let x = query.input_of_rank(0, 1)?;
    ensure!(x.dtype.is_float(), InvalidInput, "the input must hold floats");
    Ok(match query.op {
        Op::BatchNormalization | Op::InstanceNormalization => {
            ensure!(
                !query.attrs.flag("training_mode"),
                Unsupported,
                "training mode is not supported"
            );
            let channels = query.input_of_rank(0, 2)?.shape[1];
            let count = if query.op == Op::BatchNormalization { 5 } else { 3 };
            (1..count).try_for_each(|position| {
                same_shape(&query.input(position)?.shape, &[channels]).map(drop)
            })?;
            vec![x.like()]
        }
        Op::LayerNormalization => {
            let axis = query.axis(x)?;
            query.common_dtype(0..3)?;
            for parameter in [Some(query.input(1)?), query.optional(2)].into_iter().flatten() {
                require_broadcast_to(&parameter.shape, &x.shape)?;
            }
            let statistic = Fact::new(
                DType::F32,
                [&x.shape[..axis], &vec![1.into(); x.rank() - axis]].concat(),
            );
            vec![x.like(), statistic.clone(), statistic]
        }
        _ => query.axis(x).map(|_| vec![x.like()])?,
    })
}
