//! The layers and losses of neural networks, and their gradients.

families! {
    attention,
    convolution,
    norm,
    pool,
}
