use std::cell::RefCell;
use std::f64::consts::TAU;
use std::rc::Rc;

use rand_mt::Mt;

use super::Call;
use crate::error::Result;
use crate::graph::RandomOp;
use crate::tensor::{DType, Tensor};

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
    let mut unit = || {
        let all = u64::from(generator.next_u32() >> 5) << 26 | u64::from(generator.next_u32() >> 6);
        libm::ldexp((all >> (53 - bits)) as f64, -bits)
    };

    let mut result = Tensor::zeros(DType::F64, &call.dims(0)?)?;
    result.as_mut_slice::<f64>().fill_with(|| match op {
        RandomOp::RandomUniformLike(uniform) => {
            let [low, high] = [uniform.low, uniform.high].map(f64::from);
            low + (high - low) * unit()
        }
        RandomOp::RandomNormalLike(normal) => {
            let [mean, scale] = [normal.mean, normal.scale].map(f64::from);
            mean + scale * (-2.0 * libm::log(1.0 - unit())).sqrt() * libm::cos(TAU * unit())
        }
    });
    Ok(result)
}
