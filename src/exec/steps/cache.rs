//! Appends keys or values to a cache, with one copy of what it holds.

use crate::error::{Result, ensure};
use crate::exec::choice::Choice;
use crate::exec::shapes::{Action, Shapes, values};
use crate::exec::step::Kernel;
use crate::graph::Node;

const PAST: usize = 0;
const NEW: usize = 1;
const STARTS: usize = 2;

struct AppendToCache;

pub fn choose(node: &Node) -> Option<Choice> {
    Some(Choice::new(AppendToCache, &node.inputs))
}

impl Kernel for AppendToCache {
    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let dims = shapes.result_dims(0)?;
        let row = dims[3] * shapes.dtype(NEW)?.size();
        let held = shapes.dims(PAST)?[2];
        let added = shapes.dims(NEW)?[2];
        shapes.filling(move |operands, out: &mut [u8]| {
            let [past, new]: [&[u8]; 2] = [values(operands, PAST)?, values(operands, NEW)?];
            let starts: &[i64] = values(operands, STARTS)?;
            for (head, out) in out.chunks_exact_mut(dims[2] * row).enumerate() {
                let start = starts[head / dims[1]];
                ensure!(
                    (0..=held as i64).contains(&start) && start as usize + added <= dims[2],
                    InvalidInput,
                    "{added} positions cannot follow {start} in a cache that has {held}, and is to \
                     have {}. Check that the lengths and the mask suit the cache",
                    dims[2]
                );
                let (kept, rest) = out.split_at_mut(start as usize * row);
                let (appended, unused) = rest.split_at_mut(added * row);
                kept.copy_from_slice(&past[head * held * row..][..kept.len()]);
                appended.copy_from_slice(&new[head * added * row..][..added * row]);
                unused.fill(0);
            }
            Ok(())
        })
    }
}
