//! Checks what a run is given against what the model takes.

use rustc_hash::FxHashMap;

use super::{ValueInfo, stated_value};
use crate::error::{Result, bail, ensure};
use crate::graph::{Condition, Dim, Fact, Graph, Namesakes, Size};
use crate::host::Host;
use crate::onnx::{Model, Stated};
use crate::tensor::{DType, Tensor};

/// Sizes for some dynamic axes, by their names.
pub type NamedSizes = [(String, i64)];

fn size_named(sizes: &NamedSizes, name: &str) -> Option<i64> {
    sizes.iter().find(|size| size.0 == name).map(|size| size.1)
}

#[derive(Clone)]
struct Slot {
    name: String,
    fact: Fact,
    takes_any_rank: bool,
    default: Option<Tensor>,
}

/// The inputs of a graph.
#[derive(Clone)]
pub struct Inputs {
    slots: Vec<Slot>,
    conditions: Vec<Condition>,
}

impl Inputs {
    pub async fn of(host: &Host, graph: &Graph) -> Result<Inputs> {
        let mut slots = Vec::new();
        for (input, &value) in graph.inputs.iter().zip(&graph.body.inputs) {
            let default = if let Some(default) = &input.default {
                Some(default.load(host).await?)
            } else {
                None
            };
            slots.push(Slot {
                name: input.name.clone(),
                fact: graph[value].like(),
                takes_any_rank: false,
                default,
            });
        }
        Ok(Inputs { slots, conditions: graph.conditions.clone() })
    }

    pub fn declared(model: &Model) -> Inputs {
        let mut namesakes = Namesakes::default();
        let mut size = |size: Size| {
            if model.binds_names() { size.into() } else { namesakes.set_apart(size.into()) }
        };
        let slot = |input: (&str, Option<Stated>)| {
            let takes_any_rank = matches!(input.1, Some((_, None)));
            let ValueInfo { name, dtype, dims } = stated_value(input);
            Slot {
                name,
                fact: Fact::new(dtype, dims.into_iter().map(&mut size).collect()),
                takes_any_rank,
                default: None,
            }
        };
        Inputs { slots: model.inputs().map(slot).collect(), conditions: Vec::new() }
    }

    /// Those that a run needs.
    pub fn describe(&self) -> Vec<ValueInfo> {
        self.required().map(|slot| ValueInfo::new(&slot.name, &slot.fact)).collect()
    }

