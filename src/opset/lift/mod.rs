//! Reads a node of any opset into today's operators. Those that the graph lacks are defined by
//! simpler ones.

mod attention;
mod elementwise;
mod extensions;
mod layout;
mod legacy;
mod microsoft;
mod ml;
mod network;
mod ngrams;
mod packed;

mod reduce;
mod signal;

use super::schema::any_schema;
use super::spelling::moved_attributes;
use crate::build::{Operand, Val, emit_many};
use crate::decompose::wide;
use crate::error::{Result, bail, ensure, error};
use crate::graph::infer::stated_dtype;
use crate::graph::{Attr, Attrs, Dim, Fact, Op};
use crate::tensor::{DType, MAX_RANK, Tensor};

/// A node of a file, with its inputs already built. Its attributes are checked, and lack their
/// defaults.
pub struct Foreign<'a> {
    /// Outside the standard domain it is `domain::name`.
    pub name: &'a str,
    /// This is the version of the node's own domain.
    pub opset: i64,
    pub attrs: Attrs,
    pub inputs: Vec<Option<Val>>,
    pub output_count: usize,
}

/// The outputs, or `None` for an operator of another file.
type Defined = Result<Option<Vec<Val>>>;

const DEFINITIONS: [fn(&Foreign) -> Defined; 9] = [
    legacy::define,
    elementwise::define,
    layout::define,
    reduce::define,
    network::define,
    attention::define,
    packed::define,
    signal::define,
    ngrams::define,
];

/// FlexAttention is a preview, and so has no schema here.
const FLEX_ATTRIBUTES: [&str; 4] = ["prob_mod", "scale", "score_mod", "softmax_precision"];

pub fn is_supported(name: &str) -> bool {
    any_schema(name, 0)
        .is_some_and(|own| !own.is_extension || extensions::definition(name).is_some())
        && !name.starts_with("String")
        && !["RegexFullMatch", "ImageDecoder"].contains(&name)
}

/// Refuses an attribute that the operator lacks.
pub fn require_attribute(name: &str, opset: i64, attribute: &str) -> Result<()> {
    let known = any_schema(name, opset).map_or(&FLEX_ATTRIBUTES[..], |schema| &schema.attributes);
    let is_old = legacy::IGNORED.contains(&attribute)
        || (opset < 7 && legacy::broadcasts_by(name, attribute))
        || (opset < 9
            && name == "MeanVarianceNormalization"
            && ["across_channels", "normalize_variance"].contains(&attribute));
    ensure!(
        known.contains(&attribute) || is_old,
        Unsupported,
        "{name} has no attribute {attribute} at opset {opset}"
    );
    Ok(())
}

pub fn lift(mut node: Foreign) -> Result<Vec<Val>> {
    if let Some(define) = extensions::definition(node.name) {
        node.check()?;
        let results = define(&node)?;
        ensure!(
            node.output_count <= results.len(),
            Unsupported,
            "its output {} is not supported",
            node.output_count - 1
        );
        return Ok(results);
    }
    legacy::drop_old_attributes(&mut node)?;
    node.check()?;
    let data_type = node.optional(0).map_or(DType::F32, Val::dtype);
    for moved in moved_attributes(node.name) {
        if let Some(value) = node.attrs.remove(moved.attribute) {
            node.inputs.resize(node.inputs.len().max(moved.position + 1), None);
            let value = constant(value, data_type)?;
            node.inputs[moved.position] =
                Some(if node.name == "TopK" { value.ravel() } else { value });
        }
    }
    if let Some(results) = DEFINITIONS.iter().find_map(|define| define(&node).transpose()) {
        return results;
    }
    match Op::from_name(node.name) {
        Some(op) => Ok(node.emit(op, node.attrs.clone())),
        None => bail!(Unsupported, "the operator {} is not supported", node.name),
    }
}

/// A single float gets `dtype`.
fn constant(value: Attr, dtype: DType) -> Result<Val> {
    Ok(match value {
        Attr::Int(value) => value.to_val(DType::I64),
        Attr::Ints(values) => Val::ints(&values),
        Attr::Float(value) => f64::from(value).to_val(dtype),
        Attr::Floats(values) => Val::constant(Tensor::vector(&values)),
        Attr::Tensor(tensor) => Val::constant(tensor),
        Attr::Text(text) => Val::constant(Tensor::of_strings(&[text.into()]).reshaped(&[])?),
        Attr::Texts(texts) => Val::constant(Tensor::of_strings(&texts)),
    })
}

