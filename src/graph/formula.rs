//! Sizes as SymPy prints them, such as `Mul(Integer(8), Symbol('s27', positive=True))` or `8*s0`,
//! and guards as Python has them, such as `L['x'].size()[1] % 8 == 0`.

use super::Dim;

const MAX_DEPTH: usize = 64;

/// Python's operators, each with how tightly it binds. A longer sign comes before its beginning.
const INFIX: [(&str, u8, &str); 17] = [
    ("**", 9, "Pow"),
    ("*", 7, "Mul"),
    ("//", 7, "FloorDiv"),
    ("/", 7, "FloatTrueDiv"),
    ("%", 7, "PythonMod"),
    ("+", 6, "Add"),
    ("-", 6, "Sub"),
    ("&", 5, "And"),
    ("|", 4, "Or"),
    ("==", 3, "Eq"),
    ("!=", 3, "Ne"),
    ("<=", 3, "Le"),
    (">=", 3, "Ge"),
    ("<", 3, "Lt"),
    (">", 3, "Gt"),
    ("and ", 1, "And"),
    ("or ", 0, "Or"),
];
const NEGATION: u8 = 8;
const COMPARISON: u8 = 3;

pub enum Formula<'a> {
    Integer(i64),
    Float(f64),
    /// A name, with any attributes and subscripts that follow it.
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
            if let Some(rest) = text.strip_prefix("if ").filter(|_| least == 0) {
                *text = rest;
                let condition = Formula::parse_infix(text, 0, depth + 1)?;
                *text = text.strip_prefix("else ")?;
                let otherwise = Formula::parse_infix(text, 0, depth + 1)?;
                return Some(Formula::Call("IfElse", vec![condition, left, otherwise]));
            }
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
        for (sign, binding) in [("not ", COMPARISON), ("~", NEGATION)] {
            if let Some(rest) = text.strip_prefix(sign) {
                *text = rest;
                return Some(Formula::Call(
                    "Not",
                    vec![Formula::parse_infix(text, binding, depth + 1)?],
                ));
            }
        }
        let name;
        (name, *text) = text.split_at(token_length(text)?);
        if name.starts_with(|c: char| c.is_ascii_digit()) {
            return name
                .parse()
                .map(Formula::Integer)
                .ok()
                .or(name.parse().map(Formula::Float).ok());
        }
        let Some(mut rest) = text.strip_prefix('(') else {
            return (!name.is_empty()).then_some(Formula::Symbol(name));
        };
        if let "Integer" | "Float" | "Symbol" = name {
            let inside;
            (inside, *text) = rest.split_once(')')?;
            let quoted = inside.split('\'').nth(1);
            return match name {
                "Integer" => inside.parse().ok().map(Formula::Integer),
                "Float" => quoted?.parse().ok().map(Formula::Float),
                _ => quoted.map(Formula::Symbol),
            };
        }
        let mut arguments = vec![Formula::parse_infix(&mut rest, 0, depth + 1)?];
        while let Some(next) = rest.strip_prefix(',').filter(|_| !name.is_empty()) {
            rest = next;
            if arguments.len() >= MAX_DEPTH {
                return None;
            }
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
            Formula::Float(_) => return None,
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

/// The length of the number or the name that `text` starts with.
fn token_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let is_number = bytes.first().is_some_and(u8::is_ascii_digit);
    let mut end = 0;
    while let Some(&byte) = bytes.get(end) {
        end += match byte {
            b'_' | b'.' => 1,
            _ if byte.is_ascii_alphanumeric() => 1,
            b'-' | b'+' if is_number && bytes[end - 1] == b'e' => 1,
            b'(' if end > 0 && bytes.get(end + 1) == Some(&b')') => 2,
            b'[' if end > 0 => subscript_length(&bytes[end..])?,
            _ => break,
        };
    }
    Some(end)
}

fn subscript_length(bytes: &[u8]) -> Option<usize> {
    let quote = bytes.get(1).filter(|byte| matches!(byte, b'"' | b'\''));
    let mut end = 1;
    if let Some(quote) = quote {
        end += 1;
        while bytes.get(end)? != quote {
            end += if bytes[end] == b'\\' { 2 } else { 1 };
        }
    }
    Some(end + bytes[end..].iter().position(|&byte| byte == b']')? + 1)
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
