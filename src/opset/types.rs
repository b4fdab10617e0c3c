//! Computes in another dtype where the opset or onnxruntime lacks an operator for the node's own.

use super::schema::TypeVariable;
use super::spelling::Spelled;
use crate::build::{Val, emit_many, warn};
use crate::graph::{Family, Node, Op};
use crate::tensor::DType::{self, *};

/// The dtypes that may stand in for one, best first, and how many of them hold all its values.
fn carriers(dtype: DType) -> (&'static [DType], usize) {
    match dtype {
        Bool => (&[U8, I32, I64, F32], 4),
        U8 | I8 | U16 | I16 => (&[I32, I64, F32], 3),
        I32 => (&[I64, F64, F32], 2),
        U32 => (&[I64, F64, F32], 2),
        I64 => (&[F64, I32, F32], 0),
        U64 => (&[I64, F64, F32], 0),
        F16 | BF16 => (&[F32], 1),
        F32 => (&[F64], 1),
        F64 => (&[F32], 0),
        Str => (&[], 0),
        U4 | I4 | U2 | I2 => (&[I8, I32, F32], 3),
        F8E4M3FN | F8E4M3FNUZ | F8E5M2 | F8E5M2FNUZ | F4E2M1 => (&[F16, F32], 2),
    }
}

fn carrier(op: Op, dtype: DType, variable: TypeVariable) -> Option<DType> {
    if variable.runnable.contains(dtype) {
        return Some(dtype);
    }
    let (candidates, exact) = carriers(dtype);
    let Some(position) =
        candidates.iter().position(|&candidate| variable.runnable.contains(candidate))
    else {
        return variable.allowed.contains(dtype).then_some(dtype);
    };
    if position >= exact {
        let loss = if dtype.is_float() {
            "with less precision"
        } else {
            "so very large integers are not exact"
        };
        warn(&format!("{op:?} of {dtype} is computed in {}, {loss}", candidates[position]));
    }
    Some(candidates[position])
}

/// `Ok(None)` if the node's dtypes will do, and the offending dtype if none can stand in for it.
pub fn with_carriers(node: &Node, spelled: &Spelled) -> Result<Option<Vec<Val>>, DType> {
    if node.op.family() == Family::Control || node.op == Op::Cast {
        let dtypes = node
            .inputs
            .iter()
            .flatten()
            .chain(&node.outputs)
            .map(|&value| Val::from(value).dtype());
        let is_known = |dtype: &DType| {
            spelled.schema.variables.iter().any(|variable| variable.allowed.contains(*dtype))
        };
        return dtypes.into_iter().find(|dtype| !is_known(dtype)).map_or(Ok(None), Err);
    }
    let mut inputs: Vec<Option<Val>> =
        node.inputs.iter().map(|input| input.map(Val::from)).collect();
    let mut changed = false;
    let mut first = None;
    for (position, input) in inputs.iter_mut().enumerate() {
        let Some(input) = input else { continue };
        let variable =
            spelled.schema.inputs.variable(position).filter(|_| position < spelled.inputs.len());
        let dtype = match (variable, first) {
            (Some(variable), _) => {
                carrier(node.op, input.dtype(), spelled.schema.variables[variable])
                    .ok_or(input.dtype())?
            }
            // What is written as a float attribute follows the data.
            (None, Some((own, carrier)))
                if own == input.dtype()
                    && matches!((node.op, position), (Op::Clip, _) | (Op::Pad, 2)) =>
            {
                carrier
            }
            (None, _) => input.dtype(),
        };
        first.get_or_insert((input.dtype(), dtype));
        changed |= dtype != input.dtype();
        *input = input.cast(dtype);
    }
    Ok(changed.then(|| {
        let results = emit_many(node.op, node.attrs.clone(), &inputs, node.outputs.len());
        results
            .into_iter()
            .zip(&node.outputs)
            .map(|(result, &old)| result.cast(Val::from(old).dtype()))
            .collect()
    }))
}
