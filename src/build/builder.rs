//! The state of a graph under construction.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Val;
use crate::error::{Code, Error, Result, ensure};
use crate::graph::infer::{Query, infer};
use crate::graph::{
    Attrs, Body, Condition, Dim, Fact, Graph, Input, Node, Op, Operator, Origin, Value, ValueId,
    most_steps,
};
use crate::host::require_not_cancelled;
use crate::ops::{Call, compute_portably};
use crate::tensor::{Constant, Tensor, byte_size};

/// A folded result may be as large as its inputs together, or this large. More would only bloat the
/// file.
const FOLD_FREELY_BYTES: u64 = 4096;
/// Joining a constant to itself doubles it, so only a small result may be larger than its largest
/// input.
const MAX_FOLDED_JOIN_BYTES: u64 = 1 << 20;
/// Beyond this in all, only results as small as a shape are folded. The other nodes are left for
/// the run.
const MAX_FOLDED_BYTES: u64 = 1 << 28;
const SHAPE_BYTES: u64 = 128;
const MAX_FOLDED_STEPS: i64 = 1 << 26;
/// Steps of the source, and nodes that are asked for, whether they are then added, shared or
/// folded.
const MAX_REQUESTS: usize = 16_000_000;
const MAX_SHARED_CONSTANT_BYTES: usize = 1 << 16;
const MAX_VALUES: usize = 4_000_000;

/// What makes two nodes equal.
#[derive(PartialEq, Eq, Hash)]
pub struct Signature {
    pub op: Op,
    pub attrs: Attrs,
    pub inputs: Vec<Option<ValueId>>,
    output_count: usize,
}

/// Where a run finds the value of a symbol: in a size of `value`, or else in its only element.
#[derive(Clone, Copy)]
pub struct Source {
    pub value: ValueId,
    pub axis: Option<usize>,
}

/// A body that is still open.
#[derive(Default)]
pub(super) struct Scope {
    pub body: Body,
    shared: FxHashMap<Rc<Signature>, Vec<ValueId>>,
    sources: FxHashMap<String, Source>,
    /// The node that gives each value of this body.
    producers: FxHashMap<ValueId, Rc<Signature>>,
}

#[derive(Default)]
pub struct Builder {
    pub(super) graph: Graph,
    current: Scope,
    /// The bodies around the current one, outermost first.
    outer: Vec<Scope>,
    constants: FxHashMap<Tensor, ValueId>,
    /// The constants of `Val::derived`, by their keys.
    pub(super) derived: FxHashMap<Vec<Val>, Val>,
    origin: Rc<Origin>,
    error: Option<Error>,
    requests: usize,
    folded_bytes: u64,
}

thread_local! {
    static CURRENT: RefCell<Builder> = RefCell::default();
}

pub(super) fn with_builder<T>(work: impl FnOnce(&mut Builder) -> T) -> T {
    CURRENT.with_borrow_mut(work)
}

/// Keeps `error` unless there is one already, and gives the placeholder.
pub fn fail(error: Error) -> Val {
    with_builder(|builder| builder.error.get_or_insert(error).code());
    Val::PLACEHOLDER
}

/// Tells the user where the graph is less exact than its source.
pub fn warn(message: &str) {
    with_builder(|builder| {
        let warning = format!("{}: {message}", builder.origin);
        if builder.graph.warnings.last() != Some(&warning) {
            builder.graph.warnings.push(warning);
        }
    });
}

/// See `Graph::assumes_finite`.
pub fn assumes_finite() -> bool {
    with_builder(|builder| builder.graph.assumes_finite)
}

/// As `warn`, for what concerns no one node.
pub fn warn_of_model(warning: String) {
    with_builder(|builder| builder.graph.warnings.push(warning));
}

/// Sets the origin of the nodes that follow, and gives the one before.
pub fn set_origin(origin: Rc<Origin>) -> Rc<Origin> {
    with_builder(|builder| std::mem::replace(&mut builder.origin, origin))
}

