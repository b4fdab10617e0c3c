//! The archives of `torch.export.save`, in their three layouts.

mod json;
mod node;
mod pytree;
pub mod schema;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use self::json::{parse, parse_program};
pub use self::node::{for_each_node, operator_of};
use self::schema::{ExportedProgram, PayloadConfig, SymInt};
use super::archive::Archive;
use super::saved::{inner_tensors, tensors_in};
use super::state::read_dict;
use super::{SavedTensor, ScalarType};
use crate::error::{Result, bail};
use crate::host::Host;

/// The graph in the flat layout of PyTorch 2.4 to 2.7.
pub(super) const FLAT_PROGRAM: &str = "serialized_exported_program.json";

pub struct Program {
    pub exported: ExportedProgram,
    /// Parameters, buffers and constants, by their paths in the model. A tensor subclass is here as
    /// the tensors inside it.
    pub tensors: BTreeMap<String, SavedTensor>,
    pub archive: Archive,
    /// The flat layout does not name its program.
    name: Option<String>,
}

fn program_name(archive: &Archive) -> Result<String> {
    let names: Vec<&str> = archive
        .names()
        .filter_map(|name| name.strip_prefix("models/")?.strip_suffix(".json"))
        .collect();
    Ok(match names[..] {
        [only] => only.to_owned(),
        _ if names.contains(&"model") => "model".to_owned(),
        _ => bail!(
            Unsupported,
            "the archive holds the programs {names:?}. Save one alone with torch.export.save"
        ),
    })
}

impl Program {
    pub(super) async fn read(host: &Host, archive: Archive) -> Result<Program> {
        archive.require_little_endian(host).await?;
        let name = if archive.has(FLAT_PROGRAM) { None } else { Some(program_name(&archive)?) };
        let entry =
            name.as_ref().map_or(FLAT_PROGRAM.to_owned(), |name| format!("models/{name}.json"));
        let exported = parse_program(&archive.read(host, &entry).await?, &entry)?;
        let mut program = Program { exported, tensors: BTreeMap::new(), archive, name };
        for (kind, flat_kind) in [("weights", "state_dict"), ("constants", "constants")] {
            let config =
                program.name.as_ref().map(|name| format!("data/{kind}/{name}_{kind}_config.json"));
            if let Some(config) = config.filter(|config| program.archive.has(config)) {
                program.find_raw_tensors(host, kind, &config).await?;
            } else {
                let file = program.archive.locate(&program.pickled_entry(kind, flat_kind))?;
                if file.len > 0 {
                    program.tensors.extend(read_dict(host, &file).await?);
                }
            }
        }
        Ok(program)
    }

    fn pickled_entry(&self, kind: &str, flat_kind: &str) -> String {
        self.name
            .as_ref()
            .map_or(format!("serialized_{flat_kind}.pt"), |name| format!("data/{kind}/{name}.pt"))
    }

    /// From PyTorch 2.9 on, each storage is an entry of the archive itself.
    async fn find_raw_tensors(&mut self, host: &Host, kind: &str, entry: &str) -> Result<()> {
        let PayloadConfig { config } = parse(&self.archive.read(host, entry).await?, entry)?;
        let mut subclasses = FxHashMap::default();
        for (name, payload) in config {
            if payload.use_pickle && payload.tensor_meta.is_some() {
                let path = format!("data/{kind}/{}", payload.path_name);
                if !subclasses.contains_key(&path) {
                    let inner = inner_tensors(host, &self.archive.locate(&path)?).await;
                    subclasses.insert(path.clone(), inner.map_err(|error| error.at(&name))?);
                }
                for (field, tensor) in &subclasses[&path] {
                    self.tensors.insert(format!("{name}.{field}"), tensor.clone());
                }
                if !subclasses[&path].is_empty() {
                    continue;
                }
            }
            let Some(meta) = payload
                .tensor_meta
                .filter(|meta| !payload.use_pickle && meta.layout == schema::STRIDED)
            else {
                bail!(
                    Unsupported,
                    "{name} is not a plain, dense tensor. Replace it by one and export again"
                );
            };
            let fixed = |size: &SymInt| size.hint().unwrap_or(-1);
            let tensor = SavedTensor {
                scalar_type: ScalarType::from_pt2(meta.dtype).map_err(|error| error.at(&name))?,
                sizes: meta.sizes.iter().map(fixed).collect(),
                strides: meta.strides.iter().map(fixed).collect(),
                is_quantized: false,
                offset: fixed(&meta.storage_offset),
                storage: self.archive.locate(&format!("data/{kind}/{}", payload.path_name))?,
            };
            self.tensors.insert(name, tensor);
        }
        Ok(())
    }

    /// The names of the tensors inside a saved tensor subclass. A plain tensor has none.
    pub fn inner_names(&self, name: &str) -> Vec<&String> {
        let prefix = format!("{name}.");
        let names = self.tensors.range(prefix.clone()..).map(|(name, _)| name);
        names
            .take_while(|inner| inner.starts_with(&prefix) && !self.tensors.contains_key(name))
            .collect()
    }

    /// Such as `PyTorch 2.16.0`, without the name of the build.
    pub fn producer(&self) -> String {
        let version =
            self.exported.torch_version.split('+').next().filter(|version| !version.is_empty());
        format!("PyTorch {}", version.unwrap_or("2.4 or earlier"))
    }

    /// The tensors that the model was exported with, in order. Empty if the file has none.
    pub async fn example_inputs(&self, host: &Host) -> Result<Vec<SavedTensor>> {
        let entry = self.pickled_entry("sample_inputs", "example_inputs");
        if !self.archive.has(&entry) {
            return Ok(Vec::new());
        }
        let file = self.archive.locate(&entry)?;
        if file.len == 0 { Ok(Vec::new()) } else { tensors_in(host, &file).await }
    }
}
