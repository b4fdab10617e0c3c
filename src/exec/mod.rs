//! Plans a graph once, then runs it.

use crate::error::{Result, error};
use crate::graph::Graph;
use crate::host::Host;
use crate::ops;
use crate::tensor::Tensor;

pub struct Plan {
    graph: Graph,
    constants: Vec<Option<Tensor>>,
}

impl Plan {
    /// Reads every weight that the graph uses. The plan needs the source no longer.
    pub async fn new(host: &Host, graph: Graph) -> Result<Plan> {
        let mut constants = Vec::new();
        for (value, uses) in graph.values.iter().zip(graph.use_counts()) {
            constants.push(match &value.fact.constant {
                Some(constant) if uses > 0 => Some(constant.load(host).await?),
                _ => None,
            });
        }
        Ok(Plan { graph, constants })
    }

    /// Takes one tensor per input of the graph, of the declared dtype and shape, and gives one per output.
    /// The future may be dropped at any pause, and the plan stays usable.
    pub async fn run(&mut self, host: &Host, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let (body, mut values) = (&self.graph.body, self.constants.clone());
        body.inputs.iter().zip(inputs).for_each(|(id, tensor)| values[id.index()] = Some(tensor));
        for node in &body.nodes {
            let inputs: Vec<_> = node.inputs.iter().map(|input| values[(*input)?.index()].as_ref()).collect();
            let results = ops::evaluate(node.op, &node.attrs, &inputs, node.outputs.len());
            let results = results.map_err(|error| error.at(&node.origin))?;
            node.outputs.iter().zip(results).for_each(|(id, tensor)| values[id.index()] = Some(tensor));
            host.pause().await;
        }
        body.outputs.iter().map(|id| values[id.index()].clone().ok_or_else(|| error!(Internal, "no output"))).collect()
    }
}
