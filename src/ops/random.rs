//! Uniform and normal random draws.

use std::cell::RefCell;
use std::rc::Rc;

use super::Call;
use crate::error::Result;
use crate::graph::RandomOp;
use crate::host::require_not_cancelled;
use crate::kernels::{MersenneTwister, NormalDistribution, draw_coarse_units, draw_units};
use crate::tensor::{DType, Tensor};

/// So many values are drawn as float64 before they are rounded into the result.
const BLOCK: usize = 512;

type Twister = RefCell<Box<MersenneTwister>>;

thread_local! {
    static SHARED: Twister = Twister::default();
}

pub fn seed_random(seed: u64) {
    SHARED.set(Box::new(MersenneTwister::new_with_key([seed as u32, (seed >> 32) as u32])));
}

/// The generator of one node with a seed. Each draw goes on where the last one ended.
#[derive(Clone)]
pub struct Generator(Rc<Twister>);

impl Generator {
    pub fn of(op: &RandomOp) -> Option<Self> {
        op.draw().seed.map(|seed| {
            Generator(Rc::new(Box::new(MersenneTwister::new(seed as i64 as u32)).into()))
        })
    }

    pub fn draw(&self, call: &Call, op: &RandomOp) -> Result<Tensor> {
        draw(call, op, &self.0)?.cast(call.outputs[0].dtype)
    }
}

/// Draws for a node without a seed.
pub fn compute(call: &Call, op: &RandomOp) -> Result<Tensor> {
    SHARED.with(|generator| draw(call, op, generator))
}

/// Seeded uniform draws are those of NumPy, and so those of ONNX's reference.
fn draw(call: &Call, op: &RandomOp, generator: &Twister) -> Result<Tensor> {
    let dtype = call.outputs[0].dtype;
    let is_single = dtype == DType::F32;
    let mut result = Tensor::zeros(if is_single { dtype } else { DType::F64 }, &call.dims(0)?)?;
    let is_coarse = op.draw().seed.is_none() && dtype != DType::F64;
    let draw_units = if is_coarse { draw_coarse_units } else { draw_units };
    let normal_bits = if is_coarse { 31 } else { f64::MANTISSA_DIGITS as i32 };
    let mut units = [[0.0; 2]; BLOCK];
    for first in (0..result.len()).step_by(BLOCK) {
        require_not_cancelled()?;
        // Another run may draw at the checkpoint above, so the borrow lasts for one block.
        let generator = &mut **generator.borrow_mut();
        let own = first..result.len().min(first + BLOCK);
        match op {
            RandomOp::RandomUniformLike(uniform) => {
                let units = &mut units.as_flattened_mut()[..own.len()];
                // With no more bits than the result holds, rounding never gives the upper bound.
                draw_units(generator, 1 - libm::ilogb(dtype.epsilon()), units);
                let [low, high] = [uniform.low, uniform.high].map(f64::from);
                let values = units.iter().map(|unit| low + (high - low) * unit);
                if is_single {
                    store(&mut result.as_mut_slice()[own], values.map(|value| value as f32));
                } else {
                    store(&mut result.as_mut_slice()[own], values);
                }
            }
            RandomOp::RandomNormalLike(normal) => {
                let pairs = &mut units[..own.len()];
                draw_units(generator, normal_bits, pairs.as_flattened_mut());
                let [mean, scale] = [normal.mean, normal.scale].map(f64::from);
                let normal = NormalDistribution { mean, scale };
                if is_single {
                    normal.transform_to_f32(pairs, &mut result.as_mut_slice()[own]);
                } else {
                    let values = pairs.iter().map(|&pair| normal.transform(pair));
                    store(&mut result.as_mut_slice()[own], values);
                }
            }
        }
    }
    Ok(result)
}

fn store<T>(slots: &mut [T], values: impl Iterator<Item = T>) {
    slots.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
}
