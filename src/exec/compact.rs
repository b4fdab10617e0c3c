//! The steps that work on 8-bit numbers, or keep their weights in 8 or 16 bits.

use std::rc::Rc;

use super::kernel::{Action, Shapes, count, epilogue, filling, floats, product_dims};
use super::step::required;
use crate::error::Result;
use crate::graph::{Node, Op, attrs};
use crate::kernels::{
    self, Activation, Epilogue, FilterShape, IntegerWeights, Matrix, Narrow, Packed,
};
use crate::ops;
use crate::ops::operands::{convolution_window, require_room};
use crate::tensor::{DType, Tensor};

/// The right operand of a float32 product.
pub enum Weights {
    Wide(Packed),
    Narrow(Narrow),
}

impl Weights {
    pub fn dims(&self) -> (usize, usize) {
        match self {
            Weights::Wide(weights) => (weights.rows(), weights.cols()),
            Weights::Narrow(weights) => (weights.rows(), weights.cols()),
        }
    }

    pub fn multiply(&self, x: &[f32], epilogue: Epilogue, out: &mut [f32]) {
        let (depth, cols) = self.dims();
        match self {
            Weights::Wide(weights) => kernels::gemm(
                Matrix::row_major(x, out.len() / cols, depth),
                weights,
                epilogue,
                out,
                cols,
            ),
            Weights::Narrow(weights) => weights.multiply(x, epilogue, out),
        }
    }
}

/// How to compute some rows of a table without the others.
pub enum Table {
    Rows(Tensor),
    /// The same for every row.
    Common(Tensor),
    Computed(Node, Vec<Table>),
}

impl Table {
    fn rows(&self, indices: &Tensor) -> Result<Tensor> {
        let mut results = match self {
            Table::Common(tensor) => return Ok(tensor.clone()),
            Table::Rows(all) => {
                ops::evaluate(Op::Gather, &attrs!(axis = 0i64), &[Some(all), Some(indices)], 1)?
            }
            Table::Computed(node, parts) => {
                let parts =
                    parts.iter().map(|part| part.rows(indices)).collect::<Result<Vec<_>>>()?;
                ops::evaluate(node.op, &node.attrs, &parts.iter().map(Some).collect::<Vec<_>>(), 1)?
            }
        };
        required(results.pop())
    }
}

pub enum Compact {
    /// Has 1 for the greatest value, and -1 for the least.
    Extreme(f32),
    Quantize([f32; 2]),
    Centre,
    /// Takes the input, bias, residual and scale.
    Product(Rc<IntegerWeights>, Activation),
    Convolution(Rc<[IntegerWeights]>, FilterShape),
    /// Takes the indices.
    Lookup(Rc<Table>),
}

impl Compact {
    pub fn name(&self) -> &'static str {
        match self {
            Compact::Extreme(_) => "extreme",
            Compact::Quantize(_) => "quantise",
            Compact::Centre => "centre",
            Compact::Product(..) => "integer linear",
            Compact::Convolution(..) => "integer convolution",
            Compact::Lookup(_) => "lookup",
        }
    }

    pub fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let (dims, dtype) = (shapes.result()?, shapes.outputs[0].dtype);
        match self {
            &Compact::Extreme(sign) => filling(dims, move |operands, out| {
                out[0] = kernels::extreme(required(floats(operands, 0))?, sign);
                Ok(())
            }),
            &Compact::Quantize(bounds) => Ok(Box::new(move |operands, _| {
                let [scale, zero] = [(1, 1.0), (2, 0.0)]
                    .map(|(at, absent)| floats(operands, at).map_or(absent, |x| x[0]));
                let mut result = Tensor::zeros(dtype, &dims)?;
                kernels::quantize(
                    required(floats(operands, 0))?,
                    scale,
                    zero,
                    bounds,
                    result.as_mut_slice(),
                );
                Ok(vec![result])
            })),
            Compact::Centre => Ok(Box::new(move |operands, workspace| {
                let (x, zero) = (required(operands[0].as_ref())?, required(operands[1].as_ref())?);
                let mut result = workspace.buffers.take(&dims)?;
                kernels::centre(
                    x.bytes(),
                    x.dtype() == DType::I8,
                    zero.as_slice()[0],
                    result.as_mut_slice(),
                );
                Ok(vec![result.reinterpreted(dtype, &dims)?])
            })),
            &Compact::Product(ref weights, activation) => {
                let (weights, rows) = (weights.clone(), count(shapes.operand(0)?) / weights.rows());
                require_room(&[rows + 3, weights.rows() / 2 + 2])?;
                let fill = filling(
                    product_dims(shapes, rows.saturating_mul(weights.cols()))?,
                    move |operands, out| {
                        let x = required(operands[0].as_ref())?.as_slice();
                        weights.multiply(
                            x,
                            floats(operands, 3),
                            epilogue(operands, activation),
                            out,
                        );
                        Ok(())
                    },
                )?;
                Ok(Box::new(move |operands, workspace| {
                    Ok(vec![fill(operands, workspace)?[0].reinterpreted(dtype, &dims)?])
                }))
            }
            Compact::Convolution(groups, shape) => {
                let window =
                    convolution_window(&shapes.nodes[0].attrs, shapes.operand(0)?, *shape)?;
                let groups = groups.clone();
                Ok(Box::new(move |operands, _| {
                    let (x, mut result) =
                        (required(operands[0].as_ref())?, Tensor::zeros(dtype, &dims)?);
                    kernels::convolve_integers(
                        x.as_slice(),
                        &groups,
                        window,
                        result.as_mut_slice(),
                    );
                    Ok(vec![result])
                }))
            }
            Compact::Lookup(table) => {
                let table = table.clone();
                Ok(Box::new(move |operands, _| {
                    Ok(vec![table.rows(required(operands[0].as_ref())?)?.reshaped(&dims)?])
                }))
            }
        }
    }
}
