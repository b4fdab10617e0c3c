//! Fourier transforms, and the windows that go with them.

pub mod short_time;
pub mod transform;
pub mod window;

pub const FAMILIES: super::Families = &[short_time::RULES, transform::RULES, window::RULES];
