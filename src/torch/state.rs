//! The tensors in a pickle of `torch.save`, by name.

use std::rc::Rc;

use super::SavedTensor;
use super::archive::Archive;
use super::pickle::{Id, Object, Pickle};
use super::saved::{PickledTensor, WITHOUT_WEIGHTS};
use crate::error::{Result, bail, ensure, error};
use crate::host::Host;
use crate::tensor::Stored;

/// Keys stop being added to a name beyond this, so that names take memory in proportion to the
/// file.
const MAX_NAME_BYTES: usize = 512;

/// The dicts in which a module keeps its parts. Their names are not in the parts' paths.
const MODULE_DICTS: [&str; 3] = ["_parameters", "_buffers", "_modules"];

/// The functions by which PyTorch pickles meta and fake tensors.
const DATALESS: [&str; 2] = ["_rebuild_meta_tensor_no_storage", "_reconstruct_fake_tensor"];

/// The tensors of a dict that holds nothing else.
pub async fn read_dict(host: &Host, file: &Rc<Stored>) -> Result<Vec<(String, SavedTensor)>> {
    let archive = Archive::open(host, file).await?;
    let pickle = Pickle::parse(&archive.read(host, "data.pkl").await?)?;
    let (Object::Dict(items) | Object::Call { contents: items, .. }) = &pickle.objects[pickle.root]
    else {
        bail!(Damaged, "{} is not a dict of tensors", file.label)
    };
    let mut tensors = Vec::new();
    for item in items.chunks_exact(2) {
        let name = key(&pickle, item[0])
            .ok_or_else(|| error!(Damaged, "a tensor in {} has no name", file.label))?;
        let Some(tensor) = PickledTensor::at(&pickle, item[1]).filter(|tensor| tensor.is_plain)
        else {
            let is_dataless = |object: &Object| match object {
                Object::Global { name, .. } => DATALESS.contains(&name.as_str()),
                _ => false,
            };
            ensure!(
                !pickle.objects.iter().any(is_dataless),
                Damaged,
                "{name} has no data: {WITHOUT_WEIGHTS}"
            );
            bail!(
                Unsupported,
                "{name} is not a plain, dense tensor with data. Replace it by one and export again"
            );
        };
        let tensor = tensor.locate(&archive, "data").map_err(|error| error.at(&name))?;
        tensors.push((name, tensor));
    }
    Ok(tensors)
}

/// Every tensor with the path that leads to it, in the order of a depth-first walk.
pub fn named_tensors(pickle: &Pickle) -> Vec<(Rc<str>, PickledTensor<'_>)> {
    let mut tensors = Vec::new();
    walk(pickle, &mut |id, path| {
        let Some(tensor) = PickledTensor::at(pickle, id) else { return false };
        tensors.push((path.clone(), tensor));
        true
    });
    tensors
}

/// Offers each object to `take` with the path that leads to it, and enters those that it leaves.
pub fn walk(pickle: &Pickle, take: &mut dyn FnMut(Id, &Rc<str>) -> bool) {
    let mut entered = vec![false; pickle.objects.len()];
    let mut pending = vec![(pickle.root, Rc::<str>::from(""))];
    while let Some((id, path)) = pending.pop() {
        if !take(id, &path) && !std::mem::replace(&mut entered[id], true) {
            let longer = |key: Option<String>| match key
                .filter(|key| !MODULE_DICTS.contains(&key.as_str()))
            {
                Some(key) if path.is_empty() => key.into(),
                Some(key) if path.len() < MAX_NAME_BYTES => format!("{path}.{key}").into(),
                _ => path.clone(),
            };
            pending.extend(
                children(pickle, id).into_iter().rev().map(|(child, key)| (child, longer(key))),
            );
        }
    }
}

fn key(pickle: &Pickle, id: Id) -> Option<String> {
    match &pickle.objects[id] {
        Object::Text(text) if text.len() <= MAX_NAME_BYTES => Some(text.clone()),
        Object::Int(number) => Some(number.to_string()),
        _ => None,
    }
}

fn children(pickle: &Pickle, id: Id) -> Vec<(Id, Option<String>)> {
    let entry = |item: &[Id]| match *item {
        [name, value] => (value, key(pickle, name)),
        _ => (item[0], None),
    };
    match &pickle.objects[id] {
        Object::Dict(items) => items.chunks(2).map(entry).collect(),
        Object::Sequence(items) => {
            items.iter().enumerate().map(|(at, &item)| (item, Some(at.to_string()))).collect()
        }
        Object::Call { arguments, contents, .. } => {
            // Python 2 gives an OrderedDict its items as one argument, a list of pairs.
            let list = pickle
                .sequence(*arguments)
                .filter(|all| all.len() == 1)
                .and_then(|all| pickle.sequence(all[0]));
            let pair = |&item: &Id| pickle.sequence(item).filter(|pair| pair.len() == 2).map(entry);
            let pairs = list.and_then(|list| list.iter().map(pair).collect::<Option<Vec<_>>>());
            let is_keyed = contents.chunks_exact(2).all(|item| key(pickle, item[0]).is_some());
            let mut all = pairs.unwrap_or_else(|| vec![(*arguments, None)]);
            all.extend(contents.chunks(1 + usize::from(is_keyed)).map(entry));
            all
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_holds_itself_ends() {
        assert!(named_tensors(&Pickle::parse(b"]q\x00h\x00a.").unwrap()).is_empty());
    }

    #[test]
    fn only_listed_globals_build_tensors() {
        let count = |global: &str| {
            let arguments = b"((U\x01sctorch\nFloatStorage\nU\x010tQK\x00K\x02\x85K\x01\x85tR.";
            named_tensors(&Pickle::parse(&[global.as_bytes(), arguments].concat()).unwrap()).len()
        };
        assert_eq!(count("ctorch._utils\n_rebuild_tensor_v2\n"), 1);
        assert_eq!(count("cother\n_rebuild_tensor_v2\n"), 0);
    }
}
