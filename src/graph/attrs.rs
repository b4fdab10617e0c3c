//! The attributes of a node by their names in ONNX, which is how files and opsets see them.
//! Inference and execution read the types of `attributes.rs` instead.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use crate::kernels::Checkpoint;
use crate::tensor::{DType, Tensor};

#[derive(Clone, Debug, PartialEq)]
pub enum Attr {
    Int(i64),
    Float(f32),
    Text(Cow<'static, str>),
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    Texts(Vec<String>),
    Tensor(Tensor),
}

/// A NaN attribute differs from itself, which only keeps two equal nodes from being shared.
impl Eq for Attr {}

impl Hash for Attr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Attr::Int(value) => value.hash(state),
            Attr::Float(value) => value.to_bits().hash(state),
            Attr::Ints(values) => values.hash(state),
            Attr::Tensor(tensor) => tensor.hash(state),
            Attr::Text(_) | Attr::Floats(_) | Attr::Texts(_) => {}
        }
    }
}

macro_rules! attr_from {
    ($($value:ident: $type:ty => $attr:expr),* $(,)?) => {
        $(impl From<$type> for Attr { fn from($value: $type) -> Attr { $attr } })*
    };
}

attr_from!(
    value: i64 => Attr::Int(value),
    flag: bool => Attr::Int(flag.into()),
    dtype: DType => Attr::Int(dtype.onnx_code()),
    value: f32 => Attr::Float(value),
    value: f64 => Attr::Float(value as f32),
    text: &'static str => Attr::Text(text.into()),
    values: Vec<i64> => Attr::Ints(values),
    values: &[i64] => Attr::Ints(values.to_vec()),
    values: Vec<f32> => Attr::Floats(values),
    texts: Vec<String> => Attr::Texts(texts),
    tensor: Tensor => Attr::Tensor(tensor),
);

/// Nodes in a graph hold their defaults too, so the getters need none. A missing attribute reads as
/// zero or empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attrs(Vec<(Cow<'static, str>, Attr)>, Checkpoint);

/// `attrs!(axis = 1, mode = "edge")`
macro_rules! attrs {
    ($($name:ident = $value:expr),* $(,)?) => {
        $crate::graph::Attrs::default()
            $(.with(stringify!($name), $crate::graph::Attr::from($value)))*
    };
}

pub(crate) use attrs;

impl Attrs {
    pub fn with(mut self, name: &'static str, value: Attr) -> Self {
        self.set(name.into(), value);
        self
    }

    pub fn set(&mut self, name: Cow<'static, str>, value: Attr) {
        match self.0.binary_search_by(|entry| entry.0.cmp(&name)) {
            Ok(position) => self.0[position].1 = value,
            Err(position) => self.0.insert(position, (name, value)),
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Attr> {
        Some(self.0.remove(self.0.iter().position(|entry| entry.0 == name)?).1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Attr)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), value))
    }

    pub fn get(&self, name: &str) -> Option<&Attr> {
        self.0.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
    }

    pub fn optional_int(&self, name: &str) -> Option<i64> {
        if let Some(Attr::Int(value)) = self.get(name) { Some(*value) } else { None }
    }

    pub fn int(&self, name: &str) -> i64 {
        self.optional_int(name).unwrap_or(0)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.int(name) != 0
    }

    pub fn float(&self, name: &str) -> f32 {
        if let Some(Attr::Float(value)) = self.get(name) { *value } else { 0.0 }
    }

    pub fn text(&self, name: &str) -> &str {
        if let Some(Attr::Text(text)) = self.get(name) { text } else { "" }
    }

    pub fn ints(&self, name: &str) -> &[i64] {
        if let Some(Attr::Ints(values)) = self.get(name) { values } else { &[] }
    }

    pub fn floats(&self, name: &str) -> &[f32] {
        if let Some(Attr::Floats(values)) = self.get(name) { values } else { &[] }
    }

    pub fn texts(&self, name: &str) -> &[String] {
        if let Some(Attr::Texts(texts)) = self.get(name) { texts } else { &[] }
    }

    pub fn tensor(&self, name: &str) -> Option<&Tensor> {
        if let Some(Attr::Tensor(tensor)) = self.get(name) { Some(tensor) } else { None }
    }
}
