//! The steps that work on 8-bit numbers, or keep their weights in 8 or 16 bits.

use std::rc::Rc;

use super::fuse::Quantized;
use super::kernel::{Action, Kernel, Shapes, count, epilogue, filling, floats, product_dims};
use super::plan::{Choice, Planner};
use super::step::required;
use crate::error::Result;
use crate::graph::{Node, Op, ValueId, attrs};
use crate::kernels::{self, Activation, Epilogue, FilterShape, IntegerWeights, Matrix, Narrow, Packed};
use crate::ops;
use crate::ops::accelerated::{convolution_window, pack, require_room};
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
            Weights::Wide(weights) => {
                kernels::gemm(Matrix::row_major(x, out.len() / cols, depth), weights, epilogue, out, cols)
            }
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
            Table::Rows(all) => ops::evaluate(Op::Gather, &attrs!(axis = 0i64), &[Some(all), Some(indices)], 1)?,
            Table::Computed(node, parts) => {
                let parts = parts.iter().map(|part| part.rows(indices)).collect::<Result<Vec<_>>>()?;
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

fn matrix(tensor: &Tensor, is_transposed: bool) -> Matrix<'_> {
    let matrix = Matrix::row_major(tensor.as_slice(), tensor.dims()[0], tensor.dims()[1]);
    if is_transposed { matrix.transposed() } else { matrix }
}

