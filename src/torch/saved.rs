//! Tensors as PyTorch saves them: views of storages that are entries of an archive.

use std::rc::Rc;

use super::ScalarType;
use super::archive::Archive;
use super::pickle::{Id, Object, Pickle};
use crate::error::{Result, ensure, error};
use crate::host::Host;
use crate::tensor::{MAX_RANK, Stored, Weight};

#[derive(Clone)]
pub struct SavedTensor {
    pub scalar_type: ScalarType,
    pub sizes: Vec<i64>,
    pub strides: Vec<i64>,
    pub offset: i64,
    pub storage: Rc<Stored>,
}

impl SavedTensor {
    /// A complex tensor gets a last axis of 2.
    pub fn weight(&self) -> Result<Weight> {
        let Stored { label, len, .. } = &*self.storage;
        let is_valid = self.sizes.iter().chain(&self.strides).chain([&self.offset]).all(|&number| number >= 0);
        ensure!(is_valid && self.sizes.len() < MAX_RANK, Damaged, "the tensor in {label} has an impossible shape");
        let has_data = *len > 0 || self.sizes.contains(&0);
        ensure!(has_data, Damaged, "{label} is empty: the model was saved without its weights, as on the meta device");
        let parts = 1 + u64::from(self.scalar_type.complex);
        let mut dims: Vec<usize> = self.sizes.iter().map(|&size| usize::try_from(size).unwrap_or(usize::MAX)).collect();
        let mut strides: Vec<u64> = self.strides.iter().map(|&stride| stride as u64 * parts).collect();
        if self.scalar_type.complex {
            dims.push(2);
            strides.push(1);
        }
        Weight::new(self.storage.clone(), self.scalar_type.dtype, dims, strides, self.offset as u64 * parts)
    }
}

/// The tensors in a `torch.save` file, in the order of a depth-first walk.
pub async fn tensors_in(host: &Host, file: &Stored) -> Result<Vec<SavedTensor>> {
    let archive = Archive::open(host, file).await?;
    let pickle = Pickle::parse(&archive.read(host, "data.pkl").await?)?;
    let (mut tensors, mut pending, mut entered) = (Vec::new(), vec![pickle.root], vec![false; pickle.objects.len()]);
    while let Some(id) = pending.pop() {
        match &pickle.objects[id] {
            Object::Call { callee, arguments, .. } if is_tensor_builder(&pickle.objects[*callee]) => {
                let unreadable = || error!(Damaged, "a pickled tensor in {} is malformed", file.label);
                let (class, key, offset, sizes, strides) =
                    tensor_arguments(&pickle, *arguments).ok_or_else(unreadable)?;
                let storage = archive.locate(host, &format!("data/{key}")).await?;
                tensors.push(SavedTensor {
                    scalar_type: ScalarType::from_storage_class(class)?,
                    sizes,
                    strides,
                    offset,
                    storage,
                });
            }
            _ if std::mem::replace(&mut entered[id], true) => {}
            Object::Call { arguments, contents, .. } => pending.extend(contents.iter().rev().chain([arguments])),
            Object::Sequence(items) | Object::Dict(items) => pending.extend(items.iter().rev()),
            _ => {}
        }
    }
    Ok(tensors)
}

fn is_tensor_builder(callee: &Object) -> bool {
    matches!(callee, Object::Global { module, name } if module == "torch._utils" && name == "_rebuild_tensor_v2")
}

/// The storage's class and key, and the view's offset, sizes and strides.
type TensorArguments<'a> = (&'a str, &'a str, i64, Vec<i64>, Vec<i64>);

fn tensor_arguments(pickle: &Pickle, arguments: Id) -> Option<TensorArguments<'_>> {
    let &[storage, offset, sizes, strides, ..] = pickle.sequence(arguments)? else { return None };
    let Object::Persistent(storage) = pickle.objects[storage] else { return None };
    let &[_, class, key, ..] = pickle.sequence(storage)? else { return None };
    let (Object::Global { name: class, .. }, Object::Text(key)) = (&pickle.objects[class], &pickle.objects[key]) else {
        return None;
    };
    let ints = |id| pickle.sequence(id)?.iter().map(|&item| pickle.int(item)).collect::<Option<Vec<_>>>();
    Some((class, key, pickle.int(offset)?, ints(sizes)?, ints(strides)?))
}
