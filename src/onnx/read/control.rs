//! The operators that have subgraphs.

use super::nodes::{Call, Scope};
use crate::build::{Item, Operand, Sequence, Val, fail};
use crate::error::{Result, bail, ensure, error};
use crate::onnx::proto;
use crate::onnx::tensor::dtype_of;
use crate::tensor::DType;

pub fn control(scope: &Scope, call: &Call) -> Result<Option<Vec<Item>>> {
    let given = |from: usize| call.inputs.iter().skip(from).flatten().cloned().collect::<Vec<_>>();
    Ok(Some(match call.name {
        "If" => Item::branch(call.tensor(0)?, scope.is_for_running(), &|is_true| {
            scope.subgraph(
                call.graph(if is_true { "then_branch" } else { "else_branch" })?,
                Vec::new(),
            )
        })?,
        "Loop" => {
            let trips = call.optional(0)?;
            let condition = call.optional(1)?;
            let carried = given(2);
            Item::repeat(trips, condition, &carried, &|number, goes_on, state| {
                let inputs = [vec![Item::Tensor(number), Item::Tensor(goes_on)], state].concat();
                let (state, scanned) = run(scope, call.graph("body")?, inputs, 1 + carried.len())?;
                Ok((condition.and(Some(state[0].tensor()?)), state[1..].to_vec(), scanned))
            })?
        }
        "Scan" if scope.opset < 9 => {
            ensure!(call.optional(0)?.is_none(), Unsupported, "sequence_lens is not supported");
            let inputs = tensors(&given(1))?;
            Item::repeat(
                Some(call.tensor(1)?.size(0).to_val(DType::I64)),
                None,
                &[],
                &|batch, _, _| {
                    let own: Vec<Val> = inputs.iter().map(|input| input.gather(0, batch)).collect();
                    Ok((None, Vec::new(), scan(scope, call, &own, "directions")?))
                },
            )?
        }
        "Scan" => scan(scope, call, &tensors(&given(0))?, "scan_input_directions")?
            .into_iter()
            .map(Item::Tensor)
            .collect(),
        "FlexAttention" => vec![Item::Tensor(flex_attention(scope, call)?)],
        "SequenceMap" => map(scope, call, &given(0))?.into_iter().map(Item::List).collect(),
        _ => return Ok(None),
    }))
}

fn tensors(items: &[Item]) -> Result<Vec<Val>> {
    items.iter().map(Item::tensor).collect()
}

/// The first `count` results of a body, and the tensors that follow them.
fn run(
    scope: &Scope,
    body: &proto::Graph,
    inputs: Vec<Item>,
    count: usize,
) -> Result<(Vec<Item>, Vec<Val>)> {
    let mut results = scope.subgraph(body, inputs)?;
    ensure!(results.len() >= count, Damaged, "the subgraph {} gives too few values", body.name);
    let scanned = tensors(&results.split_off(count))?;
    Ok((results, scanned))
}

fn scan(scope: &Scope, call: &Call, inputs: &[Val], directions: &str) -> Result<Vec<Val>> {
    let scanned_count = call.attribute("num_scan_inputs").map_or(0, |count| count.int());
    ensure!(
        (1..=inputs.len() as i64).contains(&scanned_count),
        Damaged,
        "it cannot scan {scanned_count} inputs"
    );
    let (start, sources) = inputs.split_at(inputs.len() - scanned_count as usize);
    let setting = |name: &str, position: usize| {
        let setting = call.attribute(name).map_or(Some(0), |list| list.ints.get(position).copied());
        setting.unwrap_or_else(|| fail(error!(Damaged, "the attribute {name} is too short")).rank())
    };
    let directed =
        |x: Val, name, position| if setting(name, position) == 0 { x } else { x.flip(0) };
    let source = |(position, x): (usize, &Val)| {
        directed(x.move_axis(setting("scan_input_axes", position), 0), directions, position)
    };
    let sources: Vec<Val> = sources.iter().enumerate().map(source).collect();
    let start: Vec<Item> = start.iter().copied().map(Item::Tensor).collect();
    let results = Item::repeat(
        Some(sources[0].size(0).to_val(DType::I64)),
        None,
        &start,
        &|step, _, state| {
            let inputs = state
                .into_iter()
                .chain(sources.iter().map(|source| Item::Tensor(source.gather(0, step))));
            let (state, scanned) = run(scope, call.graph("body")?, inputs.collect(), start.len())?;
            Ok((None, state, scanned))
        },
    )?;
    let mut results = tensors(&results)?;
    for (position, x) in results.iter_mut().skip(start.len()).enumerate() {
        *x = directed(*x, "scan_output_directions", position)
            .move_axis(0, setting("scan_output_axes", position));
    }
    Ok(results)
}

fn flex_attention(scope: &Scope, call: &Call) -> Result<Val> {
    let own = call.tensor(0)?;
    let dtype = call
        .attribute("softmax_precision")
        .map_or(Ok(own.dtype().widened()), |code| dtype_of(code.int() as i32))?;
    let operand =
        |position| call.tensor(position).map(|x| x.cast(dtype).repeat_each(1, own.size(1)));
    let modified = |name, x: Val| match call.graph(name) {
        Ok(body) => run(scope, body, vec![Item::Tensor(x)], 1)?.0[0].tensor(),
        Err(_) => Ok(x),
    };
    let usual = || own.size(-1).to_val(dtype).sqrt().reciprocal();
    let scale =
        call.attribute("scale").map_or_else(usual, |scale| f64::from(scale.float()).to_val(dtype));
    let scores = modified("score_mod", operand(0)?.matmul(operand(1)?.transposed()) * scale)?;
    Ok(modified("prob_mod", scores.softmax(-1))?.matmul(operand(2)?).cast(own.dtype()))
}

fn map(scope: &Scope, call: &Call, inputs: &[Item]) -> Result<Vec<Sequence>> {
    let (body, Some(Item::List(first))) = (call.graph("body")?, inputs.first()) else {
        bail!(Damaged, "its first input must be a sequence")
    };
    let results_at = |position| {
        let own = |input: &Item| {
            if let Item::List(list) = input {
                list.at(position).map(Item::Tensor)
            } else {
                Ok(input.clone())
            }
        };
        tensors(&scope.subgraph(body, inputs.iter().map(own).collect::<Result<_>>()?)?)
    };
    match first {
        Sequence::Known(_, items) if !items.is_empty() => {
            let rows: Vec<Vec<Val>> = (0..items.len() as i64)
                .map(|position| results_at(position.into()))
                .collect::<Result<_>>()?;
            Ok((0..body.output.len())
                .map(|column| Sequence::of(rows.iter().map(|row| row[column]).collect()))
                .collect())
        }
        _ => Sequence::generate(first.length(), &results_at),
    }
}
