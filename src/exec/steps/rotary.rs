//! Rotary position embedding, in place.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::shapes::{Action, Shapes, values};
use crate::exec::step::Kernel;
use crate::graph::Node;
use crate::graph::attributes::RotaryEmbedding;
use crate::kernels;
use crate::ops::position;
use crate::tensor::DType;

const INPUT: usize = 0;
const COSINES: usize = 1;
const SINES: usize = 2;
const POSITIONS: usize = 3;

struct Rotary(RotaryEmbedding);

pub fn choose(chooser: &Chooser, node: &Node, rotary: &RotaryEmbedding) -> Option<Choice> {
    let dtype = |position| node.input(position).map(|input| chooser.graph[input].dtype);
    let is_handled =
        dtype(INPUT)? == DType::F32 && dtype(POSITIONS).is_none_or(|own| own == DType::I64);
    is_handled.then(|| Choice::new(Rotary(rotary.clone()), &node.inputs))
}

impl Kernel for Rotary {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let RotaryEmbedding { interleaved, num_heads, rotary_embedding_dim } = self.0;
        let dims = shapes.dims(INPUT)?;
        // With three axes, the heads of one position lie side by side.
        let (heads, length, heads_inside) = match dims.len() {
            3 => (num_heads.unwrap_or(1) as usize, dims[1], num_heads.unwrap_or(1) as usize),
            _ => (dims[1], dims[2], 1),
        };
        let depth = dims[dims.len() - 1] / heads_inside;
        let pairs =
            if rotary_embedding_dim == 0 { depth } else { rotary_embedding_dim as usize } / 2;
        let table = shapes.dims(COSINES)?.to_vec();
        let has_positions = shapes.has(POSITIONS);
        let strides = shapes.strides(if has_positions { POSITIONS } else { COSINES })?;
        shapes.updating(move |operands, all: &mut [f32]| {
            let [cosines, sines]: [&[f32]; 2] =
                [values(operands, COSINES)?, values(operands, SINES)?];
            for (index, row) in all.chunks_exact_mut(depth * heads_inside).enumerate() {
                let batch = index / (length * heads / heads_inside);
                let mut start = batch * strides[0] + index % length * strides[1];
                if has_positions {
                    start = position(values(operands, POSITIONS)?[start], table[0])? * table[1];
                }
                let angles = start..start + pairs;
                for head in row.chunks_exact_mut(depth) {
                    kernels::rotate(
                        head,
                        &cosines[angles.clone()],
                        &sines[angles.clone()],
                        interleaved,
                    );
                }
            }
            Ok(())
        })
    }
}
