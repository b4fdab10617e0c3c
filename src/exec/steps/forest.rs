//! Decision trees, with the parts of each node side by side in memory.

use bytemuck::Pod;

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::pack::Prepacked;
use crate::exec::shapes::{Action, Shapes, tensor, values};
use crate::exec::step::Kernel;
use crate::graph::Node;
use crate::graph::attributes::{self, Aggregate};
use crate::kernels::{self, Combine, TreeNode};
use crate::ops::require_room;
use crate::tensor::{DType, Tensor};

const ROWS: usize = 0;
const ROOTS: usize = 1;
const WEIGHTS: usize = 2;
/// The columns, the thresholds and the children of the nodes are the inputs from here on.
const NODES: usize = 3;

type Run<T> = fn(&kernels::Forest<T>, &[T], usize, &mut [T]);

struct Forest<T> {
    nodes: Prepacked<Vec<TreeNode<T>>>,
    combine: Combine,
    run: Run<T>,
}

pub fn choose(chooser: &Chooser, node: &Node, forest: &attributes::Forest) -> Option<Choice> {
    let combine = match forest.aggregate {
        Aggregate::Sum => Combine::Add,
        Aggregate::Min => Combine::Min,
        Aggregate::Max => Combine::Max,
    };
    Some(match chooser.graph[node.input(ROWS)?].dtype {
        DType::F32 => of_type::<f32>(chooser, node, combine, |own, x, n, out| own.run(x, n, out)),
        _ => of_type::<f64>(chooser, node, combine, |own, x, n, out| own.run(x, n, out)),
    })
}

fn of_type<T: Pod>(chooser: &Chooser, node: &Node, combine: Combine, run: Run<T>) -> Choice {
    let nodes = chooser.prepack(&node.inputs[NODES..], &[], interleave);
    Choice::new(Forest { nodes, combine, run }, &node.inputs[..NODES])
}

fn interleave<T: Pod>(parts: &[Option<Tensor>]) -> Result<Vec<TreeNode<T>>> {
    let columns: &[u32] = values(parts, 0)?;
    let thresholds: &[T] = values(parts, 1)?;
    let children: &[[u32; 2]] = values(parts, 2)?;
    require_room(&[columns.len(), size_of::<TreeNode<T>>() / size_of::<f32>()])?;
    let node = |at: usize| TreeNode {
        threshold: thresholds[at],
        column: columns[at],
        children: children[at],
    };
    Ok((0..columns.len()).map(node).collect())
}

impl<T: Pod> Kernel for Forest<T> {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let nodes = self.nodes.get()?;
        let Forest { combine, run, .. } = *self;
        shapes.filling(move |operands, out| {
            let forest = kernels::Forest {
                nodes: &nodes,
                roots: values(operands, ROOTS)?,
                trees_per_group: tensor(operands, ROOTS)?.dims()[1],
                weights: values(operands, WEIGHTS)?,
                width: tensor(operands, WEIGHTS)?.dims()[1],
                combine,
            };
            run(&forest, values(operands, ROWS)?, tensor(operands, ROWS)?.dims()[1], out);
            Ok(())
        })
    }
}
