//! Special functions, composed from elementary ones.

mod series;

families! {
    bessel,
    error_function,
    gamma,
    incomplete_gamma,
    polynomial,
}
