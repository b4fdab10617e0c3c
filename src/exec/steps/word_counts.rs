//! Counts the strings of a vocabulary in each row, by looking each one up.

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::exec::choice::Choice;
use crate::exec::shapes::{Action, Shapes, tensor, values};
use crate::exec::step::Kernel;
use crate::graph::Node;
use crate::graph::attributes::Vocabulary;
use crate::tensor::Tensor;

const ROWS: usize = 0;

struct WordCounts {
    /// The column of each string, by the number that stands for it in a tensor.
    columns: std::rc::Rc<FxHashMap<u32, usize>>,
}

pub fn choose(node: &Node, vocabulary: &Vocabulary) -> Option<Choice> {
    let pool = Tensor::of_strings(&vocabulary.pool_strings);
    let columns: FxHashMap<u32, usize> = pool.as_slice().iter().copied().zip(0..).collect();
    (columns.len() == pool.len())
        .then(|| Choice::new(WordCounts { columns: columns.into() }, &node.inputs))
}

impl Kernel for WordCounts {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let columns = self.columns.clone();
        shapes.filling(move |operands, counts: &mut [f32]| {
            counts.fill(0.0);
            let length = tensor(operands, ROWS)?.dims()[1].max(1);
            let rows = values::<u32>(operands, ROWS)?.chunks(length);
            for (row, counts) in rows.zip(counts.chunks_mut(columns.len())) {
                let found = row.iter().filter_map(|word| columns.get(word));
                found.for_each(|&column| counts[column] += 1.0);
            }
            Ok(())
        })
    }
}
