//! Feeds the nodes of an exported graph to the dispatcher.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::outline::origin_of;
use super::sizes::Sizes;
use crate::build::{Builder, note_results, set_origin};
use crate::error::{Code, Error, Result, bail, ensure, error};
use crate::lower::registry::{Operator, resolve};
use crate::lower::tensor::Tensor;
use crate::lower::value::{Scalar, Value};
use crate::tensor::DType;
use crate::torch::ScalarType;
use crate::torch::pt2::schema::{Argument, Graph, Name, Node, Operand, Range, STRIDED};

/// What a graph shares with its subgraphs.
pub struct Shared {
    sizes: RefCell<Sizes>,
    /// By target.
    operators: RefCell<FxHashMap<String, Rc<Operator>>>,
    has_autocast: Cell<bool>,
}

impl Shared {
    pub fn new(ranges: &HashMap<String, Range>) -> Self {
        Shared {
            sizes: RefCell::new(Sizes::new(ranges)),
            operators: RefCell::default(),
            has_autocast: Cell::new(false),
        }
    }
}

/// The values of one graph. A subgraph reuses outer names, so it gets a walker of its own.
pub struct Walker {
    shared: Rc<Shared>,
    /// A side result that differs from the file's record is an error only once it is used.
    values: FxHashMap<String, Result<Value>>,
}

impl Walker {
    pub fn new(shared: Rc<Shared>) -> Self {
        Walker { shared, values: FxHashMap::default() }
    }

