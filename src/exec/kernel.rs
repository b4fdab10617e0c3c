//! What steps compute. Preparing a kernel does all of its shape arithmetic, and leaves an action
//! that only computes.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::compact::{Compact, Weights};
use super::layout::{Order, padded, rearranged, row_major, strides_along};
use super::memory::Workspace;
use super::moves;
use super::step::required;
use crate::error::{Result, ensure};
use crate::graph::{Attr, Fact, Node, Op, ValueId, wrap_axis};
use crate::kernels::{
    self, Activation, Arithmetic, Attention, Epilogue, Filter, FilterShape, Guard, Heads, Pooling,
    Strided,
};
use crate::ops::operands::{convolution_window, reordered, require_room, window};
use crate::ops::{self, Call, Generator};
use crate::tensor::{DType, Tensor};

type Operands = [Option<Tensor>];
pub type Action = Box<dyn Fn(&mut Operands, &mut Workspace) -> Result<Vec<Tensor>>>;

/// All but the first four and `Compact` work on float32 only.
pub enum Kernel {
    /// One node through `ops`. With an order, its operands and results all lie in that order.
    General(Option<Order>),
    /// A random operator with a seed.
    Seeded(Generator),
    /// The same data under the result's shape.
    Relabel,
    Rearrange {
        from: Order,
        to: Order,
    },
    Activation(Activation),
    /// In place on the first operand, which has the shape of the result.
    Arithmetic {
        op: Arithmetic,
        orders: [Order; 2],
    },
    /// A scale and a shift for each channel, which are the second and third operands.
    Affine {
        order: Order,
        activation: Activation,
    },
    Compact(Compact),
    Softmax,
    LayerNorm,
    /// Takes the input, bias and residual, then the other inputs of the node that selects rows.
    Linear {
        weights: Rc<Weights>,
        activation: Activation,
        selection: Option<Node>,
    },
    /// Takes the input, bias and residual.
    Conv {
        filter: Rc<Filter>,
        activation: Activation,
    },
    Pool(Pooling),
    /// A part of the first operand.
    Pick {
        from: Order,
        to: Order,
    },
    Join(Order),
    Sum {
        order: Order,
        axes: Vec<usize>,
    },
    /// Takes queries, keys, values and mask, and has the order of each. The result has its heads
    /// inside its rows.
    Attention {
        orders: [Order; 4],
        scale: f32,
        guard: Guard,
    },
}

/// What inference has found for one set of operands.
pub struct Shapes<'a> {
    pub nodes: &'a [Node],
    pub operands: &'a Operands,
    pub facts: &'a FxHashMap<ValueId, Fact>,
    /// Of the last node.
    pub outputs: Vec<Fact>,
}

impl Shapes<'_> {
    pub fn operand(&self, position: usize) -> Result<&[usize]> {
        Ok(required(self.operands[position].as_ref())?.dims())
    }

    pub fn result(&self) -> Result<Vec<usize>> {
        required(self.outputs.first().and_then(Fact::dims))
    }

    fn fact(&self, value: Option<ValueId>) -> Result<&Fact> {
        required(self.facts.get(&required(value)?))
    }
}

/// The plan relies on sizes that the graph gives one name, which a file can do wrongly.
fn require_equal(a: usize, b: usize) -> Result<()> {
    ensure!(
        a == b,
        InvalidInput,
        "sizes that the model declares to be equal are not. Check the shapes of the inputs"
    );
    Ok(())
}

pub fn count(dims: &[usize]) -> usize {
    dims.iter().copied().fold(1, usize::saturating_mul)
}

pub fn floats(operands: &Operands, position: usize) -> Option<&[f32]> {
    operands.get(position)?.as_ref().map(Tensor::as_slice)
}

/// Shares whole rows out to the threads, for work of a few passes.
fn each_run(values: &mut [f32], row: usize, work: &(dyn Fn(&mut [f32]) + Sync)) {
    kernels::parallel_rows(values, row, 16, &|_, run| work(run));
}

/// An action that fills a new tensor, unless that is empty.
pub fn filling(
    dims: Vec<usize>,
    fill: impl Fn(&Operands, &mut [f32]) -> Result<()> + 'static,
) -> Result<Action> {
    Ok(Box::new(move |operands, workspace| {
        let mut result = workspace.buffers.take(&dims)?;
        if !result.is_empty() {
            fill(operands, result.as_mut_slice())?;
        }
        Ok(vec![result])
    }))
}

