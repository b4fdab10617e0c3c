//! Sizes as SymPy prints them: `Mul(Integer(8), Symbol('s27', positive=True, integer=True))`, or
//! `8*s0` up to PyTorch 2.5.

use crate::graph::Dim;

const MAX_DEPTH: usize = 64;

/// Python's operators, each with how tightly it binds. A longer sign comes before its beginning.
const INFIX: [(&str, u8, &str); 6] = [
    ("**", 3, "Pow"),
    ("*", 1, "Mul"),
    ("//", 1, "FloorDiv"),
    ("%", 1, "PythonMod"),
    ("+", 0, "Add"),
    ("-", 0, "Sub"),
];
const NEGATION: u8 = 2;

pub enum Formula<'a> {
    Integer(i64),
    Symbol(&'a str),
    Call(&'a str, Vec<Formula<'a>>),
}

impl<'a> Formula<'a> {
    pub fn parse(mut text: &'a str) -> Option<Self> {
        Formula::parse_infix(&mut text, 0, 0).filter(|_| text.is_empty())
    }

    /// Takes the operators that bind at least as tightly as `least`.
    fn parse_infix(text: &mut &'a str, least: u8, mut depth: usize) -> Option<Self> {
        let mut left = Formula::parse_operand(text, depth)?;
        loop {
            *text = text.trim_start();
            let next = INFIX.iter().find(|operator| text.starts_with(operator.0));
            let Some(&(sign, binding, function)) = next.filter(|operator| operator.1 >= least)
            else {
                return Some(left);
            };
            (*text, depth) = (&text[sign.len()..], depth + 1);
            let right = Formula::parse_infix(text, binding + u8::from(sign != "**"), depth)?;
            left = Formula::Call(function, vec![left, right]);
        }
    }

    fn parse_operand(text: &mut &'a str, depth: usize) -> Option<Self> {
        *text = Some(text.trim_start()).filter(|_| depth < MAX_DEPTH)?;
        if let Some(rest) = text.strip_prefix('-') {
            *text = rest;
            return Some(Formula::Call(
                "Sub",
                vec![Formula::Integer(0), Formula::parse_infix(text, NEGATION, depth + 1)?],
            ));
        }
        let name;
        (name, *text) = text.split_at(
            text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()),
        );
        let Some(mut rest) = text.strip_prefix('(') else {
            let is_symbol = name.starts_with(|c: char| c.is_ascii_alphabetic());
            return if is_symbol {
                Some(Formula::Symbol(name))
            } else {
                name.parse().ok().map(Formula::Integer)
            };
        };
        if let "Integer" | "Symbol" = name {
            let inside;
            (inside, *text) = rest.split_once(')')?;
            return if name == "Integer" {
                inside.parse().ok().map(Formula::Integer)
            } else {
                inside.split('\'').nth(1).map(Formula::Symbol)
            };
        }
        let mut arguments = vec![Formula::parse_infix(&mut rest, 0, depth + 1)?];
        while let Some(next) = rest.strip_prefix(',').filter(|_| !name.is_empty()) {
            rest = next;
            arguments.push(Formula::parse_infix(&mut rest, 0, depth + 1)?);
        }
        *text = rest.strip_prefix(')')?;
        if name.is_empty() { arguments.pop() } else { Some(Formula::Call(name, arguments)) }
    }

    /// `None` if a symbol has no value, or a function is not one of integers. Formulas only
    /// annotate, so that is no error.
    pub fn evaluate(&self, value_of: &mut dyn FnMut(&str) -> Option<Dim>) -> Option<Dim> {
        let (function, arguments) = match self {
            Formula::Integer(value) => return Some(Dim::Fixed(*value)),
            Formula::Symbol(name) => return value_of(name),
            Formula::Call(function, arguments) => (*function, arguments),
        };
        let values = arguments
            .iter()
            .map(|argument| argument.evaluate(value_of))
            .collect::<Option<Vec<Dim>>>()?;
        match (function, values.as_slice()) {
            ("Add", _) => values.into_iter().reduce(|a, b| a + b),
            ("Sub", &[a, b]) => Some(a - b),
            ("Mul", _) => Some(Dim::product(&values)),
            ("Max", _) => values.into_iter().reduce(Dim::at_least),
            ("Min", _) => values.into_iter().reduce(Dim::at_most),
            ("FloorDiv" | "CleanDiv", &[a, b]) => Some(a.floor_div(b)),
            ("CeilDiv", &[a, b]) => Some(a.ceil_div(b)),
            ("Mod" | "PythonMod", &[a, b]) => Some(a.modulo(b)),
            ("Pow" | "PowByNatural", &[base, Dim::Fixed(exponent @ 0..=16)]) => {
                Some(Dim::product(&vec![base; exponent as usize]))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evaluates_nested_calls() {
        let text = "Add(FloorDiv(Mul(Integer(-3), Symbol('s0', positive=True, integer=True)), \
                    Integer(2)), Integer(1))";
        let value =
            Formula::parse(text).unwrap().evaluate(&mut |name| (name == "s0").then_some(5.into()));
        assert_eq!(value, Some(Dim::Fixed(-7)));
        assert!(Formula::parse(&text[..text.len() - 1]).is_none());
    }

    #[test]
    fn evaluates_infix_as_python_does() {
        let value = |text| Formula::parse(text)?.evaluate(&mut |_| Some(5.into()))?.fixed();
        for (text, wanted) in [
            ("s0", 5),
            ("8*s0 - 3 - 1", 36),
            ("-s0**2 + 2*s1**2", 25),
            ("((s0 - 1)//2) + 1", 3),
            ("-s0//2", -3),
            ("3*s0//2", 7),
            ("Max(1, Mod(s0, 3))*s0", 10),
        ] {
            assert_eq!(value(text), Some(wanted), "{text}");
        }
        assert_eq!(value("floor(s0/2)"), None);
        assert!(
            Formula::parse(&"(".repeat(100_000)).is_none()
                && Formula::parse(&"1+".repeat(100_000)).is_none()
        );
    }
}
