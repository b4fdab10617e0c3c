use super::{Query, replaced};
use crate::error::Result;
use crate::graph::attributes::Unique;
use crate::graph::{Fact, wrap_axis};
use crate::tensor::DType;

pub fn infer(query: &mut Query, unique: &Unique) -> Result<Vec<Fact>> {
    let x = query.input(0)?;
    let count = query.symbols.size();
    let (shape, total) = match unique.axis {
        Some(axis) => wrap_axis(axis, x.rank())
            .map(|axis| (replaced(&x.shape, axis, &[count]), x.shape[axis]))?,
        None => (vec![count], x.len()),
    };
    let [first, inverse, counts] =
        [count, total, count].map(|length| Fact::new(DType::I64, vec![length]));
    Ok(vec![x.with_shape(shape), first, inverse, counts])
}
