//! Operators that work on each element alone.

families! {
    activation,
    arithmetic,
    comparison,
    complex,
    division,
    floats,
    gradient,
    logic,
    quantize,
    softmax,
    unary,
}
