//! Reads the guards of an export, which are Python expressions such as `L['x'].size()[1] % 8 == 0`.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::inputs::{Declared, UserInput};
use super::sizes::Sizes;
use crate::build::warn_of_model;
use crate::graph::{Condition, Dim, Formula, Linear, Pruner, Site, Size, Symbol, Term, site_of};
use crate::lower::rules::asserted_expression;
use crate::sorting::{inserted, sort_by_key};
use crate::torch::pt2::Program;
use crate::torch::pt2::schema::{Argument, Graph, NamedArgument, Node, Operand, SymInt};

/// These are about how an input lies in memory, which no result depends on.
const OF_LAYOUT: [&str; 3] = [".stride()", ".storage_offset()", "verlapping"];

/// An axis of an input, or an integer input.
struct Leaf<'a> {
    term: Term,
    /// The position of its input among the arguments.
    argument: usize,
    axis: Option<usize>,
    recorded: &'a SymInt,
    size: Dim,
}

#[derive(Default)]
pub struct Guards {
    pub conditions: Vec<Condition>,
    /// The assertions that a run need not check. Those about input sizes alone are among the
    /// conditions, and the others only say that a size is not 0 or 1.
    assertions: FxHashSet<Site>,
}

impl Guards {
    pub fn read(program: &Program, inputs: &[UserInput], sizes: &mut Sizes) -> Guards {
        let leaves = leaves_of(inputs, sizes);
        let mut guards = Guards::default();
        let mut terms = Vec::new();
        let by_path = |path: &str| leaf_at(path, inputs, &leaves);
        for text in &program.exported.guards_code {
            if OF_LAYOUT.iter().any(|part| text.contains(part)) {
                continue;
            }
            match Term::parse(text, &by_path) {
                Some(term) => terms.push(term),
                None => terms.extend(pinned(text, &leaves)),
            }
        }
        let by_symbol = |name: &str| {
            let leaf = leaves.iter().find(|leaf| symbol_of(leaf.recorded) == Some(name))?;
            Some(leaf.term.clone())
        };
        let graph = &program.exported.graph_module.graph;
        let nodes = || graph.nodes.iter().inspect(|_| crate::kernels::checkpoint());
        let wrapped = nodes().flat_map(|node| wrapped_widths(graph, node));
        let wrapped: Vec<Term> = wrapped.filter_map(|text| Term::parse(text, &by_symbol)).collect();
        terms.retain(|term| !wrapped.iter().any(|width| term.is_about_0_or_1(width)));
        let counts: Vec<&str> = nodes().filter_map(|node| box_count(graph, node)).collect();
        for node in nodes() {
            let bounded = expression_of(node).and_then(|text| text.strip_suffix(" >= 2"));
            if bounded.is_some_and(|symbol| counts.contains(&symbol)) {
                guards.assertions.insert(site_of(0, node));
            } else if let Some(term) =
                expression_of(node).and_then(|text| Term::parse(text, &by_symbol))
            {
                guards.assertions.insert(site_of(0, node));
                terms.push(term);
            }
        }
        let stated = terms.into_iter().map(|term| Condition { term, is_range: false });
        let ranges = leaves.iter().flat_map(|leaf| range_of(leaf, program));
        let all: Vec<Condition> =
            stated.chain(ranges.map(|term| Condition { term, is_range: true })).collect();
        let kept = if all.is_empty() { all } else { pruned(all, &leaves, program) };
        ties(&leaves).into_iter().for_each(|term| guards.add(term, false));
        kept.into_iter().for_each(|own| guards.add(own.term, own.is_range));
        guards
    }

    fn add(&mut self, term: Term, is_range: bool) {
        if self.conditions.iter().all(|known| known.term != term) {
            self.conditions.push(Condition { term, is_range });
        }
    }

    pub fn stand_for(&self, node: &Node) -> bool {
        self.assertions.contains(&site_of(0, node))
    }
}

fn formula_of(size: &SymInt) -> Option<&str> {
    if let SymInt::AsExpr { expr_str, .. } = size { Some(expr_str) } else { None }
}

fn symbol_of(size: &SymInt) -> Option<&str> {
    if let Formula::Symbol(name) = Formula::parse(formula_of(size)?)? { Some(name) } else { None }
}

fn expression_of(node: &Node) -> Option<&str> {
    let Argument::AsString(message) = &node.inputs.get(1)?.arg else { return None };
    asserted_expression(message).filter(|_| node.target.contains("_assert_scalar"))
}

