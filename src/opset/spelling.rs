//! Differences between opsets that change how a node is written, and not what it computes.

use super::older::is_upsample;
use super::schema::{Schema, schema_at};
use crate::graph::{Attr, Attrs, Fact, Node, Op, ValueId};
use crate::tensor::Tensor;

#[derive(Clone, Copy)]
pub enum Kind {
    Int,
    Ints,
    Float,
    Floats,
}

/// An attribute that later became an input. Whether it is one at an opset shows in the schema.
pub struct Moved {
    pub attribute: &'static str,
    pub position: usize,
    pub kind: Kind,
}

pub fn moved_attributes(name: &str) -> Vec<Moved> {
    let moved: &[(&str, usize, Kind)] = match name {
        "Squeeze" | "Unsqueeze" => &[("axes", 1, Kind::Ints)],
        "Split" => &[("split", 1, Kind::Ints)],
        "Slice" => &[("starts", 1, Kind::Ints), ("ends", 2, Kind::Ints), ("axes", 3, Kind::Ints)],
        "Clip" => &[("min", 1, Kind::Float), ("max", 2, Kind::Float)],
        "Pad" => &[("pads", 1, Kind::Ints), ("value", 2, Kind::Float)],
        "TopK" => &[("k", 1, Kind::Int)],
        "Upsample" => &[("scales", 1, Kind::Floats)],
        "Dropout" => &[("ratio", 1, Kind::Float)],
        "DFT" => &[("axis", 2, Kind::Int)],
        _ if name.starts_with("Reduce") => &[("axes", 1, Kind::Ints)],
        _ => &[],
    };
    moved.iter().map(|&(attribute, position, kind)| Moved { attribute, position, kind }).collect()
}

impl Kind {
    fn attribute(self, value: &Tensor) -> Option<Attr> {
        Some(match self {
            Kind::Int => Attr::Int(*value.to_i64s().first()?),
            Kind::Ints => Attr::Ints(value.to_i64s()),
            Kind::Float => Attr::Float(*value.to_f64s().first()? as f32),
            Kind::Floats => {
                Attr::Floats(value.to_f64s().into_iter().map(|value| value as f32).collect())
            }
        })
    }
}

/// Whether an AveragePool with these attributes in a file counts the part of a window beyond the
/// input as padding. ONNX's tests say so for dilated windows without pads. In the graph it never
/// does.
pub fn counts_overhang(attrs: &Attrs) -> bool {
    let has_no_pads = attrs.get("pads").is_none() && attrs.get("auto_pad").is_none();
    let dilates = attrs.ints("dilations").iter().any(|&dilation| dilation > 1);
    has_no_pads && dilates && attrs.flag("ceil_mode") && attrs.flag("count_include_pad")
}

/// The attributes that are written even at their defaults, since OpenCV has other ones or none.
fn stated_defaults(op: Op) -> &'static [&'static str] {
    match op {
        Op::Resize => &["mode", "coordinate_transformation_mode", "nearest_mode"],
        _ => &["axis"],
    }
}

/// A node as a file of one opset holds it.
pub struct Spelled {
    pub name: &'static str,
    pub schema: &'static Schema,
    pub attrs: Attrs,
    pub inputs: Vec<Option<ValueId>>,
}

/// Why an opset cannot hold a node.
pub enum Obstacle {
    Operator,
    Attribute(String),
    /// An input or output that came later.
    Operand,
    /// An attribute would have to hold what only a run can tell.
    NotConstant(&'static str),
}

/// Some operators have another name at old opsets.
pub fn name_at(op: Op, opset: i64) -> &'static str {
    match op {
        Op::ScatterElements if opset < 11 => "Scatter",
        Op::Resize if opset < 10 => "Upsample",
        op => op.name(),
    }
}

/// `fact` gives what is known of a value.
pub fn spell(node: &Node, opset: i64, fact: &dyn Fn(ValueId) -> Fact) -> Result<Spelled, Obstacle> {
    let name = name_at(node.op, opset);
    let schema = schema_at(name, opset).ok_or(Obstacle::Operator)?;
    let mut attrs = Attrs::default();
    let mut inputs = node.inputs.clone();
    let mut implied: &[&str] = &[];
    if node.op == Op::Resize && opset < 11 {
        let scales = node
            .input(2)
            .and_then(|scales| Some(fact(scales).tensor()?.to_f64s()))
            .unwrap_or_default();
        if !is_upsample(&node.attrs, &scales) {
            return Err(Obstacle::Attribute("these options".into()));
        }
        (inputs, implied) = (
            vec![node.input(0), node.input(2)],
            &["coordinate_transformation_mode", "nearest_mode", "cubic_coeff_a"],
        );
    } else if node.op == Op::RoiAlign && opset < 16 {
        if node.attrs.text("coordinate_transformation_mode") == "half_pixel" {
            return Err(Obstacle::Attribute("half_pixel".into()));
        }
        implied = &["coordinate_transformation_mode"];
    }
    for (key, value) in
        node.attrs.iter().filter(|&(key, value)| node.op.default_of(key).as_ref() != Some(value))
    {
        match schema.attributes.iter().find(|&&known| known == key) {
            Some(&key) => attrs.set(key.into(), value.clone()),
            None if key == "dilations"
                && node.attrs.ints(key).iter().all(|&dilation| dilation == 1) => {}
            None if implied.contains(&key) => {}
            None => return Err(Obstacle::Attribute(key.to_owned())),
        }
    }
    for &key in stated_defaults(node.op) {
        let value = node.attrs.get(key).filter(|_| schema.attributes.contains(&key));
        value.into_iter().for_each(|value| attrs.set(key.into(), value.clone()));
    }
    if counts_overhang(&attrs) {
        attrs.set("pads".into(), Attr::Ints(vec![0; 2 * attrs.ints("dilations").len()]));
    }
    // The default was 1.
    if let (Op::Softmax | Op::LogSoftmax, Some(x), ..13) = (node.op, node.input(0), opset) {
        attrs.set("axis".into(), Attr::Int(fact(x).rank() as i64 - 1));
    }
    for Moved { attribute, position, kind } in moved_attributes(name) {
        if let Some(input) = inputs
            .get_mut(position)
            .and_then(|input| input.take_if(|_| schema.attributes.contains(&attribute)))
        {
            let value = fact(input).tensor().and_then(|value| kind.attribute(value));
            attrs.set(attribute.into(), value.ok_or(Obstacle::NotConstant(attribute))?);
        }
    }
    while inputs.last() == Some(&None) {
        inputs.pop();
    }
    let fits =
        inputs.len().checked_sub(1).is_none_or(|last| schema.inputs.variable(last).is_some())
            && schema
                .inputs
                .required()
                .all(|position| inputs.get(position).is_some_and(Option::is_some))
            && schema.outputs.variable(node.outputs.len().saturating_sub(1)).is_some();
    if fits { Ok(Spelled { name, schema, attrs, inputs }) } else { Err(Obstacle::Operand) }
}