impl Planner<'_> {
    /// Packs a constant matrix as narrowly as loses nothing.
    pub async fn weights(&self, source: ValueId, is_transposed: bool) -> Result<Weights> {
        if let Some(node) = self.constants.derivation(source).filter(|node| node.op == Op::Mul)
            && let [Some(steps), Some(scales)] = node.inputs[..]
            && self.graph[steps].shape == self.graph[source].shape
            && self.constants.derivation(steps).is_some()
        {
            let (steps, scales) = (self.constants.load(steps).await?, self.constants.load(scales).await?);
            let scales = scales.broadcast_to(steps.dims())?;
            let (steps, scales) = (matrix(&steps, is_transposed), matrix(&scales, is_transposed));
            let row = |row: usize| {
                (0..scales.cols).map(move |col| scales.data[row * scales.row_stride + col * scales.col_stride])
            };
            if (1..scales.rows).all(|other| row(other).eq(row(0)))
                && let Some(narrow) = Narrow::of_steps(steps, &row(0).collect::<Vec<_>>())
            {
                return Ok(Weights::Narrow(narrow));
            }
        }
        let (raw, mut packed) = (self.constants.load(source).await?, Packed::default());
        if let Some(narrow) = Narrow::of_floats(matrix(&raw, is_transposed)) {
            return Ok(Weights::Narrow(narrow));
        }
        pack(matrix(&raw, is_transposed), &mut packed)?;
        Ok(Weights::Wide(packed))
    }

    async fn table(&self, value: ValueId, whole: ValueId) -> Result<Table> {
        let shape = &self.graph[value].shape;
        if shape.len() < 2 || shape[0] != self.graph[whole].shape[0] {
            return Ok(Table::Common(self.constants.load(value).await?));
        }
        let Some(node) =
            self.constants.derivation(value).filter(|node| matches!(node.op, Op::Cast | Op::Sub | Op::Mul))
        else {
            return Ok(Table::Rows(self.constants.load(value).await?));
        };
        let mut parts = Vec::new();
        for &input in node.inputs.iter().flatten() {
            parts.push(Box::pin(self.table(input, whole)).await?);
        }
        Ok(Table::Computed(node.clone(), parts))
    }

    pub async fn choose_quantized(&self, found: &Quantized, first: &Node) -> Result<Choice> {
        let x = first.input(0);
        let (kernel, inputs) = match found {
            Quantized::Extreme => (Compact::Extreme(if first.op == Op::ReduceMax { 1.0 } else { -1.0 }), vec![x]),
            Quantized::Quantize(inputs, bounds) => (Compact::Quantize(*bounds), inputs.to_vec()),
            Quantized::Centre(inputs) => (Compact::Centre, inputs.to_vec()),
            Quantized::Product(scale, ending) => {
                let values = self.constants.load(required(first.input(1))?).await?;
                require_room(&[values.dims()[0] / 4 + 2, values.dims()[1] + 8])?;
                let weights = Rc::new(IntegerWeights::new(values.as_slice(), values.dims()[1]));
                (Compact::Product(weights, ending.activation), vec![x, ending.bias, ending.residual, *scale])
            }
            Quantized::Convolution => {
                let values = self.constants.load(required(first.input(1))?).await?.cast(DType::I32)?;
                let (dims, groups) = (values.dims(), first.attrs.int("group") as usize);
                let (outputs, inputs, width) = (dims[0] / groups, dims[1], dims[dims.len() - 1]);
                let shape = FilterShape { groups, outputs, inputs, height: count(&dims[2..]) / width, width };
                let turned = values.reshaped(&[groups, outputs, count(&dims[1..])])?.permuted(&[0, 2, 1])?;
                let each = turned.as_slice().chunks_exact(turned.len() / groups);
                (Compact::Convolution(each.map(|group| IntegerWeights::new(group, outputs)).collect(), shape), vec![x])
            }
            Quantized::Lookup => {
                let table = required(x)?;
                (Compact::Lookup(Rc::new(self.table(table, table).await?)), vec![first.input(1)])
            }
        };
        let operands = inputs.into_iter().map(|input| self.row_major(input)).collect();
        Ok(Choice { kernel: Kernel::Compact(kernel), operands, order: None })
    }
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
                let [scale, zero] =
                    [(1, 1.0), (2, 0.0)].map(|(at, absent)| floats(operands, at).map_or(absent, |x| x[0]));
                let mut result = Tensor::zeros(dtype, &dims)?;
                kernels::quantize(required(floats(operands, 0))?, scale, zero, bounds, result.as_mut_slice());
                Ok(vec![result])
            })),
            Compact::Centre => Ok(Box::new(move |operands, workspace| {
                let (x, zero) = (required(operands[0].as_ref())?, required(operands[1].as_ref())?);
                let mut result = workspace.buffers.take(&dims)?;
                kernels::centre(x.bytes(), x.dtype() == DType::I8, zero.as_slice()[0], result.as_mut_slice());
                Ok(vec![result.reinterpreted(dtype, &dims)?])
            })),
            &Compact::Product(ref weights, activation) => {
                let (weights, rows) = (weights.clone(), count(shapes.operand(0)?) / weights.rows());
                require_room(&[rows + 3, weights.rows() / 2 + 2])?;
                let fill =
                    filling(product_dims(shapes, rows.saturating_mul(weights.cols()))?, move |operands, out| {
                        let x = required(operands[0].as_ref())?.as_slice();
                        weights.multiply(x, floats(operands, 3), epilogue(operands, activation), out);
                        Ok(())
                    })?;
                Ok(Box::new(move |operands, workspace| {
                    Ok(vec![fill(operands, workspace)?[0].reinterpreted(dtype, &dims)?])
                }))
            }
            Compact::Convolution(groups, shape) => {
                let window = convolution_window(&shapes.nodes[0].attrs, shapes.operand(0)?, *shape)?;
                let groups = groups.clone();
                Ok(Box::new(move |operands, _| {
                    let (x, mut result) = (required(operands[0].as_ref())?, Tensor::zeros(dtype, &dims)?);
                    kernels::convolve_integers(x.as_slice(), &groups, window, result.as_mut_slice());
                    Ok(vec![result])
                }))
            }
            Compact::Lookup(table) => {
                let table = table.clone();
                Ok(Box::new(move |operands, _| Ok(vec![table.rows(required(operands[0].as_ref())?)?.reshaped(&dims)?])))
            }
        }
    }
}
