//! Edits of an ONNX file's fields, which keep the lengths around them right.

use fastrand::Rng;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

use super::{awkward_number, blindly, by_weight, other_operator, pick, rearrange};

const SCHEMAS: &str = include_str!("../../../src/opset/schemas.txt");

#[derive(Clone)]
pub enum Content {
    Number(i64),
    Float([u8; 4]),
    Bytes(Vec<u8>),
}

pub type Field = (u32, Content);

fn decode(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (tag, kind) = decode_key(&mut bytes).ok()?;
        let content = match kind {
            WireType::Varint => Content::Number(decode_varint(&mut bytes).ok()? as i64),
            WireType::ThirtyTwoBit => Content::Float(bytes.split_off(..4)?.try_into().ok()?),
            WireType::LengthDelimited => {
                let length = decode_varint(&mut bytes).ok()? as usize;
                Content::Bytes(bytes.split_off(..length)?.to_vec())
            }
            _ => return None,
        };
        fields.push((tag, content));
    }
    Some(fields)
}

pub fn encode(fields: &[Field]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (tag, content) in fields {
        let (kind, number, rest) = match content {
            Content::Number(number) => (WireType::Varint, Some(*number as u64), &[][..]),
            Content::Float(float) => (WireType::ThirtyTwoBit, None, &float[..]),
            Content::Bytes(inner) => {
                (WireType::LengthDelimited, Some(inner.len() as u64), &inner[..])
            }
        };
        encode_key(*tag, kind, &mut bytes);
        number.into_iter().for_each(|number| encode_varint(number, &mut bytes));
        bytes.extend(rest);
    }
    bytes
}

fn is_name(bytes: &[u8]) -> bool {
    bytes.iter().all(u8::is_ascii_graphic)
}

/// The names of values, which are a node's first two fields.
fn list_names(bytes: &[u8], names: &mut Vec<Vec<u8>>) {
    for (tag, content) in decode(bytes).unwrap_or_default() {
        match content {
            Content::Bytes(name) if is_name(&name) => names.extend((tag <= 2).then_some(name)),
            Content::Bytes(inner) => list_names(&inner, names),
            _ => {}
        }
    }
}

pub fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) -> Option<()> {
    let mut names = vec![Vec::new()];
    list_names(bytes, &mut names);
    damage_message(rng, bytes, &names)
}

fn damage_message(rng: &mut Rng, bytes: &mut Vec<u8>, names: &[Vec<u8>]) -> Option<()> {
    let mut fields = decode(bytes)?;
    let weight = |(_, content): &Field| match content {
        Content::Bytes(inner) if !is_name(inner) => 2 + inner.len().isqrt(),
        Content::Number(_) => 4,
        _ => 1,
    };
    let at = by_weight(rng, fields.iter().map(weight))?;
    match &mut fields[at] {
        _ if rng.u8(..16) == 0 => rearrange(rng, &mut fields),
        (_, Content::Number(number)) => *number = awkward_number(rng, *number),
        (_, Content::Float(float)) => {
            *float = pick(rng, &[0.0, -1.0, 1e-30, 1e30, f32::INFINITY, f32::NAN])?.to_le_bytes()
        }
        // A node's operator, and a tensor's data.
        (4, Content::Bytes(name)) if is_name(name) => {
            *name = other_operator(rng, SCHEMAS, str::from_utf8(name).ok()?).into()
        }
        (9, Content::Bytes(data)) if data.len() >= 8 => {
            *rng.choice(data.as_chunks_mut().0)? = awkward_number(rng, 0).to_le_bytes();
        }
        (_, Content::Bytes(name)) if is_name(name) => *name = pick(rng, names)?,
        (_, Content::Bytes(inner)) => {
            damage_message(rng, inner, names).unwrap_or_else(|| blindly(rng, inner))
        }
    }
    *bytes = encode(&fields);
    Some(())
}
