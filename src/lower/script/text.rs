//! Python's operators on strings. Models use them for options, keys and messages.

use super::heap::{Kind, Object};
use super::machine::Machine;
use crate::error::{Result, ensure};
use crate::lower::value::{Scalar, Value};

pub const NAMES: &str = "aten::format aten::str aten::join aten::lower aten::upper \
                         aten::startswith aten::endswith aten::find";

/// Marks a text in which a description stands for what only a run can tell. Unicode keeps it for
/// such uses.
const DESCRIBED: char = '\u{fdd0}';

/// A described text will do for a message, and for nothing that the model's results depend on.
pub fn require_exact(value: &Value) -> Result<()> {
    let is_described = matches!(value, Value::Text(text) if text.contains(DESCRIBED));
    ensure!(!is_described, Undecided, "it needs a string that does not depend on the input");
    Ok(())
}

/// A whole number ends in a point, and any other is as C's `%.17g`.
fn float_text(number: f64) -> String {
    if number.abs() < 2f64.powi(63) && number.fract() == 0.0 {
        return format!("{}.", number as i64);
    }
    let scientific = format!("{number:.16e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific.to_ascii_lowercase();
    };
    let trimmed = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    match exponent.parse::<i32>().unwrap_or_default() {
        exponent @ -4..=16 => trimmed(&format!("{number:.*}", (16 - exponent) as usize)),
        exponent => format!("{}e{exponent:+03}", trimmed(digits)),
    }
}

impl Machine<'_> {
    /// As TorchScript's `str`, which is not quite Python's.
    pub fn text_of(&self, object: &Object) -> String {
        let is_known = |leaf: &&Value| match leaf {
            Value::Scalar(number) => number.known().is_some(),
            _ => leaf.as_tensor().is_none() && require_exact(leaf).is_ok(),
        };
        match self.heap.value(object) {
            Ok(Value::Text(text)) => text.to_string(),
            Ok(value) if value.leaves().iter().all(is_known) => self.known_text(object),
            Ok(value) => format!("{DESCRIBED}{value:?}"),
            Err(_) => format!("{DESCRIBED}an object"),
        }
    }

    /// For an object that has a value, which bounds its depth.
    fn known_text(&self, object: &Object) -> String {
        match (object, self.heap.get(object)) {
            (Object::Leaf(Value::Text(text)), _) => text.to_string(),
            (Object::Leaf(Value::Scalar(Scalar::Float(number))), _) => float_text(*number),
            (Object::Leaf(value @ (Value::None | Value::Scalar(_))), _) => format!("{value:?}"),
            (_, Ok(container)) => {
                let items: Vec<String> =
                    container.items.iter().map(|item| self.known_text(item)).collect();
                match (&container.kind, items.join(", ")) {
                    (Kind::Tuple, only) if items.len() == 1 => format!("({only},)"),
                    (Kind::Tuple, all) => format!("({all})"),
                    (_, all) => format!("[{all}]"),
                }
            }
            _ => format!("{DESCRIBED}an object"),
        }
    }

    pub fn message_of(&self, object: &Object) -> String {
        self.text_of(object).replace(DESCRIBED, "")
    }

    pub fn text_operator(&mut self, name: &str, operands: &[Object]) -> Result<Option<Object>> {
        let Some((first, rest)) = operands.split_first() else { return Ok(None) };
        let own = self.text_of(first);
        let other =
            if let [Object::Leaf(Value::Text(other))] = rest { Some(&**other) } else { None };
        if !matches!(name, "str" | "lower" | "upper" | "add" | "format" | "join") {
            operands.iter().try_for_each(|operand| {
                if let Object::Leaf(value) = operand { require_exact(value) } else { Ok(()) }
            })?;
        }
        let text = match (name, other, rest) {
            ("eq" | "ne", _, [other]) => {
                return Ok(Some((first.is(other) == (name == "eq")).into()));
            }
            ("startswith", Some(start), _) => return Ok(Some(own.starts_with(start).into())),
            ("endswith", Some(end), _) => return Ok(Some(own.ends_with(end).into())),
            ("__contains__", Some(part), _) => return Ok(Some(own.contains(part).into())),
            ("len", _, []) => {
                return Ok(Some(Object::Leaf(Value::int(own.chars().count() as i64))));
            }
            ("find", Some(part), _) => {
                return Ok(Some(Object::Leaf(Value::int(
                    own.find(part).map_or(-1, |at| own[..at].chars().count() as i64),
                ))));
            }
            ("str", _, []) => own,
            ("lower", _, []) => own.to_ascii_lowercase(),
            ("upper", _, []) => own.to_ascii_uppercase(),
            ("add", Some(end), _) => own + end,
            ("format", ..) => self.interleave(
                &mut own.split("{}"),
                &mut rest.iter().map(|item| self.text_of(item)),
            )?,
            ("join", _, [list]) => {
                let list = self.heap.get(list)?;
                ensure!(list.kind == Kind::List, Unsupported, "it needs a list");
                let items: Vec<String> =
                    list.known_items()?.iter().map(|item| self.text_of(item)).collect();
                self.interleave(&mut items.iter().map(String::as_str), &mut std::iter::repeat(own))?
            }
            _ => return Ok(None),
        };
        self.heap.spend(text.len() / 16)?;
        Ok(Some(Object::Leaf(Value::Text(text.into()))))
    }

    fn interleave(
        &self,
        pieces: &mut dyn Iterator<Item = &str>,
        fillings: &mut dyn Iterator<Item = String>,
    ) -> Result<String> {
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (piece, filling) in pieces.zip(fillings) {
            self.heap.spend((piece.len() + filling.len()) / 16)?;
            text = text + &filling + piece;
        }
        Ok(text)
    }
}
