//! Finds the opsets that a model converts at, and explains one that it does not.

use super::source::Source;
use super::writing::writable;
use super::{Blocker, InputSpec, OpsetSupport, ReadOptions, Size, WriteOptions};
use crate::error::{Error, Result, error};
use crate::graph::{Dim, Graph, MissingOperators};
use crate::host::Host;
use crate::opset::{OPSETS, retarget};
use crate::optimize::optimize;

/// Each opset from `first` on. No opset loses what an earlier one had, so the search ends at the
/// first that works.
pub async fn support_from(host: &Host, graph: &Graph, first: i64) -> Result<Vec<OpsetSupport>> {
    let mut support: Vec<OpsetSupport> = Vec::new();
    for opset in first..=*OPSETS.end() {
        let is_settled = support.last().is_some_and(|last| last.converts);
        let missing =
            if is_settled { None } else { retarget(host, graph.clone(), opset).await?.err() };
        support.push(support_at(opset, missing.as_ref()));
    }
    Ok(support)
}

pub fn support_at(opset: i64, missing: Option<&MissingOperators>) -> OpsetSupport {
    let blockers = missing.into_iter().flat_map(MissingOperators::iter);
    let blockers = blockers.map(|(operator, modules)| Blocker {
        operator: operator.clone(),
        modules: modules.iter().cloned().collect(),
    });
    OpsetSupport { opset, converts: missing.is_none(), blockers: blockers.collect() }
}

pub async fn explain(
    host: &Host,
    source: &Source,
    read: &ReadOptions,
    write: &WriteOptions,
    missing: MissingOperators,
) -> Result<Error> {
    let opset = write.checked_opset()?;
    let graph_of = async |read: &ReadOptions| {
        optimize(host, writable(host, source, read, write.precision).await?).await
    };
    let graph = graph_of(read).await?;
    let Some(lowest) =
        support_from(host, &graph, opset + 1).await?.into_iter().find(|support| support.converts)
    else {
        return Ok(error!(Unsupported, "no opset has what the model needs:")
            .followed_by(&format!("\n{missing}Replace these in the model")));
    };
    let fixing = match with_fixed_sizes(&graph, read) {
        None => "The input sizes are fixed already, so fixing them cannot help",
        Some(fixed) => match graph_of(&fixed).await {
            Ok(graph) if retarget(host, graph.clone(), opset).await?.is_ok() => {
                "Fixing the input sizes, with the option inputs, would also help"
            }
            _ => "Fixing the input sizes would not help",
        },
    };
    let mut lines = format!("\n{missing}The lowest opset that works is {}. {fixing}", lowest.opset);
    if missing.iter().any(|(lack, _)| lack.contains("bfloat16")) {
        lines += ". With the option precision, the file has no bfloat16";
    }
    Ok(error!(OpsetTooLow, "opset {opset} lacks what the model needs:").followed_by(&lines))
}

/// `None` if no size is dynamic.
fn with_fixed_sizes(graph: &Graph, read: &ReadOptions) -> Option<ReadOptions> {
    let required =
        graph.inputs.iter().zip(&graph.body.inputs).filter(|(input, _)| input.default.is_none());
    let facts: Vec<_> = required.map(|(_, &value)| &graph[value]).collect();
    facts.iter().find(|fact| fact.dims().is_none())?;
    let usual = |size: &Dim| Size::Fixed(size.hint().unwrap_or(32));
    let mut tensors = facts.iter().map(|fact| InputSpec {
        dtype: Some(fact.dtype),
        dims: Some(fact.shape.iter().map(usual).collect()),
        value: None,
    });
    let inputs = match &read.inputs {
        Some(given) => given
            .iter()
            .filter_map(
                |spec| if spec.value.is_some() { Some(spec.clone()) } else { tensors.next() },
            )
            .collect(),
        None => tensors.collect(),
    };
    Some(ReadOptions { inputs: Some(inputs), ..read.clone() })
}
