//! Winograd's F(4, 3) along one axis, for the long filters of models that make sound. A filter is
//! cut into groups of three taps, each of which takes 6 multiplications for 4 outputs, and not 12.

use std::array::from_fn;

use super::gemm::{Patches, Segment, multiply};
use super::outliers::{channel_gains, has_large_weights, is_within_range, measure_pixels};
use super::simd::{F32x4, LANES};
use super::threads::{PASS_COST, parallel_rows};
use super::winograd::{POINTS, TILE, is_safe, transform_filter, transform_input, transform_output};
use super::{
    Axis, Epilogue, FilterShape, Matrix, Packed, Window, aligned, gemm, has_room, is_cancelled,
    with_scratch,
};

const GROUP: usize = 3;
/// Transforming one channel of one tile costs as much as so many multiply-adds.
const TRANSFORM_COST: usize = 68;
/// A band has about so many transformed inputs, but enough tiles to repay reading the filter.
const BAND_FLOATS: usize = 48 * 1024;
const LEAST_BAND_TILES: usize = 36;
const MAX_DILATION: usize = 64;

/// The outputs of a tile lie a dilation apart, so that many tiles interleave in a block.
fn tile_count(axis: Axis) -> usize {
    axis.output.div_ceil(TILE * axis.dilation) * axis.dilation
}

fn first_output(axis: Axis, tile: usize) -> usize {
    tile / axis.dilation * TILE * axis.dilation + tile % axis.dilation
}

/// Whether this is quicker than direct convolution by enough to be worth filters twice as large.
pub fn is_quicker(shape: FilterShape, window: Window) -> bool {
    let axis = window.x;
    let is_plain = window.is_one_line() && axis.stride == 1 && axis.dilation <= MAX_DILATION;
    let whole_vectors = shape.inputs.is_multiple_of(LANES) && shape.outputs.is_multiple_of(LANES);
    if shape.groups != 1 || !is_plain || !whole_vectors || !(GROUP..=32).contains(&axis.kernel) {
        return false;
    }
    // Costs are in multiply-adds. Fetching a weight from main memory takes about as long as eight.
    let [inputs, outputs] = [shape.inputs, shape.outputs].map(|count| count as f64);
    let [groups, tiles] = [axis.kernel.div_ceil(GROUP), tile_count(axis)].map(|count| count as f64);
    let direct = axis.kernel as f64 * inputs * outputs * (axis.output as f64 + 8.0);
    let products = POINTS as f64 * groups * inputs * outputs * (tiles + 8.0);
    products + TRANSFORM_COST as f64 * tiles * (groups * inputs + outputs) < 0.8 * direct
}

pub struct LineWinograd {
    /// Each point has a matrix, with rows in the order group, input.
    matrices: [Packed; POINTS],
    /// How much each input channel counts in the search for outliers.
    gains: Vec<f32>,
}

/// One signal, with channels last.
#[derive(Clone, Copy)]
struct Signal<'a> {
    samples: &'a [f32],
    axis: Axis,
    /// It has a zero for each channel, and stands for the padding.
    silence: &'a [f32],
}

impl Signal<'_> {
    /// Where a tile finds the input at some place, unless that is padding or no output needs it.
    fn position(&self, tile: usize, place: usize) -> Option<usize> {
        let Axis { input, kernel, dilation, pad, .. } = self.axis;
        let position = (first_output(self.axis, tile) + place * dilation).checked_sub(pad)?;
        (position < input && place + 1 < kernel + TILE).then_some(position)
    }

    fn sample(&self, tile: usize, place: usize) -> &[f32] {
        let channels = self.silence.len();
        self.position(tile, place)
            .map_or(self.silence, |at| &self.samples[at * channels..][..channels])
    }
}

impl LineWinograd {
    /// Transforms a filter that is packed for direct convolution.
    pub fn new(direct: &Packed, taps: usize) -> Option<Self> {
        let inputs = direct.rows() / taps;
        let depth = taps.div_ceil(GROUP) * inputs;
        let weights = direct.panels();
        let is_usable = is_safe(weights.as_flattened()) && !has_large_weights(direct);
        if !is_usable || !has_room(weights.len().saturating_mul(3 * LANES)) {
            return None;
        }
        let mut matrices: [Packed; POINTS] = Default::default();
        let mut planes = matrices.each_mut().map(|matrix| matrix.resize(depth, direct.cols()));
        for (panel, weights) in weights.chunks_exact(direct.rows()).enumerate() {
            for row in 0..depth {
                let tap = |index: usize| {
                    weights.get((row / inputs * GROUP + index) * inputs + row % inputs)
                };
                let group = from_fn(|index| F32x4::from_array(tap(index).unwrap_or(&[0.0; LANES])));
                for (plane, value) in planes.iter_mut().zip(transform_filter(group)) {
                    value.store(&mut plane[panel * depth + row]);
                }
            }
        }
        Some(Self { matrices, gains: channel_gains(direct, inputs) })
    }

