//! Views that add, merge, move or cut axes, in terms of the basic ones.

use super::reinterpret::conj;
use super::view::{
    expand, flatten, narrow, permute, reshape, result_count, slice, squeeze, transpose, unflatten,
};
use crate::graph::{broadcast_shapes, wrap_axes};
use crate::lower::param::{Outcome, parts_of};
use crate::lower::rules::prelude::*;

/// Adds axes as NumPy's `atleast_1d`, `atleast_2d` and `atleast_3d` do.
pub fn at_least(x: Tensor, rank: usize) -> Tensor {
    let mut shape = x.shape();
    while shape.len() < rank {
        shape.insert(if shape.len() == 2 { 2 } else { 0 }, 1.into());
    }
    reshape(x, shape)
}

/// The elements of an integer tensor, whose number must be known now.
fn items(x: Val) -> Result<Vec<Dim>> {
    Ok((0..result_count(x.numel())? as i64)
        .map(|index| x.ravel().select(0, index).item())
        .collect())
}

rules!(
    #[lowers("aten::atleast_1d", "aten::atleast_2d", "aten::atleast_3d")]
    fn atleast(arguments: Rest, name: Called) -> Result<Value> {
        let rank = 1 + usize::from(name != "atleast_1d") + usize::from(name == "atleast_3d");
        let tensors = arguments.into_iter().next().unwrap_or_default();
        tensors.map_leaves(&mut |leaf| {
            leaf.as_tensor().map(|x| at_least(x.clone(), rank)).into_value()
        })
    }

    #[lowers("aten::ravel")]
    fn ravel(x: Tensor) -> Tensor {
        let is_contiguous =
            x.layout().is_dense_in(&x.shape(), &(0..x.shape().len()).collect::<Vec<_>>());
        reshape(if is_contiguous { x } else { Tensor::new(x.parts()) }, vec![(-1).into()])
    }

    #[lowers("prims::reshape", "aten::_reshape_copy")]
    fn reshape_copy(x: Tensor, shape: Vec<Dim>) -> Parts {
        reshape(x, shape).parts()
    }

    #[lowers("aten::_reshape_from_tensor")]
    fn reshape_from_tensor(x: Tensor, shape: AsIs) -> Result<Tensor> {
        Ok(reshape(x, items(shape)?))
    }

    #[lowers("prims::collapse_view", "prims::collapse")]
    fn collapse(x: Tensor, start: Axis, end: Axis, name: Called) -> Result<Tensor> {
        flatten(if name == "collapse" { Tensor::new(x.parts()) } else { x }, start, end)
    }

    #[lowers("prims::split_dim")]
    fn split_dim(x: Tensor, dim: Axis, outer_length: Dim) -> Tensor {
        unflatten(x, dim, vec![outer_length, (-1).into()])
    }

    #[lowers("prims::squeeze")]
    fn squeeze_prim(x: Tensor, dimensions: Vec<Axis>) -> Tensor {
        squeeze(x, Some(dimensions))
    }

    #[lowers("prims::broadcast_in_dim")]
    fn broadcast_in_dim(
        x: Tensor,
        shape: Vec<Dim>,
        broadcast_dimensions: Vec<i64>,
    ) -> Result<Tensor> {
        let mut aligned = vec![Dim::Fixed(1); shape.len()];
        wrap_axes(&broadcast_dimensions, shape.len())?
            .into_iter()
            .zip(x.shape())
            .for_each(|(axis, size)| aligned[axis] = size);
        Ok(expand(reshape(x, aligned), shape))
    }

    #[lowers("aten::broadcast_tensors")]
    fn broadcast_tensors(tensors: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let shape =
            tensors.iter().try_fold(Vec::new(), |shape, x| broadcast_shapes(&shape, &x.shape()))?;
        Ok(tensors.into_iter().map(|x| expand(x, shape.clone())).collect())
    }

    #[lowers("aten::meshgrid")]
    pub fn meshgrid(tensors: Vec<Tensor>, indexing: Option<Text>) -> Result<Vec<Tensor>> {
        let mut axes: Vec<usize> = (0..tensors.len()).collect();
        if indexing.as_deref() == Some("xy") && axes.len() > 1 {
            axes.swap(0, 1);
        }
        let shape: Vec<Dim> = axes.iter().map(|&axis| tensors[axis].form().numel()).collect();
        tensors
            .into_iter()
            .zip(axes)
            .map(|(x, axis)| broadcast_in_dim(x, shape.clone(), vec![axis as i64]))
            .collect()
    }

    #[lowers("aten::movedim", "aten::moveaxis")]
    fn movedim(x: Tensor, source: Vec<Axis>, destination: Vec<Axis>) -> Tensor {
        let mut others = x.form().all_axes().into_iter().filter(|axis| !source.contains(axis));
        let moved_to = |place: i64| {
            source.iter().zip(&destination).find(|pair| *pair.1 == place).map(|pair| *pair.0)
        };
        let order = (0..x.form().rank())
            .filter_map(|place| moved_to(place).or_else(|| others.next()))
            .collect();
        permute(x, order)
    }

    #[lowers("aten::mT", "aten::mH", "aten::adjoint", "aten::matrix_H")]
    fn transpose_matrices(x: Tensor, name: Called) -> Tensor {
        let last = (x.form().rank() - 1).max(0);
        let transposed = transpose(x, (last - 1).max(0), last);
        if name == "mT" { transposed } else { conj(transposed) }
    }

    /// Takes a number of nearly equal parts, or a list of the places to cut at.
    #[lowers("aten::tensor_split")]
    fn tensor_split(
        x: Tensor,
        sections: Option<Dim>,
        indices: Option<Vec<Dim>>,
        tensor_indices_or_sections: Value,
        dim: Axis,
    ) -> Result<Vec<Tensor>> {
        let (sections, indices) = match tensor_indices_or_sections {
            Value::None => (sections, indices.unwrap_or_default()),
            given => match parts_of(&given)?.re {
                given if given.rank() == 0 => (Some(given.item()), Vec::new()),
                given => (None, items(given)?),
            },
        };
        if let Some(sections) = sections {
            let size = x.form().size(dim);
            let count = result_count(sections)? as i64;
            let start =
                |index: i64| size.floor_div(count) * index + size.modulo(count).at_most(index);
            return Ok((0..count)
                .map(|index| {
                    narrow(
                        x.clone(),
                        dim,
                        start(index),
                        (size + (count - 1 - index)).floor_div(count),
                    )
                })
                .collect());
        }
        let cut = |index: usize| indices.get(index).copied();
        (0..=indices.len())
            .map(|index| slice(x.clone(), dim, index.checked_sub(1).and_then(cut), cut(index), 1))
            .collect()
    }

    #[lowers("aten::hsplit", "aten::vsplit", "aten::dsplit")]
    fn split_by_name(
        x: Tensor,
        sections: Option<Dim>,
        indices: Option<Vec<Dim>>,
        name: Called,
    ) -> Result<Vec<Tensor>> {
        let axis = match name {
            "hsplit" => i64::from(x.form().rank() > 1),
            "vsplit" => 0,
            _ => 2,
        };
        tensor_split(x, sections, indices, Value::None, axis)
    }
);
