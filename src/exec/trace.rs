//! A small sketch of every value of a run, by which two runs can be compared without keeping their
//! values.

use serde::Serialize;

use super::Observer;
use super::step::Step;
use crate::graph::Site;
use crate::tensor::{DType, Tensor};

const BUCKETS: usize = 32;
/// Later rounds of a long loop are left out.
const MAX_RECORDS: usize = 200_000;
/// Values are squeezed below this, so that the huge ones of a mask do not hide what happens to the
/// others.
const CEILING: f64 = 1e3;

/// One result of one step.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Traced {
    /// The node of the file that it comes from. It may take several steps.
    pub node: String,
    #[serde(skip)]
    pub site: Site,
    /// The same for each round of a loop.
    pub step: usize,
    pub operator: String,
    pub module: String,
    pub dims: Vec<usize>,
    /// Sums of the elements with fixed random signs. The distance between two sketches is about
    /// that between their tensors, even where only one element differs.
    pub sketch: Vec<f64>,
}

#[derive(Default)]
pub struct Trace(pub Vec<Traced>);

impl Observer for Trace {
    fn add(&mut self, step: &Step, results: &[Tensor], _: f64) {
        let Some(node) =
            step.nodes.last().filter(|_| !step.is_shape_only && self.0.len() < MAX_RECORDS)
        else {
            return;
        };
        self.0.extend(results.iter().map(|result| Traced {
            node: String::new(),
            site: node.origin.sites.first().copied().unwrap_or(0),
            step: node.outputs[0].index(),
            operator: node.op.name().to_owned(),
            module: node.origin.module.clone(),
            dims: result.dims().to_vec(),
            sketch: sketch(result),
        }));
    }
}

fn sketch(tensor: &Tensor) -> Vec<f64> {
    let (mut sums, mut state) = (vec![0.0; BUCKETS], 1u64);
    // The numbers that stand for strings differ from run to run.
    let texts = (tensor.dtype() == DType::Str).then(|| tensor.packed().ok()).flatten();
    for value in texts.as_ref().unwrap_or(tensor).numbers() {
        let finite = if value.is_nan() { 0.7 * CEILING } else { value.clamp(-1e30, 1e30) };
        // The high bits of Knuth's linear congruential generator.
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let sign = if state >> 63 == 0 { 1.0 } else { -1.0 };
        sums[(state >> 56) as usize % BUCKETS] += sign * finite / (1.0 + finite.abs() / CEILING);
    }
    sums
}
