//! The pipelines that users call.

mod types;

pub use self::types::*;
use crate::error::bail;
use crate::host::{Environment, Job};
use crate::tensor::Tensor;

/// Writes the model as ONNX.
pub fn convert(environment: Environment, _read: ReadOptions, _write: WriteOptions) -> Job<Report> {
    Job::new(environment, async |_| bail!(Unsupported, "no format can be read"))
}

/// Describes the model without loading its large weights.
pub fn inspect(environment: Environment, _read: ReadOptions) -> Job<ModelInfo> {
    Job::new(environment, async |_| bail!(Unsupported, "no format can be read"))
}

/// The PyTorch operators that convert, as `namespace::name`, sorted.
pub fn operators() -> Vec<String> {
    Vec::new()
}

/// A loaded model. It needs its files no longer. Runs must not overlap.
pub struct Session {
    inputs: Vec<ValueInfo>,
    outputs: Vec<ValueInfo>,
}

impl Session {
    pub fn create(environment: Environment, _read: ReadOptions) -> Job<Session> {
        Job::new(environment, async |_| bail!(Unsupported, "no format can be read"))
    }

    /// The inputs that a run needs.
    pub fn inputs(&self) -> &[ValueInfo] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[ValueInfo] {
        &self.outputs
    }

    /// One tensor per input: those that the file was exported with, or else plain ones of the declared shapes.
    pub fn example_inputs(&self) -> crate::error::Result<Vec<Tensor>> {
        Ok(Vec::new())
    }

    /// Checks the feeds, and gives one tensor per output.
    pub fn run(&self, _feeds: Vec<(String, Tensor)>) -> Job<Vec<Tensor>> {
        let environment = Environment { model_size: 0, external_data_size: None, clock: || 0.0 };
        Job::new(environment, async |_| bail!(Unsupported, "no format can be read"))
    }
}
