//! Edits of a `.pt2` file's JSON.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{SCHEMAS, awkward_number, by_weight, other_operator, pick, rearrange};

/// Lists a pointer to each part, with more chances for those that decide the most.
fn list_parts(value: &Value, pointer: String, parts: &mut Vec<(String, usize)>) {
    match value {
        _ if pointer.ends_with("metadata") || pointer.ends_with("device") => return,
        Value::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(at, item)| list_parts(item, format!("{pointer}/{at}"), parts));
        }
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, item)| list_parts(item, format!("{pointer}/{key}"), parts)),
        _ => {}
    }
    let chances = match value {
        Value::Number(_) if pointer.contains("/arg/") => 100,
        Value::Number(_) | Value::Array(_) | Value::Bool(_)
            if pointer.contains("/arg/") || pointer.contains("/sizes") =>
        {
            30
        }
        _ if pointer.ends_with("/arg") || pointer.ends_with("/target") => 15,
        _ => 1,
    };
    parts.push((pointer, chances));
}

/// Without a record of the results' shapes, an edited argument gets past the check against that.
fn forget_results(root: &mut Value) -> Option<()> {
    let graph = root.pointer_mut("/graph_module/graph")?;
    let inputs = graph["inputs"].to_string();
    graph["tensor_values"]
        .as_object_mut()?
        .retain(|name, _| inputs.contains(&format!("\"{name}\"")));
    Some(())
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
    if rng.u8(..4) > 0 {
        forget_results(&mut root);
    }
    list_parts(&root, String::new(), &mut parts);
    let pointer = parts[by_weight(rng, parts.iter().map(|part| part.1))?].0.clone();
    let key = pointer.rsplit('/').next()?;
    parts.retain(|other| other.0.rsplit('/').next() == Some(key));
    let alike = root.pointer(&pick(rng, &parts)?.0)?.clone();
    match root.pointer_mut(&pointer)? {
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) if number.is_f64() => {
            *number =
                serde_json::Number::from_f64(pick(rng, &[0.0, -1.0, 1e-300, 0.5, 1e9, 1e300])?)?;
        }
        Value::Number(number) => *number = awkward_number(rng, number.as_i64()?).into(),
        Value::Array(items) => rearrange(rng, items),
        Value::String(text) if key == "target" => {
            let old = text
                .trim_start_matches("torch.ops.")
                .trim_end_matches(".default")
                .replacen('.', "::", 1);
            let new = other_operator(rng, SCHEMAS, &old);
            *text = format!(
                "torch.ops.{}{}",
                new.replace("::", "."),
                if new.contains('.') { "" } else { ".default" }
            );
        }
        other if key == "arg" && rng.bool() => *other = argument(rng),
        other => *other = alike,
    }
    *bytes = serde_json::to_vec(&root).ok()?;
    Some(())
}
