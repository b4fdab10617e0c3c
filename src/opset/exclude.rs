//! The option `exclude`: keeps operators and dtypes out of a file.

use super::schema::any_schema;
use super::spelling::name_at;
use super::substitutes::substitute;
use super::{retarget, spell};
use crate::build::rewrite;
use crate::error::{Result, bail, error};
use crate::graph::{Graph, MissingOperators, Node, ValueId};
use crate::host::Host;
use crate::optimize::retype;
use crate::tensor::DType;

/// A substitute may need one in turn. Two operators that stand in for each other never end.
const MAX_ROUNDS: usize = 6;

#[derive(Default)]
pub struct Excluded {
    operators: Vec<String>,
    dtypes: Vec<DType>,
}

impl Excluded {
    pub fn new(names: &[String]) -> Result<Excluded> {
        let mut excluded = Excluded::default();
        for name in names {
            match (DType::from_name(name), any_schema(name, 0)) {
                (Some(dtype), _) => excluded.dtypes.push(dtype),
                (_, Some(_)) => excluded.operators.push(name.clone()),
                _ => bail!(
                    InvalidInput,
                    "{name:?} cannot be excluded, since it is no ONNX operator and no dtype. Write \
                     names such as LayerNormalization or float64"
                ),
            }
        }
        Ok(excluded)
    }

    fn has_operator(&self, name: &str) -> bool {
        self.operators.iter().any(|own| own == name)
    }

    fn name_of(&self, node: &Node, opset: i64) -> Option<&'static str> {
        Some(name_at(node.op, opset)).filter(|name| self.has_operator(name))
    }

    /// `graph` must be retargeted to `opset`, and stays so.
    pub async fn remove_from(&self, host: &Host, mut graph: Graph, opset: i64) -> Result<Graph> {
        for _ in 0..MAX_ROUNDS {
            if self.offenders(&graph, opset).is_empty() {
                break;
            }
            let mut rule =
                |node: &Node| Ok(self.name_of(node, opset).and_then(|_| substitute(node, opset)));
            let mut changed = rewrite(host, graph.clone(), &mut rule).await?;
            changed.remove_dead_nodes();
            for &dtype in &self.dtypes {
                changed = self.without_dtype(host, changed, dtype, opset).await?;
            }
            let Ok(legal) = retarget(host, changed, opset).await? else { break };
            graph = legal;
        }
        Ok(graph)
    }

    async fn without_dtype(
        &self,
        host: &Host,
        mut graph: Graph,
        dtype: DType,
        opset: i64,
    ) -> Result<Graph> {
        let other = match dtype {
            DType::F16 | DType::BF16 | DType::F64 => DType::F32,
            DType::I64 => DType::I32,
            _ => return Ok(graph),
        };
        let has_it = |node: &Node| node.outputs.iter().any(|&output| graph[output].dtype == dtype);
        if graph.has_node(|node| insists_on(&graph, node, [dtype, other], opset)) {
            return Ok(graph);
        }
        if other.size() < dtype.size() && graph.has_node(has_it) {
            graph.warnings.push(format!(
                "{dtype} is excluded, so the file computes with the range and the digits of {other}"
            ));
        }
        retype(host, graph, &[dtype], other, &|own| own).await
    }

    fn offenders(&self, graph: &Graph, opset: i64) -> MissingOperators {
        let mut found = MissingOperators::default();
        let dtype_of =
            |value: &ValueId| Some(graph[*value].dtype).filter(|own| self.dtypes.contains(own));
        graph.body.for_each_node(&mut |node| {
            let module = &node.origin.module;
            self.name_of(node, opset).inspect(|name| found.add(name, module));
            // An old opset writes some inputs as attributes, which have no dtype.
            let spelled = spell(node, opset, &|value| graph[value].clone());
            let inputs = spelled.map_or_else(|_| node.inputs.clone(), |spelled| spelled.inputs);
            for dtype in inputs.iter().flatten().chain(&node.outputs).filter_map(dtype_of) {
                found.add(&format!("{dtype} at {:?}", node.op), module);
            }
        });
        for dtype in graph.body.inputs.iter().chain(&graph.body.outputs).filter_map(dtype_of) {
            found.add(&format!("{dtype} as an input or an output"), "");
        }
        found
    }

    /// Refuses a graph that still holds something excluded.
    pub fn check(&self, graph: &Graph, opset: i64) -> Result<()> {
        let mut found = self.offenders(graph, opset);
        if self.has_operator("Identity") && graph.body.copies_an_output() {
            found
                .add("Identity, for an output that is an input, a constant or another output,", "");
        }
        if found.is_empty() {
            return Ok(());
        }
        let lines = format!("\n{found}Replace these in the model, or exclude less");
        Err(error!(Unsupported, "the file cannot do without what is excluded:").followed_by(&lines))
    }
}

/// Whether ONNX demands `dtype` at some place of the node, as it demands int64 for a shape.
fn insists_on(graph: &Graph, node: &Node, [dtype, other]: [DType; 2], opset: i64) -> bool {
    let Ok(spelled) = spell(node, opset, &|value| graph[value].clone()) else { return true };
    let schema = spelled.schema;
    let inputs = spelled.inputs.iter().enumerate();
    let inputs = inputs.filter_map(|(at, x)| Some((schema.inputs.variable(at)?, (*x)?)));
    let outputs = node.outputs.iter().enumerate();
    let outputs = outputs.filter_map(|(at, &x)| Some((schema.outputs.variable(at)?, x)));
    inputs.chain(outputs).any(|(variable, value)| {
        graph[value].dtype == dtype && !schema.variables[variable].allowed.contains(other)
    })
}
