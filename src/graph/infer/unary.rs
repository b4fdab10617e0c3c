use super::Query;
use crate::error::{Result, error};
use crate::graph::{Fact, UnaryOp};
use crate::tensor::DType;

pub fn infer(query: &mut Query, op: &UnaryOp) -> Result<Fact> {
    let x = query.input(0)?;
    Ok(match op {
        UnaryOp::IsNaN | UnaryOp::IsInf(_) => x.with_dtype(DType::Bool),
        UnaryOp::Identity => x.like().with_elements(x.elements()),
        UnaryOp::Neg => x
            .like()
            .with_elements(x.elements().map(|dims| dims.into_iter().map(|dim| -dim).collect())),
        UnaryOp::Cast(cast) => {
            let code = cast.to;
            let dtype = DType::from_onnx_code(code)
                .ok_or_else(|| error!(Unsupported, "type {code} is not supported"))?;
            x.with_dtype(dtype).with_elements(x.elements())
        }
        UnaryOp::Clip => {
            query.require_scalars(1..3)?;
            x.with_dtype(query.common_dtype(0..3)?)
        }
        _ => x.like(),
    })
}