    fn required(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| slot.default.is_none())
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.slots.iter().position(|slot| slot.name == name)
    }

    /// One tensor per input of the graph.
    pub fn arrange(&self, feeds: Vec<(String, Tensor)>) -> Result<Vec<Tensor>> {
        let expected = || {
            self.required()
                .map(|slot| format!("{}: {:?}", slot.name, slot.fact))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let mut tensors: Vec<Option<Tensor>> =
            self.slots.iter().map(|slot| slot.default.clone()).collect();
        let positions: FxHashMap<&str, usize> =
            self.slots.iter().map(|slot| slot.name.as_str()).zip(0..).collect();
        for (name, tensor) in feeds {
            let Some(&position) = positions.get(name.as_str()) else {
                bail!(InvalidInput, "the model has no input {name}. Give {}", expected());
            };
            // onnxruntime takes this for a scalar, and libraries count on it.
            let Slot { fact, takes_any_rank, .. } = &self.slots[position];
            let is_scalar = fact.rank() == 0 && !takes_any_rank && tensor.dims() == [1];
            tensors[position] = Some(if is_scalar { tensor.reshaped(&[])? } else { tensor });
        }
        if let Some(position) = tensors.iter().position(Option::is_none) {
            bail!(
                InvalidInput,
                "the input {} is missing. Give {}",
                self.slots[position].name,
                expected()
            );
        }
        let tensors: Vec<Tensor> = tensors.into_iter().flatten().collect();
        self.check(&tensors)?;
        if !self.conditions.is_empty() {
            let names: Vec<&str> = self.slots.iter().map(|slot| slot.name.as_str()).collect();
            self.conditions
                .iter()
                .try_for_each(|condition| condition.check_run(&names, &tensors))?;
        }
        Ok(tensors)
    }

    fn check(&self, tensors: &[Tensor]) -> Result<()> {
        let mut sizes: FxHashMap<&str, i64> = FxHashMap::default();
        for (Slot { name, fact, takes_any_rank, .. }, tensor) in self.slots.iter().zip(tensors) {
            let agrees =
                |(dim, &size): (&Dim, &usize)| dim.fixed().is_none_or(|fixed| fixed == size as i64);
            let fits = tensor.dtype() == fact.dtype
                && (*takes_any_rank || tensor.rank() == fact.rank())
                && fact.shape.iter().zip(tensor.dims()).all(agrees);
            ensure!(
                fits,
                InvalidInput,
                "the input {name} is {tensor:?}, but the model takes {fact:?}. Give it that type \
                 and shape"
            );
            for (dim, &size) in fact.shape.iter().zip(tensor.dims()) {
                if let Some(symbol) = dim.as_symbol() {
                    sizes.entry(&symbol.name).or_insert(size as i64);
                }
            }
        }
        for (Slot { name, fact, .. }, tensor) in self.slots.iter().zip(tensors) {
            for (axis, (dim, &size)) in fact.shape.iter().zip(tensor.dims()).enumerate() {
                let needed = dim
                    .substitute(&|symbol| sizes.get(symbol.name.as_str()).copied().map(Dim::Fixed));
                if let Some(needed) = needed.filter(|&needed| needed != size as i64) {
                    bail!(
                        InvalidInput,
                        "axis {axis} of input {name} has the size {size}, but is {dim} in \
                         {fact:?}, which the other sizes make {needed}. Give sizes that agree"
                    );
                }
            }
        }
        Ok(())
    }

    /// Whether these are valid values of the required inputs, in order.
    pub fn accept(&self, tensors: &[Tensor]) -> bool {
        let feeds = self.required().map(|slot| slot.name.clone()).zip(tensors.iter().cloned());
        self.required().count() == tensors.len() && self.arrange(feeds.collect()).is_ok()
    }

    /// Whether values of the required inputs have each of these sizes on the axes that it names.
    pub fn have_sizes(&self, tensors: &[Tensor], sizes: &NamedSizes) -> bool {
        let mut axes = self
            .required()
            .zip(tensors)
            .flat_map(|(slot, tensor)| slot.fact.shape.iter().zip(tensor.dims()));
        axes.all(|(dim, &size)| {
            dim.as_symbol()
                .and_then(|symbol| size_named(sizes, symbol.declared_name()))
                .is_none_or(|wanted| wanted == size as i64)
        })
    }

    /// Ones for the required inputs. They are valid as masks and divisors, and as indices into all
    /// but the smallest tables. Strings are empty.
    pub fn plain_values(&self, sizes: &NamedSizes) -> Result<Vec<Tensor>> {
        let size = |dim: &Dim| {
            let usual = dim.substitute(&|symbol| {
                let own = symbol.hint.or(symbol.min).unwrap_or(1).max(1);
                Some(Dim::Fixed(size_named(sizes, symbol.declared_name()).unwrap_or(own)))
            });
            usize::try_from(usual.and_then(Dim::fixed).unwrap_or(1)).unwrap_or(usize::MAX)
        };
        let ones = |slot: &Slot| {
            let mut flags =
                Tensor::zeros(DType::Bool, &slot.fact.shape.iter().map(size).collect::<Vec<_>>())?;
            flags.as_mut_slice::<u8>().fill((slot.fact.dtype != DType::Str).into());
            flags.cast(slot.fact.dtype)
        };
        self.required().map(ones).collect()
    }
}
