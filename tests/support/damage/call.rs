//! Calls of any operator, whose arguments have the types of its schema and otherwise make little
//! sense.

use fastrand::Rng;

use super::{SCHEMAS, awkward_number, pick};

const WORDS: [&str; 16] = [
    "",
    "none",
    "mean",
    "sum",
    "amax",
    "floor",
    "tanh",
    "reflect",
    "circular",
    "same",
    "ij",
    "fro",
    "ortho",
    "linear",
    "L",
    "ab,bc->ac",
];

/// The arguments of one call mostly agree in shape and dtype, or few calls would get past the first
/// check.
struct Writer<'a> {
    rng: &'a mut Rng,
    shape: Vec<i64>,
    dtype: u8,
}

fn any_shape(rng: &mut Rng) -> Vec<i64> {
    (0..rng.u8(..6)).filter_map(|_| pick(rng, &[0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4])).collect()
}

fn any_dtype(rng: &mut Rng) -> u8 {
    // c10's codes: mostly float32, and then int64, bool, float16, float64, uint8 and complex64.
    pick(rng, &[6, 6, 6, 6, 6, 4, 4, 11, 5, 7, 0, 9]).unwrap()
}

impl Writer<'_> {
    fn tensor(&mut self, name: &str) -> String {
        let shape = match self.rng.u8(..6) {
            0 => any_shape(self.rng),
            1 => self.shape[self.rng.usize(..=self.shape.len())..].to_vec(),
            _ => self.shape.clone(),
        };
        let dtype = match name {
            _ if self.rng.u8(..10) == 0 => any_dtype(self.rng),
            "index" | "indices" | "offsets" => 4,
            "mask" | "condition" => 11,
            _ => self.dtype,
        };
        // Ones are folded, and random numbers are left for the run.
        format!(
            "torch.to(torch.{}({shape:?}), {dtype})",
            if self.rng.u8(..4) == 0 { "ones" } else { "rand" }
        )
    }

    fn argument(&mut self, name: &str, kind: &str) -> String {
        let inner = |prefix| kind.strip_prefix(prefix)?.strip_suffix(']');
        if let Some(kind) = inner("?[") {
            return if self.rng.u8(..3) == 0 { "None".into() } else { self.argument(name, kind) };
        }
        if let Some(kind) = inner("[") {
            let length = pick(self.rng, &[0, 1, 1, 2, 2, 2, 3, 4, self.shape.len()]).unwrap();
            return format!(
                "[{}]",
                (0..length).map(|_| self.argument(name, kind)).collect::<Vec<_>>().join(", ")
            );
        }
        match kind {
            "Tensor" => self.tensor(name),
            "int" | "number" if self.rng.u8(..4) > 0 => {
                pick(self.rng, &[-1, 0, 1, 1, 1, 2, 2]).unwrap().to_string()
            }
            "int" | "number" => awkward_number(self.rng, 0).to_string(),
            "float" => {
                pick(self.rng, &["0.", "0.5", "1.", "2.", "-1.", "1e30", "1e-30", "inf", "nan"])
                    .unwrap()
                    .into()
            }
            "bool" => if self.rng.bool() { "True" } else { "False" }.into(),
            "str" => format!("{:?}", pick(self.rng, &WORDS).unwrap()),
            "ScalarType" => any_dtype(self.rng).to_string(),
            _ => "None".into(),
        }
    }
}

/// An expression of TorchScript.
pub fn any_call(rng: &mut Rng) -> Option<String> {
    let mut parts = SCHEMAS.get(rng.usize(..SCHEMAS.len())..)?.lines().nth(1)?.split('|');
    let operator = parts.next()?.split('.').next()?.replace("::", ".");
    let (mut writer, mut arguments) =
        (Writer { shape: any_shape(rng), dtype: any_dtype(rng), rng }, Vec::new());
    for part in parts {
        let (name, rest) = part.split_once(':')?;
        let (name, kind) = (name.trim_start_matches(['*', '!']), rest.split('=').next()?);
        if !rest.contains('=') || writer.rng.bool() {
            arguments.push(format!("{name}={}", writer.argument(name, kind)));
        }
    }
    Some(format!("ops.{operator}({})", arguments.join(", ")))
}
