//! Files that hold weights but no graph. They can only be inspected.

use std::rc::Rc;

use serde_json::{Map, Value as Json};

use super::archive::{Archive, MAX_PICKLE_MB};
use super::arrays::named_arrays;
use super::identify::HOW_TO_EXPORT;
use super::pickle::{Object, Pickle};
use super::state::named_tensors;
use super::{Listed, ScalarType, Tensors};
use crate::error::{Code, Error, Result, bail, ensure, error};
use crate::graph::Size;
use crate::host::Host;
use crate::tensor::DType::{self, *};
use crate::tensor::{Constant, Origin, Stored, Weight, stated_dims};

/// The limit that the safetensors format sets for its header.
const MAX_HEADER_BYTES: u64 = 100_000_000;
/// Tensors may share the name of their type, so a long one could be copied without end.
const MAX_TYPE_NAME: usize = 64;

pub enum Checkpoint {
    Zip(Box<Archive>),
    /// What `torch.save` wrote before PyTorch 1.6: pickles and storages, one after the other.
    Legacy,
    Safetensors {
        header_bytes: u64,
    },
}

impl Checkpoint {
    pub fn producer(&self) -> &'static str {
        match self {
            Checkpoint::Zip(_) => "torch.save",
            Checkpoint::Legacy => "torch.save (old format)",
            Checkpoint::Safetensors { .. } => "safetensors",
        }
    }

    pub async fn refusal(&self, host: &Host) -> Error {
        let is_module =
            self.pickle(host).await.is_ok_and(|pickle| pickle.as_ref().is_some_and(holds_module));
        let what = if is_module {
            "a pickled module, with weights and class names"
        } else {
            "a checkpoint, with weights"
        };
        error!(NoGraph, "the file comes from {}. It is {what} but no graph. ", self.producer())
            .followed_by(HOW_TO_EXPORT)
    }

    pub async fn tensors(&self, host: &Host) -> Result<Tensors> {
        if let Checkpoint::Safetensors { header_bytes } = *self {
            return Ok(Tensors::new(list_safetensors(host, header_bytes).await?, Vec::new()));
        }
        let pickle = self.pickle(host).await?;
        let readable = match self {
            Checkpoint::Zip(archive) => archive.require_little_endian(host).await.map(|()| archive),
            _ => Err(error!(
                Unsupported,
                "the values in this old format are not read. Load and save it again"
            )),
        };
        let list = pickle.iter().flat_map(named_tensors).map(|(name, tensor)| {
            let tensor = tensor.allowing_float8();
            let Ok(scalar_type) = tensor.scalar_type() else {
                let kind = tensor.type_name.chars().take(MAX_TYPE_NAME).collect();
                return Listed::other(&name, kind, &tensor.sizes);
            };
            let info =
                scalar_type.describe(&name, &mut tensor.sizes.iter().copied().map(Size::Fixed));
            let values =
                readable.clone().and_then(|archive| tensor.locate(archive, "data")?.constant());
            Listed::new(info, values)
        });
        Ok(Tensors::new(list.collect(), pickle.as_ref().map(named_arrays).unwrap_or_default()))
    }

    async fn pickle(&self, host: &Host) -> Result<Option<Pickle>> {
        Ok(match self {
            Checkpoint::Zip(archive) => {
                Some(Pickle::parse(&archive.read(host, "data.pkl").await?)?)
            }
            Checkpoint::Legacy => Some(legacy_pickle(host).await?),
            Checkpoint::Safetensors { .. } => None,
        })
    }
}

fn holds_module(pickle: &Pickle) -> bool {
    pickle.objects.iter().any(|object| matches!(object, Object::Text(key) if key == "_modules"))
}

/// Nothing tells its length, so ever longer beginnings of the file are tried.
async fn legacy_pickle(host: &Host) -> Result<Pickle> {
    let mut length = 1 << 16;
    let most = host.model_size().min(MAX_PICKLE_MB << 20);
    loop {
        let head = host.read(0, most.min(length)).await?;
        let mut rest = &head[..];
        // A magic number, a version and a description of the machine come first.
        match (0..3)
            .try_for_each(|_| Pickle::take(&mut rest).map(drop))
            .and_then(|()| Pickle::take(&mut rest))
        {
            Err(error) if error.code() == Code::Damaged && length < most => length *= 4,
            Err(error) if error.code() == Code::Damaged && most < host.model_size() => {
                bail!(
                    Limit,
                    "the pickle is larger than {MAX_PICKLE_MB} MB, or corrupt. Keep large lists \
                     in tensors"
                )
            }
            result => return result,
        }
    }
}

async fn list_safetensors(host: &Host, header_bytes: u64) -> Result<Vec<Listed>> {
    let fits = header_bytes <= MAX_HEADER_BYTES.min(host.model_size() - 8);
    ensure!(
        fits,
        Damaged,
        "the safetensors header is cut off or too long. Download the file again"
    );
    let corrupt = || error!(Damaged, "the safetensors header is corrupt. Download the file again");
    let header: Json =
        serde_json::from_slice(&host.read(8, header_bytes).await?).map_err(|_| corrupt())?;
    let describe = |(name, entry): (&String, &Json)| {
        let numbers =
            |key: &str| entry[key].as_array()?.iter().map(Json::as_u64).collect::<Option<Vec<_>>>();
        let mut sizes: Vec<i64> = numbers("shape")?.into_iter().map(|size| size as i64).collect();
        let type_name = entry["dtype"].as_str()?;
        let &[start, end] = &numbers("data_offsets")?[..] else { return None };
        let Some(own) = safetensors_type(type_name) else {
            return Some(Listed::other(name, type_name.to_owned(), &sizes));
        };
        let info = own.describe(name, &mut sizes.iter().copied().map(Size::Fixed));
        let offset = start.checked_add(8 + header_bytes)?;
        let len = end.checked_sub(start)?;
        let stored =
            Rc::new(Stored::plain(format!("the tensor {name}"), Origin::Model, offset, len));
        sizes.extend(own.complex.then_some(2));
        let weight =
            stated_dims(&sizes).and_then(|dims| Weight::contiguous(stored, own.dtype, dims));
        Some(Listed::new(info, weight.map(Rc::new).map(Constant::Lazy)))
    };
    let entries = header
        .as_object()
        .into_iter()
        .flat_map(Map::iter)
        .filter(|(name, _)| *name != "__metadata__");
    entries.map(describe).collect::<Option<_>>().ok_or_else(corrupt)
}

fn safetensors_type(name: &str) -> Option<ScalarType> {
    let spelled = match name.split_at_checked(1).unwrap_or_default() {
        ("F", "8_E4M3") => return Some(ScalarType::real(F8E4M3FN)),
        ("F", bits) => format!("float{}", bits.replace('_', "").to_ascii_lowercase()),
        ("I", bits) => format!("int{bits}"),
        ("U", bits) => format!("uint{bits}"),
        ("C", "64") => return Some(ScalarType { dtype: F32, complex: true }),
        _ => name.replace("BF", "bfloat").to_ascii_lowercase(),
    };
    DType::from_name(&spelled)
        .filter(|dtype| dtype.bits() >= 8 && *dtype != Str)
        .map(ScalarType::real)
}
