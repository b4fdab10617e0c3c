//! Winograd's F(4x4, 3x3): 36 multiplications for a tile of 16 outputs, where the direct way takes
//! 144.
//!
//! The polynomials are evaluated at 0, ±A, ±B and infinity. Points near ±2/3 and ±3/2 round several
//! times less than the usual ±1 and ±2.

use super::outliers::{channel_gains, has_large_weights};
use super::simd::{F32x4, LANES, constant, total};
use super::threads::{Shared, parallel_ranges, parallel_rows};
use super::{
    Activation, Axis, Epilogue, FilterShape, LINE, Matrix, Packed, Scratch, Window, aligned, gemm,
    has_room,
};
use std::array::from_fn;

const A: f32 = 0.625;
const B: f32 = 1.5;
pub const TILE: usize = 4;
pub const POINTS: usize = 6;
const PLANES: usize = POINTS * POINTS;
/// The planes of one row of points, after a spare one. Each product overwrites the plane before the
/// one that it reads.
const PLANES_PER_ROW: usize = POINTS + 1;
/// Transforming one channel of one tile costs as much as so many multiply-adds.
const TRANSFORM_COST: usize = 700;

/// Whether this is quicker than direct convolution by enough to be worth filters four times as
/// large.
pub fn is_quicker(shape: FilterShape, window: Window) -> bool {
    let plain = |axis: Axis| (axis.kernel, axis.stride, axis.dilation) == (3, 1, 1);
    let Window { y, x } = window;
    let whole_vectors = shape.inputs.is_multiple_of(LANES) && shape.outputs.is_multiple_of(LANES);
    if shape.groups != 1 || !plain(y) || !plain(x) || !whole_vectors {
        return false;
    }
    // Costs are in multiply-adds. Fetching a weight from main memory takes about as long as eight.
    let [inputs, outputs] = [shape.inputs, shape.outputs].map(|count| count as f64);
    let tiles = (y.output.div_ceil(TILE) * x.output.div_ceil(TILE)) as f64;
    let direct = 9.0 * inputs * outputs * ((y.output * x.output) as f64 + 8.0);
    let products = PLANES as f64 * inputs * outputs * (tiles + 8.0);
    let transforms = TRANSFORM_COST as f64 * tiles * (inputs + outputs);
    products + transforms < 0.75 * direct
}

/// Whether weights are finite, and so small that their transforms cannot overflow.
pub fn is_safe(values: &[f32]) -> bool {
    total(values, 0.0, F32x4::abs) < 1e15
}

pub struct Winograd {
    /// A matrix of inputs by outputs for each of the 36 pairs of points.
    matrices: Vec<Packed>,
    /// How much each input channel counts in the search for outliers.
    pub gains: Vec<f32>,
}

impl Winograd {
    /// Transforms a filter that is packed for direct convolution.
    pub fn new(direct: &Packed) -> Option<Self> {
        let inputs = direct.rows() / 9;
        let weights = direct.panels();
        if !is_safe(weights.as_flattened())
            || has_large_weights(direct)
            || !has_room(weights.len().saturating_mul(4 * LANES))
        {
            return None;
        }
        let mut matrices: Vec<_> = (0..PLANES).map(|_| Packed::default()).collect();
        let mut planes: Vec<_> =
            matrices.iter_mut().map(|matrix| matrix.resize(inputs, direct.cols())).collect();
        for (panel, weights) in weights.chunks_exact(direct.rows()).enumerate() {
            for input in 0..inputs {
                let tap =
                    |y: usize, x: usize| F32x4::from_array(&weights[(y * 3 + x) * inputs + input]);
                let columns: [_; 3] = from_fn(|x| transform_filter(from_fn(|y| tap(y, x))));
                for (y, planes) in planes.chunks_exact_mut(POINTS).enumerate() {
                    for (plane, value) in
                        planes.iter_mut().zip(transform_filter(from_fn(|x| columns[x][y])))
                    {
                        value.store(&mut plane[panel * inputs + input]);
                    }
                }
            }
        }
        Some(Self { matrices, gains: channel_gains(direct, inputs) })
    }

