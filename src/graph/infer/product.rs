use super::{Query, require_broadcast_to, same_size};
use crate::error::{Result, bail};
use crate::graph::{Dim, Fact, ProductOp, broadcast_shapes};

pub fn infer(query: &mut Query, op: &ProductOp) -> Result<Fact> {
    let [a, b] = [query.input_of_rank(0, 1)?, query.input_of_rank(1, 1)?];
    let dtype = query.common_dtype(0..3)?;
    let ProductOp::Gemm(gemm) = op else { return Ok(Fact::new(dtype, matmul_shape(a, b)?)) };
    let oriented = |matrix: &Fact, is_transposed: bool| match matrix.shape[..] {
        [rows, columns] => Ok(if is_transposed { (columns, rows) } else { (rows, columns) }),
        _ => bail!(InvalidInput, "the factors must be matrices"),
    };
    let (rows, depth) = oriented(a, gemm.trans_a)?;
    let (other_depth, columns) = oriented(b, gemm.trans_b)?;
    same_size(depth, other_depth)?;
    if let Some(bias) = query.optional(2) {
        require_broadcast_to(&bias.shape, &[rows, columns])?;
    }
    Ok(Fact::new(dtype, vec![rows, columns]))
}

/// Both factors have at least one axis.
pub fn matmul_shape(a: &Fact, b: &Fact) -> Result<Vec<Dim>> {
    // A vector is a matrix with one row or column, which the result then lacks.
    let (a_batch, a_matrix) = a.shape.split_at(a.rank().saturating_sub(2));
    let (b_batch, b_matrix) = b.shape.split_at(b.rank().saturating_sub(2));
    let (rows, depth) = a_matrix.split_at(a_matrix.len() - 1);
    same_size(depth[0], b_matrix[0])?;
    Ok([&broadcast_shapes(a_batch, b_batch)?, rows, &b_matrix[1..]].concat())
}