/// An action that changes its first operand, unless that is empty.
fn in_place(
    shapes: &Shapes,
    change: impl Fn(&mut [f32], &Operands) -> Result<()> + 'static,
) -> Result<Action> {
    let (dims, own) = (shapes.result()?, shapes.operand(0)?);
    require_equal(dims.len(), own.len())?;
    dims.iter().zip(own).try_for_each(|(&a, &b)| require_equal(a, b))?;
    Ok(Box::new(move |operands, workspace| {
        let mut result = workspace.buffers.writable(required(operands[0].take())?)?;
        if !result.is_empty() {
            change(result.as_mut_slice(), operands)?;
        }
        Ok(vec![result])
    }))
}

impl Kernel {
    pub fn name(&self) -> Option<String> {
        let name = match self {
            Kernel::Conv { filter, .. } => {
                let FilterShape { groups, inputs, height, width, .. } = filter.shape();
                let kind = if groups == 1 {
                    ""
                } else if inputs == 1 {
                    "depthwise "
                } else {
                    "grouped "
                };
                return Some(format!("{kind}convolution {height}x{width}"));
            }
            Kernel::Rearrange { .. } => "change of layout",
            Kernel::Activation(_) => "activation",
            Kernel::Compact(kernel) => kernel.name(),
            Kernel::Linear { .. } => "linear",
            Kernel::Attention { .. } => "attention",
            _ => return None,
        };
        Some(name.to_owned())
    }

    pub fn selects_with(&self, node: &Node) -> bool {
        matches!(self, Kernel::Linear { selection: Some(selection), .. } if selection.outputs == node.outputs)
    }

    pub fn prepare(&self, shapes: Shapes) -> Result<Action> {
        let shapes = &shapes;
        match self {
            Kernel::General(order) => general(shapes, order.as_deref()),
            Kernel::Seeded(generator) => {
                let (generator, node, outputs) =
                    (generator.clone(), shapes.nodes[0].clone(), shapes.outputs.clone());
                Ok(Box::new(move |_, _| {
                    Ok(vec![generator.draw(&Call {
                        op: node.op,
                        attrs: &node.attrs,
                        inputs: &[],
                        outputs: &outputs,
                    })?])
                }))
            }
            Kernel::Relabel => {
                let dims = shapes.result()?;
                Ok(Box::new(move |operands, _| {
                    Ok(vec![required(operands[0].as_ref())?.reshaped(&dims)?])
                }))
            }
            Kernel::Rearrange { from, to } => {
                rearrange(required(shapes.operands[0].as_ref())?, from, to)
            }
            &Kernel::Activation(activation) => in_place(shapes, move |values, _| {
                each_run(values, 64, &|run| activation.apply(run));
                Ok(())
            }),
            &Kernel::Arithmetic { op, orders: [ref order, ref other_order] } => {
                let dims = reordered(shapes.operand(0)?, order);
                let strides = strides_along(shapes.operand(1)?, other_order, order);
                in_place(shapes, move |values, operands| {
                    kernels::arithmetic(
                        op,
                        values,
                        Strided { data: required(floats(operands, 1))?, strides: &strides },
                        &dims,
                    );
                    Ok(())
                })
            }
            &Kernel::Affine { ref order, activation } => {
                let dims = reordered(shapes.operand(0)?, order);
                let strides: Vec<usize> =
                    order.iter().map(|&axis| usize::from(axis == 1)).collect();
                in_place(shapes, move |values, operands| {
                    for (position, op) in [(1, Arithmetic::Mul), (2, Arithmetic::Add)] {
                        let data = required(floats(operands, position))?;
                        kernels::arithmetic(op, values, Strided { data, strides: &strides }, &dims);
                    }
                    each_run(values, 64, &|run| activation.apply(run));
                    Ok(())
                })
            }
            Kernel::Softmax => {
                let length = *required(shapes.operand(0)?.last())?;
                in_place(shapes, move |values, _| {
                    each_run(values, length, &|run| {
                        run.chunks_exact_mut(length).for_each(kernels::softmax)
                    });
                    Ok(())
                })
            }
            Kernel::Compact(kernel) => kernel.prepare(shapes),
            Kernel::LayerNorm => layer_norm(shapes),
            Kernel::Linear { weights, activation, selection } => {
                linear(shapes, weights.clone(), *activation, selection.as_ref())
            }
            Kernel::Conv { filter, activation } => convolution(shapes, filter.clone(), *activation),
            &Kernel::Pool(kind) => {
                let (attrs, dims) = (&shapes.nodes[0].attrs, shapes.operand(0)?);
                let kernel: Vec<usize> =
                    attrs.ints("kernel_shape").iter().map(|&size| size as usize).collect();
                let (window, channels) = (window(attrs, dims, &kernel)?, dims[1]);
                each_image(shapes, move |image, out| {
                    kernels::pool(kind, image, channels, window, out)
                })
            }
            Kernel::Pick { from, to } => moves::pick(shapes, from, to),
            Kernel::Join(order) => moves::join(shapes, order),
            Kernel::Sum { order, axes } => moves::sum(shapes, order, axes),
            Kernel::Attention { orders, scale, guard } => attention(shapes, orders, *scale, *guard),
        }
    }
}

