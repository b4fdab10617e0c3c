//! Building sparse tensors, and their products and sums.

use super::product::matmul;
use crate::lower::param::parts_of;
use crate::lower::rules::prelude::*;
use crate::lower::rules::reduce::search::insertion_places;
use crate::lower::sparse::{Entries, sparse_product};

/// c10's number for the layout of compressed rows.
const COMPRESSED_ROWS: i64 = 2;

rules!(
    #[lowers(
        "aten::sparse_coo_tensor.indices_size",
        "aten::_sparse_coo_tensor_with_dims_and_tensors"
    )]
    fn from_coordinates(
        indices: AsIs,
        values: AsIs,
        size: Vec<Dim>,
        dtype: Option<DType>,
        _layout: Value,
        _is_coalesced: Value,
        _sparse_dim: Value,
        _dense_dim: Value,
    ) -> Result<Tensor> {
        let sparse_axes = size.len() as i64 + 1 - values.rank();
        ensure!(
            indices.rank() == 2 && indices.size(0).equals(sparse_axes) != Some(false),
            InvalidInput,
            "the indices do not suit the shape {size:?}"
        );
        let indices = indices.cast(DType::I64).reshape(&[sparse_axes.into(), indices.size(1)]);
        Entries { indices, values: values.cast(dtype.unwrap_or(values.dtype())) }.into_tensor(&size)
    }

    #[lowers(
        "aten::sparse_compressed_tensor.comp_plain_value_size",
        "aten::sparse_csr_tensor.crow_col_value_size"
    )]
    fn from_compressed_rows(
        starts: AsIs,
        columns: AsIs,
        values: AsIs,
        size: Vec<Dim>,
        dtype: Option<DType>,
        layout: Option<i64>,
    ) -> Result<Tensor> {
        ensure!(
            layout.is_none_or(|layout| layout == COMPRESSED_ROWS) && starts.rank() == 1,
            Unsupported,
            "only one matrix in compressed rows is supported"
        );
        let rows = insertion_places(starts.cast(DType::I64), Val::iota(columns.size(0)), true) - 1;
        let indices = Val::stack(&[rows, columns.cast(DType::I64)], 0);
        Entries { indices, values: values.cast(dtype.unwrap_or(values.dtype())) }.into_tensor(&size)
    }

    /// The order of the entries, and whether places repeat, show in no operator that converts.
    #[lowers(
        "aten::to_sparse.default",
        "aten::_to_sparse.default",
        "aten::to_sparse_csr",
        "aten::_to_sparse_csr",
        "aten::coalesce",
        "aten::_coalesce"
    )]
    fn to_sparse(x: Tensor, _layout: Value) -> Result<Tensor> {
        ensure!(!x.scalar_type().complex, Unsupported, "a complex tensor is not supported");
        let dense = x.parts().re;
        let entries = x.entries().unwrap_or_else(|| {
            let indices = dense.non_zero();
            Entries { indices, values: dense.gather_nd(indices.transposed()) }
        });
        Ok(Tensor::new(dense).with_entries(entries))
    }

    #[lowers("aten::_sparse_mm.default")]
    fn product(sparse: Value, dense: Value) -> Result<Val> {
        sparse_product(&sparse, &dense).unwrap_or_else(|| {
            let [a, b] = [parts_of(&sparse)?, parts_of(&dense)?];
            ensure!(a.im.or(b.im).is_none(), Unsupported, "a complex tensor is not supported");
            Ok(matmul(a.re, b.re))
        })
    }

    #[lowers("aten::_sparse_addmm")]
    fn addmm(addend: Val, mat1: Value, mat2: Value, beta: Scalar, alpha: Scalar) -> Result<Val> {
        let scaled = product(mat1, mat2)? * alpha;
        Ok(if beta.is(0.0) { scaled } else { scaled + addend * beta })
    }

    #[lowers("aten::_sparse_sum.default", "aten::_sparse_sum.dim")]
    fn sum(x: Tensor, dim: Axes) -> Result<Tensor> {
        ensure!(!x.scalar_type().complex, Unsupported, "a complex tensor is not supported");
        let dense = x.parts().re;
        let Some(entries) = x.entries().filter(|entries| entries.values.rank() == 1) else {
            return Ok(Tensor::new(dense.sum(&dim, false)));
        };
        let kept: Vec<i64> = (0..dense.rank()).filter(|axis| !dim.contains(axis)).collect();
        let shape: Vec<Dim> = kept.iter().map(|&axis| dense.size(axis)).collect();
        Entries { indices: entries.indices.gather(0, Val::ints(&kept)), ..entries }
            .into_tensor(&shape)
    }
);