impl Foreign<'_> {
    fn check(&mut self) -> Result<()> {
        let name = self.name;
        let Some(schema) = any_schema(name, self.opset) else {
            bail!(Unsupported, "the operator {name} is not supported")
        };
        for position in schema.inputs.required() {
            ensure!(
                self.optional(position).is_some(),
                Damaged,
                "input {position} of {name} is missing"
            );
        }
        let last = self.inputs.iter().rposition(Option::is_some);
        ensure!(
            last.is_none_or(|last| schema.inputs.variable(last).is_some()),
            Damaged,
            "{name} has too many inputs"
        );
        // A file that we write must name them, used or not.
        self.output_count = self.output_count.max(schema.outputs.required().count());
        Ok(())
    }

    fn emit(&self, op: Op, attrs: Attrs) -> Vec<Val> {
        emit_many(op, attrs, &self.inputs, self.output_count)
    }

    fn optional(&self, position: usize) -> Option<Val> {
        self.inputs.get(position).copied().flatten()
    }

    /// An input that the schema requires.
    fn input(&self, position: usize) -> Val {
        self.optional(position).unwrap_or(Val::PLACEHOLDER)
    }

    /// An input that must have this many axes.
    fn ranked(&self, position: usize, ranks: std::ops::RangeInclusive<i64>) -> Result<Val> {
        let x = self.input(position);
        ensure!(
            ranks.contains(&x.rank()),
            InvalidInput,
            "input {position} cannot have {} axes",
            x.rank()
        );
        Ok(x)
    }

    /// The contents of an input that decides a rank or an axis.
    fn known(&self, position: usize) -> Result<Option<Tensor>> {
        let known = |x: Val| {
            x.as_tensor().ok_or_else(|| error!(Undecided, "input {position} must be a constant"))
        };
        self.optional(position).map(known).transpose()
    }

    /// The elements of a short vector of sizes.
    fn sizes(&self, position: usize) -> Result<Vec<Dim>> {
        let vector = self.input(position).ravel();
        let Some(count) = vector.numel().fixed().filter(|&count| count <= MAX_RANK as i64) else {
            bail!(Undecided, "input {position} must have a fixed length, of {MAX_RANK} or less");
        };
        let each = || (0..count).map(|index| vector.select(0, index).item_as_size()).collect();
        Ok(vector.with_fact(Fact::elements).unwrap_or_else(each))
    }

    fn int(&self, name: &str, default: i64) -> i64 {
        self.attrs.optional_int(name).unwrap_or(default)
    }

    fn required_int(&self, name: &str) -> Result<i64> {
        self.attrs
            .optional_int(name)
            .ok_or_else(|| error!(Damaged, "the attribute {name} is missing"))
    }

    /// A required count, small enough that products of a few do not overflow.
    fn count(&self, name: &str) -> Result<i64> {
        let count = self.required_int(name)?;
        ensure!((1..1 << 20).contains(&count), Damaged, "the attribute {name} cannot be {count}");
        Ok(count)
    }

    fn float(&self, name: &str, default: f64) -> f64 {
        self.attrs.get(name).map_or(default, |_| self.attrs.float(name).into())
    }

    /// A text attribute, whose default is the first choice.
    fn choice(&self, name: &str, choices: &[&'static str]) -> Result<&'static str> {
        let given = self.attrs.get(name).map_or(choices[0], |_| self.attrs.text(name));
        let found = choices.iter().find(|&&choice| choice == given).copied();
        found
            .ok_or_else(|| error!(Unsupported, "the attribute {name} = {given:?} is not supported"))
    }

    fn dtype(&self, name: &str, default: DType) -> Result<DType> {
        stated_dtype(self.int(name, 0), default)
    }

    /// The attributes of these names.
    fn only(&self, names: &[&'static str]) -> Attrs {
        let given = names.iter().filter_map(|&name| Some((name, self.attrs.get(name)?.clone())));
        given.fold(Attrs::default(), |attrs, (name, value)| attrs.with(name, value))
    }
}
