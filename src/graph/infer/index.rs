use super::{Query, replaced, same_shape};
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, Fact, Op};
use crate::tensor::DType;

pub fn infer(query: &mut Query) -> Result<Vec<Fact>> {
    let x = query.input(0)?;
    Ok(vec![match query.op {
        Op::NonZero => Fact::new(DType::I64, vec![(x.rank() as i64).into(), query.symbols.size()]),
        Op::Gather => {
            let indices = query.indices(1)?;
            x.with_shape(replaced(&x.shape, query.axis(x)?, &indices.shape))
                .with_elements(gathered(x, indices))
        }
        Op::GatherElements => x.with_shape(element_indices(query, x)?.shape.clone()),
        Op::ScatterElements => {
            same_shape(&element_indices(query, x)?.shape, &query.input(2)?.shape)?;
            x.with_dtype(query.common_dtype([0, 2])?)
        }
        Op::GatherND => x.with_shape(addressed_shape(query, x, query.attrs.int("batch_dims"))?),
        Op::ScatterND => {
            same_shape(&addressed_shape(query, x, 0)?, &query.input(2)?.shape)?;
            x.with_dtype(query.common_dtype([0, 2])?)
        }
        op => bail!(Internal, "{op:?} has no inference"),
    }])
}

fn gathered(x: &Fact, indices: &Fact) -> Option<Vec<Dim>> {
    let all = x.symbolic.as_ref()?;
    let pick =
        |index: Dim| all.get(crate::graph::wrap_axis(index.fixed()?, all.len()).ok()?).copied();
    indices.elements()?.into_iter().map(pick).collect()
}

fn element_indices<'a>(query: &Query<'a>, x: &Fact) -> Result<&'a Fact> {
    let (axis, indices) = (query.axis(x)?, query.indices(1)?);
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
