//! An ONNX model whose ranks or axes depend on its inputs, or that is fed in place of its weights.
//! It is planned when it runs, and again when those change.

use std::collections::BTreeSet;

use super::feeds::Inputs;
use super::session::{Planned, loading};
use super::{InputSpec, Size};
use crate::error::{Code, Result};
use crate::exec::Style;
use crate::host::Host;
use crate::onnx::{Defaults, Model};
use crate::optimize::optimize;
use crate::sorting::inserted;
use crate::tensor::Tensor;

/// No list of axes or sizes is longer.
const MAX_DECIDING_ELEMENTS: usize = 64;

/// What a plan takes as given. Each level is tried only if the one before is not enough, since it
/// is planned more often.
#[derive(Clone, Copy, PartialEq)]
enum Given {
    Nothing,
    Shapes,
    SmallIntegers,
    SmallTensors,
}

/// For each input, its shape and perhaps its value.
type Key = (Vec<Vec<usize>>, Vec<Option<Tensor>>);

pub struct Deferred {
    model: Box<Model>,
    inputs: Inputs,
    with_defaults: BTreeSet<String>,
    given: Given,
    latest: Option<(Key, Planned)>,
}

impl Deferred {
    /// `is_undecided` tells that the model cannot be planned without its inputs.
    pub async fn new(
        host: &Host,
        mut model: Box<Model>,
        is_undecided: bool,
    ) -> Result<Box<Deferred>> {
        loading(model.weight_bytes(), model.load_weights(host)).await?;
        Ok(Box::new(Deferred {
            inputs: Inputs::declared(&model),
            with_defaults: model.inputs_with_defaults(),
            model,
            given: if is_undecided { Given::Shapes } else { Given::Nothing },
            latest: None,
        }))
    }

    pub fn replaces_default<T>(&self, feeds: &[(String, T)]) -> bool {
        feeds.iter().any(|feed| self.with_defaults.contains(&feed.0))
    }

    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    pub fn latest(&mut self) -> Option<&mut Planned> {
        self.latest.as_mut().map(|latest| &mut latest.1)
    }

    pub async fn plan_for(
        &mut self,
        host: &Host,
        feeds: &[(String, Tensor)],
    ) -> Result<&mut Planned> {
        let fed =
            feeds.iter().map(|feed| &feed.0).filter(|name| self.with_defaults.contains(*name));
        let defaults = Defaults::Fed(inserted(fed.cloned()));
        if self.model.defaults != defaults {
            self.model.defaults = defaults;
            self.inputs = Inputs::declared(&self.model);
            self.latest = None;
        }
        let required = feeds.iter().filter(|feed| !self.model.has_weight(&feed.0));
        let tensors = self.inputs.arrange(required.cloned().collect())?;
        loop {
            let key = self.key(&tensors);
            if let Some((key, planned)) = self.latest.take().filter(|latest| latest.0 == key) {
                return Ok(&mut self.latest.insert((key, planned)).1);
            }
            host.stop_being_guest().await;
            let spec = |dims: &Vec<usize>| InputSpec {
                dims: Some(dims.iter().map(|&size| Size::Fixed(size as i64)).collect()),
                ..InputSpec::default()
            };
            let specs: Vec<InputSpec> = key.0.iter().map(spec).collect();
            let specs = (self.given != Given::Nothing).then_some(specs.as_slice());
            match (self.model.to_graph(host, specs, &key.1).await, self.given) {
                (Err(error), Given::Nothing) if error.code() == Code::Undecided => {
                    self.given = Given::Shapes
                }
                (Err(error), Given::Shapes) if error.code() == Code::Undecided => {
                    self.given = Given::SmallIntegers
                }
                (Err(error), Given::SmallIntegers) if error.code() == Code::Undecided => {
                    self.given = Given::SmallTensors
                }
                (graph, _) => {
                    self.latest = Some((
                        key,
                        Planned::new(host, optimize(host, graph?).await?, &Style::Fast.into())
                            .await?,
                    ))
                }
            }
        }
    }

    fn key(&self, tensors: &[Tensor]) -> Key {
        if self.given == Given::Nothing {
            return Key::default();
        }
        let decides = |tensor: &&Tensor| match self.given {
            Given::Shapes => false,
            Given::SmallIntegers if tensor.dtype().is_float() => false,
            _ => tensor.len() <= MAX_DECIDING_ELEMENTS,
        };
        tensors
            .iter()
            .map(|tensor| (tensor.dims().to_vec(), Some(tensor).filter(decides).cloned()))
            .unzip()
    }
}
