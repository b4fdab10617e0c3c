//! Tensors as PyTorch saves them: views of storages that are entries of an archive.

use std::rc::Rc;

use super::ScalarType;
use super::archive::Archive;
use super::pickle::{Id, Object, Pickle};
use super::state::named_tensors;
use crate::error::{Result, ensure};
use crate::graph::{Size, ValueInfo};
use crate::host::Host;
use crate::tensor::{Constant, DType, MAX_RANK, Stored, Weight, stated_dims};

pub(super) const WITHOUT_WEIGHTS: &str =
    "the model was saved without its weights, as on the meta device";

#[derive(Clone)]
pub struct SavedTensor {
    pub scalar_type: ScalarType,
    pub sizes: Vec<i64>,
    pub strides: Vec<i64>,
    pub offset: i64,
    pub storage: Rc<Stored>,
    /// Whether these are the integers of a quantised tensor.
    pub is_quantized: bool,
}

impl SavedTensor {
    pub fn describe(&self, name: &str) -> ValueInfo {
        self.scalar_type.describe(name, &mut self.sizes.iter().copied().map(Size::Fixed))
    }

    pub fn constant(&self) -> Result<Constant> {
        Ok(Constant::Lazy(Rc::new(self.weight()?)))
    }

    /// A complex tensor gets a last axis of 2.
    pub fn weight(&self) -> Result<Weight> {
        let Stored { label, len, .. } = &*self.storage;
        let is_valid =
            self.sizes.iter().chain(&self.strides).chain([&self.offset]).all(|&number| number >= 0);
        ensure!(is_valid, Damaged, "the tensor in {label} has an impossible shape");
        let has_data = *len > 0 || self.sizes.contains(&0);
        ensure!(has_data, Damaged, "{label} is empty: {WITHOUT_WEIGHTS}");
        let parts = 1 + u64::from(self.scalar_type.complex);
        let mut dims = stated_dims(&self.sizes)?;
        let mut strides: Vec<u64> =
            self.strides.iter().map(|&stride| stride as u64 * parts).collect();
        if self.scalar_type.complex {
            dims.push(2);
            strides.push(1);
        }
        Weight::new(
            self.storage.clone(),
            self.scalar_type.dtype,
            dims,
            strides,
            self.offset as u64 * parts,
        )
    }
}

/// The tensors in a `torch.save` file, in the order of a depth-first walk.
pub async fn tensors_in(host: &Host, file: &Rc<Stored>) -> Result<Vec<SavedTensor>> {
    let archive = Archive::open(host, file).await?;
    let pickle = Pickle::parse(&archive.read(host, "data.pkl").await?)?;
    let mut tensors = Vec::new();
    for (_, tensor) in named_tensors(&pickle) {
        ensure!(tensor.is_plain, Unsupported, "a tensor in {} is not a plain one", file.label);
        tensors.push(tensor.locate(&archive, "data")?);
    }
    Ok(tensors)
}

/// The tensors inside a pickled tensor subclass, by the paths of their attributes.
pub async fn inner_tensors(host: &Host, file: &Rc<Stored>) -> Result<Vec<(String, SavedTensor)>> {
    let archive = Archive::open(host, file).await?;
    let pickle = Pickle::parse(&archive.read(host, "data.pkl").await?)?;
    let mut tensors = Vec::new();
    for (path, tensor) in named_tensors(&pickle) {
        // The numbers are positions among the arguments of the functions that rebuild a subclass.
        let names: Vec<&str> = path.split('.').filter(|key| key.parse::<u32>().is_err()).collect();
        if tensor.is_plain && !path.is_empty() {
            tensors.push((names.join("."), tensor.allowing_float8().locate(&archive, "data")?));
        }
    }
    Ok(tensors)
}

/// What a pickle says about a tensor.
pub struct PickledTensor<'a> {
    /// The name of a dtype, or else of a storage class.
    pub type_name: &'a str,
    key: &'a str,
    offset: i64,
    pub sizes: Vec<i64>,
    strides: Vec<i64>,
    /// Whether its storage holds its values as they are. A quantised or conjugated tensor's does
    /// not.
    pub is_plain: bool,
}

