//! MaxPool and AveragePool, of row-major or channels-last tensors with any number of axes.

use std::rc::Rc;

use super::reference::fallback;
use crate::buffer::with_room;
use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::{channels_last, reordered, row_major};
use crate::exec::shapes::{Action, Shapes, count, tensor, values};
use crate::exec::step::Kernel;
use crate::exec::window::{is_planar, kernel_axes, planar_window};
use crate::graph::{Dim, Node, Operator, WindowAxis, WindowOp, attributes};
use crate::kernels::{self, Axis, Divisors};
use crate::ops::require_room;
use crate::tensor::DType;

const INPUT: usize = 0;

struct Pool {
    operator: Rc<Operator>,
    pool: attributes::Pool,
    /// Whether an average counts the padding. A maximum has `None`.
    counts_padding: Option<bool>,
}

struct MaxPoolWithIndices(attributes::Pool);

pub fn choose(chooser: &Chooser, node: &Node, op: &WindowOp) -> Option<Choice> {
    let x = &chooser.graph[node.input(INPUT)?];
    let (pool, counts_padding) = match op {
        WindowOp::MaxPool(max) if node.outputs.len() > 1 => {
            return (x.dtype == DType::F32 && is_planar(x.rank()) && !max.column_major)
                .then(|| Choice::new(MaxPoolWithIndices(max.pool.clone()), &node.inputs));
        }
        WindowOp::MaxPool(max) => (max.pool.clone(), None),
        WindowOp::AveragePool(average) => (average.pool.clone(), Some(average.count_include_pad)),
        _ => return None,
    };
    let is_handled = x.dtype == DType::F32 || (x.dtype.is_byte() && counts_padding.is_none());
    let operator = node.operator.clone();
    is_handled.then(|| Choice::new(Pool { operator, pool, counts_padding }, &node.inputs))
}

/// How many values each window averages. In `ceil_mode` a window can reach beyond the padding, and
/// that part never counts.
fn divisors(windows: &[Axis], stated: &[WindowAxis], counts_padding: bool) -> Result<Divisors> {
    let mut counts = vec![1.0];
    for (&window, stated) in windows.iter().zip(stated) {
        let pad_after = stated.pad_after.fixed().unwrap_or(0) as usize;
        let padded = (window.input + window.pad).saturating_add(pad_after);
        let counted =
            if counts_padding { Axis { input: padded, pad: 0, ..window } } else { window };
        let mut longer = with_room(counts.len().saturating_mul(window.output))?;
        for outer in counts {
            longer.extend((0..window.output).map(|at| outer * counted.inside(at).0.len() as f32));
        }
        counts = longer;
    }
    let are_equal = counts.iter().all(|&count| count == counts[0]);
    Ok(if are_equal { Divisors::Same(counts[0]) } else { Divisors::ByPosition(counts) })
}

impl Kernel for Pool {
    fn name(&self) -> Option<String> {
        Some(self.operator.op().name().into())
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        let orders = [channels_last, row_major].map(|order| order(layouts.result().rank()));
        let is_row_major = layouts.lies_in(INPUT, &orders[1]);
        layouts.all_in(orders[usize::from(is_row_major)].clone(), 1)
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.dims(INPUT)?;
        if count(dims) == 0 {
            return fallback(shapes, &self.operator);
        }
        let stated = self.pool.axes(&Dim::list(&dims[2..]))?;
        let windows = kernel_axes(&stated, &dims[2..])?;
        let divisors = self.counts_padding.map(|counts| divisors(&windows, &stated, counts));
        let order = shapes.order(INPUT)?;
        let first_axis = if order == row_major(dims.len()) { 2 } else { 1 };
        let stored = reordered(dims, order);
        let pool = kernels::Pool::new(&stored, first_axis, &windows, divisors.transpose()?);
        require_room(&[pool.room()])?;
        let element = shapes.results[0].dtype.element();
        shapes.filling(move |operands, out| {
            pool.run(tensor(operands, INPUT)?.elements(), element, out);
            Ok(())
        })
    }
}

impl Kernel for MaxPoolWithIndices {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let sizes = &shapes.dims(INPUT)?[2..];
        let window = planar_window(&self.0.axes(&Dim::list(sizes))?, sizes)?;
        let dims = shapes.result_dims(0)?;
        Ok(Box::new(move |operands, buffers| {
            let mut peaks = buffers.take(DType::F32, &dims)?;
            let mut indices = buffers.take(DType::I64, &dims)?;
            let planes = values(operands, INPUT)?;
            kernels::max_pool_with_indices(
                planes,
                window,
                peaks.as_mut_slice(),
                indices.as_mut_slice(),
            );
            Ok(vec![peaks, indices])
        }))
    }
}
