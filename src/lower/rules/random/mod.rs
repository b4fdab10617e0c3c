//! Operators that draw random numbers. They follow PyTorch's distributions, and not its generator.

mod source;

families! {
    continuous,
    discrete,
    dropout,
}