/// PyTorch pads circularly with slices of these widths, which the graph does not show.
fn wrapped_widths<'a>(graph: &'a Graph, node: &'a Node) -> Vec<&'a str> {
    let says_circular =
        |own: &NamedArgument| matches!(&own.arg, Argument::AsString(mode) if mode == "circular");
    let is_circular = node.target.contains("pad_circular") || node.inputs.iter().any(says_circular);
    let Some(Argument::AsOperands(widths)) =
        node.inputs.get(1).map(|own| &own.arg).filter(|_| is_circular)
    else {
        return Vec::new();
    };
    let formula = |width: &Operand| match width {
        Operand::AsName(name) => formula_of(graph.sym_int_values.get(name)?),
        _ => None,
    };
    widths.iter().filter_map(formula).collect()
}

/// torchvision declares that NMS keeps at least two boxes, as if their number were an input's size.
fn box_count<'a>(graph: &'a Graph, node: &Node) -> Option<&'a str> {
    let Argument::AsTensor(kept) = node.outputs.first()? else { return None };
    let is_nms = node.target.starts_with("torch.ops.torchvision.nms");
    symbol_of(graph.tensor_values.get(&kept.name).filter(|_| is_nms)?.sizes.first()?)
}

/// A size in PyTorch's own symbols, whatever the caller has fixed or joined.
fn as_exported(size: &SymInt) -> Option<Dim> {
    match size {
        SymInt::AsInt(size) => Some(Dim::Fixed(*size)),
        SymInt::AsExpr { expr_str, .. } => {
            let mut symbol = |name: &str| Some(Size::Named(name.to_owned()).into());
            Formula::parse(expr_str)?.evaluate(&mut symbol)
        }
    }
}

fn leaves_of<'a>(inputs: &'a [UserInput], sizes: &mut Sizes) -> Vec<Leaf<'a>> {
    let mut leaves = Vec::new();
    let mut input = 0;
    for (argument, own) in inputs.iter().enumerate() {
        let mut add = |term, axis, recorded| {
            let size = as_exported(recorded);
            leaves.extend(size.map(|size| Leaf { term, argument, axis, recorded, size }));
        };
        match own.declared {
            Declared::Tensor(_, meta) => {
                for (axis, recorded) in meta.sizes.iter().enumerate() {
                    add(Term::Axis { input, axis }, Some(axis), recorded);
                }
                input += 1;
            }
            Declared::Integer(recorded) => match sizes.resolve(recorded).and_then(Dim::fixed) {
                Some(value) => add(Term::Integer(value), None, recorded),
                None => {
                    add(Term::Value { input }, None, recorded);
                    input += 1;
                }
            },
            Declared::Literal => {}
        }
    }
    leaves
}

/// PyTorch names an input of the graph by its path, so `L['cache'].keys[0]` is `cache_keys_0`.
fn leaf_at(path: &str, inputs: &[UserInput], leaves: &[Leaf]) -> Option<Term> {
    let (path, axis) = match path.rsplit_once(".size()[") {
        Some((path, axis)) => (path, Some(axis.strip_suffix(']')?.parse().ok()?)),
        None => (path, None),
    };
    let words = |text: &str| -> Vec<String> {
        let parts = text.split(|letter: char| !letter.is_ascii_alphanumeric());
        parts.filter(|part| !part.is_empty()).map(str::to_ascii_lowercase).collect()
    };
    let (first, rest) = path.strip_prefix("L['")?.split_once("']")?;
    let with_key = |wanted: Vec<String>| {
        let key = |input: &UserInput| input.argument.names().pop().flatten().map(words);
        inputs.iter().position(|input| key(input).as_ref() == Some(&wanted))
    };
    let numbered = || rest.strip_prefix('[')?.strip_suffix(']')?.parse::<usize>().ok();
    let argument = (inputs.iter().position(|input| input.name == first && rest.is_empty()))
        .or_else(|| numbered().filter(|_| first == "flat_args"))
        .or_else(|| with_key([words(first), words(rest)].concat()))
        // The name of `**kwargs` itself is left out.
        .or_else(|| with_key(words(rest)))?;
    if let (Argument::AsInt(value), None) = (inputs.get(argument)?.argument, axis) {
        return Some(Term::Integer(*value));
    }
    let leaf = leaves.iter().find(|leaf| leaf.argument == argument && leaf.axis == axis)?;
    Some(leaf.term.clone())
}

