//! Packs weights in as few bits as lose nothing, and chooses the steps for 8-bit numbers.

use std::rc::Rc;

use crate::error::Result;
use crate::exec::compact::{Compact, Table, Weights};
use crate::exec::fuse::Quantized;
use crate::exec::kernel::{Kernel, count};
use crate::exec::plan::{Choice, Planner};
use crate::exec::step::required;
use crate::graph::{Node, Op, ValueId};
use crate::kernels::{FilterShape, IntegerWeights, Matrix, Narrow, Packed};
use crate::ops::operands::{pack, require_room};
use crate::tensor::{DType, Tensor};

fn matrix(tensor: &Tensor, is_transposed: bool) -> Matrix<'_> {
    let matrix = Matrix::row_major(tensor.as_slice(), tensor.dims()[0], tensor.dims()[1]);
    if is_transposed { matrix.transposed() } else { matrix }
}

impl Planner<'_> {
    /// Packs a constant matrix as narrowly as loses nothing.
    pub(super) async fn weights(&self, source: ValueId, is_transposed: bool) -> Result<Weights> {
        if let Some(node) = self.constants.derivation(source).filter(|node| node.op == Op::Mul)
            && let [Some(steps), Some(scales)] = node.inputs[..]
            && self.graph[steps].shape == self.graph[source].shape
            && self.constants.derivation(steps).is_some()
        {
            let (steps, scales) =
                (self.constants.load(steps).await?, self.constants.load(scales).await?);
            let scales = scales.broadcast_to(steps.dims())?;
            let (steps, scales) = (matrix(&steps, is_transposed), matrix(&scales, is_transposed));
            let row = |row: usize| {
                (0..scales.cols)
                    .map(move |col| scales.data[row * scales.row_stride + col * scales.col_stride])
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
        let Some(node) = self
            .constants
            .derivation(value)
            .filter(|node| matches!(node.op, Op::Cast | Op::Sub | Op::Mul))
        else {
            return Ok(Table::Rows(self.constants.load(value).await?));
        };
        let mut parts = Vec::new();
        for &input in node.inputs.iter().flatten() {
            parts.push(Box::pin(self.table(input, whole)).await?);
        }
        Ok(Table::Computed(node.clone(), parts))
    }

    pub(super) async fn choose_quantized(&self, found: &Quantized, first: &Node) -> Result<Choice> {
        let x = first.input(0);
        let (kernel, inputs) = match found {
            Quantized::Extreme => {
                (Compact::Extreme(if first.op == Op::ReduceMax { 1.0 } else { -1.0 }), vec![x])
            }
            Quantized::Quantize(inputs, bounds) => (Compact::Quantize(*bounds), inputs.to_vec()),
            Quantized::Centre(inputs) => (Compact::Centre, inputs.to_vec()),
            Quantized::Product(scale, ending) => {
                let values = self.constants.load(required(first.input(1))?).await?;
                require_room(&[values.dims()[0] / 4 + 2, values.dims()[1] + 8])?;
                let weights = Rc::new(IntegerWeights::new(values.as_slice(), values.dims()[1]));
                (
                    Compact::Product(weights, ending.activation),
                    vec![x, ending.bias, ending.residual, *scale],
                )
            }
            Quantized::Convolution => {
                let values =
                    self.constants.load(required(first.input(1))?).await?.cast(DType::I32)?;
                let (dims, groups) = (values.dims(), first.attrs.int("group") as usize);
                let (outputs, inputs, width) = (dims[0] / groups, dims[1], dims[dims.len() - 1]);
                let shape = FilterShape {
                    groups,
                    outputs,
                    inputs,
                    height: count(&dims[2..]) / width,
                    width,
                };
                let turned =
                    values.reshaped(&[groups, outputs, count(&dims[1..])])?.permuted(&[0, 2, 1])?;
                let each = turned.as_slice().chunks_exact(turned.len() / groups);
                (
                    Compact::Convolution(
                        each.map(|group| IntegerWeights::new(group, outputs)).collect(),
                        shape,
                    ),
                    vec![x],
                )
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
