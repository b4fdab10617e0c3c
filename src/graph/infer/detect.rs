use super::{Query, same_shape};
use crate::error::{Result, ensure};
use crate::graph::{DetectOp, Dim, Fact};
use crate::tensor::DType;

pub fn infer(query: &mut Query, op: &DetectOp) -> Result<Fact> {
    let x = query.input(0)?;
    let DetectOp::RoiAlign(align) = op else {
        let scores = &query.input(1)?.shape;
        ensure!(scores.len() == 3, InvalidInput, "the scores need three axes");
        same_shape(&x.shape, &[scores[0], scores[2], 4.into()])?;
        query.require_scalars(2..5)?;
        return Ok(Fact::new(DType::I64, vec![query.symbols.size(), 3.into()]));
    };
    let regions = query.input_of_rank(1, 2)?;
    ensure!(
        x.rank() == 4 && query.common_dtype(0..2)?.is_float(),
        InvalidInput,
        "the input must be images of floats"
    );
    let count = same_shape(&query.indices(2)?.shape, &regions.shape[..1])?[0];
    same_shape(&regions.shape, &[count, 4.into()])?;
    let [height, width] = [align.output_height, align.output_width].map(Dim::Fixed);
    Ok(x.with_shape(vec![count, x.shape[1], height, width]))
}
