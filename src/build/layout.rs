//! Operators that make, reshape, cut and join tensors. One that would change nothing adds no node.

use super::{Operand, Val, emit, emit_many, fail};
use crate::error::error;
use crate::graph::infer::slice_axis;
use crate::graph::{Dim, Op, attrs, broadcast_shapes};
use crate::tensor::DType;

impl Val {
    pub fn full(shape: &[Dim], value: impl Operand, dtype: DType) -> Val {
        value.to_val(dtype).expand(shape)
    }

    pub fn full_like(self, value: impl Operand) -> Val {
        Val::full(&self.shape(), value, self.dtype())
    }

    /// The int64 numbers from 0 to `count - 1`.
    pub fn iota(count: Dim) -> Val {
        let [start, limit, step] =
            [0.into(), count, 1.into()].map(|dim: Dim| dim.to_val(DType::I64));
        emit(Op::Range, attrs!(), &[start, limit, step]).assume_shape(&[count])
    }

    /// Each element's index along `axis`, with sizes of 1 behind it so that it broadcasts against
    /// this value.
    pub fn positions(self, axis: i64) -> Val {
        Val::iota(self.size(axis)).align(self.axis(axis), self.rank())
    }

    /// Shapes a vector so that it broadcasts along `axis` of a tensor of `rank`.
    pub fn align(self, axis: i64, rank: i64) -> Val {
        self.unsqueeze_axes(&(1..rank - axis).collect::<Vec<_>>())
    }

    /// Every size is meant literally: neither 0 nor -1 is special.
    pub fn reshape(self, shape: &[Dim]) -> Val {
        let x = self.input_of(Op::Reshape).unwrap_or(self);
        let own = x.shape();
        if self.shape() == shape || own == shape {
            return if own == shape { x } else { self };
        }
        // A constant shape, with -1 or with ONNX's 0 for "as before", saves computing one at run
        // time.
        let symbolic: Vec<usize> =
            (0..shape.len()).filter(|&axis| shape[axis].fixed().is_none()).collect();
        let stand_in = match symbolic.len() {
            _ if shape.contains(&Dim::Fixed(0)) => None,
            0 | 1 => Some(-1),
            _ => symbolic.iter().all(|&axis| own.get(axis) == Some(&shape[axis])).then_some(0),
        };
        let target = match stand_in {
            Some(stand_in) => Val::ints(
                &shape.iter().map(|size| size.fixed().unwrap_or(stand_in)).collect::<Vec<_>>(),
            ),
            None => Val::sizes(shape),
        };
        emit(Op::Reshape, attrs!(allowzero = stand_in.is_none()), &[x, target]).assume_shape(shape)
    }

    /// Merges the axes from `first` to `last`, both included.
    pub fn flatten(self, first: i64, last: i64) -> Val {
        let first = self.axis(first);
        let end = self.axis(last) + 1;
        let merged = self.count_over(&(first..end).collect::<Vec<_>>());
        self.reshape(
            &[self.sizes_before(first), vec![merged], self.sizes_from(end.min(self.rank()))]
                .concat(),
        )
    }

    /// All elements as a vector.
    pub fn ravel(self) -> Val {
        self.reshape(&[self.numel()])
    }

    pub fn unflatten(self, axis: i64, sizes: &[Dim]) -> Val {
        self.reshape(&self.shape_with(axis, sizes))
    }

    /// `axis` is an axis of the result.
    pub fn unsqueeze(self, axis: i64) -> Val {
        self.unsqueeze_axes(&[axis])
    }

    pub fn unsqueeze_axes(self, axes: &[i64]) -> Val {
        if axes.is_empty() { self } else { emit(Op::Unsqueeze, attrs!(), &[self, Val::ints(axes)]) }
    }

    /// Adds leading axes until the rank is reached.
    pub fn with_rank(self, rank: i64) -> Val {
        self.unsqueeze_axes(&(0..rank - self.rank()).collect::<Vec<_>>())
    }

    pub fn squeeze(self, axis: i64) -> Val {
        self.squeeze_axes(&[axis])
    }

    pub fn squeeze_axes(self, axes: &[i64]) -> Val {
        if axes.is_empty() { self } else { emit(Op::Squeeze, attrs!(), &[self, Val::ints(axes)]) }
    }

    pub fn permute(self, order: &[i64]) -> Val {
        let (mut x, mut order): (Val, Vec<i64>) =
            (self, order.iter().map(|&axis| self.axis(axis)).collect());
        if let (Some(source), Some(node)) = (self.input_of(Op::Transpose), self.producer()) {
            let earlier = node.attrs.ints("perm");
            if earlier.len() == order.len() && !earlier.is_empty() {
                (x, order) = (source, order.iter().map(|&axis| earlier[axis as usize]).collect());
            }
        }
        if order == x.all_axes() { x } else { emit(Op::Transpose, attrs!(perm = order), &[x]) }
    }

    pub fn swap_axes(self, a: i64, b: i64) -> Val {
        let a = self.axis(a);
        let b = self.axis(b);
        let swapped = |axis: i64| {
            if axis == a {
                b
            } else if axis == b {
                a
            } else {
                axis
            }
        };
        self.permute(&(0..self.rank()).map(swapped).collect::<Vec<_>>())
    }

    /// Transposes the matrices in the last two axes.
    pub fn transposed(self) -> Val {
        self.swap_axes(-2, -1)
    }

    pub fn move_axis(self, from: i64, to: i64) -> Val {
        let from = self.axis(from);
        let to = self.axis(to);
        let mut order: Vec<i64> = (0..self.rank()).filter(|&axis| axis != from).collect();
        order.insert((to as usize).min(order.len()), from);
        self.permute(&order)
    }

