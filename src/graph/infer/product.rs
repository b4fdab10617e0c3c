use super::{Query, require_broadcast_to, same_size};
use crate::error::{Result, bail};
use crate::graph::{Fact, Op, broadcast_shapes};

pub fn infer(query: &mut Query) -> Result<Fact> {
    let (a, b) = (query.input_of_rank(0, 1)?, query.input_of_rank(1, 1)?);
    let dtype = query.common_dtype(0..3)?;
    if query.op == Op::Gemm {
        let oriented = |matrix: &Fact, flag: &str| match matrix.shape[..] {
            [rows, columns] => {
                Ok(if query.attrs.flag(flag) { (columns, rows) } else { (rows, columns) })
            }
            _ => bail!(InvalidInput, "the factors must be matrices"),
        };
        let ((rows, depth), (other_depth, columns)) =
            (oriented(a, "transA")?, oriented(b, "transB")?);
        same_size(depth, other_depth)?;
        query
            .optional(2)
            .map_or(Ok(()), |bias| require_broadcast_to(&bias.shape, &[rows, columns]))?;
        return Ok(Fact::new(dtype, vec![rows, columns]));
    }
    // A vector is a matrix with one row or column, which the result then lacks.
    let (a_batch, a_matrix) = a.shape.split_at(a.rank().saturating_sub(2));
    let (b_batch, b_matrix) = b.shape.split_at(b.rank().saturating_sub(2));
    let (rows, depth) = a_matrix.split_at(a_matrix.len() - 1);
    same_size(depth[0], b_matrix[0])?;
    Ok(Fact::new(dtype, [&broadcast_shapes(a_batch, b_batch)?, rows, &b_matrix[1..]].concat()))
}
