//! Fourier transforms, and the windows that go with them.

families! {
    short_time,
    transform,
    window,
}
