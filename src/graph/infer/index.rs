use super::{Query, replaced, same_shape};
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, Fact, IndexOp, wrap_axis};
use crate::tensor::DType;

pub fn infer(query: &mut Query, op: &IndexOp) -> Result<Fact> {
    let x = query.input(0)?;
    Ok(match op {
        IndexOp::NonZero => {
            Fact::new(DType::I64, vec![(x.rank() as i64).into(), query.symbols.size()])
        }
        IndexOp::Gather(gather) => {
            let axis = wrap_axis(gather.axis, x.rank())?;
            let indices = query.indices(1)?;
            x.with_shape(replaced(&x.shape, axis, &indices.shape))
                .with_elements(gathered(x, indices))
        }
        IndexOp::GatherElements(gather) => {
            x.with_shape(element_indices(query, gather.axis, x)?.shape.clone())
        }
        IndexOp::ScatterElements(scatter) => {
            same_shape(&element_indices(query, scatter.axis, x)?.shape, &query.input(2)?.shape)?;
            x.with_dtype(query.common_dtype([0, 2])?)
        }
        IndexOp::GatherND(gather) => x.with_shape(addressed_shape(query, x, gather.batch_dims)?),
        IndexOp::ScatterND(_) => {
            same_shape(&addressed_shape(query, x, 0)?, &query.input(2)?.shape)?;
            x.with_dtype(query.common_dtype([0, 2])?)
        }
    })
}

fn gathered(x: &Fact, indices: &Fact) -> Option<Vec<Dim>> {
    let all = x.symbolic.as_ref()?;
    let pick = |index: Dim| all.get(wrap_axis(index.fixed()?, all.len()).ok()?).copied();
    indices.elements()?.into_iter().map(pick).collect()
}

fn element_indices<'a>(query: &Query<'a>, axis: i64, x: &Fact) -> Result<&'a Fact> {
    let axis = wrap_axis(axis, x.rank())?;
    let indices = query.indices(1)?;
    let fits = |other: usize| {
        other == axis || x.shape[other].is_at_least(indices.shape[other]) != Some(false)
    };
    ensure!(
        indices.rank() == x.rank() && (0..x.rank()).all(fits),
        InvalidInput,
        "the indices do not fit the data"
    );
    Ok(indices)
}

/// The shape of what the index tuples of GatherND or ScatterND address.
fn addressed_shape(query: &Query, x: &Fact, batch_axes: i64) -> Result<Vec<Dim>> {
    let Some((depth, tuples)) = query.indices(1)?.shape.split_last() else {
        bail!(InvalidInput, "the indices need at least one axis");
    };
    let Some(depth) = depth.fixed() else {
        bail!(Undecided, "the length of an index tuple must be fixed")
    };
    let fits =
        (0..=tuples.len() as i64).contains(&batch_axes) && depth <= x.rank() as i64 - batch_axes;
    ensure!(fits, InvalidInput, "the indices do not fit the data");
    let batch_axes = batch_axes as usize;
    same_shape(&x.shape[..batch_axes], &tuples[..batch_axes])?;
    Ok([tuples, &x.shape[batch_axes + depth as usize..]].concat())
}
