//! Plain slices in, plain slices out.
//!
//! Every public function is safe: it panics if a slice is too short for the sizes it is given.
//! Callers validate shapes first, so such a panic is a bug of ours and never a user's mistake.
#![allow(clippy::needless_range_loop, reason = "a tile is indexed along both of its axes")]

mod activation;
mod along;
mod append_only;
mod attention;
mod bits;
mod boxes;
mod cancel;
mod col2im;
mod conv;
mod dot;
mod elementwise;
mod epilogue;
mod forest;
mod gemm;
mod grid_sample;
mod half_attention;
mod half_conv;
mod integer;
mod integer_conv;
mod integer_sums;
mod interlude;
mod inverse;
mod levels;
mod line_winograd;
mod low_bit;
mod low_bit_tile;
mod moves;
mod narrow;
mod nibbles;
mod norm;
mod one_row;
mod one_token;
mod outliers;
mod pack;
mod plane_conv;
mod pool;
mod product;
#[cfg(test)]
mod properties;
mod quantize;
mod random;
mod resize;
mod rotary;
mod rows;
mod separable;
mod simd;
mod small_product;
mod strided;
mod threads;
mod tile;
mod transcendental;
mod unpacked;
mod window;
mod winograd;
mod words;

use std::cell::RefCell;

pub use activation::Activation;
pub use along::{
    Along, Combine, Elements, LEAST_SOFTMAX_LANES, Ranking, Reduction, Scan, Summand, arg_best,
    softmax_along, top_k,
};
pub use append_only::AppendOnly;
pub use attention::{Attention, Heads, Mask, Reach, UnseenRows};
pub use bits::{pack_bits, subtract_from_bytes, unpack_bits};
pub use boxes::{Bounds, overlaps_any};
pub use cancel::{CANCELLED_JOBS, as_job, is_cancelled, is_guest};
pub use col2im::col2im;
pub use conv::{Filter, FilterShape};
pub use elementwise::{
    Access, Binary, Bound, Comparison, Element, Function, Operation, Program, Term, Unary, cast,
};
pub use epilogue::{Epilogue, Tail};
pub use forest::{Forest, TreeNode};
pub use gemm::gemm;
pub use grid_sample::{GridPadding, GridSampler};
pub use integer::IntegerWeights;
pub use integer_conv::IntegerFilter;
pub use integer_sums::Conversion;
pub use interlude::{Checkpoint, RUNS_ARE_WAITING, checkpoint, host_guests};
pub use levels::{Bytes, Levels};
pub use low_bit::{LowBit, Precision};
pub use moves::{
    BadIndex, Indices, Lookup, Stride, Transfer, concatenate, count_set, find_set, keep_triangle,
};
pub use narrow::Narrow;
pub use nibbles::{NIBBLE_BLOCK, fit_nibbles, round_to_nibbles};
pub use norm::{instance_norm, layer_norm, log_softmax, rms_norm, softmax};
pub use pack::{Matrix, Packed};
pub use pool::{Divisors, Pool, max_pool_with_indices};
pub use product::{Batch, multiply_batches, multiply_halves, multiply_plainly};
pub use quantize::{Rounding, add_quantized, quantize, range};
pub use random::{MersenneTwister, NormalDistribution, draw_coarse_units, draw_units};
pub use resize::{Interpolation, Resize};
pub use rotary::rotate;
pub use rows::weighted_sum;
pub use strided::{Strided, add_scaled, copy_strided};
pub use threads::{MAX_THREADS, abandon, parallel_rows, serve, with_threads};
pub use window::{Axis, Window};

/// Working memory that kernels reuse between calls.
#[derive(Default)]
struct Scratch {
    image: Vec<f32>,
    products: Vec<f32>,
    packed: Packed,
    second_packed: Packed,
    registers: Vec<f32>,
}

thread_local! {
    /// A kernel may call another, so there can be several.
    static SPARE: RefCell<Vec<Scratch>> = const { RefCell::new(Vec::new()) };
}

fn with_scratch(work: impl FnOnce(&mut Scratch)) {
    let mut scratch = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
    work(&mut scratch);
    SPARE.with_borrow_mut(|spare| spare.push(scratch));
}

/// Frees this thread's working memory.
pub fn release_scratch() {
    SPARE.take();
}

/// Whether so many floats can be allocated now. Kernels allocate without a way to fail, so callers
/// ask first.
pub fn has_room(floats: usize) -> bool {
    let mut probe = Vec::<f32>::new();
    let has_room = probe.try_reserve_exact(floats.saturating_add(2 * LINE)).is_ok();
    std::hint::black_box(probe);
    has_room
}

/// `len` floats of `buffer` that start on a cache line, with whatever values they had.
fn aligned(buffer: &mut Vec<f32>, len: usize) -> &mut [f32] {
    let needed = len.saturating_add(LINE);
    if buffer.len() < needed {
        // Freed first, so that the allocator may reuse the space and copies nothing.
        *buffer = Vec::new();
        *buffer = vec![0.0; needed];
    }
    let start = line_start(buffer);
    &mut buffer[start..start + len]
}

/// Floats in a cache line.
const LINE: usize = 16;

fn line_start(buffer: &[f32]) -> usize {
    (buffer.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % LINE
}

/// The length of the shortest slice that holds every index of these `(size, stride)` axes.
fn extent(axes: impl IntoIterator<Item = (usize, usize)>) -> usize {
    let last = axes.into_iter().try_fold(0usize, |last, (size, stride)| {
        Some(last.saturating_add(size.checked_sub(1)?.saturating_mul(stride)))
    });
    last.map_or(0, |last| last.saturating_add(1))
}

/// A product that cannot wrap round to a length that a slice might have.
fn volume<const N: usize>(sizes: [usize; N]) -> usize {
    sizes.into_iter().fold(1, usize::saturating_mul)
}
