//! What a program has besides tensor arithmetic: numbers, assertions and control flow.

families! {
    control,
    legacy,
    marker,
    scalar,
}
