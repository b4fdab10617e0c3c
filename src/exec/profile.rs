//! Where the time of a run goes.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Observer;
use super::step::Step;
use crate::tensor::Tensor;

/// One step of the plan, summed over the rounds of any loop around it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct StepProfile {
    /// Such as `convolution 3x3`. A step without a kernel of its own has the name of its operator.
    pub kernel: String,
    /// The ONNX operators that the step computes together. A change of layout has none.
    pub operators: Vec<String>,
    /// The path of the module that the first of them comes from.
    pub module: String,
    /// The shape of the first result.
    pub dims: Vec<usize>,
    pub milliseconds: f64,
    /// Twice the multiply-adds of its products and convolutions, done the direct way.
    pub flops: f64,
}

#[derive(Default)]
pub struct Profile {
    pub steps: Vec<StepProfile>,
    positions: FxHashMap<*const Step, usize>,
}

impl Observer for Profile {
    fn add(&mut self, step: &Step, results: &[Tensor], milliseconds: f64) {
        let position = *self.positions.entry(step).or_insert(self.steps.len());
        if position == self.steps.len() {
            self.steps.push(StepProfile {
                kernel: step.name(),
                operators: step.nodes.iter().map(|node| node.op.name().to_owned()).collect(),
                module: step
                    .nodes
                    .first()
                    .map(|node| node.origin.module.clone())
                    .unwrap_or_default(),
                dims: results.first().map(|result| result.dims().to_vec()).unwrap_or_default(),
                milliseconds: 0.0,
                flops: 0.0,
            });
        }
        self.steps[position].milliseconds += milliseconds;
        self.steps[position].flops += step.latest_cost().flops;
    }
}
