//! Edits of a `.pt2` file's JSON.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{awkward_number, other_operator, pick, rearrange};

const SCHEMAS: &str = include_str!("../../../src/lower/schemas.txt");

/// Lists a pointer to each part, several times over for those that decide the most.
fn list_parts(value: &Value, pointer: String, parts: &mut Vec<String>) {
    match value {
        _ if pointer.ends_with("metadata") || pointer.ends_with("device") => return,
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, item)| list_parts(item, format!("{pointer}/{at}"), parts));
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, item)| list_parts(item, format!("{pointer}/{key}"), parts))
        }
        _ => {}
    }
    let is_decisive =
        ["/arg/", "/sizes", "/target"].iter().any(|part| pointer.contains(part)) || pointer.ends_with("/arg");
    parts.extend(std::iter::repeat_n(pointer, if is_decisive { 8 } else { 1 }));
}

fn argument(rng: &mut Rng) -> Value {
    let [a, b] = [0; 2].map(|old| awkward_number(rng, old));
    match rng.u8(..6) {
        0 => json!({ "as_none": true }),
        1 => json!({ "as_int": a }),
        2 => json!({ "as_ints": &[a, b][..rng.usize(..=2)] }),
        3 => json!({ "as_float": pick(rng, &["NaN", "Infinity", "-Infinity"]) }),
        4 => json!({ "as_tensors": [] }),
        _ => json!({ "as_bool": rng.bool() }),
    }
}

pub fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) -> Option<()> {
    let (mut root, mut parts): (Value, _) = (serde_json::from_slice(bytes).ok()?, Vec::new());
    list_parts(&root, String::new(), &mut parts);
    let pointer = pick(rng, &parts)?;
    let key = pointer.rsplit('/').next()?;
    parts.retain(|other| other.rsplit('/').next() == Some(key));
    let alike = root.pointer(&pick(rng, &parts)?)?.clone();
    match root.pointer_mut(&pointer)? {
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) if number.is_f64() => {
            *number = serde_json::Number::from_f64(pick(rng, &[0.0, -1.0, 1e-300, 0.5, 1e9, 1e300])?)?;
        }
        Value::Number(number) => *number = awkward_number(rng, number.as_i64()?).into(),
        Value::Array(items) => rearrange(rng, items),
        Value::String(text) if key == "target" => {
            let old = text.trim_start_matches("torch.ops.").trim_end_matches(".default").replacen('.', "::", 1);
            let new = other_operator(rng, SCHEMAS, &old);
            *text = format!("torch.ops.{}{}", new.replace("::", "."), if new.contains('.') { "" } else { ".default" });
        }
        other if key == "arg" && rng.bool() => *other = argument(rng),
        other => *other = alike,
    }
    *bytes = serde_json::to_vec(&root).ok()?;
    Some(())
}
