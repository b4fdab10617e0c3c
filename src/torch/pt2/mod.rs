//! The archives of `torch.export.save`, in the layout of PyTorch 2.9 and later.

mod node;
mod pytree;
pub mod schema;
mod sympy;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

pub use self::node::operator_of;
use self::schema::{ExportedProgram, PayloadConfig, SchemaVersion, SymInt, Versions};
pub use self::sympy::Formula;
use super::archive::Archive;
use super::saved::tensors_in;
use super::{SavedTensor, ScalarType};
use crate::error::{Result, bail, ensure, error};
use crate::host::Host;

const NEWEST_SCHEMA: u32 = 8;

pub struct Program {
    pub exported: ExportedProgram,
    /// Parameters, buffers and constants, by their paths in the model.
    pub tensors: BTreeMap<String, SavedTensor>,
    archive: Archive,
    name: String,
}

fn parse<T: DeserializeOwned>(json: &[u8], entry: &str) -> Result<T> {
    serde_json::from_slice(json).map_err(|cause| error!(Damaged, "{entry} is not what PyTorch writes: {cause}"))
}

fn require_known_schema(SchemaVersion { major, minor }: &SchemaVersion) -> Result<()> {
    ensure!(
        *major <= NEWEST_SCHEMA,
        Unsupported,
        "the file has schema version {major}.{minor}, newer than {NEWEST_SCHEMA}. Update lowtorch"
    );
    Ok(())
}

impl Program {
    pub(super) async fn read(host: &Host, archive: Archive) -> Result<Program> {
        let names: Vec<&str> =
            archive.names().filter_map(|name| name.strip_prefix("models/")?.strip_suffix(".json")).collect();
        let name = match names[..] {
            [only] => only.to_owned(),
            _ if names.contains(&"model") => "model".to_owned(),
            _ => bail!(Unsupported, "the archive holds the programs {names:?}. Save one alone with torch.export.save"),
        };
        if archive.has("byteorder") {
            let is_little = archive.read(host, "byteorder").await?.starts_with(b"little");
            ensure!(
                is_little,
                Unsupported,
                "the file was saved on a big-endian machine. Save it again on a little-endian one"
            );
        }
        let entry = format!("models/{name}.json");
        let json = archive.read(host, &entry).await?;
        let exported: ExportedProgram = parse(&json, &entry).or_else(|cause| {
            // A newer schema is the likelier cause, and the more useful one to name.
            parse::<Versions>(&json, &entry)
                .map_or(Ok(()), |versions| require_known_schema(&versions.schema_version))?;
            Err(cause)
        })?;
        require_known_schema(&exported.schema_version)?;
        let mut program = Program { exported, tensors: BTreeMap::new(), archive, name };
        for kind in ["weights", "constants"] {
            program.find_tensors(host, kind).await?;
        }
        Ok(program)
    }

    async fn find_tensors(&mut self, host: &Host, kind: &str) -> Result<()> {
        let entry = format!("data/{kind}/{}_{kind}_config.json", self.name);
        let PayloadConfig { config } = parse(&self.archive.read(host, &entry).await?, &entry)?;
        for (name, payload) in config {
            let Some(meta) = payload.tensor_meta.filter(|meta| !payload.use_pickle && meta.layout == schema::STRIDED)
            else {
                bail!(Unsupported, "{name} is not a plain, dense tensor. Replace it by one and export again");
            };
            let fixed = |size: &SymInt| size.hint().unwrap_or(-1);
            let tensor = SavedTensor {
                scalar_type: ScalarType::from_pt2(meta.dtype).map_err(|error| error.at(&name))?,
                sizes: meta.sizes.iter().map(fixed).collect(),
                strides: meta.strides.iter().map(fixed).collect(),
                offset: fixed(&meta.storage_offset),
                storage: self.archive.locate(host, &format!("data/{kind}/{}", payload.path_name)).await?,
            };
            self.tensors.insert(name, tensor);
        }
        Ok(())
    }

    /// Such as `PyTorch 2.16.0`, without the name of the build.
    pub fn producer(&self) -> String {
        format!("PyTorch {}", self.exported.torch_version.split('+').next().unwrap_or_default())
    }

    /// The tensors that the model was exported with, in order. Empty if the file has none.
    pub async fn example_inputs(&self, host: &Host) -> Result<Vec<SavedTensor>> {
        let entry = format!("data/sample_inputs/{}.pt", self.name);
        if !self.archive.has(&entry) {
            return Ok(Vec::new());
        }
        let file = self.archive.locate(host, &entry).await?;
        if file.len == 0 { Ok(Vec::new()) } else { tensors_in(host, &file).await }
    }
}
