//! What the pickles of a TorchScript archive hold: the tree of modules, the constants, and the
//! traced inputs.

use std::rc::Rc;

use crate::error::Result;
use crate::host::Host;
use crate::torch::SavedTensor;
use crate::torch::archive::Archive;
use crate::torch::pickle::{Id, Object, Pickle};
use crate::torch::saved::PickledTensor;

/// Containers refer to their items by position in `Script::data`. They may share items, and contain
/// themselves.
#[derive(Clone)]
pub enum Datum {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Complex(f64, f64),
    Text(Rc<str>),
    Tensor(Box<SavedTensor>),
    List(Vec<usize>),
    Tuple(Vec<usize>),
    /// Keys and values in turn.
    Dict(Vec<usize>),
    /// `state` is a dict of the attributes, or else what the class's `__setstate__` takes.
    Instance {
        class: Rc<str>,
        state: usize,
    },
    /// What a function that we do not know would build. It is an error only once the model uses it.
    Unknown(String),
}

/// Appends the objects of the pickle `name` to `data`, and gives the position of its root.
pub(super) async fn read(
    host: &Host,
    archive: &Archive,
    name: &str,
    data: &mut Vec<Datum>,
) -> Result<usize> {
    let pickle = Pickle::parse(&archive.read(host, &format!("{name}.pkl")).await?)?;
    let first = data.len();
    for id in 0..pickle.objects.len() {
        let datum = match (PickledTensor::at(&pickle, id), quantization(&pickle, id)) {
            (Some(tensor), _) if tensor.is_plain => {
                Datum::Tensor(Box::new(tensor.locate(archive, name)?))
            }
            // The integers take the place of the call's arguments, which nothing else refers to.
            (Some(levels), Some((arguments, grid))) => {
                data[first + arguments] = Datum::Tensor(Box::new(levels.locate(archive, name)?));
                Datum::Tuple(
                    [&arguments].into_iter().chain(grid).map(|item| first + item).collect(),
                )
            }
            _ => built(&pickle, id, first).unwrap_or_else(|| plain(&pickle.objects[id], first)),
        };
        data.push(datum);
        host.pause().await;
    }
    Ok(first + pickle.root)
}

/// The arguments that rebuild a quantised tensor, and among them its scales, zero points and
/// perhaps their axis.
fn quantization(pickle: &Pickle, id: Id) -> Option<(Id, &[Id])> {
    let Object::Call { arguments, .. } = pickle.objects[id] else { return None };
    let (_scheme, grid) = pickle.sequence(*pickle.sequence(arguments)?.get(4)?)?.split_first()?;
    matches!(grid.len(), 2 | 3).then_some((arguments, grid))
}

fn plain(object: &Object, first: usize) -> Datum {
    let moved = |items: &[Id]| items.iter().map(|item| first + item).collect();
    match object {
        Object::None | Object::Bytes(_) => Datum::None,
        Object::Bool(flag) => Datum::Bool(*flag),
        Object::Int(number) => Datum::Int(*number),
        Object::Float(number) => Datum::Float(*number),
        Object::Text(text) => Datum::Text(text.as_str().into()),
        // Lists come wrapped in a call that states their type.
        Object::Sequence(items) => Datum::Tuple(moved(items)),
        Object::Dict(items) => Datum::Dict(moved(items)),
        _ => Datum::Unknown("an object".into()),
    }
}

/// What a call stands for, from a fixed list of functions.
fn built(pickle: &Pickle, id: Id, first: usize) -> Option<Datum> {
    let Object::Call { callee, arguments, contents } = &pickle.objects[id] else { return None };
    let Object::Global { module, name } = &pickle.objects[*callee] else { return None };
    let argument = |position: usize| {
        Some(plain(&pickle.objects[*pickle.sequence(*arguments)?.get(position)?], first))
    };
    let is_class = module.split('.').next() == Some("__torch__");
    Some(match (module.as_str(), name.as_str(), &contents[..]) {
        (_, _, [state]) if is_class => {
            Datum::Instance { class: format!("{module}.{name}").into(), state: first + state }
        }
        // A member of an enumeration stands for its value.
        (_, _, []) if is_class => plain(&pickle.objects[*arguments], first),
        ("torch.jit._pickle", _, _) => match argument(0)? {
            Datum::Tuple(items) => Datum::List(items),
            other => other,
        },
        ("torch", "device", _) => Datum::Text("cpu".into()),
        ("builtins", "complex", _) => match (argument(0)?, argument(1)?) {
            (Datum::Float(re), Datum::Float(im)) => Datum::Complex(re, im),
            _ => return None,
        },
        _ => Datum::Unknown(format!("{module}.{name}")),
    })
}