fn global(pickle: &Pickle, id: Id) -> Option<(&str, &str)> {
    if let Object::Global { module, name } = &pickle.objects[id] {
        Some((module, name))
    } else {
        None
    }
}

impl<'a> PickledTensor<'a> {
    /// `None` unless the object is a well-formed call to one of PyTorch's functions that rebuild
    /// dense tensors.
    pub fn at(pickle: &'a Pickle, id: Id) -> Option<Self> {
        let call = |id: Id| match pickle.objects[id] {
            Object::Call { callee, arguments, .. } => {
                Some((global(pickle, callee)?, pickle.sequence(arguments)?))
            }
            _ => None,
        };
        let (builder, arguments) = match call(id)? {
            (
                ("torch._utils", "_rebuild_parameter" | "_rebuild_parameter_with_state"),
                &[data, ..],
            ) => call(data)?,
            // A tensor that has Python attributes.
            (("torch._tensor", "_rebuild_from_type_v2"), &[builder, class, arguments, ..])
                if global(pickle, class)? == ("torch", "Tensor") =>
            {
                (global(pickle, builder)?, pickle.sequence(arguments)?)
            }
            direct => direct,
        };
        let &[storage, offset, sizes, strides, ref rest @ ..] = arguments else { return None };
        let Object::Persistent(storage) = pickle.objects[storage] else { return None };
        let &[_, class, key, ..] = pickle.sequence(storage)? else { return None };
        let (type_name, is_plain) = match builder {
            ("torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2") => (class, rest.len() <= 2),
            ("torch._utils", "_rebuild_tensor_v3") => (*rest.get(2)?, rest.len() == 3),
            ("torch._utils", "_rebuild_qtensor") => (class, false),
            _ => return None,
        };
        let Object::Text(key) = &pickle.objects[key] else { return None };
        let ints = |id| {
            // One axis too many is enough for the error.
            pickle
                .sequence(id)?
                .iter()
                .take(MAX_RANK + 1)
                .map(|&item| pickle.int(item))
                .collect::<Option<Vec<_>>>()
        };
        let type_name = global(pickle, type_name)?.1;
        let offset = pickle.int(offset)?;
        Some(PickledTensor {
            type_name,
            key,
            offset,
            sizes: ints(sizes)?,
            strides: ints(strides)?,
            is_plain,
        })
    }

    /// PyTorch spells these types with an underscore, as in `float8_e5m2`.
    pub fn allowing_float8(self) -> Self {
        let float8 = DType::from_name(&self.type_name.replace('_', ""));
        PickledTensor { type_name: float8.map_or(self.type_name, |dtype| dtype.name()), ..self }
    }

    /// That of a quantised tensor is the type of its integers.
    pub fn scalar_type(&self) -> Result<ScalarType> {
        let dtype = match self.type_name {
            "QInt8Storage" => Some(DType::I8),
            "QUInt8Storage" => Some(DType::U8),
            "QInt32Storage" => Some(DType::I32),
            name => DType::from_name(name),
        };
        dtype.map_or_else(
            || ScalarType::from_storage_class(self.type_name),
            |dtype| Ok(ScalarType::real(dtype)),
        )
    }

    /// `folder` holds the pickle's storages.
    pub fn locate(self, archive: &Archive, folder: &str) -> Result<SavedTensor> {
        let is_quantized = self.type_name.starts_with('Q');
        ensure!(
            self.is_plain || is_quantized,
            Unsupported,
            "the tensor is a conjugated or negated view. Call resolve_conj() and resolve_neg() \
             before saving it"
        );
        let scalar_type = self.scalar_type()?;
        let storage = archive.locate(&format!("{folder}/{}", self.key))?;
        Ok(SavedTensor {
            scalar_type,
            sizes: self.sizes,
            strides: self.strides,
            offset: self.offset,
            storage,
            is_quantized,
        })
    }
}