    pub fn sizes(&self) -> RefMut<'_, Sizes> {
        self.shared.sizes.borrow_mut()
    }

    pub fn define(&mut self, argument: &Argument, value: &Value) {
        for (name, leaf) in argument.names().into_iter().zip(value.leaves()) {
            self.values.extend(name.map(|name| (name.to_owned(), Ok(leaf.clone()))));
        }
    }

    pub fn lower(&mut self, graph: &Graph, node: &Node) -> Result<()> {
        let origin = Rc::new(origin_of(node));
        let outer = set_origin(origin.clone());
        let result = self.call(graph, node);
        set_origin(outer);
        // PyTorch ran this node, so arguments that do not fit are a case that the rule lacks.
        Builder::check()
            .and(result)
            .map_err(|error: Error| error.recode(Code::InvalidInput, Code::Unsupported).at(origin))
    }

    fn operator(&self, node: &Node) -> Result<Rc<Operator>> {
        let mut operators = self.shared.operators.borrow_mut();
        if !operators.contains_key(&node.target) {
            let (name, overload) = node.operator();
            operators.extend(
                resolve(&name, overload).map(|operator| (node.target.clone(), Rc::new(operator))),
            );
        }
        operators
            .get(&node.target)
            .cloned()
            .ok_or_else(|| error!(Unsupported, "the operator is not supported"))
    }

    fn call(&mut self, graph: &Graph, node: &Node) -> Result<()> {
        let arguments =
            node.inputs.iter().map(|input| Ok((input.name.as_str(), self.value(&input.arg)?)));
        let arguments: Vec<_> = arguments.collect::<Result<_>>()?;
        self.shared.has_autocast.update(|before| before || node.target.contains("autocast"));
        let result = match node.functionalized_target() {
            Some(_) => super::functionalized::call(arguments)?,
            None if self.shared.has_autocast.get() => {
                self.call_with_autocast(graph, node, arguments)?
            }
            None => self.operator(node)?.call(arguments)?,
        };
        Builder::check()?;
        let names = node.outputs.iter().flat_map(Argument::names).collect::<Vec<_>>();
        let results = result.leaves();
        let is_complete = names.iter().skip(results.len()).all(Option::is_none)
            && (names.len() >= results.len() || names.is_empty());
        ensure!(
            is_complete,
            Unsupported,
            "it would give {} results, where PyTorch gives {}",
            results.len(),
            names.len()
        );
        note_results(
            names
                .iter()
                .zip(&results)
                .filter(|(name, _)| name.is_some())
                .map(|(_, own)| own.fact())
                .collect(),
        );
        for (position, (name, result)) in names.into_iter().zip(results).enumerate() {
            let Some(name) = name else { continue };
            let checked = match self.checked(graph, name, result) {
                // PyTorch computes bools here, but records the type of the input.
                Err(_) if node.operator().0 == "prims::signbit" => Ok(result.clone()),
                Err(error) if position == 0 => return Err(error),
                checked => checked.map_err(|error| error.at(node.operator().0)),
            };
            self.values.insert(name.to_owned(), checked);
        }
        Ok(())
    }

    /// The graph lacks the casts that autocast makes. They show only in the recorded dtype of a
    /// result.
    fn call_with_autocast(
        &self,
        graph: &Graph,
        node: &Node,
        arguments: Vec<(&str, Value)>,
    ) -> Result<Value> {
        let operator = self.operator(node)?;
        let first = node.outputs.iter().flat_map(Argument::names).next().flatten();
        let recorded =
            first.and_then(|name| ScalarType::from_pt2(graph.tensor_values.get(name)?.dtype).ok());
        let is_cast = |scalar_type: &ScalarType| {
            !scalar_type.complex && scalar_type.dtype.widened() == DType::F32
        };
        let plain = operator.call(arguments.clone());
        let own = plain
            .as_ref()
            .ok()
            .and_then(|result| Some(result.leaves().first()?.as_tensor()?.scalar_type()));
        let Some(wanted) = recorded.filter(|&wanted| is_cast(&wanted) && own != Some(wanted))
        else {
            return plain;
        };
        let mut cast = |leaf: &Value| match leaf.as_tensor().filter(|x| is_cast(&x.scalar_type())) {
            Some(x) => Ok(Value::Tensor(Tensor::new(x.parts().cast(wanted)))),
            None => Ok(leaf.clone()),
        };
        operator.call(
            arguments
                .iter()
                .map(|(name, value)| Ok((*name, value.map_leaves(&mut cast)?)))
                .collect::<Result<_>>()?,
        )
    }

    /// Compares a result with what the file records for it.
    fn checked(&self, graph: &Graph, name: &str, result: &Value) -> Result<Value> {
        match (result, graph.tensor_values.get(name), graph.sym_int_values.get(name)) {
            (Value::Tensor(tensor), Some(recorded), _) if recorded.layout == STRIDED => {
                self.sizes().check(tensor, recorded)?
            }
            (Value::Scalar(Scalar::Int(own)), None, Some(recorded)) => {
                match self.sizes().reconcile(*own, recorded) {
                    // Our own formula also holds where a size is 0 or 1, so only a new bound
                    // replaces it.
                    Some(stated) if recorded.hint().is_none() => {
                        return Ok(Value::Scalar(Scalar::Int(stated)));
                    }
                    Some(_) => {}
                    None => bail!(
                        Unsupported,
                        "this use of it is not supported: {own} is not what PyTorch gives"
                    ),
                }
            }
            // A sparse tensor has no strides to check, and a tensor subclass is a function here.
            (Value::Tensor(_), Some(_), _) | (Value::Graph(_), Some(_), _) => {}
            (Value::None, ..) | (_, None, None) => {}
            _ => bail!(
                Unsupported,
                "this use of it is not supported: PyTorch gives another kind of result than \
                 {result:?}"
            ),
        }
        Ok(result.clone())
    }

    pub fn named(&self, name: &str) -> Result<Value> {
        self.values
            .get(name)
            .cloned()
            .ok_or_else(|| error!(Damaged, "the value {name} is used before it is defined"))?
    }

    fn operand(&self, operand: &Operand) -> Result<Value> {
        Ok(match operand {
            Operand::AsInt(value) => Value::int(*value),
            Operand::AsFloat(value) => Value::Scalar(Scalar::Float(value.0)),
            Operand::AsBool(flag) => Value::Scalar(Scalar::Bool(*flag)),
            other => return other.name().map_or(Ok(Value::None), |name| self.named(name)),
        })
    }

    pub fn value(&self, argument: &Argument) -> Result<Value> {
        fn list<T>(items: &[T], item: &dyn Fn(&T) -> Result<Value>) -> Result<Value> {
            items.iter().map(item).collect::<Result<_>>().map(Value::List)
        }
        let tensor = |tensor: &Name| self.named(&tensor.name);
        let int = |value: &i64| Ok(Value::int(*value));
        let float = |value: &_| self.operand(&Operand::AsFloat(*value));
        let flag = |flag: &bool| self.operand(&Operand::AsBool(*flag));
        let text = |text: &String| Ok(Value::Text(text.as_str().into()));
        match argument {
            Argument::AsNone(_) => Ok(Value::None),
            Argument::AsTensor(name) => tensor(name),
            Argument::AsTensors(names) => list(names, &tensor),
            Argument::AsNestedTensors(lists) => list(lists, &|names| list(names, &tensor)),
            Argument::AsInt(value) => int(value),
            Argument::AsInts(values) => list(values, &int),
            Argument::AsIntLists(lists) => list(lists, &|values| list(values, &int)),
            Argument::AsFloat(value) => float(value),
            Argument::AsFloats(values) => list(values, &float),
            Argument::AsFloatLists(lists) => list(lists, &|values| list(values, &float)),
            Argument::AsBool(value) => flag(value),
            Argument::AsBools(values) => list(values, &flag),
            Argument::AsString(value) => text(value),
            Argument::AsStrings(values) => list(values, &text),
            Argument::AsOperand(operand) => self.operand(operand),
            Argument::AsOperands(operands) => list(operands, &|operand| self.operand(operand)),
            Argument::AsScalarType(code) => int(&ScalarType::from_pt2(*code)?.c10()),
            // The file numbers contiguous and preserve as 1 and 4, and c10 as 0 and 1.
            Argument::AsMemoryFormat(code) => int(&match code {
                1 => 0,
                4 => 1,
                other => *other,
            }),
            Argument::AsLayout(code) => int(&i64::from(*code != STRIDED)),
            Argument::AsDevice(_) => Ok(Value::Text("cpu".into())),
            Argument::AsComplex { real, imag } => Ok(Value::Complex(real.0, imag.0)),
            Argument::AsGraph { graph } => Ok(self.subgraph(graph.clone())),
            Argument::AsStringToArgument(entries) if entries.is_empty() => Ok(Value::None),
            Argument::AsStringToArgument(_) => {
                bail!(Unsupported, "a dict as an argument is not supported")
            }
        }
    }

    fn subgraph(&self, graph: Rc<Graph>) -> Value {
        let shared = self.shared.clone();
        Value::Graph(Rc::new(move |arguments: Vec<Value>| {
            let given = arguments.len();
            let taken = graph.inputs.len();
            ensure!(
                given == taken,
                Unsupported,
                "a subgraph takes {taken} values, but gets {given}"
            );
            let mut walker = Walker::new(shared.clone());
            graph
                .inputs
                .iter()
                .zip(&arguments)
                .for_each(|(input, value)| walker.define(input, value));
            // A function may be lowered twice, as a loop's test is, and its sizes are new each
            // time.
            let outer = walker.sizes().bindings();
            graph.nodes.iter().try_for_each(|node| walker.lower(&graph, node))?;
            walker.sizes().forget_since(outer);
            graph.outputs.iter().map(|output| walker.value(output)).collect()
        }))
    }
}