    /// It does nothing, and gives false, if so many tiles have outliers that it would be slower.
    pub(super) fn convolve(
        &self,
        direct: &Packed,
        samples: &[f32],
        axis: Axis,
        epilogue: Epilogue,
        out: &mut [f32],
    ) -> bool {
        let signal = Signal { samples, axis, silence: &vec![0.0; self.gains.len()] };
        let is_precise = self.precise_tiles(signal);
        if 4 * is_precise.iter().filter(|&&own| !own).count() > is_precise.len() {
            return false;
        }
        let [depth, outputs] = [self.matrices[0].rows(), direct.cols()];
        let block = TILE * axis.dilation * outputs;
        let blocks = (BAND_FLOATS / (POINTS * depth)).max(LEAST_BAND_TILES).div_ceil(axis.dilation);
        parallel_rows(out, block, depth * POINTS / TILE, &|start, out| {
            let bands = (start..).step_by(blocks).zip(out.chunks_mut(blocks * block));
            for (first, out) in bands.take_while(|_| !is_cancelled()) {
                let tiles =
                    first * axis.dilation..(first + out.len().div_ceil(block)) * axis.dilation;
                self.convolve_band(signal, tiles.start, tiles.len(), out);
                for tile in tiles.clone().filter(|&tile| !is_precise[tile]) {
                    let row = first_output(axis, tile - tiles.start);
                    convolve_directly(direct, signal, tile, &mut out[row * outputs..]);
                }
                let additions = Epilogue {
                    bias: epilogue.bias,
                    residual: epilogue.residual,
                    ..Epilogue::default()
                };
                for (at, row) in (first * block..).step_by(outputs).zip(out.chunks_mut(outputs)) {
                    additions.skip(at, 0).apply(row);
                }
                epilogue.apply_functions(first * block, out);
            }
        });
        true
    }

    /// Whether each tile is free of a sample that dwarfs all that one of its windows sees.
    fn precise_tiles(&self, signal: Signal) -> Vec<bool> {
        let Signal { samples, axis, .. } = signal;
        let channels = self.gains.len();
        let mut sizes = vec![0.0; axis.input];
        parallel_rows(&mut sizes, LANES, channels * PASS_COST / 2, &|first, sizes| {
            measure_pixels(&samples[first * LANES * channels..], &self.gains, sizes)
        });
        let mut seen = Vec::new();
        let is_precise = |tile: usize| {
            let size_at = |place| signal.position(tile, place).map_or(0.0, |at| sizes[at]);
            seen.clear();
            seen.extend((0..axis.kernel + TILE - 1).map(size_at));
            // The bits of sizes compare as they do, and without branches.
            let largest =
                |sizes: &[f32]| sizes.iter().fold(0, |most, size| most.max(size.to_bits()));
            let count =
                axis.output.saturating_sub(first_output(axis, tile)).div_ceil(axis.dilation);
            let least = seen.windows(axis.kernel).take(count).map(largest).min();
            least.is_none_or(|least| {
                is_within_range(f32::from_bits(largest(&seen)), f32::from_bits(least))
            })
        };
        (0..tile_count(axis)).map(is_precise).collect()
    }

    /// Fills `out` with the sums of some whole blocks of tiles.
    fn convolve_band(&self, signal: Signal, first: usize, tiles: usize, out: &mut [f32]) {
        let [depth, outputs] = [self.matrices[0].rows(), self.matrices[0].cols()];
        let vectors = signal.silence.len() / LANES;
        with_scratch(|scratch| {
            let transformed = aligned(&mut scratch.image, tiles * POINTS * depth);
            for (tile, rows) in (first..).zip(transformed.chunks_exact_mut(POINTS * depth)) {
                for (group, start) in (0..depth).step_by(vectors * LANES).enumerate() {
                    let sources = from_fn(|point| signal.sample(tile, GROUP * group + point));
                    map_vectors(sources, &mut rows[start..], depth, transform_input);
                }
            }
            let products = aligned(&mut scratch.products, tiles * POINTS * outputs);
            for (point, matrix) in self.matrices.iter().enumerate() {
                let left = Matrix {
                    row_stride: POINTS * depth,
                    ..Matrix::row_major(&transformed[point * depth..], tiles, depth)
                };
                gemm(
                    left,
                    matrix,
                    Epilogue::default(),
                    &mut products[point * outputs..],
                    POINTS * outputs,
                );
            }
            let stride = signal.axis.dilation * outputs;
            for (tile, points) in products.chunks_exact(POINTS * outputs).enumerate() {
                let sources = from_fn(|point| &points[point * outputs..][..outputs]);
                if let Some(out) = out.get_mut(first_output(signal.axis, tile) * outputs..) {
                    map_vectors(sources, out, stride, transform_output);
                }
            }
        });
    }
}

/// Transforms six rows of one length into rows that lie `stride` apart, as many as fit in `out`.
#[inline(always)]
fn map_vectors<const N: usize>(
    sources: [&[f32]; POINTS],
    out: &mut [f32],
    stride: usize,
    transform: impl Fn([F32x4; POINTS]) -> [F32x4; N],
) {
    let len = sources[0].len() / LANES;
    let sources = sources.map(|source| &source.as_chunks::<LANES>().0[..len]);
    let mut rows = out.chunks_mut(stride);
    let mut targets: [_; N] =
        from_fn(|_| rows.next().unwrap_or_default().as_chunks_mut::<LANES>().0);
    for index in 0..len {
        let results = transform(from_fn(|point| F32x4::from_array(&sources[point][index])));
        for (target, result) in targets.iter_mut().zip(results) {
            if let Some(to) = target.get_mut(index) {
                *to = result.to_array();
            }
        }
    }
}

/// `out` starts with the first output of the tile.
fn convolve_directly(direct: &Packed, signal: Signal, tile: usize, out: &mut [f32]) {
    let places = 0..signal.axis.kernel + TILE - 1;
    let data: Vec<f32> = places.flat_map(|place| signal.sample(tile, place)).copied().collect();
    let stride = signal.axis.dilation * direct.cols();
    let rows = (TILE.min(out.len().div_ceil(stride)), signal.silence.len());
    let segment = Segment::Shared(direct.rows());
    let patches = Patches { data: &data, lines: (1, 0), rows, segments: &[0], segment };
    multiply(&patches, direct.whole(), Epilogue::default(), out, stride);
}
