//! What each version of each ONNX operator takes. `scripts/write_onnx_schemas.py` writes the table
//! and describes it.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::tensor::DType;

#[derive(Clone, Copy, Default)]
pub struct DTypes(u32);

impl DTypes {
    pub fn contains(self, dtype: DType) -> bool {
        self.0 >> dtype as u32 & 1 == 1
    }
}

#[derive(Clone, Copy)]
pub struct TypeVariable {
    /// By the standard.
    pub allowed: DTypes,
    /// By the standard, and with a kernel in onnxruntime.
    pub runnable: DTypes,
}

/// The inputs or the outputs of an operator.
pub struct Formals(Vec<&'static str>);

impl Formals {
    /// The index of the type variable at a position. `None` if the operator has no such position.
    pub fn variable(&self, position: usize) -> Option<usize> {
        let formal = self.0.get(position).or(self.0.last().filter(|last| last.ends_with('*')))?;
        formal.trim_end_matches(['?', '*']).parse().ok()
    }

    pub fn required(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&position| !self.0[position].ends_with(['?', '*']))
    }
}

#[derive(Clone, Copy)]
pub struct Declaration {
    /// This is the number of the attribute's type in ONNX.
    pub kind: i32,
    pub is_required: bool,
}

pub struct Schema {
    pub attributes: Vec<&'static str>,
    /// An operator from outside the standard set has one of these for each attribute.
    pub declarations: Vec<Declaration>,
    pub inputs: Formals,
    pub outputs: Formals,
    pub variables: Vec<TypeVariable>,
    /// Whether the operator is from outside the standard set.
    pub is_extension: bool,
}

/// Each version, oldest first, with `None` for one that removes the operator.
type History = Vec<(i64, Option<Schema>)>;

static HISTORIES: LazyLock<FxHashMap<&str, History>> = LazyLock::new(|| {
    let mut histories: FxHashMap<&str, History> = FxHashMap::default();
    for line in include_str!("schemas.txt").lines() {
        let fields: Vec<&str> = line.split(' ').collect();
        histories
            .entry(fields[0])
            .or_default()
            .push((fields[1].parse().unwrap_or_default(), parse(&fields[2..])));
    }
    histories
});

fn parse(fields: &[&'static str]) -> Option<Schema> {
    let &[attributes, inputs, outputs, variables] = fields else { return None };
    let list = |field: &'static str| field.split(',').filter(|item| *item != "-");
    let mask = |digits| DTypes(u32::from_str_radix(digits, 16).unwrap_or_default());
    let variable =
        |(allowed, runnable)| TypeVariable { allowed: mask(allowed), runnable: mask(runnable) };
    let declaration = |item: &str| {
        let kind = item.split_once(':')?.1;
        Some(Declaration {
            kind: kind.trim_end_matches('!').parse().ok()?,
            is_required: kind.ends_with('!'),
        })
    };
    Some(Schema {
        is_extension: variables == "extension",
        attributes: list(attributes).filter_map(|item| item.split(':').next()).collect(),
        declarations: list(attributes).filter_map(declaration).collect(),
        inputs: Formals(list(inputs).collect()),
        outputs: Formals(list(outputs).collect()),
        variables: list(variables).filter_map(|pair| pair.split_once('/')).map(variable).collect(),
    })
}

/// As `schema_at`, or else the nearest version, since files also hold operators from before or
/// after their time.
pub fn any_schema(name: &str, opset: i64) -> Option<&'static Schema> {
    let mut versions =
        HISTORIES.get(name)?.iter().filter_map(|(since, schema)| Some((*since, schema.as_ref()?)));
    versions
        .clone()
        .rfind(|version| version.0 <= opset)
        .or(versions.next())
        .map(|version| version.1)
}

/// The version of an operator that is in force at an opset.
pub fn schema_at(name: &str, opset: i64) -> Option<&'static Schema> {
    HISTORIES.get(name)?.iter().rfind(|version| version.0 <= opset)?.1.as_ref()
}

/// The operators that onnxruntime runs on the CPU, apart from the standard set, in no order.
pub fn extension_names() -> impl Iterator<Item = &'static str> {
    let is_extension = |name: &&str| any_schema(name, 0).is_some_and(|schema| schema.is_extension);
    HISTORIES.keys().copied().filter(is_extension)
}