fn general(shapes: &Shapes, order: Option<&[usize]>) -> Result<Action> {
    let node = &shapes.nodes[0];
    let (op, mut attrs, mut outputs) = (node.op, node.attrs.clone(), shapes.outputs.clone());
    let Some(output_dims) = outputs.iter().map(Fact::dims).collect::<Option<Vec<_>>>() else {
        // The sizes depend on the data.
        return Ok(Box::new(move |operands, _| {
            ops::evaluate(op, &attrs, &borrowed(operands), outputs.len())
        }));
    };
    let Some(order) = order else {
        return Ok(Box::new(move |operands, _| {
            ops::compute(&Call {
                op,
                attrs: &attrs,
                inputs: &borrowed(operands),
                outputs: &outputs,
            })
        }));
    };
    // The node runs on the shapes that the data has in memory.
    if let Some(axis) = attrs.optional_int("axis") {
        let axis = wrap_axis(axis, order.len())?;
        attrs.set(
            "axis".into(),
            Attr::Int(required(order.iter().position(|&own| own == axis))? as i64),
        );
    }
    let is_resize = op == Op::Resize;
    if is_resize {
        let places = (0..order.len()).filter_map(|axis| order.iter().position(|&own| own == axis));
        attrs.set("axes".into(), Attr::Ints(places.map(|place| place as i64).collect()));
    }
    outputs.iter_mut().for_each(|output| output.shape = reordered(&output.shape, order));
    let stored = |operand: &Tensor| reordered(&padded(operand.dims(), order.len(), 1), order);
    let operand_dims: Vec<Vec<usize>> = shapes
        .operands
        .iter()
        .take(if is_resize { 1 } else { usize::MAX })
        .map(|x| x.as_ref().map(stored).unwrap_or_default())
        .collect();
    Ok(Box::new(move |operands, _| {
        for (operand, dims) in operands.iter_mut().zip(&operand_dims) {
            *operand = operand.as_ref().map(|operand| operand.reshaped(dims)).transpose()?;
        }
        let results = ops::compute(&Call {
            op,
            attrs: &attrs,
            inputs: &borrowed(operands),
            outputs: &outputs,
        })?;
        results.iter().zip(&output_dims).map(|(result, dims)| result.reshaped(dims)).collect()
    }))
}

pub fn borrowed(operands: &Operands) -> Vec<Option<&Tensor>> {
    operands.iter().map(Option::as_ref).collect()
}

fn rearrange(x: &Tensor, from: &[usize], to: &[usize]) -> Result<Action> {
    if x.dtype() != DType::F32 {
        let (from, to) = (from.to_vec(), to.to_vec());
        return Ok(Box::new(move |operands, _| {
            Ok(vec![rearranged(required(operands[0].as_ref())?, &from, &to)?])
        }));
    }
    let (dims, strides) = (reordered(x.dims(), to), strides_along(x.dims(), from, to));
    filling(x.dims().to_vec(), move |operands, out| {
        kernels::copy_strided(
            Strided { data: required(floats(operands, 0))?, strides: &strides },
            &dims,
            out,
        );
        Ok(())
    })
}

fn layer_norm(shapes: &Shapes) -> Result<Action> {
    let (attrs, dims) = (&shapes.nodes[0].attrs, shapes.operand(0)?);
    let (length, epsilon) =
        (count(&dims[wrap_axis(attrs.int("axis"), dims.len())?..]), attrs.float("epsilon"));
    shapes.operands[1..]
        .iter()
        .flatten()
        .try_for_each(|parameter| require_equal(parameter.len(), length))?;
    in_place(shapes, move |values, operands| {
        let (scale, bias) = (required(floats(operands, 1))?, floats(operands, 2));
        each_run(values, length, &|run| {
            run.chunks_exact_mut(length)
                .for_each(|row| kernels::layer_norm(row, scale, bias, epsilon))
        });
        Ok(())
    })
}

