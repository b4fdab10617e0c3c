//! Uniform and normal random draws.

use std::cell::RefCell;
use std::f64::consts::TAU;
use std::rc::Rc;

use rand_mt::Mt;

use super::Call;
use crate::error::Result;
use crate::graph::RandomOp;
use crate::host::require_not_cancelled;
use crate::tensor::{DType, Tensor};

/// So many values are drawn as float64 before they are rounded into the result.
const BLOCK: usize = 512;

thread_local! {
    static SHARED: RefCell<Box<Mt>> = RefCell::default();
}

pub fn seed_random(seed: u64) {
    SHARED.set(Box::new(Mt::new_with_key([seed as u32, (seed >> 32) as u32])));
}

/// The generator of one node with a seed. Each draw goes on where the last one ended.
#[derive(Clone)]
pub struct Generator(Rc<RefCell<Mt>>);

impl Generator {
    pub fn of(op: &RandomOp) -> Option<Self> {
        op.draw().seed.map(|seed| Generator(Rc::new(Mt::new(seed as i64 as u32).into())))
    }

    pub fn draw(&self, call: &Call, op: &RandomOp) -> Result<Tensor> {
        draw(call, op, &mut self.0.borrow_mut())?.cast(call.outputs[0].dtype)
    }
}

/// Draws for a node without a seed.
pub fn compute(call: &Call, op: &RandomOp) -> Result<Tensor> {
    SHARED.with_borrow_mut(|generator| draw(call, op, generator))
}

/// The generator and its bits are those of NumPy's `RandomState`, so seeded uniform draws are those
/// of ONNX's reference.
fn draw(call: &Call, op: &RandomOp, generator: &mut Mt) -> Result<Tensor> {
    // With no more bits than the result holds, rounding never gives the upper bound.
    let exact = if matches!(op, RandomOp::RandomUniformLike(_)) {
        call.outputs[0].dtype
    } else {
        DType::F64
    };
    let bits = 1 - libm::ilogb(exact.epsilon());
    let step = libm::ldexp(1.0, -bits);
    let mut unit = || {
        let all = i64::from(generator.next_u32() >> 5) << 26 | i64::from(generator.next_u32() >> 6);
        (all >> (53 - bits)) as f64 * step
    };

    let is_single = call.outputs[0].dtype == DType::F32;
    let mut result =
        Tensor::zeros(if is_single { DType::F32 } else { DType::F64 }, &call.dims(0)?)?;
    let mut block = [0.0; BLOCK];
    for first in (0..result.len()).step_by(BLOCK) {
        require_not_cancelled()?;
        let block = &mut block[..BLOCK.min(result.len() - first)];
        match op {
            RandomOp::RandomUniformLike(uniform) => {
                let [low, high] = [uniform.low, uniform.high].map(f64::from);
                block.fill_with(|| low + (high - low) * unit());
            }
            RandomOp::RandomNormalLike(normal) => {
                let [mean, scale] = [normal.mean, normal.scale].map(f64::from);
                block.fill_with(|| {
                    // This is the Box-Muller transform.
                    let radius = (-2.0 * libm::log(1.0 - unit())).sqrt();
                    mean + scale * radius * libm::cos(TAU * unit())
                });
            }
        }
        if is_single {
            let slots = &mut result.as_mut_slice::<f32>()[first..];
            slots.iter_mut().zip(block).for_each(|(slot, value)| *slot = *value as f32);
        } else {
            result.as_mut_slice()[first..][..block.len()].copy_from_slice(block);
        }
    }
    Ok(result)
}