    pub(super) fn convolve(
        &self,
        image: &[f32],
        window: Window,
        epilogue: Epilogue,
        out: &mut [f32],
        scratch: &mut Scratch,
    ) {
        let inputs = self.matrices[0].rows();
        let outputs = self.matrices[0].cols();
        let height = window.y.output;
        let width = window.x.output;
        let down = height.div_ceil(TILE);
        let across = width.div_ceil(TILE);
        let padded = Window { x: Axis { output: across * TILE, ..window.x }, ..window };
        let line = padded.x.span() * inputs;
        // A band has enough tiles to repay reading the filter once more.
        let band = down.div_ceil((down * across / 48).clamp(1, down));
        for first in (0..down).step_by(band).take_while(|_| !super::is_cancelled()) {
            let lines = band.min(down - first);
            let tiles = lines * across;
            let source = padded.pad_rows(
                image,
                [inputs, 1],
                first * TILE,
                lines * TILE + 2,
                &mut scratch.image,
            );
            // An odd number of cache lines apart, the planes do not compete for the same sets of
            // the cache.
            let plane = ((tiles * inputs.max(outputs)).div_ceil(LINE) | 1) * LINE;
            let planes = aligned(&mut scratch.products, POINTS * PLANES_PER_ROW * plane);
            let len = planes.len();
            let shared = Shared(planes.as_mut_ptr());
            parallel_ranges(tiles, tiles * inputs * TRANSFORM_COST, &|tiles| {
                for tile in tiles {
                    let corner = (tile / across * line + tile % across * inputs) * TILE;
                    assert!((POINTS * PLANES_PER_ROW - 1) * plane + (tile + 1) * inputs <= len);
                    // SAFETY: the assertion keeps the writes inside the planes, and each tile has
                    // its own row of each.
                    unsafe {
                        transform_input_tile(
                            &source[corner..],
                            line,
                            inputs,
                            shared.at(plane + tile * inputs),
                            plane,
                        )
                    };
                }
            });
            parallel_rows(planes, PLANES_PER_ROW * plane, inputs.min(outputs), &|first, rows| {
                for (row, filters) in rows
                    .chunks_mut(PLANES_PER_ROW * plane)
                    .zip(self.matrices.chunks(POINTS).skip(first))
                {
                    for (index, filter) in filters.iter().enumerate() {
                        let (product, rest) = row[index * plane..].split_at_mut(plane);
                        gemm(
                            Matrix::row_major(rest, tiles, inputs),
                            filter,
                            Epilogue::default(),
                            product,
                            outputs,
                        );
                    }
                }
            });
            let [start, end] =
                [first, first + lines].map(|row| height.min(row * TILE) * width * outputs);
            let planes = &*planes;
            let strip = TILE * width * outputs;
            parallel_rows(
                &mut out[start..end],
                strip,
                TRANSFORM_COST / (TILE * TILE),
                &|skipped, out| {
                    for (line, out) in (skipped..).zip(out.chunks_mut(strip)) {
                        for column in 0..across {
                            let at = column * TILE * outputs;
                            let size =
                                [out.len() / (width * outputs), TILE.min(width - column * TILE)];
                            let epilogue = epilogue.skip(start + line * strip + at, 0);
                            let tile = OutputTile {
                                size,
                                line: width * outputs,
                                channels: outputs,
                                epilogue,
                            };
                            transform_output_tile(
                                &planes[(line * across + column) * outputs..],
                                plane,
                                &tile,
                                &mut out[at..],
                            );
                        }
                        let late = match epilogue.activation {
                            Activation::Clip { .. } => {
                                Epilogue { activation: Activation::Identity, ..epilogue }
                            }
                            _ => epilogue,
                        };
                        late.apply_functions(start + line * strip, out);
                    }
                },
            );
        }
    }
}

/// Transforms the 6x6 pixels at the start of `source` into one row of each plane.
///
/// # Safety
/// `channels` floats must be writable at `planes`, and at the same place in the other planes of all
/// rows of points.
#[inline(never)]
unsafe fn transform_input_tile(
    source: &[f32],
    line: usize,
    channels: usize,
    planes: *mut f32,
    plane: usize,
) {
    assert!(
        channels.is_multiple_of(LANES) && (POINTS - 1) * line + POINTS * channels <= source.len()
    );
    let mut columns = [[F32x4::splat(0.0); POINTS]; POINTS];
    for channel in (0..channels).step_by(LANES) {
        for (x, column) in columns.iter_mut().enumerate() {
            // SAFETY: the assertion keeps the whole tile inside `source`.
            let pixel = |y: usize| unsafe {
                F32x4::read(source.as_ptr().add(y * line + x * channels + channel))
            };
            *column = transform_input(from_fn(pixel));
        }
        for y in 0..POINTS {
            for (x, value) in transform_input(from_fn(|x| columns[x][y])).into_iter().enumerate() {
                // SAFETY: the caller promises that this place is writable in each plane.
                unsafe { value.write(planes.add((y * PLANES_PER_ROW + x) * plane + channel)) };
            }
        }
    }
}

