//! What the attributes of an operator must be, and their values. Those who read one can
//! then trust its type.

use super::nodes::Call;
use crate::error::{Result, bail, ensure};
use crate::graph::{Attr, Attrs};
use crate::onnx::proto::{self, kind};
use crate::onnx::write::attribute;
use crate::opset::{any_schema, require_attribute};

/// A name has one type in nearly all standard operators. Those that are not listed are integers.
const KINDS: [(i32, &str); 9] = [
    (
        kind::FLOAT,
        "alpha beta bias clip cubic_coeff_a epsilon extrapolation_value gamma high lambd low max \
         mean min momentum ratio scale seed softcap spatial_scale value_float",
    ),
    (
        kind::STRING,
        "activation approximate auto_pad coordinate_transformation_mode direction equation format \
         keep_aspect_ratio_policy mode nearest_mode padding_mode reduction round_mode update_rule \
         value_string",
    ),
    (
        kind::INTS,
        "axes consumed_inputs dilations directions ends kernel_shape ngram_counts ngram_indexes \
         output_padding output_shape pads perm pool_int64s pooled_shape scan_input_axes \
         scan_input_directions scan_output_axes scan_output_directions shape split starts strides \
         value_ints",
    ),
    (kind::FLOATS, "activation_alpha activation_beta scales value_floats weights"),
    (kind::STRINGS, "activations pool_strings value_strings"),
    (kind::GRAPH, "body else_branch prob_mod score_mod then_branch"),
    (kind::TENSOR, "value"),
    (kind::SPARSE_TENSOR, "sparse_value"),
    (kind::TYPE, "type"),
];

fn kind_of(operator: &str, name: &str) -> i32 {
    match (operator, name) {
        ("Dropout", "seed") => kind::INT,
        ("Pad", "value") => kind::FLOAT,
        _ => KINDS
            .iter()
            .find(|row| row.1.split(' ').any(|own| own == name))
            .map_or(kind::INT, |row| row.0),
    }
}

/// Those whose absence would otherwise read as zero or empty.
fn required(operator: &str, opset: i64) -> &'static str {
    match operator {
        "Concat" if opset < 4 => "",
        "Concat" | "ConcatFromSequence" => "axis",
        "Unsqueeze" if opset < 13 => "axes",
        "Cast" | "BitCast" => "to",
        "BitShift" => "direction",
        "Einsum" => "equation",
        "RandomNormal" | "RandomUniform" => "shape",
        "DequantizePacked" => "format shape",
        "TfIdfVectorizer" => "max_skip_count mode ngram_counts ngram_indexes",
        _ => "",
    }
}

pub fn check(call: &Call, opset: i64) -> Result<()> {
    let schema = any_schema(call.name, opset);
    let declared =
        || schema.into_iter().flat_map(|own| own.attributes.iter().zip(&own.declarations));
    for proto::Attribute { name, kind, .. } in &call.attributes {
        require_attribute(call.name, opset, name)?;
        let declaration = declared().find(|(own, _)| *own == name);
        let wanted = declaration.map_or_else(|| kind_of(call.name, name), |(_, own)| own.kind);
        ensure!(*kind == wanted, Damaged, "the attribute {name} has the wrong type");
    }
    let also_required = declared().filter(|(_, own)| own.is_required).map(|(&name, _)| name);
    for name in required(call.name, opset).split_terminator(' ').chain(also_required) {
        ensure!(call.attribute(name).is_some(), Damaged, "the attribute {name} is missing");
    }
    ensure!(
        call.name != "Constant" || call.attributes.len() == 1,
        Damaged,
        "it must have one value"
    );
    Ok(())
}

/// As `check`, for a node that no ONNX file holds.
pub fn check_attributes(name: &str, opset: i64, attrs: &Attrs) -> Result<()> {
    let all: Vec<_> = attrs.iter().map(|(name, value)| attribute(name, value)).collect();
    check(&Call { name, inputs: Vec::new(), attributes: all.iter().collect() }, opset)
}

pub fn value_of(attribute: &proto::Attribute) -> Result<Attr> {
    let text = |bytes: &[u8]| match std::str::from_utf8(bytes) {
        Ok(text) => Ok(text.to_owned()),
        Err(_) => bail!(Unsupported, "the attribute {} is not text in UTF-8", attribute.name),
    };
    Ok(match (attribute.kind, &attribute.tensor) {
        (kind::INT, _) => Attr::Int(attribute.int()),
        (kind::FLOAT, _) => Attr::Float(attribute.float()),
        (kind::STRING, _) => Attr::Text(text(attribute.string())?.into()),
        (kind::INTS, _) => Attr::Ints(attribute.ints.clone()),
        (kind::FLOATS, _) => Attr::Floats(attribute.floats.clone()),
        (kind::STRINGS, _) => {
            Attr::Texts(attribute.strings.iter().map(|bytes| text(bytes)).collect::<Result<_>>()?)
        }
        (_, Some(tensor)) => match tensor.constant()?.loaded() {
            Some(tensor) => Attr::Tensor(tensor.clone()),
            None => {
                bail!(
                    Unsupported,
                    "the attribute {} is in another file. Pass that as externalData",
                    attribute.name
                )
            }
        },
        _ => bail!(
            Unsupported,
            "the attribute {} is of a kind that is not supported",
            attribute.name
        ),
    })
}
