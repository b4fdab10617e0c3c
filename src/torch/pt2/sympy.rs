//! Sizes as SymPy prints them: `Mul(Integer(8), Symbol('s27', positive=True, integer=True))`.

use crate::graph::Dim;

const MAX_DEPTH: usize = 64;

pub enum Formula<'a> {
    Integer(i64),
    Symbol(&'a str),
    Call(&'a str, Vec<Formula<'a>>),
}

impl<'a> Formula<'a> {
    pub fn parse(mut text: &'a str) -> Option<Self> {
        Formula::parse_prefix(&mut text, 0).filter(|_| text.is_empty())
    }

    fn parse_prefix(text: &mut &'a str, depth: usize) -> Option<Self> {
        let (name, mut rest) = text.split_once('(').filter(|_| depth < MAX_DEPTH)?;
        if let "Integer" | "Symbol" = name {
            let inside;
            (inside, *text) = rest.split_once(')')?;
            return if name == "Integer" {
                inside.parse().ok().map(Formula::Integer)
            } else {
                inside.split('\'').nth(1).map(Formula::Symbol)
            };
        }
        let mut arguments = vec![Formula::parse_prefix(&mut rest, depth + 1)?];
        while let Some(next) = rest.strip_prefix(", ") {
            rest = next;
            arguments.push(Formula::parse_prefix(&mut rest, depth + 1)?);
        }
        *text = rest.strip_prefix(')')?;
        Some(Formula::Call(name, arguments))
    }

    /// `None` if a symbol has no value, or a function is not one of integers. Formulas only annotate, so that is no error.
    pub fn evaluate(&self, value_of: &mut dyn FnMut(&str) -> Option<Dim>) -> Option<Dim> {
        let (function, arguments) = match self {
            Formula::Integer(value) => return Some(Dim::Fixed(*value)),
            Formula::Symbol(name) => return value_of(name),
            Formula::Call(function, arguments) => (*function, arguments),
        };
        let values = arguments.iter().map(|argument| argument.evaluate(value_of)).collect::<Option<Vec<Dim>>>()?;
        match (function, values.as_slice()) {
            ("Add", _) => values.into_iter().reduce(|a, b| a + b),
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
        let text = "Add(FloorDiv(Mul(Integer(-3), Symbol('s0', positive=True, integer=True)), Integer(2)), Integer(1))";
        let value = Formula::parse(text).unwrap().evaluate(&mut |name| (name == "s0").then_some(5.into()));
        assert_eq!(value, Some(Dim::Fixed(-7)));
        assert!(Formula::parse(&text[..text.len() - 1]).is_none());
    }
}
