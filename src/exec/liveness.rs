//! The liveness pass. It finds the last use of each value, after which its buffer is free.

use rustc_hash::FxHashSet;

use super::step::{Block, Slot, Step, Work};
use crate::kernels::checkpoint;

pub fn mark(block: &mut Block) {
    // The slots of the blocks around this one are left to them.
    let results = block.steps.iter().flat_map(|step| &step.results).map(|result| result.slot);
    let mut own: FxHashSet<Slot> = results.chain(block.inputs.iter().map(|x| x.index())).collect();
    block.leftovers = block.outputs.iter().filter_map(|output| own.take(&output.slot)).collect();
    // Going backwards, the first step to touch a slot is its last user.
    for step in block.steps.iter_mut().rev() {
        checkpoint();
        let mut last_uses = Vec::new();
        // A subgraph may read a value after its step has been handed the operands.
        for inner in step.blocks_mut() {
            mark(inner);
            for_each_slot_in(inner, &mut |slot| last_uses.extend(own.take(&slot)));
        }
        for operand in step.operands.iter_mut().flatten().rev() {
            operand.is_last_use = own.remove(&operand.slot);
        }
        last_uses.extend(step.results.iter().filter_map(|result| own.take(&result.slot)));
        step.last_uses = last_uses;
    }
    block.leftovers.extend(own);
}

fn for_each_slot_in(block: &Block, visit: &mut dyn FnMut(Slot)) {
    for Step { operands, work, .. } in &block.steps {
        operands.iter().flatten().for_each(|operand| visit(operand.slot));
        if let Work::Control(control) = work {
            control.blocks.iter().for_each(|inner| for_each_slot_in(inner, visit));
        }
    }
    block.outputs.iter().for_each(|output| visit(output.slot));
}
