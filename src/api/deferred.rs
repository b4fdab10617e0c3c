//! An ONNX model whose ranks or axes depend on its inputs. It is planned when it runs, and again
//! when they change.

use super::feeds::Inputs;
use super::session::{Planned, loading};
use super::{InputSpec, Size};
use crate::error::{Code, Result};
use crate::exec::Style;
use crate::host::Host;
use crate::onnx::Model;
use crate::optimize::optimize;
use crate::tensor::{Tensor, total_bytes};

/// No list of axes or sizes is longer.
const MAX_DECIDING_ELEMENTS: usize = 64;

/// What a plan takes as given. Each level is tried only if the one before is not enough, since it
/// is planned more often.
#[derive(Clone, Copy, PartialEq)]
enum Given {
    Shapes,
    SmallIntegers,
    SmallTensors,
}

/// For each input, its shape and perhaps its value.
type Key = (Vec<Vec<usize>>, Vec<Option<Tensor>>);

pub struct Deferred {
    model: Box<Model>,
    inputs: Inputs,
    given: Given,
    latest: Option<(Key, Planned)>,
}

impl Deferred {
    pub async fn new(host: &Host, mut model: Box<Model>) -> Result<Deferred> {
        let bytes = total_bytes(&mut model.weights().map(|weight| weight.1));
        loading(bytes, model.load_weights(host)).await?;
        Ok(Deferred {
            inputs: Inputs::declared(model.inputs()),
            model,
            given: Given::Shapes,
            latest: None,
        })
    }

    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    pub async fn plan_for(
        &mut self,
        host: &Host,
        feeds: &[(String, Tensor)],
    ) -> Result<&mut Planned> {
        let required = feeds.iter().filter(|feed| !self.model.has_weight(&feed.0));
        let tensors = self.inputs.arrange(required.cloned().collect())?;
        loop {
            let key = self.key(&tensors);
            if let Some((key, planned)) = self.latest.take().filter(|latest| latest.0 == key) {
                return Ok(&mut self.latest.insert((key, planned)).1);
            }
            let spec = |dims: &Vec<usize>| InputSpec {
                dims: Some(dims.iter().map(|&size| Size::Fixed(size as i64)).collect()),
                ..InputSpec::default()
            };
            let specs: Vec<InputSpec> = key.0.iter().map(spec).collect();
            match (self.model.to_graph(host, Some(&specs), &key.1).await, self.given) {
                (Err(error), Given::Shapes) if error.code() == Code::Undecided => {
                    self.given = Given::SmallIntegers
                }
                (Err(error), Given::SmallIntegers) if error.code() == Code::Undecided => {
                    self.given = Given::SmallTensors
                }
                (graph, _) => {
                    self.latest = Some((
                        key,
                        Planned::new(host, optimize(host, graph?).await?, Style::Fast).await?,
                    ))
                }
            }
        }
    }

    fn key(&self, tensors: &[Tensor]) -> Key {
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
