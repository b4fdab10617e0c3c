//! The operators on sequences and optional values.

use super::nodes::Call;
use crate::build::{Item, Operand, Sequence, Val};
use crate::error::{Result, bail};
use crate::onnx::tensor::dtype_of;
use crate::tensor::DType;

pub fn container(call: &Call) -> Result<Option<Item>> {
    let int = |name, default| call.attribute(name).map_or(default, |attribute| attribute.int());
    let first = || call.inputs.first().cloned().flatten().unwrap_or(Item::Nothing);
    let list = || {
        if let Item::List(list) = first() {
            Ok(list)
        } else {
            bail!(Damaged, "its first input must be a sequence")
        }
    };
    let position = |at| Ok::<_, crate::error::Error>(call.optional(at)?.map(Val::item));
    Ok(Some(match call.name {
        "Optional" | "OptionalGetElement" => first(),
        "Identity" if !matches!(first(), Item::Tensor(_)) => first(),
        "OptionalHasElement" => {
            Item::Tensor((!matches!(first(), Item::Nothing)).to_val(DType::Bool))
        }
        "SequenceEmpty" => {
            Item::List(Sequence::Known(dtype_of(int("dtype", 1) as i32)?, Vec::new()))
        }
        "SequenceConstruct" => Item::List(Sequence::of(
            (0..call.inputs.len()).map(|at| call.tensor(at)).collect::<Result<_>>()?,
        )),
        "SequenceLength" => Item::Tensor(list()?.length().to_val(DType::I64)),
        "SequenceAt" => Item::Tensor(list()?.at(call.tensor(1)?.item())?),
        "SequenceInsert" => Item::List(list()?.splice(
            position(2)?.unwrap_or(list()?.length()),
            0,
            &[call.tensor(1)?],
        )?),
        "SequenceErase" => {
            Item::List(list()?.splice(position(1)?.unwrap_or((-1).into()), 1, &[])?)
        }
        "ConcatFromSequence" if int("new_axis", 0) != 0 => {
            Item::Tensor(list()?.stack(int("axis", 0))?)
        }
        "ConcatFromSequence" => Item::Tensor(list()?.concat(int("axis", 0))?),
        "SplitToSequence" => {
            let x = call.tensor(0)?;
            let axis = int("axis", 0);
            let split = call.optional(1)?;
            let sizes = split.filter(|split| split.rank() > 0).map_or_else(
                || {
                    let length = split.map_or(1.into(), Val::item_as_size);
                    (x.size(axis).to_val(DType::I64)
                        - Val::iota(x.size(axis).ceil_div(length)) * length)
                        .minimum(length)
                },
                |sizes| sizes.cast(DType::I64),
            );
            Item::List(Sequence::split(x, sizes, axis, split.is_some() || int("keepdims", 1) != 0)?)
        }
        _ => return Ok(None),
    }))
}
