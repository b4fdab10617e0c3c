//! Chooses the kernel and the layouts for a node or a group, and packs its weights.

mod compact;
mod moves;

use std::rc::Rc;

use super::fuse::{Ending, Fused, Group};
use super::kernel::Kernel;
use super::layout::{Order, row_major, trimmed};
use super::plan::Operand::{self, Absent, AsItIs, InOrder, Made};
use super::plan::{Choice, Planner};
use super::step::required;
use crate::error::Result;
use crate::graph::infer::transpose_order;
use crate::graph::{Family, Node, Op, ValueId, wrap_axis};
use crate::kernels::{Activation, Arithmetic, Pooling};
use crate::ops::batch_norm_as_affine;
use crate::ops::operands::{channels_last, filter, is_planar};
use crate::tensor::{DType, Tensor};

impl Planner<'_> {
    pub fn choose(&self, node: &Node) -> Choice {
        let is_float = |value: &ValueId| self.graph[*value].dtype == DType::F32;
        let has_kernel = (node.outputs.len() == 1 || node.op == Op::Split)
            && node.outputs.iter().chain(&node.input(0)).all(is_float);
        let choice = has_kernel
            .then(|| self.float_kernel(node))
            .flatten()
            .or_else(|| self.keeping_layout(node));
        choice.unwrap_or_else(|| self.on_row_major(Kernel::General(None), node))
    }

    pub fn on_row_major(&self, kernel: Kernel, node: &Node) -> Choice {
        Choice {
            kernel,
            operands: node.inputs.iter().map(|&input| self.row_major(input)).collect(),
            order: None,
        }
    }

    /// The nodes that can do without row-major operands.
    fn keeping_layout(&self, node: &Node) -> Option<Choice> {
        let x = node.input(0)?;
        let rank = self.graph[node.outputs[0]].rank();
        let as_they_are = || node.inputs.iter().map(|input| input.map_or(Absent, AsItIs)).collect();
        // An axis, or a second tensor, ties a unary operator to positions.
        let has_axis = node.attrs.optional_int("axis").is_some();
        let has_scalars_only =
            node.inputs[1..].iter().flatten().all(|&input| self.graph[input].rank() == 0);
        let keeps_shape =
            node.outputs.iter().all(|&output| self.graph[output].shape == self.graph[x].shape);
        let (kernel, operands, order) = match (node.op, node.op.family()) {
            (Op::Shape, _) => (Kernel::General(None), as_they_are(), None),
            (Op::Transpose, _) => {
                let axes = transpose_order(&node.attrs, rank).ok()?;
                let order = self
                    .order(x)
                    .iter()
                    .map(|own| axes.iter().position(|axis| axis == own))
                    .collect();
                (Kernel::Relabel, as_they_are(), Some(Option::<Order>::unwrap_or_default(order)))
            }
            (_, Family::Unary) if !has_axis && has_scalars_only && keeps_shape => {
                (Kernel::General(None), as_they_are(), Some(self.order(x)))
            }
            (_, Family::Binary) | (Op::Concat | Op::Split, _) => {
                let is_turned = |&&input: &&ValueId| {
                    self.graph[input].rank() == rank && !self.lies_in(input, &row_major(rank))
                };
                let order = self.order(*node.inputs.iter().flatten().find(is_turned)?);
                let operands = node
                    .inputs
                    .iter()
                    .map(|input| input.map_or(Absent, |x| InOrder(x, order.clone())));
                (Kernel::General(Some(order.clone())), operands.collect(), Some(order))
            }
            _ => return None,
        };
        Some(Choice { kernel, operands, order })
    }

    fn float_kernel(&self, node: &Node) -> Option<Choice> {
        let (x, attrs) = (node.input(0)?, &node.attrs);
        let shape = &self.graph[x].shape;
        let rank = shape.len();
        let row = || Some(&shape[wrap_axis(attrs.int("axis"), rank).ok()?..]);
        let over_images = |kernel| {
            let order = (self.graph[node.outputs[0]].rank() == rank).then(|| channels_last(rank));
            Some(Choice { kernel, operands: vec![InOrder(x, channels_last(rank))], order })
        };
        let counts_padding = attrs.flag("count_include_pad");
        match node.op {
            Op::Add => self.arithmetic(Arithmetic::Add, node),
            Op::Sub => self.arithmetic(Arithmetic::Sub, node),
            Op::Mul => self.arithmetic(Arithmetic::Mul, node),
            Op::Div => self.arithmetic(Arithmetic::Div, node),
            Op::Softmax if row()?.len() == 1 => Some(self.on_row_major(Kernel::Softmax, node)),
            Op::LayerNormalization
                if node.inputs[1..]
                    .iter()
                    .flatten()
                    .all(|&x| Some(&*self.graph[x].shape) == row()) =>
            {
                Some(self.on_row_major(Kernel::LayerNorm, node))
            }
            Op::Resize
                if rank > 2
                    && self.lies_in(x, &channels_last(rank))
                    && attrs.get("axes").is_none() =>
            {
                let operands =
                    node.inputs.iter().map(|input| input.map_or(Absent, AsItIs)).collect();
                Some(Choice {
                    kernel: Kernel::General(Some(channels_last(rank))),
                    operands,
                    order: Some(channels_last(rank)),
                })
            }
            Op::MaxPool if is_planar(rank) => over_images(Kernel::Pool(Pooling::Max)),
            // In `ceil_mode` a window can reach beyond the padding, and that part does not count.
            Op::AveragePool if is_planar(rank) && !(counts_padding && attrs.flag("ceil_mode")) => {
                over_images(Kernel::Pool(if counts_padding {
                    Pooling::AverageWithPadding
                } else {
                    Pooling::Average
                }))
            }
            _ => self.moving_kernel(node),
        }
    }

    fn arithmetic(&self, op: Arithmetic, node: &Node) -> Option<Choice> {
        let (mut x, mut other) = (node.input(0)?, node.input(1)?);
        let is_full = |value: ValueId| self.graph[value].shape == self.graph[node.outputs[0]].shape;
        // The first operand is overwritten, which saves a copy if nothing else needs it.
        let merit =
            |x: ValueId| (is_full(x), !self.constants.contains(x), self.use_counts[x.index()] == 1);
        if matches!(op, Arithmetic::Add | Arithmetic::Mul) && merit(other) > merit(x) {
            (x, other) = (other, x);
        }
        let order = is_full(x).then(|| self.order(x))?;
        let other_order = trimmed(&order, self.graph[other].rank());
        let operands = vec![AsItIs(x), InOrder(other, other_order.clone())];
        Some(Choice {
            kernel: Kernel::Arithmetic { op, orders: [order.clone(), other_order] },
            operands,
            order: Some(order),
        })
    }

    pub async fn choose_fused(&self, group: &Group, nodes: &[Node]) -> Result<Choice> {
        let first = &nodes[group.nodes[0]];
        match group.fused {
            Fused::Quantized(ref found) => self.choose_quantized(found, first).await,
            Fused::Activation(activation, x) => Ok(Choice {
                kernel: Kernel::Activation(activation),
                operands: vec![AsItIs(x)],
                order: Some(self.order(x)),
            }),
            Fused::Product(ref ending) if first.op == Op::Conv => {
                self.convolution(first, ending).await
            }
            Fused::Product(ref ending) => self.linear(first, ending, nodes).await,
            Fused::Affine(activation) => self.affine(first, activation).await,
            Fused::Attention { operands, scale, guard } => {
                // Keys and values are packed from any order. The rows of the others must be
                // contiguous.
                let order = |position: usize| match operands[position]
                    .map(|x| self.order(x))
                    .unwrap_or_default()
                {
                    order if matches!(position, 1 | 2) || order.last() == order.iter().max() => {
                        order
                    }
                    order => row_major(order.len()),
                };
                let orders = [0, 1, 2, 3].map(order);
                let order = Some(trimmed(&[0, 2, 1, 3], orders[0].len()));
                let operands = operands
                    .iter()
                    .zip(&orders)
                    .map(|(x, order)| x.map_or(Absent, |x| InOrder(x, order.clone())));
                Ok(Choice {
                    operands: operands.collect(),
                    kernel: Kernel::Attention { orders, scale, guard },
                    order,
                })
            }
        }
    }

    async fn convolution(&self, node: &Node, ending: &Ending) -> Result<Choice> {
        let filter =
            Rc::new(filter(&self.constants.load(required(node.input(1))?).await?, &node.attrs)?);
        let order = channels_last(self.graph[node.outputs[0]].rank());
        let image = |x: Option<ValueId>| x.map_or(Absent, |x| InOrder(x, order.clone()));
        let operands =
            vec![image(node.input(0)), self.row_major(ending.bias), image(ending.residual)];
        Ok(Choice {
            kernel: Kernel::Conv { filter, activation: ending.activation },
            operands,
            order: Some(order),
        })
    }

    async fn linear(&self, node: &Node, ending: &Ending, nodes: &[Node]) -> Result<Choice> {
        let (mut source, mut is_transposed) = (required(node.input(1))?, node.attrs.flag("transB"));
        // Packing transposes for nothing.
        while let Some(transpose) =
            self.constants.derivation(source).filter(|node| node.op == Op::Transpose)
        {
            is_transposed ^= transpose_order(&transpose.attrs, 2)? == [1, 0];
            source = required(transpose.input(0))?;
        }
        let weights = self.weights(source, is_transposed).await?;
        let selection = ending.selection.map(|index| nodes[index].clone());
        let picks = selection.iter().flat_map(|node| node.inputs[1..].iter().copied());
        let inputs = [node.input(0), ending.bias, ending.residual].into_iter().chain(picks);
        let operands: Vec<Operand> = inputs.map(|input| self.row_major(input)).collect();
        let kernel =
            Kernel::Linear { weights: Rc::new(weights), activation: ending.activation, selection };
        Ok(Choice { kernel, operands, order: None })
    }

    async fn affine(&self, node: &Node, activation: Activation) -> Result<Choice> {
        let mut parameters: [Vec<f64>; 4] = Default::default();
        for (position, values) in parameters.iter_mut().enumerate() {
            *values = self.constants.load(required(node.input(position + 1))?).await?.to_f64s();
        }
        let (factors, shifts) = batch_norm_as_affine(&node.attrs, &parameters, &[]);
        let shifts = Tensor::vector(&shifts).cast(DType::F32)?;
        let x = required(node.input(0))?;
        let operands = vec![AsItIs(x), Made(Tensor::vector(&factors)), Made(shifts)];
        Ok(Choice {
            kernel: Kernel::Affine { order: self.order(x), activation },
            operands,
            order: Some(self.order(x)),
        })
    }
}
