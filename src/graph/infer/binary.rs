use super::Query;
use crate::error::{Result, ensure};
use crate::graph::{BinaryOp, Dim, Fact, broadcast_shapes};
use crate::tensor::DType;

pub fn infer(query: &mut Query, op: &BinaryOp) -> Result<Fact> {
    let count = match op {
        BinaryOp::Where => 3,
        BinaryOp::Max | BinaryOp::Min => query.inputs.len(),
        _ => 2,
    };
    ensure!(query.inputs.len() == count, InvalidInput, "it takes {count} inputs");
    let shape = (0..count).try_fold(Vec::new(), |shape, position| {
        broadcast_shapes(&shape, &query.input(position)?.shape)
    })?;
    let dtype = match op {
        BinaryOp::Pow => query.input(0)?.dtype,
        BinaryOp::Where => {
            ensure!(
                query.input(0)?.dtype == DType::Bool,
                InvalidInput,
                "the condition must be of type bool"
            );
            query.common_dtype(1..3)?
        }
        BinaryOp::Equal
        | BinaryOp::Less
        | BinaryOp::LessOrEqual
        | BinaryOp::Greater
        | BinaryOp::GreaterOrEqual => query.common_dtype(0..2).map(|_| DType::Bool)?,
        _ => query.common_dtype(0..count)?,
    };
    Ok(Fact::new(dtype, shape).with_elements(symbolic_elements(query, op)))
}

fn symbolic_elements(query: &Query, op: &BinaryOp) -> Option<Vec<Dim>> {
    let [Some(a), Some(b)] = query.inputs else { return None };
    a.symbolic.as_ref().or(b.symbolic.as_ref())?;
    let a = a.elements()?;
    let b = b.elements()?;
    let count = if a.is_empty() || b.is_empty() { 0 } else { a.len().max(b.len()) };
    let combine = |(&a, &b): (&Dim, &Dim)| match op {
        BinaryOp::Add => Some(a + b),
        BinaryOp::Sub => Some(a - b),
        BinaryOp::Mul => Some(a * b),
        BinaryOp::Max => Some(a.at_least(b)),
        BinaryOp::Min => Some(a.at_most(b)),
        // Div rounds towards zero.
        BinaryOp::Div => (a.is_at_least(0)? && b.is_at_least(0)?).then(|| a.floor_div(b)),
        BinaryOp::Mod(remainder) if !remainder.fmod => Some(a.modulo(b)),
        _ => None,
    };
    a.iter().cycle().zip(b.iter().cycle()).take(count).map(combine).collect()
}