/// The part of a tile that is inside the result.
struct OutputTile<'a> {
    size: [usize; 2],
    line: usize,
    channels: usize,
    epilogue: Epilogue<'a>,
}

/// Transforms one row of each plane into a tile at the start of `out`. Of the activations it
/// applies only `Clip`.
#[inline(never)]
fn transform_output_tile(planes: &[f32], plane: usize, tile: &OutputTile, out: &mut [f32]) {
    let &OutputTile { size: [height, width], line, channels, epilogue } = tile;
    let len = (height - 1) * line + width * channels;
    assert!(
        channels.is_multiple_of(LANES)
            && (POINTS * PLANES_PER_ROW - 2) * plane + channels <= planes.len()
    );
    assert!(len <= out.len() && epilogue.residual.is_none_or(|residual| len <= residual.len()));
    let (low, high) = match epilogue.activation {
        Activation::Clip { low, high } => (F32x4::splat(low), F32x4::splat(high)),
        _ => (F32x4::splat(f32::NEG_INFINITY), F32x4::splat(f32::INFINITY)),
    };
    let mut columns = [[F32x4::splat(0.0); TILE]; POINTS];
    for channel in (0..channels).step_by(LANES) {
        for (x, column) in columns.iter_mut().enumerate() {
            // SAFETY: the first assertion keeps these channels inside the planes.
            let product = |y: usize| unsafe {
                F32x4::read(planes.as_ptr().add((y * PLANES_PER_ROW + x) * plane + channel))
            };
            *column = transform_output(from_fn(product));
        }
        let bias = epilogue
            .bias
            .map_or(F32x4::splat(0.0), |bias| F32x4::load(&bias[channel..channel + LANES]));
        for y in 0..height {
            for (x, value) in transform_output(from_fn(|x| columns[x][y])).into_iter().enumerate() {
                if x < width {
                    let at = y * line + x * channels + channel;
                    let mut value = value + bias;
                    // SAFETY: the second assertion keeps the tile inside both slices.
                    unsafe {
                        if let Some(residual) = epilogue.residual {
                            value = value + F32x4::read(residual.as_ptr().add(at));
                        }
                        value.at_least(low).at_most(high).write(out.as_mut_ptr().add(at));
                    }
                }
            }
        }
    }
}

/// The filter as a polynomial at each point, over the product of that point's distances to the
/// others.
#[inline(always)]
pub(super) fn transform_filter([g0, g1, g2]: [F32x4; 3]) -> [F32x4; POINTS] {
    let splat = F32x4::splat;
    let pair = |point: f32, other: f32| {
        let scale = splat(1.0 / (2.0 * point * point * (point * point - other * other)));
        let even = g2.mul_add(splat(point * point), g0);
        let odd = g1 * splat(point);
        [(even + odd) * scale, (even - odd) * scale]
    };
    let [a, minus_a] = pair(A, B);
    let [b, minus_b] = pair(B, A);
    [g0 * splat(1.0 / (A * A * B * B)), a, minus_a, b, minus_b, g2]
}

/// Each row holds the coefficients of the polynomial that is zero at all the other points.
#[inline(always)]
pub(super) fn transform_input([d0, d1, d2, d3, d4, d5]: [F32x4; POINTS]) -> [F32x4; POINTS] {
    let end = |low: F32x4, middle: F32x4, high: F32x4| {
        low.mul_add(constant(&(A * A * B * B)), middle.mul_add(constant(&(-A * A - B * B)), high))
    };
    let pair = |point: F32x4, minus_other_squared: F32x4| {
        let even = d2.mul_add(minus_other_squared, d4);
        let odd = d1.mul_add(minus_other_squared, d3) * point;
        [even + odd, even - odd]
    };
    let [a, minus_a] = pair(constant(&A), constant(&(-B * B)));
    let [b, minus_b] = pair(constant(&B), constant(&(-A * A)));
    [end(d0, d2, d4), a, minus_a, b, minus_b, end(d1, d3, d5)]
}

/// Output `i` sums each product times its point to the power `i`.
#[inline(always)]
pub(super) fn transform_output(
    [zero, a, minus_a, b, minus_b, infinity]: [F32x4; POINTS],
) -> [F32x4; TILE] {
    let [even_a, odd_a] = [a + minus_a, a - minus_a];
    let [even_b, odd_b] = [b + minus_b, b - minus_b];
    [
        zero + even_a + even_b,
        odd_a.mul_add(constant(&A), odd_b * constant(&B)),
        even_a.mul_add(constant(&(A * A)), even_b * constant(&(B * B))),
        odd_a.mul_add(constant(&(A * A * A)), odd_b.mul_add(constant(&(B * B * B)), infinity)),
    ]
}
