//! Damages model files, and takes them through the whole API. The property tests and the fuzz
//! targets share this.

pub mod archive;
mod call;
mod json;
pub mod models;
pub mod protobuf;
mod source;
pub mod trial;

use fastrand::Rng;

const SCHEMAS: &str = include_str!("../../../src/lower/schemas.txt");

/// Numbers at which code tends to go wrong: small ones, and the edges of each integer type.
fn awkward_number(rng: &mut Rng, old: i64) -> i64 {
    let magnitude = match rng.u8(..8) {
        0..=2 => return rng.i64(-3..6),
        3 => return pick(rng, &[0, -1]).unwrap(),
        4 => return old.wrapping_add(rng.i64(-1..=1)),
        5 => return pick(rng, &[i64::MIN, i64::MIN + 1, i64::MAX - 1, i64::MAX]).unwrap(),
        _ => (1 << pick(rng, &[6, 8, 15, 20, 24, 30, 31, 32, 40, 62]).unwrap()) + rng.i64(-1..=1),
    };
    if rng.u8(..4) == 0 { -magnitude } else { magnitude }
}

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> Option<T> {
    rng.choice(items).cloned()
}

/// A position, drawn in proportion to its weight.
fn by_weight(rng: &mut Rng, mut weights: impl Iterator<Item = usize> + Clone) -> Option<usize> {
    let mut left = rng.choice(0..weights.clone().sum())?;
    weights.position(|weight| left.checked_sub(weight).map(|rest| left = rest).is_none())
}

/// The operator of a line of one of our tables of schemas. It is often a neighbour of `old`, which
/// has like arguments.
fn other_operator(rng: &mut Rng, table: &'static str, old: &str) -> &'static str {
    let own = table.find(old).filter(|_| rng.bool());
    let at =
        own.map_or(rng.usize(..table.len()), |own| (own + rng.usize(..600)).saturating_sub(300));
    let line = table.get(at..).and_then(|rest| rest.lines().nth(1));
    line.unwrap_or(table).split(['|', ' ']).next().unwrap()
}

/// Removes, repeats or exchanges items.
fn rearrange<T: Clone>(rng: &mut Rng, items: &mut Vec<T>) {
    if items.is_empty() {
        return;
    }
    let (at, other) = (rng.usize(..items.len()), rng.usize(..items.len()));
    match rng.u8(..7) {
        0 => items.clear(),
        1 | 2 => drop(items.remove(at)),
        3 | 4 => items.insert(other, items[at].clone()),
        5 => items[other] = items[at].clone(),
        _ => items.swap(at, other),
    }
}

/// Cuts the bytes off, flips a bit or overwrites a number, whatever the format.
pub fn blindly(rng: &mut Rng, bytes: &mut Vec<u8>) {
    if bytes.is_empty() {
        return;
    }
    let at = rng.usize(..bytes.len());
    match rng.u8(..8) {
        0 => bytes.truncate(at),
        1..=4 => bytes[at] ^= 1 << rng.u8(..8),
        _ => {
            let number = awkward_number(rng, 0).to_le_bytes();
            bytes[at..]
                .iter_mut()
                .zip(&number[..1 << rng.u8(..4)])
                .for_each(|(old, new)| *old = *new);
        }
    }
}

/// A TorchScript file whose `forward` takes nothing and gives `expression`.
pub fn returning(expression: &str) -> Vec<u8> {
    let code = format!(
        "class M(Module):\n  def forward(self: __torch__.M) -> Tensor:\n    return {expression}\n"
    );
    let entries: [(&str, &[u8]); 4] = [
        ("m/code/__torch__.py", code.as_bytes()),
        ("m/data.pkl", b"c__torch__\nM\n)\x81}b."),
        ("m/constants.pkl", b")."),
        ("m/version", b"10"),
    ];
    archive::pack(&entries.map(|(name, bytes)| (name.to_owned(), bytes.to_vec())))
}

/// Replaces the file by one that makes a call of any operator.
pub fn by_any_call(rng: &mut Rng, file: &mut Vec<u8>) {
    *file = returning(&call::any_call(rng).unwrap_or_default());
}

/// One edit that mostly leaves the file well formed, with checksums that hold, so that it gets past
/// the parsers.
pub fn knowingly(rng: &mut Rng, file: &mut Vec<u8>) {
    let Some(mut entries) = archive::unpack(file) else {
        return protobuf::damage(rng, file).unwrap_or_else(|| blindly(rng, file));
    };
    let weight = |(name, bytes): &archive::Entry| match name.rsplit('.').next() {
        Some("json") if !name.ends_with("config.json") => 200,
        Some("py") => 30 + bytes.len() / 8,
        Some("json" | "pkl" | "pt") => 4,
        _ => 1,
    };
    let Some(at) = by_weight(rng, entries.iter().map(weight)) else { return };
    let (name, bytes) = &mut entries[at];
    let edited = match name.rsplit('.').next() {
        Some("json") => json::damage(rng, bytes),
        Some("py") => source::damage(rng, bytes),
        Some("pt") => bytes.starts_with(b"PK").then(|| knowingly(rng, bytes)),
        _ => None,
    };
    edited.unwrap_or_else(|| blindly(rng, bytes));
    *file = archive::pack(&entries);
}
