//! The functions and operators that PyTorch's guards use.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Function {
    IfElse,
    Or,
    And,
    Not,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    Mod,
    Pow,
    Min,
    Max,
    Abs,
    Float,
    Floor,
    Ceil,
    Trunc,
    Round,
    Sqrt,
    Log2,
}

use Function::*;

/// How Python writes each, and then its names in SymPy, in PyTorch and in `Formula`.
const NAMES: &[(Function, &str, &str)] = &[
    (IfElse, "if", "IfElse sym_ite Where"),
    (Or, "or", "Or"),
    (And, "and", "And"),
    (Not, "not", "Not sym_not"),
    (Equal, "==", "Eq"),
    (Unequal, "!=", "Ne"),
    (Less, "<", "Lt"),
    (AtMost, "<=", "Le"),
    (Greater, ">", "Gt"),
    (AtLeast, ">=", "Ge"),
    (Add, "+", "Add"),
    (Sub, "-", "Sub"),
    (Mul, "*", "Mul"),
    (Div, "/", "IntTrueDiv FloatTrueDiv"),
    (FloorDiv, "//", "FloorDiv CleanDiv"),
    (Mod, "%", "Mod PythonMod"),
    (Pow, "**", "Pow PowByNatural FloatPow pow"),
    (Min, "min", "Min min sym_min"),
    (Max, "max", "Max max sym_max"),
    (Abs, "abs", "Abs abs"),
    (Float, "float", "ToFloat float sym_float"),
    (Floor, "math.floor", "FloorToInt floor"),
    (Ceil, "math.ceil", "CeilToInt ceil ceiling"),
    (Trunc, "math.trunc", "TruncToInt trunc int sym_int"),
    (Round, "round", "RoundToInt round"),
    (Sqrt, "math.sqrt", "OpaqueUnaryFn_sqrt sqrt sym_sqrt _sym_sqrt"),
    (Log2, "math.log2", "OpaqueUnaryFn_log2 log2 _sym_log2"),
];

impl Function {
    /// The name may have a module in front of it.
    pub(super) fn named(name: &str) -> Option<Function> {
        let name = name.rsplit('.').next()?;
        NAMES.iter().find(|row| row.2.split(' ').any(|own| own == name)).map(|row| row.0)
    }

    pub(super) fn in_python(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub(super) fn takes(self, count: usize) -> bool {
        match self {
            IfElse => count == 3,
            Or | And | Min | Max => count >= 2,
            Not | Abs | Float | Floor | Ceil | Trunc | Round | Sqrt | Log2 => count == 1,
            _ => count == 2,
        }
    }

    /// How tightly it holds its operands in Python. One that is written as a call has none.
    pub(super) fn precedence(self) -> Option<u8> {
        Some(match self {
            IfElse => 0,
            Or => 1,
            And => 2,
            Not => 3,
            Equal | Unequal | Less | AtMost | Greater | AtLeast => 4,
            Add | Sub => 5,
            Mul | Div | FloorDiv | Mod => 6,
            Pow => 7,
            _ => return None,
        })
    }

    pub(super) fn apply(self, values: &[f64]) -> f64 {
        let a = values[0];
        let b = values.get(1).copied().unwrap_or(0.0);
        let all = values.iter().copied();
        let truth = |holds: bool| f64::from(u8::from(holds));
        match self {
            IfElse => values[if a != 0.0 { 1 } else { 2 }],
            Or => truth(values.iter().any(|&value| value != 0.0)),
            And => truth(!values.contains(&0.0)),
            Not => truth(a == 0.0),
            Equal => truth(a == b),
            Unequal => truth(a != b),
            Less => truth(a < b),
            AtMost => truth(a <= b),
            Greater => truth(a > b),
            AtLeast => truth(a >= b),
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div => a / b,
            FloorDiv => (a / b).floor(),
            Mod => a - (a / b).floor() * b,
            Pow => libm::pow(a, b),
            Min => all.fold(a, f64::min),
            Max => all.fold(a, f64::max),
            Abs => a.abs(),
            Float => a,
            Floor => a.floor(),
            Ceil => a.ceil(),
            Trunc => a.trunc(),
            Round => a.round_ties_even(),
            Sqrt => a.sqrt(),
            Log2 => libm::log2(a),
        }
    }
}
