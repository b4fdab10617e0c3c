use super::{Query, replaced};
use crate::error::Result;
use crate::graph::Fact;
use crate::tensor::DType;

pub fn infer(query: &mut Query) -> Result<Vec<Fact>> {
    let (x, count) = (query.input(0)?, query.symbols.size());
    let (shape, total) = match query.attrs.optional_int("axis") {
        Some(_) => query.axis(x).map(|axis| (replaced(&x.shape, axis, &[count]), x.shape[axis]))?,
        None => (vec![count], x.len()),
    };
    let [first, inverse, counts] =
        [count, total, count].map(|length| Fact::new(DType::I64, vec![length]));
    Ok(vec![x.with_shape(shape), first, inverse, counts])
}