    /// Broadcasts to `shape`.
    pub fn expand(self, shape: &[Dim]) -> Val {
        let own = self.shape();
        let added = shape.len().saturating_sub(own.len());
        let needed = |(axis, &size): (usize, &Dim)| {
            if axis >= added && own[axis - added] == size { 1.into() } else { size }
        };
        let target: Vec<Dim> = shape.iter().enumerate().map(needed).collect();
        if own == shape {
            self
        } else {
            emit(Op::Expand, attrs!(), &[self, Val::sizes(&target)]).assume_shape(shape)
        }
    }

    /// Broadcasts all values to one shape.
    pub fn broadcast(values: &[Val]) -> Vec<Val> {
        let shape = values
            .iter()
            .try_fold(Vec::new(), |shape, value| broadcast_shapes(&shape, &value.shape()));
        values
            .iter()
            .map(|value| shape.clone().map_or_else(fail, |shape| value.expand(&shape)))
            .collect()
    }

    pub fn tile(self, counts: &[Dim]) -> Val {
        if counts.iter().all(|&count| count == 1) {
            self
        } else {
            emit(Op::Tile, attrs!(), &[self, Val::sizes(counts)])
        }
    }

    /// Repeats each element along an axis equally often, so that it gets this size.
    pub fn repeat_each(self, axis: i64, size: Dim) -> Val {
        if self.size(axis) == size {
            return self;
        }
        let split = self.shape_with(axis, &[self.size(axis), size.floor_div(self.size(axis))]);
        self.unsqueeze(self.axis(axis) + 1).expand(&split).reshape(&self.shape_with(axis, &[size]))
    }

    pub fn concat(parts: &[Val], axis: i64) -> Val {
        let Some(&first) = parts.first() else {
            return fail(error!(InvalidInput, "there is nothing to join"));
        };
        let filled: Vec<Val> = parts.iter().copied().filter(|part| part.size(axis) != 0).collect();
        match filled[..] {
            [] => first,
            [only] => only,
            _ => emit(Op::Concat, attrs!(axis = first.axis(axis)), &filled),
        }
    }

    pub fn stack(parts: &[Val], axis: i64) -> Val {
        Val::concat(&parts.iter().map(|part| part.unsqueeze(axis)).collect::<Vec<_>>(), axis)
    }

    pub fn split(self, sizes: &[Dim], axis: i64) -> Vec<Val> {
        match sizes.len() {
            0 | 1 => vec![self; sizes.len()],
            count => emit_many(
                Op::Split,
                attrs!(axis = self.axis(axis)),
                &[Some(self), Some(Val::sizes(sizes))],
                count,
            ),
        }
    }

    /// As Python slices: bounds may count from the end, and are clamped.
    pub fn slice(self, axis: i64, start: impl Into<Dim>, end: impl Into<Dim>, step: i64) -> Val {
        let start = start.into();
        let end = end.into();
        let size = self.size(axis);
        if step == 1 && slice_axis(size, start, end, 1).is_some_and(|range| range.count == size) {
            return self;
        }
        let end = if step > 0 && end == size { Dim::Fixed(i64::MAX) } else { end };
        let inputs = [
            self,
            Val::sizes(&[start]),
            Val::sizes(&[end]),
            Val::ints(&[self.axis(axis)]),
            Val::ints(&[step]),
        ];
        emit(Op::Slice, attrs!(), &inputs[..if step == 1 { 4 } else { 5 }])
    }

    /// `count` elements from `start` on, all of which must exist.
    pub fn narrow(self, axis: i64, start: impl Into<Dim>, count: impl Into<Dim>) -> Val {
        let start = start.into();
        let count = count.into();
        self.slice(axis, start, start + count, 1).assume_shape(&self.shape_with(axis, &[count]))
    }

    pub fn flip(self, axis: i64) -> Val {
        if self.size(axis).is_at_least(2) == Some(false) {
            self
        } else {
            self.slice(axis, -1, -i64::MAX, -1).assume_shape(&self.shape())
        }
    }

    /// `widths` are what to add before and after each of the last axes. `mode` is that of ONNX's
    /// Pad.
    pub fn pad(self, widths: &[(Dim, Dim)], mode: &'static str, value: Option<Val>) -> Val {
        if widths.iter().all(|&(before, after)| before == 0 && after == 0) {
            return self;
        }
        let untouched = vec![Dim::Fixed(0); (self.rank() as usize).saturating_sub(widths.len())];
        let (before, after): (Vec<Dim>, Vec<Dim>) = widths.iter().copied().unzip();
        let pads = Val::sizes(&[untouched.as_slice(), &before, &untouched, &after].concat());
        emit_many(Op::Pad, attrs!(mode = mode), &[Some(self), Some(pads), value], 1)[0]
    }

    /// Pads one axis with a constant.
    pub fn pad_axis(
        self,
        axis: i64,
        before: impl Into<Dim>,
        after: impl Into<Dim>,
        value: impl Operand,
    ) -> Val {
        let mut widths = vec![(before.into(), after.into())];
        widths.extend((self.axis(axis) + 1..self.rank()).map(|_| (Dim::Fixed(0), Dim::Fixed(0))));
        self.pad(&widths, "constant", Some(self.scalar(value)))
    }

    /// Keeps the elements on and above (`upper`) or on and below a diagonal, and zeroes the rest.
    pub fn triangle(self, upper: bool, diagonal: impl Into<Dim>) -> Val {
        emit(Op::Trilu, attrs!(upper = upper), &[self, diagonal.into().to_val(DType::I64)])
    }
}
