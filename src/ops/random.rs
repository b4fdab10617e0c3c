use std::cell::Cell;
use std::f64::consts::TAU;

use super::Call;
use crate::error::Result;
use crate::graph::Op;
use crate::tensor::{DType, Tensor};

thread_local! {
    static STATE: Cell<u64> = const { Cell::new(0) };
}

pub fn seed_random(seed: u64) {
    STATE.set(seed);
}

/// SplitMix64.
fn draw(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

pub fn compute(call: &Call) -> Result<Tensor> {
    let number = |name| f64::from(call.attrs.float(name));
    let is_seeded = call.attrs.get("seed").is_some();
    let mut state = if is_seeded { number("seed").to_bits() } else { STATE.get() };
    // With no more bits than the result holds, rounding never gives the upper bound.
    let exact = if call.op == Op::RandomUniformLike { call.outputs[0].dtype } else { DType::F64 };
    let bits = 1 - libm::ilogb(exact.epsilon());
    let mut unit = || libm::ldexp((draw(&mut state) >> (64 - bits)) as f64, -bits);
    let ([low, high], [mean, scale]) = (["low", "high"].map(number), ["mean", "scale"].map(number));
    let mut result = Tensor::zeros(DType::F64, &call.dims(0)?)?;
    result.as_mut_slice::<f64>().fill_with(|| match call.op {
        Op::RandomUniformLike => low + (high - low) * unit(),
        _ => mean + scale * (-2.0 * libm::log(1.0 - unit())).sqrt() * libm::cos(TAU * unit()),
    });
    if !is_seeded {
        STATE.set(state);
    }
    Ok(result)
}
