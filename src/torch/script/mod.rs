//! The archives of `torch.jit.save`: traced, scripted, frozen, and for the lite interpreter.

pub mod code;
mod data;
mod expressions;
pub mod signature;
mod statements;
mod tokens;

use std::rc::Rc;

use self::code::{Code, Function};
pub use self::data::Datum;
use super::archive::Archive;
use crate::error::{Result, bail, ensure};
use crate::host::{Host, Stage};
use crate::sorting::inserted;

/// Of all files together. Parsed, they take many times as much.
const MAX_SOURCE_BYTES: u64 = 32 << 20;
/// Items share their paths' beginnings, so longer ones would take memory out of proportion to the
/// file.
const MAX_PATH_BYTES: usize = 1024;

pub struct Script {
    pub code: Code,
    pub data: Vec<Datum>,
    /// The model, in `data`.
    pub root: usize,
    /// What the code calls `CONSTANTS.c0` and so on, in `data`.
    pub constants: Vec<usize>,
    /// Of the operators' meanings. A file has the lowest that fits its code.
    pub version: u32,
    traced_inputs: Option<usize>,
    pub archive: Archive,
}

impl Script {
    pub(super) async fn read(host: &Host, archive: Archive) -> Result<Script> {
        archive.require_little_endian(host).await?;
        let mut code = Code::default();
        let mut data = Vec::new();
        let files: Vec<_> = archive
            .names()
            .filter_map(|name| Some((name, name.strip_prefix("code/")?.strip_suffix(".py")?)))
            .collect();
        let bytes = files
            .iter()
            .flat_map(|(file, _)| archive.locate(file))
            .map(|file| file.len)
            .fold(0, u64::saturating_add);
        ensure!(
            bytes <= MAX_SOURCE_BYTES,
            Limit,
            "the code is larger than 32 MB. Save a smaller part of the model"
        );
        for (done, (file, path)) in files.iter().enumerate() {
            code.add_file(
                file,
                &path.replace('/', "."),
                &String::from_utf8_lossy(&archive.read(host, file).await?),
            );
            host.progress(Stage::Reading, done as u64 + 1, files.len() as u64).await;
        }
        let root = data::read(host, &archive, "data", &mut data).await?;
        let constants = data::read(host, &archive, "constants", &mut data).await?;
        let Datum::Tuple(constants) = data[constants].clone() else {
            bail!(Damaged, "constants.pkl holds no tuple")
        };
        let mut traced_inputs = None;
        if archive.has("traced_inputs.pkl") {
            traced_inputs = Some(data::read(host, &archive, "traced_inputs", &mut data).await?);
        }
        let version = archive
            .read(host, if archive.has(".data/version") { ".data/version" } else { "version" })
            .await?;
        let Ok(version) = String::from_utf8_lossy(&version).trim().parse() else {
            bail!(Damaged, "the archive's version is not a number")
        };
        Ok(Script { code, data, root, constants, version, traced_inputs, archive })
    }

    /// The items of a dict that has strings as keys, or the attributes of an instance.
    pub fn entries(&self, id: usize) -> Vec<(&str, usize)> {
        let id = if let Datum::Instance { state, .. } = self.data[id] { state } else { id };
        let Datum::Dict(items) = &self.data[id] else { return Vec::new() };
        let entry = |pair: &[usize]| match &self.data[pair[0]] {
            Datum::Text(key) => Some((&**key, pair[1])),
            _ => None,
        };
        items.chunks_exact(2).filter_map(entry).collect()
    }

    /// The arguments that a method was traced with. Their tensors have types and shapes, but no
    /// data.
    pub fn traced_inputs(&self, method: &str) -> Option<&[usize]> {
        let (_, inputs) =
            self.entries(self.traced_inputs?).into_iter().find(|entry| entry.0 == method)?;
        if let Datum::List(items) | Datum::Tuple(items) = &self.data[inputs] {
            Some(items)
        } else {
            None
        }
    }

    /// What the names of the model's methods start with.
    fn method_prefix(&self) -> Result<String> {
        let Datum::Instance { class, .. } = &self.data[self.root] else {
            bail!(Damaged, "data.pkl holds no module")
        };
        Ok(format!("{class}."))
    }

    pub fn methods(&self) -> Result<std::collections::BTreeSet<&str>> {
        let prefix = self.method_prefix()?;
        let is_method = |function: &Result<Rc<Function>>| {
            function.as_ref().map_or(true, |f| !f.parameters.is_empty())
        };
        let members = self.code.functions.iter().filter(|member| is_method(member.1));
        Ok(inserted(members.filter_map(|member| member.0.strip_prefix(&prefix))))
    }

    /// A method of the model.
    pub fn method(&self, name: &str) -> Result<Rc<Function>> {
        let methods = self.methods()?;
        if !methods.contains(name) {
            bail!(
                InvalidInput,
                "the model has no method {name}. Set the option method to one of {methods:?}"
            );
        }
        self.code.function(&(self.method_prefix()? + name))
    }

    /// What the model and its constants hold, each once, with its path, such as
    /// `features.0.weight`.
    pub fn paths(&self) -> Vec<(usize, String)> {
        let constants = self
            .constants
            .iter()
            .enumerate()
            .rev()
            .map(|(number, &id)| (id, format!("constants.c{number}")));
        let mut pending: Vec<(usize, String)> =
            constants.chain([(self.root, String::new())]).collect();
        let (mut paths, mut seen) = (Vec::new(), vec![false; self.data.len()]);
        while let Some((id, path)) = pending.pop() {
            if std::mem::replace(&mut seen[id], true) {
                continue;
            }
            let child = |key: &str| join(&path, key);
            let holder = if let Datum::Instance { state, .. } = self.data[id] { state } else { id };
            match &self.data[holder] {
                Datum::List(items) | Datum::Tuple(items) => {
                    pending.extend(
                        items
                            .iter()
                            .enumerate()
                            .rev()
                            .map(|(at, &item)| (item, child(&at.to_string()))),
                    );
                }
                _ => pending.extend(
                    self.entries(id).into_iter().rev().map(|(key, item)| (item, child(key))),
                ),
            }
            paths.push((id, path));
        }
        paths
    }
}

/// The path of an attribute or item.
pub fn join(path: &str, key: &str) -> String {
    let key = &key[..key.floor_char_boundary(MAX_PATH_BYTES.saturating_sub(path.len()))];
    if path.len() >= MAX_PATH_BYTES {
        path.to_owned()
    } else if path.is_empty() {
        key.to_owned()
    } else {
        format!("{path}.{key}")
    }
}
