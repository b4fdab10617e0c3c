//! Resize, in whatever order the operand lies. The nearest mode only moves values, so it takes any
//! dtype.

use std::rc::Rc;

use super::lookup::{along_axis, require_inside};
use super::reference::fallback;
use crate::buffer::with_room;
use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::reordered;
use crate::exec::shapes::{Action, Shapes, count, required, tensor};
use crate::exec::step::Kernel;
use crate::graph::attributes::{self, CoordinateTransformation, Interpolation};
use crate::graph::{Node, Operator};
use crate::kernels::{self, Indices};
use crate::ops::{ResizedLine, require_room, resized_lines};
use crate::sorting::sort_by_key;
use crate::tensor::{DType, Tensor};

const INPUT: usize = 0;

struct Resize {
    operator: Rc<Operator>,
    attributes: attributes::Resize,
}

pub fn choose(chooser: &Chooser, node: &Node, resize: &attributes::Resize) -> Option<Choice> {
    let dtype = chooser.graph[node.input(INPUT)?].dtype;
    let is_handled =
        (resize.mode == Interpolation::Nearest || dtype == DType::F32 || dtype.is_byte())
            && resize.coordinate_transformation_mode != CoordinateTransformation::TfCropAndResize;
    let kernel = Resize { operator: node.operator.clone(), attributes: resize.clone() };
    is_handled.then(|| Choice::new(kernel, &node.inputs))
}

impl Kernel for Resize {
    fn name(&self) -> Option<String> {
        Some("Resize".into())
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(layouts.order(INPUT), 1)
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let own = shapes.dims(INPUT)?;
        if count(own) == 0 {
            return fallback(shapes, &self.operator);
        }
        let given = [1, 2, 3].map(|position| shapes.known(position));
        let mut lines = resized_lines(&self.attributes, own, &shapes.result_dims(0)?, given)?;
        if lines.is_empty() {
            return fallback(shapes, &self.operator);
        }
        let order = shapes.order(INPUT)?;
        for line in &mut lines {
            line.axis = required(order.iter().position(|&axis| axis == line.axis))?;
        }
        let stored = reordered(own, order);
        match self.attributes.mode {
            Interpolation::Nearest => self.nearest(shapes, stored, lines),
            Interpolation::Linear | Interpolation::Cubic => self.blended(shapes, &stored, &lines),
        }
    }
}

impl Resize {
    fn nearest(
        &self,
        shapes: &Shapes,
        mut stored: Vec<usize>,
        mut lines: Vec<ResizedLine>,
    ) -> Result<Action> {
        sort_by_key(&mut lines, |line| line.turn(stored.len()));
        let dtype = shapes.dtype(INPUT)?;
        let mut gathers = Vec::new();
        for line in lines {
            let lookup = along_axis(&stored, line.axis, line.to, dtype.size());
            stored[line.axis] = line.to;
            gathers.push((lookup, line.table(&self.attributes)?.indices, stored.clone()));
        }
        let dims = shapes.result_dims(0)?;
        let result_dtype = shapes.results[0].dtype;
        Ok(Box::new(move |operands, buffers| {
            let mut x = required(operands[INPUT].take())?;
            for (lookup, indices, dims) in &gathers {
                let mut next = buffers.take(dtype, dims)?;
                let indices = Indices::I32(indices.as_slice());
                require_inside(lookup.gather(x.bytes(), indices, next.as_mut_slice()))?;
                buffers.recycle(std::mem::replace(&mut x, next));
            }
            Ok(vec![buffers.cast(x, result_dtype)?.into_shape(result_dtype, &dims)?])
        }))
    }

    fn blended(&self, shapes: &Shapes, stored: &[usize], lines: &[ResizedLine]) -> Result<Action> {
        let mut axes = Vec::new();
        for line in lines {
            let table = line.table(&self.attributes)?;
            axes.push(kernels::Interpolation {
                axis: line.axis,
                width: table.width,
                indices: listed(&table.indices)?,
                weights: listed(&table.weights.cast(DType::F32)?)?,
            });
        }
        let resize = kernels::Resize::new(stored, axes);
        require_room(&[resize.room()])?;
        let element = shapes.results[0].dtype.element();
        shapes.filling(move |operands, out| {
            resize.run(tensor(operands, INPUT)?.elements(), element, out);
            Ok(())
        })
    }
}

fn listed<T: bytemuck::Pod>(values: &Tensor) -> Result<Vec<T>> {
    let mut list = with_room(values.len())?;
    list.extend_from_slice(values.as_slice());
    Ok(list)
}