/// Keeps what the current call of the source gives, for `Graph::source_results`.
pub fn note_results(results: Vec<Option<Fact>>) {
    with_builder(|builder| {
        builder.origin.sites.first().map(|&site| builder.graph.source_results.insert(site, results))
    });
}

impl Builder {
    pub fn new(assumes_finite: bool) -> Self {
        Builder::over(Graph { assumes_finite, ..Graph::default() })
    }

    /// Makes this the builder that every `Val` refers to while `work` runs. Jobs take turns, so
    /// none may stay current.
    pub fn enter<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        with_builder(|current| std::mem::swap(current, self));
        let result = work();
        with_builder(|current| std::mem::swap(current, self));
        // The kept error came first, and may be the cause of the one returned.
        self.error.take().map_or(result, Err)
    }

    /// Takes the kept error. Call it inside `enter`, to learn which step failed.
    pub fn check() -> Result<()> {
        with_builder(|builder| builder.error.take().map_or_else(|| builder.count_request(0), Err))
    }

    /// Whether nodes now go into the main graph, and not into a branch or a loop.
    pub fn is_at_top() -> bool {
        with_builder(|builder| builder.outer.is_empty())
    }

    fn count_request(&mut self, new_values: usize) -> Result<()> {
        self.requests += 1;
        ensure!(
            self.graph.values.len().saturating_add(new_values) <= MAX_VALUES
                && self.requests <= MAX_REQUESTS,
            Limit,
            "the graph has over {MAX_VALUES} values, or takes over {MAX_REQUESTS} steps. Split the \
             model into smaller ones"
        );
        require_not_cancelled()
    }

    /// The error of a condition that the fixed sizes of the inputs break.
    pub fn broken(&self, conditions: &[Condition]) -> Option<Error> {
        self.graph.open_conditions(conditions, &self.current.body.inputs).err()
    }

    pub fn finish(mut self, outputs: Vec<(String, Val)>) -> Graph {
        (self.graph.output_names, self.current.body.outputs) =
            outputs.into_iter().map(|(name, val)| (name, val.id())).unzip();
        Graph { body: self.current.body, ..self.graph }
    }

    pub(super) fn over(graph: Graph) -> Self {
        Builder { graph, ..Builder::default() }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    fn scopes(&self) -> impl Iterator<Item = &Scope> {
        std::iter::once(&self.current).chain(self.outer.iter().rev())
    }

    pub(super) fn open_scope(&mut self) {
        self.resume_scope(Scope::default());
    }

    pub(super) fn resume_scope(&mut self, scope: Scope) {
        self.outer.push(std::mem::replace(&mut self.current, scope));
    }

    pub(super) fn suspend_scope(&mut self) -> Scope {
        std::mem::replace(&mut self.current, self.outer.pop().unwrap_or_default())
    }

    pub(super) fn close_scope(&mut self, outputs: Vec<ValueId>) -> Body {
        Body { outputs, ..self.suspend_scope().body }
    }

    pub(super) fn source(&self, symbol: &str) -> Option<Source> {
        self.scopes().find_map(|scope| scope.sources.get(symbol).copied())
    }

    pub(super) fn producer(&self, value: ValueId) -> Option<Rc<Signature>> {
        self.scopes().find_map(|scope| scope.producers.get(&value).cloned())
    }

    /// Whether a run can compute `dim` here.
    pub(super) fn can_compute(&self, dim: Dim) -> bool {
        dim.all_symbols(&|symbol| self.source(&symbol.name).is_some())
    }

    /// The fact of a value that a node of the current body gives. What holds in one branch need not
    /// hold outside it.
    pub(super) fn own_fact(&mut self, value: ValueId) -> Option<&mut Fact> {
        self.current
            .producers
            .get(&value)
            .and(self.graph.values.get_mut(value.index()))
            .map(|value| &mut value.fact)
    }

    /// Makes `value` the source of the symbols in its fact that have none yet.
    pub(super) fn note_sources(&mut self, value: ValueId) {
        let Some(Value { fact, .. }) = self.graph.values.get(value.index()) else { return };
        let sizes = fact.shape.iter().enumerate().map(|(axis, &dim)| (dim, Some(axis)));
        let element = fact
            .symbolic
            .iter()
            .filter(|elements| elements.len() == 1)
            .map(|elements| (elements[0], None));
        for (dim, axis) in sizes.chain(element).collect::<Vec<_>>() {
            self.name_source(dim, Source { value, axis });
        }
    }

    pub(super) fn name_source(&mut self, dim: Dim, source: Source) {
        if let Some(symbol) = dim.as_symbol().filter(|symbol| self.source(&symbol.name).is_none()) {
            self.current.sources.insert(symbol.name.clone(), source);
        }
    }

    pub(super) fn add_value(&mut self, fact: Fact, name: Option<Rc<str>>) -> ValueId {
        if let Err(error) = fact.check_shape() {
            self.error.get_or_insert(error);
            return Val::PLACEHOLDER.id();
        }
        self.graph.values.push(Value { fact, name });
        ValueId(self.graph.values.len() as u32 - 1)
    }

    /// Adds a value that is computed. A size that no run could work out from other values gets a
    /// symbol of its own.
    pub(super) fn add_result(&mut self, mut fact: Fact) -> ValueId {
        for dim in &mut fact.shape {
            let is_new_size = dim.as_symbol().is_some_and(|symbol| symbol.min == Some(0));
            if !is_new_size && !self.can_compute(*dim) {
                *dim = self.graph.symbols.size();
            }
        }
        fact.symbolic.take_if(|elements| !elements.iter().all(|&dim| self.can_compute(dim)));
        let value = self.add_value(fact, None);
        self.note_sources(value);
        value
    }

    pub(super) fn add_constant(&mut self, constant: Constant, name: Option<Rc<str>>) -> ValueId {
        let key = constant
            .loaded()
            .filter(|tensor| tensor.bytes().len() <= MAX_SHARED_CONSTANT_BYTES)
            .cloned();
        if let Some(&known) = key.as_ref().and_then(|key| self.constants.get(key)) {
            return known;
        }
        let value = self.add_value(Fact::of_constant(constant), name);
        self.constants.extend(key.map(|key| (key, value)));
        value
    }

    pub(super) fn declare_input(&mut self, value: ValueId, input: Option<Input>) {
        if let Some(own) = input.as_ref().and(self.graph.values.get(value.index())) {
            self.graph.symbols.avoid(&own.fact.shape);
        }
        self.current.body.inputs.push(value);
        self.graph.inputs.extend(input);
        self.note_sources(value);
    }

    /// Adds a node whose outputs exist already.
    pub(super) fn push(&mut self, node: Node) {
        let signature = Rc::new(Signature {
            op: node.op,
            attrs: node.attrs.clone(),
            inputs: node.inputs.clone(),
            output_count: node.outputs.len(),
        });
        self.current
            .producers
            .extend(node.outputs.iter().map(|&output| (output, signature.clone())));
        if node.op.is_deterministic() {
            self.current.shared.insert(signature, node.outputs.clone());
        }
        self.current.body.nodes.push(Node { origin: self.origin.clone(), ..node });
    }

    pub(super) fn add_node(
        &mut self,
        op: Op,
        attrs: Attrs,
        mut inputs: Vec<Option<ValueId>>,
        output_count: usize,
    ) -> Result<Vec<ValueId>> {
        self.count_request(output_count)?;
        ensure!(
            inputs.iter().flatten().all(|input| input.index() < self.graph.values.len()),
            Internal,
            "a value is unknown"
        );
        while inputs.last() == Some(&None) {
            inputs.pop();
        }
        let (operator, attrs) = op.with(attrs)?;
        let signature = Signature { op, attrs, inputs, output_count };
        if let Some(outputs) = self.scopes().find_map(|scope| scope.shared.get(&signature)) {
            return Ok(outputs.clone());
        }
        let Signature { attrs, inputs, .. } = signature;
        let values = &self.graph.values;
        let facts: Vec<Option<&Fact>> =
            inputs.iter().map(|input| input.map(|id| &values[id.index()].fact)).collect();
        let query = Query {
            operator: &operator,
            inputs: &facts,
            output_count,
            symbols: &mut self.graph.symbols,
        };
        let mut results = infer(query).map_err(|error| match error.code() {
            Code::Limit => error,
            _ => {
                error.at(format_args!("{op:?} of {:?}", facts.iter().flatten().collect::<Vec<_>>()))
            }
        })?;
        let room = MAX_FOLDED_BYTES.saturating_sub(self.folded_bytes);
        if let Some(tensors) = fold(&operator, &facts, &mut results, room) {
            self.folded_bytes +=
                tensors.iter().map(|tensor| tensor.bytes().len() as u64).sum::<u64>();
            return Ok(tensors
                .into_iter()
                .map(|tensor| self.add_constant(Constant::Loaded(tensor), None))
                .collect());
        }
        let outputs: Vec<ValueId> = results.into_iter().map(|fact| self.add_result(fact)).collect();
        self.push(Node { inputs, outputs: outputs.clone(), ..Node::of(operator, attrs) });
        Ok(outputs)
    }
}

