use super::Query;
use crate::error::{Result, error};
use crate::graph::{Fact, Op};
use crate::tensor::DType;

pub fn infer(query: &mut Query) -> Result<Fact> {
    let x = query.input(0)?;
    Ok(match query.op {
        Op::IsNaN | Op::IsInf => x.with_dtype(DType::Bool),
        Op::Identity => x.like().with_elements(x.elements()),
        Op::Neg => x
            .like()
            .with_elements(x.elements().map(|dims| dims.into_iter().map(|dim| -dim).collect())),
        Op::Cast => {
            let code = query.attrs.int("to");
            let dtype = DType::from_onnx_code(code)
                .ok_or_else(|| error!(Unsupported, "type {code} is not supported"))?;
            x.with_dtype(dtype).with_elements(x.elements())
        }
        Op::Clip => {
            query.require_scalars(1..3)?;
            x.with_dtype(query.common_dtype(0..3)?)
        }
        _ => x.like(),
    })
}
