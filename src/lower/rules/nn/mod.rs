//! The layers and losses of neural networks, and their gradients.

pub mod arguments;
mod taps;

families! {
    adaptive_pool,
    attention,
    batch_norm,
    class_loss,
    convolution,
    ctc,
    detection,
    distance,
    embedding,
    grid,
    loss,
    norm,
    pad,
    patches,
    pool,
    recurrent,
    upsample,
}