/// The results, if they are known now and small. A node that fails is left for the run: it may be
/// in a branch not taken.
fn fold(
    operator: &Operator,
    inputs: &[Option<&Fact>],
    outputs: &mut [Fact],
    room: u64,
) -> Option<Vec<Tensor>> {
    if let [Fact { symbolic: Some(elements), .. }] = &*outputs {
        let elements: Vec<i64> = elements.iter().map(|dim| dim.fixed()).collect::<Option<_>>()?;
        return Some(vec![Tensor::vector(&elements).reshaped(&outputs[0].dims()?).ok()?]);
    }
    // onnxruntime mishandles empty tensors in many operators.
    let empty = |fact: &Fact| {
        Tensor::zeros(fact.dtype, &fact.dims().filter(|dims| dims.contains(&0))?).ok()
    };
    if let Some(tensors) = outputs.iter().map(empty).collect() {
        return Some(tensors);
    }
    let tensors =
        inputs.iter().map(|input| input.map_or(Some(None), |fact| fact.tensor().map(Some)));
    let tensors: Vec<Option<&Tensor>> = tensors.collect::<Option<_>>()?;
    let sizes = tensors.iter().flatten().map(|tensor| tensor.bytes().len() as u64);
    let (all, largest) = sizes.fold((0, 0), |(all, largest), size| (all + size, size.max(largest)));
    let allowed =
        all.clamp(FOLD_FREELY_BYTES, MAX_FOLDED_JOIN_BYTES).max(largest).min(room.max(SHAPE_BYTES));
    let are_small = |outputs: &[Fact]| {
        let sizes = outputs.iter().filter_map(|fact| Some(byte_size(fact.dtype, &fact.dims()?)));
        sizes.fold(0, u64::saturating_add) <= allowed
    };
    let is_quick =
        most_steps(operator, inputs, &outputs[0]).is_at_least(MAX_FOLDED_STEPS) != Some(true);
    let is_worthwhile = operator.op().is_deterministic() && are_small(outputs) && is_quick;
    let results = is_worthwhile
        .then(|| compute_portably(&Call { operator, inputs: &tensors, outputs }))??;
    // Sizes that the data decides show only now. They are worth knowing even if the results are too
    // large to keep.
    outputs
        .iter_mut()
        .zip(&results)
        .for_each(|(fact, result)| *fact = Fact::fixed(result.dtype(), result.dims()));
    are_small(outputs).then_some(results)
}