/// A guard that we cannot read is known to hold for the example's sizes only.
fn pinned(guard: &str, leaves: &[Leaf]) -> Vec<Term> {
    warn_of_model(format!(
        "the export has a condition that lowtorch cannot read, so only the example's sizes are \
         known to meet it: {guard}"
    ));
    let dynamic = leaves.iter().filter(|leaf| leaf.size.fixed().is_none());
    dynamic
        .filter_map(|leaf| Some(leaf.term.clone().equal_to(Term::Integer(leaf.recorded.hint()?))))
        .collect()
}

/// The symbol, the scale and the shift of a size such as `4*s0 + 1`, which is the only form that
/// an input's size can have.
fn linear_form(size: Dim) -> Option<(&'static Symbol, i64, i64)> {
    let shift = size.substitute(&|_| Some(0.into()))?.fixed()?;
    let scale =
        (size.substitute(&|_| Some(1.into()))? - shift).fixed().filter(|&scale| scale > 0)?;
    Some(((size - shift).exact_div(scale.into())?.as_symbol()?, scale, shift))
}

/// An ONNX file can say that two sizes are equal, but not that one is twice another, or even.
fn ties(leaves: &[Leaf]) -> Vec<Term> {
    let mut forms: Vec<_> =
        leaves.iter().filter_map(|leaf| Some((leaf, linear_form(leaf.size)?))).collect();
    sort_by_key(&mut forms, |&(_, (_, scale, shift))| (scale, shift != 0));
    let mut roots: FxHashMap<&Symbol, (Term, Dim)> = FxHashMap::default();
    let mut ties = Vec::new();
    for (leaf, (symbol, scale, shift)) in forms {
        match roots.get(symbol) {
            Some((_, first)) if *first == leaf.size && leaf.axis.is_some() => {}
            Some((root, _)) => {
                ties.push(leaf.term.clone().equal_to(root.clone().scaled(scale, shift)))
            }
            None => {
                let (root, is_whole) = leaf.term.clone().unscaled(scale, shift);
                roots.insert(symbol, (root, leaf.size));
                ties.extend(is_whole);
            }
        }
    }
    ties
}

/// PyTorch takes a declared range for granted, so the branches that it decides leave no guard.
fn range_of(leaf: &Leaf, program: &Program) -> Vec<Term> {
    let Some((symbol, scale, shift)) = linear_form(leaf.size) else { return Vec::new() };
    let range = program.exported.range_constraints.get(&symbol.name).copied().unwrap_or_default();
    let own = |root: i64| root.saturating_mul(scale).saturating_add(shift);
    let least = range.min_val.filter(|&min| min > 2);
    let least = least.map(|min| leaf.term.clone().at_least(own(min)));
    least.into_iter().chain(range.max_val.map(|max| leaf.term.clone().at_most(own(max)))).collect()
}

fn pruned(guards: Vec<Condition>, leaves: &[Leaf], program: &Program) -> Vec<Condition> {
    let mut names: Vec<&str> = Vec::new();
    let mut examples = Vec::new();
    for leaf in leaves {
        if let Some((symbol, scale, shift)) = linear_form(leaf.size)
            && !names.contains(&symbol.name.as_str())
        {
            names.push(&symbol.name);
            examples.push(leaf.recorded.hint().unwrap_or(0).saturating_sub(shift) / scale);
        }
    }
    let number_of = |name: &str| names.iter().position(|own| *own == name);
    let linear = |term: &Term| {
        let size = match term {
            Term::Named(name) => Size::Named(name.clone()).into(),
            Term::Axis { .. } | Term::Value { .. } => {
                leaves.iter().find(|leaf| leaf.term == *term)?.size
            }
            _ => return None,
        };
        Some(match linear_form(size) {
            Some((symbol, scale, shift)) => {
                Linear { symbol: Some(number_of(&symbol.name)?), scale, shift }
            }
            None => Linear { symbol: None, scale: 0, shift: size.fixed()? },
        })
    };
    let tensors = program.exported.graph_module.graph.tensor_values.values();
    let formulas: BTreeSet<&str> =
        inserted(tensors.flat_map(|meta| &meta.sizes).filter_map(formula_of));
    let named = |name: &str| number_of(name).map(|_| Term::Named(name.to_owned()));
    let sizes: Vec<Term> =
        formulas.into_iter().filter_map(|text| Term::parse(text, &named)).collect();
    Pruner { leaf: &linear, examples: &examples, sizes: &sizes }.prune(guards)
}
