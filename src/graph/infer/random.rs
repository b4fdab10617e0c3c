use super::Query;
use crate::error::{Result, error};
use crate::graph::{Fact, RandomOp};
use crate::tensor::DType;

pub fn infer(query: &mut Query, op: &RandomOp) -> Result<Fact> {
    let x = query.input(0)?;
    let dtype = op.draw().dtype.map_or(Some(x.dtype), DType::from_onnx_code);
    let dtype = dtype.filter(|dtype| dtype.is_float());
    Ok(x.with_dtype(dtype.ok_or_else(|| error!(Unsupported, "only floats can be drawn"))?))
}
