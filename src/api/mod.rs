//! The pipelines that users call.

mod deferred;
mod feeds;
mod inspect;
mod opsets;
mod session;
mod skim;
mod source;
mod types;
mod weights;
mod writing;

pub use self::inspect::inspect;
pub use self::session::Session;
use self::source::Source;
pub use self::types::*;
pub use self::weights::{WeightSelection, WeightStatistics, inspect_weights};
use crate::error::Result;
use crate::host::{Environment, Host, Job};
use crate::onnx;

const DEFAULT_EXTERNAL_DATA_NAME: &str = "model.onnx.data";

/// Writes the model as ONNX.
pub fn convert(environment: Environment, read: ReadOptions, write: WriteOptions) -> Job<Report> {
    Job::new(environment, async move |host| {
        let name = write.external_data_name.as_deref().unwrap_or(DEFAULT_EXTERNAL_DATA_NAME);
        let external = onnx::ExternalData::new(name, write.use_external_data == Some(true))?;
        let opset = write.checked_opset()?;
        let mut source = Source::open(&host, &read).await?;
        let (mut graph, weights) =
            writing::graph_to_write(&host, &mut source, &read, &write).await?;
        let notes = notes_to_write(&host, source, &write, &mut graph.warnings).await?;
        let written = onnx::write(&host, &graph, opset, external, notes).await?;
        let mut seen = std::collections::BTreeSet::new();
        graph.warnings.retain(|warning| seen.insert(warning.clone()));
        Ok(Report {
            opset,
            ir_version: written.ir_version,
            inputs: inputs_of(&graph),
            outputs: outputs_of(&graph),
            operators: OperatorUse::ranked(
                written
                    .operator_counts
                    .into_iter()
                    .map(|(name, count)| (name.to_owned(), count, true)),
            ),
            onnx_bytes: written.model_bytes,
            external_data_bytes: written.external_data_bytes,
            weights,
            conditions: graph.conditions_in_words(),
            warnings: graph.warnings,
        })
    })
}

async fn notes_to_write(
    host: &Host,
    source: Source,
    write: &WriteOptions,
    warnings: &mut Vec<String>,
) -> Result<onnx::Notes> {
    let (mut notes, binary_files) = source.notes(host).await?;
    let left_out =
        |name| format!("the extra file {name} is not text, so ONNX's metadata cannot hold it");
    warnings.extend(binary_files.iter().map(left_out));
    write.metadata.iter().flatten().for_each(|(key, value)| notes.set(key, value.as_bytes()));
    if let Source::Onnx(model) = &source {
        let old: Vec<String> = model.inputs().map(|input| input.0.to_owned()).collect();
        let [inputs, outputs] = [&write.input_names, &write.output_names]
            .map(|names| names.as_deref().unwrap_or_default());
        notes.rename(&old, inputs, outputs);
    }
    Ok(notes)
}

/// The PyTorch operators that convert, as `namespace::name`, sorted.
pub fn operators() -> Vec<String> {
    crate::lower::operator_names()
}
