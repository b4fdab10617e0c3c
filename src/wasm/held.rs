//! The outputs that stay in the engine. The caller numbers them, so that a number never comes to
//! mean another tensor, even in a new instance.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use wasm_bindgen::prelude::*;

use super::job::Job;
use super::tensor::tensors_to_js;
use crate::error::{Result, error};
use crate::exec::Held;

thread_local! {
    static HELD: RefCell<FxHashMap<u32, Held>> = RefCell::default();
}

pub fn hold(id: u32, tensor: Held) {
    HELD.with_borrow_mut(|all| all.insert(id, tensor));
}

pub fn held(id: u32) -> Result<Held> {
    HELD.with_borrow(|all| all.get(&id).cloned()).ok_or_else(|| {
        error!(Internal, "a tensor was lost when the engine restarted. Compute it again")
    })
}

/// Gives a list of one tensor, with its data.
#[wasm_bindgen(js_name = readHeld)]
pub fn read_held(id: u32) -> Job {
    Job::finished(held(id).and_then(|tensor| tensors_to_js(&[tensor.laid_out(0)?])))
}

#[wasm_bindgen(js_name = dropHeld)]
pub fn drop_held(id: u32) {
    HELD.with_borrow_mut(|all| all.remove(&id));
}
