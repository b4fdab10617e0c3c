//! Writes a condition in words for people, and in Python for a file's metadata.

use super::Function::*;
use super::Term::{self, Axis, Call, Integer, Value};

struct Printer<'a> {
    names: &'a [&'a str],
    is_python: bool,
}

impl Term {
    /// Such as "x's axis 1 is a multiple of 8". `names` are those of the graph's inputs.
    pub fn words(&self, names: &[&str]) -> String {
        Printer { names, is_python: false }.term(self, 0)
    }

    /// Such as `inputs["x"].shape[1] % 8 == 0`.
    pub fn python(&self, names: &[&str]) -> String {
        Printer { names, is_python: true }.term(self, 0)
    }

    /// The reverse of `python`.
    pub fn from_python(text: &str, names: &[&str]) -> Option<Term> {
        Term::parse(text, &|symbol| {
            let (name, rest) = symbol.strip_prefix("inputs[")?.rsplit_once("\"]")?;
            let name: String = serde_json::from_str(&format!("{name}\"")).ok()?;
            let input = names.iter().position(|own| *own == name)?;
            if rest.is_empty() {
                return Some(Value { input });
            }
            let axis = rest.strip_prefix(".shape[")?.strip_suffix(']')?.parse().ok()?;
            Some(Axis { input, axis })
        })
    }
}

impl Printer<'_> {
    fn input(&self, position: usize) -> String {
        let name =
            self.names.get(position).map_or_else(|| position.to_string(), |&name| name.to_owned());
        match self.is_python {
            true => format!("inputs[{}]", serde_json::Value::from(name)),
            false => name,
        }
    }

    /// It gets brackets if it binds less tightly than `least`.
    fn term(&self, term: &Term, least: u8) -> String {
        let (function, terms) = match *term {
            Integer(value @ ..0) if least > 0 => return format!("({value})"),
            Integer(value) => return value.to_string(),
            Term::Float(value) if value < 0.0 => return format!("({value:?})"),
            Term::Float(value) => return format!("{value:?}"),
            Term::Named(ref name) => return name.clone(),
            Value { input } => return self.input(input),
            Axis { input, axis } if self.is_python => {
                return format!("{}.shape[{axis}]", self.input(input));
            }
            Axis { input, axis } => return format!("{}'s axis {axis}", self.input(input)),
            Call(Float, ref terms) if !self.is_python => return self.term(&terms[0], least),
            Call(function, ref terms) => (function, terms),
        };
        let Some(own) = function.precedence() else {
            let arguments: Vec<String> = terms.iter().map(|term| self.term(term, 0)).collect();
            let name = function.in_python();
            let name = if self.is_python { name } else { name.trim_start_matches("math.") };
            return format!("{name}({})", arguments.join(", "));
        };
        let operand = |position: usize| {
            let goes_left_to_right = position == 0 && matches!(function, Add | Sub | Mul);
            self.term(&terms[position], own + u8::from(!goes_left_to_right))
        };
        let text = match function {
            IfElse => format!("{} if {} else {}", operand(1), operand(0), operand(2)),
            Not => format!("not {}", operand(0)),
            _ => self.phrase(term).unwrap_or_else(|| {
                let operands: Vec<String> = (0..terms.len()).map(operand).collect();
                operands.join(&format!(" {} ", function.in_python()))
            }),
        };
        if own < least { format!("({text})") } else { text }
    }

    /// A comparison in words.
    fn phrase(&self, term: &Term) -> Option<String> {
        let Call(function, terms) = term else { return None };
        let verb = match function {
            _ if self.is_python => return None,
            Equal => "is",
            Unequal => "is not",
            Less => "is less than",
            AtMost => "is at most",
            Greater => "is more than",
            AtLeast => "is at least",
            _ => return None,
        };
        let side = |term| self.term(term, Add.precedence().unwrap_or(0));
        Some(match (function, terms.as_slice()) {
            (Equal | Unequal, [Call(Mod, parts), Integer(0)]) => {
                format!("{} {verb} a multiple of {}", side(&parts[0]), side(&parts[1]))
            }
            (Equal, [Call(FloorDiv, parts), Integer(quotient)])
                if let [dividend, Integer(divisor @ 2..)] = parts.as_slice() =>
            {
                let (subject, shift) = without_constant(dividend);
                let first = quotient.saturating_mul(*divisor).saturating_sub(shift);
                format!(
                    "{} is from {first} to {}",
                    side(subject),
                    first.saturating_add(divisor - 1)
                )
            }
            _ => format!("{} {verb} {}", side(&terms[0]), side(&terms[1])),
        })
    }
}

fn without_constant(term: &Term) -> (&Term, i64) {
    match term {
        Call(Add, parts) if let [rest, Integer(shift)] = parts.as_slice() => (rest, *shift),
        Call(Sub, parts) if let [rest, Integer(shift)] = parts.as_slice() => {
            (rest, shift.saturating_neg())
        }
        _ => (term, 0),
    }
}