pub fn epilogue(operands: &Operands, activation: Activation) -> Epilogue<'_> {
    Epilogue { bias: floats(operands, 1), residual: floats(operands, 2), activation }
}

/// The shape of a product that has `len` elements before its epilogue.
pub fn product_dims(shapes: &Shapes, len: usize) -> Result<Vec<usize>> {
    let dims = shapes.result()?;
    require_equal(len, count(&dims))?;
    shapes.operands[2].iter().try_for_each(|residual| require_equal(residual.len(), len))?;
    Ok(dims)
}

fn linear(
    shapes: &Shapes,
    weights: Rc<Weights>,
    activation: Activation,
    selection: Option<&Node>,
) -> Result<Action> {
    let (depth, cols) = weights.dims();
    let mut rows = count(shapes.operand(0)?) / depth;
    // The shape that a value has on the input's side of the product.
    let before_product = |value: Option<ValueId>| -> Result<Vec<usize>> {
        let mut dims = required(shapes.fact(value)?.dims())?;
        require_equal(std::mem::replace(required(dims.last_mut())?, depth), cols)?;
        Ok(dims)
    };
    let mut select = None;
    if let Some(node) = selection {
        let selected = before_product(Some(node.outputs[0]))?;
        rows = count(&selected) / depth;
        select = Some((
            node.clone(),
            before_product(node.input(0))?,
            [Fact::fixed(DType::F32, &selected)],
        ));
    }
    filling(product_dims(shapes, rows.saturating_mul(cols))?, move |operands, out| {
        let mut x = required(operands[0].as_ref())?;
        let selected;
        if let Some((node, dims, outputs)) = &select {
            let all = x.reshaped(dims)?;
            let inputs =
                &[vec![Some(&all)], borrowed(&operands[3..][..node.inputs.len() - 1])].concat();
            selected = ops::compute(&Call { op: node.op, attrs: &node.attrs, inputs, outputs })?;
            x = &selected[0];
        }
        weights.multiply(x.as_slice(), epilogue(operands, activation), out);
        Ok(())
    })
}

fn convolution(shapes: &Shapes, filter: Rc<Filter>, activation: Activation) -> Result<Action> {
    let (node, dims) = (&shapes.nodes[0], shapes.operand(0)?);
    let window = convolution_window(&node.attrs, dims, filter.shape())?;
    let len = count(&required(shapes.fact(Some(node.outputs[0]))?.dims())?);
    filling(product_dims(shapes, len)?, move |operands, out| {
        filter.convolve(
            required(floats(operands, 0))?,
            window,
            epilogue(operands, activation),
            out,
        );
        Ok(())
    })
}

fn each_image(shapes: &Shapes, reduce: impl Fn(&[f32], &mut [f32]) + 'static) -> Result<Action> {
    let (batch, size) = (shapes.operand(0)?[0], count(&shapes.operand(0)?[1..]));
    filling(shapes.result()?, move |operands, out| {
        let images = required(floats(operands, 0))?;
        for (index, out) in out.chunks_exact_mut(out.len() / batch).enumerate() {
            reduce(&images[index * size..][..size], out);
        }
        Ok(())
    })
}

fn attention(shapes: &Shapes, orders: &[Order; 4], scale: f32, guard: Guard) -> Result<Action> {
    let dims = shapes.result()?;
    let rank = dims.len();
    let mut strides = [[0; 4]; 4];
    for ((strides, order), operand) in strides.iter_mut().zip(orders).zip(shapes.operands) {
        if let Some(operand) = operand {
            strides.copy_from_slice(&strides_along(operand.dims(), order, &row_major(4)));
        }
    }
    let (depth, keys) = (shapes.operand(0)?[rank - 1], shapes.operand(2)?[rank - 2]);
    let [batches, heads, queries, value_depth] =
        required(padded(&dims, 4, 1).first_chunk().copied())?;
    require_room(&[keys + 3, depth + value_depth + 32])?;
    filling(dims, move |operands, out| {
        let operand = |position: usize| {
            floats(operands, position).map(|data| Heads { data, strides: strides[position] })
        };
        let (q, k, v) = (required(operand(0))?, required(operand(1))?, required(operand(2))?);
        let attention = Attention {
            q,
            k,
            v,
            mask: operand(3),
            queries,
            keys,
            depth,
            value_depth,
            scale,
            guard,
        };
        attention.compute(batches, heads, out);
        Ok(())
    })
}
