//! Appends keys or values to a cache. One that stays in the engine grows in place, and any other is
//! copied once.

use crate::error::{Result, ensure};
use crate::exec::caches::with_outermost;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::shapes::{Action, Shapes, tensor, values};
use crate::exec::step::{Growing, Kernel};
use crate::graph::Node;

const PAST: usize = 0;
const NEW: usize = 1;
const STARTS: usize = 2;
const LENGTH: usize = 3;
const POSITIONS: usize = 2;

struct AppendToCache {
    /// Its positions then lie outermost.
    stays: bool,
}

pub fn choose(chooser: &Chooser, node: &Node) -> Option<Choice> {
    let stays = chooser.caches.contains_key(&node.outputs[0]);
    Some(Choice::new(AppendToCache { stays }, &node.inputs))
}

impl Kernel for AppendToCache {
    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(with_outermost(if self.stays { POSITIONS } else { 0 }, 4), 2)
    }

    fn growing(&self, shapes: &Shapes) -> Vec<Growing> {
        // An empty cache may have any depth.
        let is_empty = shapes.dims(PAST).is_ok_and(|dims| dims[POSITIONS] == 0);
        if is_empty {
            Vec::new()
        } else {
            vec![Growing::Axis(PAST, POSITIONS), Growing::Value(LENGTH)]
        }
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let prepared = shapes.result_dims(0)?;
        let dtype = shapes.dtype(NEW)?;
        let stays = self.stays;
        Ok(Box::new(move |operands, buffers| {
            let [past, new] = [tensor(operands, PAST)?, tensor(operands, NEW)?];
            let [held, added] = [past, new].map(|own| own.dims()[POSITIONS]);
            let length = held.max(values::<i64>(operands, LENGTH)?[0] as usize);
            let dims @ [batch, heads, _, depth] = [prepared[0], prepared[1], length, prepared[3]];
            let starts: &[i64] = values(operands, STARTS)?;
            for &start in starts {
                ensure!(
                    (0..=held as i64).contains(&start) && start as usize + added <= length,
                    InvalidInput,
                    "{added} positions cannot follow {start} in a cache that has {held}, and is to \
                     have {length}. Check that the lengths and the mask suit the cache"
                );
            }
            if stays && length == held + added && starts.iter().all(|&start| start as usize == held)
            {
                return Ok(vec![past.followed_by(&[new.bytes()], &dims)?]);
            }
            let mut result = buffers.take(dtype, &dims)?;
            let row = depth * dtype.size();
            let out: &mut [u8] = result.as_mut_slice();
            if stays {
                for (index, out) in out.chunks_exact_mut(row).enumerate() {
                    let start = starts[index / heads % batch] as usize;
                    match index.checked_sub(start * batch * heads) {
                        None => out.copy_from_slice(&past.bytes()[index * row..][..row]),
                        Some(own) => match new.bytes().get(own * row..(own + 1) * row) {
                            Some(given) => out.copy_from_slice(given),
                            None => out.fill(0),
                        },
                    }
                }
                return Ok(vec![result]);
            }
            for (head, out) in out.chunks_exact_mut(length * row).enumerate() {
                let (kept, rest) = out.split_at_mut(starts[head / heads] as usize * row);
                let (appended, unused) = rest.split_at_mut(added * row);
                kept.copy_from_slice(&past.bytes()[head * held * row..][..kept.len()]);
                appended.copy_from_slice(&new.bytes()[head * added * row..][..added * row]);
                unused.fill(0);
            }
            Ok(vec![result])
        }))
    }
}
