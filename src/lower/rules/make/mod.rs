//! Operators that make new tensors, or copy them.

families! {
    copy,
    creation,
    sequence,
}
