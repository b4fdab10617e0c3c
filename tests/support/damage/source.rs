//! Edits of TorchScript's source text.

use fastrand::Rng;

use super::{SCHEMAS, awkward_number, by_weight, other_operator, pick, rearrange};

const EXPRESSIONS: [&str; 12] =
    ["None", "True", "False", "[]", "()", "{}", "\"\"", "\"é{}\"", "self", "inf", "0.5", "[0, 1]"];

pub fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) -> Option<()> {
    let mut lines: Vec<Vec<u8>> = bytes.split(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
    if rng.u8(..6) == 0 {
        rearrange(rng, &mut lines);
        *bytes = lines.join(&b'\n');
        return Some(());
    }
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let mut tokens: Vec<&[u8]> = bytes.chunk_by(|a, b| is_word(a) && is_word(b)).collect();
    let is_operator = |at: usize| at > 1 && tokens[at - 2] == b"torch";
    let is_operand = |at: usize| {
        is_word(&tokens[at][0]) && matches!(tokens.get(at + 1), Some([b',' | b')' | b']']))
    };
    let first = tokens.iter().position(|token| token == b"def")?;
    let places: Vec<usize> =
        (first..tokens.len()).filter(|&at| is_operator(at) || is_operand(at)).collect();
    let at = places[by_weight(
        rng,
        places.iter().map(|&at| if tokens[at][0].is_ascii_digit() { 4 } else { 1 }),
    )?];
    let old = str::from_utf8(tokens[at]).ok()?;
    let new = match rng.u8(..4) {
        _ if is_operator(at) => {
            other_operator(rng, SCHEMAS, &format!("::{old}")).split([':', '.']).nth(2)?.to_owned()
        }
        0 => pick(rng, &EXPRESSIONS)?.to_owned(),
        1 | 2 if old.parse::<i64>().is_err() => {
            str::from_utf8(tokens[pick(rng, &places)?]).ok()?.to_owned()
        }
        _ => awkward_number(rng, old.parse().unwrap_or(0)).to_string(),
    };
    tokens[at] = new.as_bytes();
    *bytes = tokens.concat();
    Some(())
}
