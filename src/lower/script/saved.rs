//! Turns what the file's pickles hold into objects of the program.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::aliases::Identity;
use super::heap::{Container, Kind, NONE, Object};
use super::machine::Machine;
use crate::build::Val;
use crate::error::{Result, error};
use crate::host::{Host, Stage};
use crate::lower::value::{Scalar, Value};
use crate::lower::weights::{SmallWeights, saved_tensor};
use crate::tensor::Constant;
use crate::torch::script::code::RESULT;
use crate::torch::script::{Datum, Script};

/// The paths and tensors of the model, by position in the script's data.
#[derive(Default)]
pub struct Weights {
    paths: FxHashMap<usize, Rc<str>>,
    constants: FxHashMap<usize, Constant>,
}

impl Weights {
    pub async fn load(host: &Host, script: &Script) -> Result<Weights> {
        let mut weights = Weights::default();
        let mut small = SmallWeights::default();
        let paths = script.paths();
        for (done, (id, path)) in paths.iter().enumerate() {
            if let Datum::Tensor(saved) = &script.data[*id] {
                let weight = saved.weight().map_err(|error| error.at(path))?;
                // Small quantised weights must not fold into floats, which onnxruntime would
                // quantise anew.
                let constant = if saved.is_quantized {
                    Constant::Lazy(Rc::new(weight))
                } else {
                    small.constant(host, path, weight).await?
                };
                weights.constants.insert(*id, constant);
            }
            weights.paths.insert(*id, path.as_str().into());
            host.progress(Stage::Reading, done as u64 + 1, paths.len() as u64).await;
        }
        Ok(weights)
    }
}

/// Anything but a tensor or a container.
pub fn literal(datum: &Datum) -> Object {
    match datum {
        Datum::Bool(flag) => (*flag).into(),
        Datum::Int(number) => Object::Leaf(Value::int(*number)),
        Datum::Float(number) => Scalar::Float(*number).into(),
        Datum::Complex(re, im) => Object::Leaf(Value::Complex(*re, *im)),
        Datum::Text(text) => Object::Leaf(Value::Text(text.clone())),
        Datum::Unknown(what) => {
            Object::Unknown(error!(Unsupported, "the file holds {what}, which is not supported"))
        }
        _ => NONE,
    }
}

/// PyTorch's own classes, such as packed weights, have no code in the file. Each stands for its
/// state.
fn is_native(class: &str) -> bool {
    class.starts_with("__torch__.torch.classes.")
}

impl Machine<'_> {
    pub fn load(&mut self, weights: &Weights) -> Result<()> {
        let script = self.script;
        let mut storages = FxHashMap::default();
        for (id, datum) in script.data.iter().enumerate() {
            let object = match (datum, weights.constants.get(&id)) {
                (Datum::Tensor(saved), Some(constant)) => {
                    let value =
                        Val::named_constant(constant.clone(), weights.paths.get(&id).cloned());
                    let tensor = saved_tensor(saved, value);
                    // Views of one saved storage are separate constants here.
                    let own = Identity::tensor(&tensor);
                    storages
                        .insert(Rc::as_ptr(&saved.storage), own)
                        .into_iter()
                        .for_each(|other| self.heap.aliases.link(own, other));
                    Object::Leaf(Value::Tensor(tensor))
                }
                (Datum::Tensor(_), None) => {
                    literal(&Datum::Unknown("a tensor under a key that is no string".into()))
                }
                (Datum::List(_) | Datum::Tuple(_) | Datum::Dict(_) | Datum::Instance { .. }, _) => {
                    self.heap.list(Vec::new())
                }
                _ => literal(datum),
            };
            self.saved.push(object);
        }
        for (id, datum) in script.data.iter().enumerate() {
            if let Datum::Instance { class, state } = datum
                && is_native(class)
            {
                self.saved[id] = self.saved[*state].clone();
            }
        }
        let mut restored = Vec::new();
        for (id, datum) in script.data.iter().enumerate() {
            let container = match datum {
                Datum::Instance { class, state } if !is_native(class) => {
                    let restore = script.code.functions.get(&format!("{class}.__setstate__"));
                    restored.extend(restore.map(|restore| (restore, id, *state)));
                    let attributes = self.container(if restore.is_some() {
                        datum
                    } else {
                        &script.data[*state]
                    });
                    Container {
                        kind: Kind::Instance(class.clone()),
                        path: weights.paths.get(&id).cloned(),
                        ..attributes
                    }
                }
                Datum::List(_) | Datum::Tuple(_) | Datum::Dict(_) => self.container(datum),
                _ => continue,
            };
            self.heap.containers[self.saved[id].id()?] = Rc::new(container);
        }
        // An instance is pickled before what it holds, and must be restored after it.
        for (restore, id, state) in restored.into_iter().rev() {
            self.call(
                &*restore.clone()?,
                &[self.saved[id].clone(), self.saved[state].clone()],
                &[],
                RESULT,
            )?;
            self.run()?;
        }
        Ok(())
    }

    fn container(&self, datum: &Datum) -> Container {
        let objects =
            |items: &[usize]| items.iter().map(|&item| self.saved[item].clone()).collect();
        match datum {
            Datum::List(items) => Container::of(Kind::List, objects(items)),
            Datum::Tuple(items) => Container::of(Kind::Tuple, objects(items)),
            Datum::Dict(items) => {
                let entry = |pair: &[usize]| match &self.saved[pair[0]] {
                    Object::Leaf(key) => Some((key.clone(), self.saved[pair[1]].clone())),
                    _ => None,
                };
                let (keys, items) = items.chunks_exact(2).filter_map(entry).unzip();
                Container { keys, ..Container::of(Kind::Dict, items) }
            }
            _ => Container::default(),
        }
    }
}
