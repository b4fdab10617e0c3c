//! Operators that see where a tensor's elements lie in its storage.

use super::view::{narrow, permute, reshape};
use crate::lower::layout::{Layout, format_order};
use crate::lower::rules::prelude::*;
use crate::lower::view::{Step, inverse_order};

fn as_axes(order: &[usize]) -> Vec<i64> {
    order.iter().map(|&axis| axis as i64).collect()
}

/// The storage of `x` as a vector, and the place in that of the storage's element `offset`.
fn memory(x: &Tensor, offset: Dim) -> Result<(Tensor, Dim)> {
    let base = x.base();
    let first = offset - base.layout().offset;
    let is_known = first.is_at_least(0) != Some(false)
        && base.scalar_type() == x.scalar_type()
        && !x.is_conjugated()
        && !x.is_negated();
    let Some(order) = base.layout().memory_order(&base.shape()).filter(|_| is_known) else {
        bail!(
            Unsupported,
            "it may read memory that is not part of any tensor. Call contiguous() on its input \
             first"
        );
    };
    Ok((reshape(permute(base, as_axes(&order)), vec![(-1).into()]), first))
}

/// The elements of a vector from `first` on, as a tensor whose axes lie in memory in `order`.
fn dense_view(memory: Tensor, first: Dim, shape: &[Dim], order: &[usize]) -> Tensor {
    let in_memory = reshape(
        narrow(memory, 0, first, Dim::product(shape)),
        order.iter().map(|&axis| shape[axis]).collect(),
    );
    permute(in_memory, inverse_order(&as_axes(order)))
}

/// A copy without gaps, whose axes keep their order in memory.
fn cloned(x: &Tensor) -> Result<Tensor> {
    let shape = x.shape();
    let layout = x.layout();
    let descends = layout.strides.is_sorted_by(|a, b| a.hint() >= b.hint());
    let Some(order) =
        layout.memory_order(&shape).or_else(|| descends.then(|| (0..shape.len()).collect()))
    else {
        bail!(
            Unsupported,
            "the strides of its input are not supported. Call contiguous() on it first"
        );
    };
    Ok(Tensor::new(x.parts()).with_layout(Layout::dense(&shape, &order)))
}

rules!(
    #[lowers("aten::as_strided", "prims::as_strided", "aten::_reshape_alias")]
    pub fn as_strided(
        x: Tensor,
        size: Vec<Dim>,
        stride: Vec<Dim>,
        storage_offset: Option<Dim>,
    ) -> Result<Tensor> {
        ensure!(size.len() == stride.len(), InvalidInput, "it needs one stride per size");
        if size.contains(&Dim::Fixed(0)) {
            return Ok(Tensor::new(x.parts().map(|part| Val::full(&size, 0, part.dtype()))));
        }
        let layout =
            Layout { strides: stride, offset: storage_offset.unwrap_or(x.layout().offset) };
        let (memory, first) = memory(&x, layout.offset)?;
        let last = size
            .iter()
            .zip(&layout.strides)
            .fold(first, |last, (&size, &step)| last + (size - 1) * step);
        let is_inside =
            last.hint().zip(memory.form().numel().hint()).is_none_or(|(last, count)| last < count);
        ensure!(is_inside, Unsupported, "it reads memory that is not part of any tensor");
        // Strides that fit a dense order at the exported sizes need not at others.
        let fits = |order: &Vec<usize>| {
            let dense = Layout::dense(&size, order).strides;
            (0..size.len()).all(|axis| size[axis] == 1 || dense[axis] == layout.strides[axis])
        };
        if let Some(order) = layout.memory_order(&size).filter(fits) {
            return Ok(dense_view(memory, first, &size, &order).with_layout(layout));
        }
        let steps = (0..).zip(size.iter().zip(&layout.strides)).map(|(axis, (&count, &step))| {
            (Val::iota(count) * step).align(axis, size.len() as i64)
        });
        let indices = steps.fold(first.to_val(DType::I64), |sum, step| sum + step);
        Ok(memory.view(Step::Gather { axis: 0, indices }, layout))
    }

    /// New elements may hold anything, and hold zeros.
    #[lowers("aten::resize_", "prims::resize")]
    fn resize_in_place(x: Tensor, size: Vec<Dim>, memory_format: Option<i64>) -> Result<Tensor> {
        if size == x.shape() && memory_format.is_none() {
            return Ok(x);
        }
        let is_alone = x.is_only_view();
        let (mut memory, first) = memory(&x, x.layout().offset)?;
        let missing = (first + Dim::product(&size) - memory.form().numel()).at_least(0);
        if missing != 0 {
            ensure!(
                is_alone,
                Unsupported,
                "growing a tensor that has views is not supported. Resize a clone of it"
            );
            memory = Tensor::new(memory.parts().map(|part| part.pad_axis(0, 0, missing, 0)));
        }
        let order =
            format_order(memory_format, size.len()).unwrap_or_else(|| (0..size.len()).collect());
        x.rebind(&dense_view(memory, first, &size, &order));
        Ok(x)
    }

    #[lowers("aten::resize")]
    fn resize(x: Tensor, size: Vec<Dim>, memory_format: Option<i64>) -> Result<Tensor> {
        resize_in_place(cloned(&x)?, size, memory_format)
    }

    #[lowers("aten::resize_as_", "aten::resize_as")]
    fn resize_as(
        x: Tensor,
        the_template: Tensor,
        memory_format: Option<i64>,
        name: Called,
    ) -> Result<Tensor> {
        ensure!(memory_format != Some(1), Unsupported, "preserve_format is not supported");
        resize_in_place(
            if name == "resize_as" { cloned(&x)? } else { x },
            the_template.shape(),
            memory_format,
        )
    }

    /// Makes `x` another name for `source`, or for an empty tensor.
    #[lowers("aten::set_.source_Tensor", "aten::set_.default", "aten::set_data")]
    fn set_in_place(x: Tensor, source: Option<Tensor>, new_data: Option<Tensor>) -> Tensor {
        x.rebind(&source.or(new_data).unwrap_or_else(|| {
            Tensor::new(x.parts().map(|part| Val::full(&[0.into()], 0, part.dtype())))
        }));
        x
    }

    #[lowers("aten::set.source_Tensor", "aten::set.default")]
    fn set(x: Tensor, source: Option<Tensor>) -> Tensor {
        set_in_place(x.alias(), source, None)
    }

    #[lowers("aten::sym_stride", "aten::stride")]
    fn stride(x: Tensor, dim: Option<Axis>) -> Value {
        Value::one_or_all(&x.layout().strides, dim)
    }

    #[lowers("aten::sym_storage_offset", "aten::storage_offset")]
    fn storage_offset(x: Tensor) -> Dim {
        x.layout().offset
    }

    #[lowers("aten::sym_is_contiguous", "aten::is_contiguous")]
    pub fn is_contiguous(x: Tensor, memory_format: Option<i64>) -> bool {
        let format = memory_format.filter(|&format| format > 1).unwrap_or(0);
        let rank = x.shape().len();
        let suits_rank = format == 0 || rank as i64 - 2 == format;
        suits_rank
            && format_order(Some(format), rank)
                .is_some_and(|order| x.layout().is_dense_in(&x.shape(), &order))
    }
);
