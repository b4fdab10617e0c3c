//! Products with weights that are stored in 4, 8 or 16 bits, and widened to exactly the floats that
//! they stand for.

use super::simd::{F32x4, LANES};
use super::threads::parallel_rows;
use super::words::{self, as_floats, shift_left, shift_right};
use super::{Epilogue, Levels, Matrix, extent, gemm, with_scratch};
use std::array::from_fn;

/// A row of a tile has enough vectors to hide the latency of a multiply-add.
const VECTORS: usize = 8;
const WIDTH: usize = VECTORS * LANES;
/// With more rows than this, widening once costs less than widening for each.
const FEW_ROWS: usize = 3;
/// So many floats are widened at a time.
const BLOCK: usize = 96 * 1024;

const HALF_FIELDS: i32 = 0x8fff_e000_u32 as i32;

const BFLOAT: u8 = 0;
/// This is a float16 whose exponent bias suits the matrix.
const HALF: u8 = 1;
const BYTE: u8 = 2;
const NIBBLE: u8 = 3;

/// A matrix as tiles of 32 columns, each stored row after row. A word holds the same lane of
/// successive vectors.
pub struct Narrow {
    format: u8,
    /// The ratio of a `HALF` to the float32 that has the same exponent and fraction fields.
    half_scale: f32,
    words: Vec<[i32; LANES]>,
    /// These go by block of rows, and then by column. A level stands for `(level + offset) *
    /// scale`.
    offsets: Vec<f32>,
    scales: Vec<f32>,
    /// How many rows share their offsets and scales.
    block: usize,
    rows: usize,
    cols: usize,
}

const fn per_word(format: u8) -> usize {
    match format {
        NIBBLE => 8,
        BYTE => 4,
        _ => 2,
    }
}

/// The scale that gives the largest value the largest exponent of a `HALF`. Small weights are then
/// normal numbers, which x86 multiplies far faster than subnormal ones.
fn half_scale(values: &[f32]) -> f32 {
    let exponent = values.iter().fold(0, |most, x| most.max(x.abs().to_bits())) >> 23;
    f32::from_bits((exponent + 127 - 31).min(254) << 23)
}

fn half_bits(x: f32, scale: f32) -> Option<u32> {
    let fields = (x.abs() / scale).to_bits() >> 13;
    let is_exact = fields < 0x8000 && f32::from_bits(fields << 13) * scale == x.abs();
    is_exact.then_some(fields | x.to_bits() >> 31 << 15)
}

/// Copies a row, times the power of two that takes its largest finite value to about 2^100, and gives
/// that power. Its products with the tiny floats of unscaled halves are then ordinary numbers.
fn enlarge(row: &[f32], to: &mut [f32]) -> f64 {
    let exponents = row.iter().map(|x| x.to_bits() >> 23 & 0xff);
    let largest = exponents.fold(0, |most, own| most.max(if own == 0xff { 0 } else { own }));
    let power = f64::from_bits(u64::from(1023 + 127 + 100 - largest) << 52);
    to.iter_mut().zip(row).for_each(|(to, &x)| *to = (f64::from(x) * power) as f32);
    power
}

impl Narrow {
    /// The matrix in 16 bits, if that loses nothing.
    pub fn of_floats(matrix: Matrix) -> Option<Self> {
        matrix.check();
        let Matrix { data, rows, cols, row_stride, col_stride } = matrix;
        let at = |row: usize, col: usize| data[row * row_stride + col * col_stride];
        if data.iter().all(|x| x.to_bits() as u16 == 0) {
            return Self::pack(BFLOAT, rows, cols, |row, col| Some(at(row, col).to_bits() >> 16));
        }
        data.iter().all(|x| x.to_bits().trailing_zeros() >= 13).then_some(())?;
        let half_scale = half_scale(data);
        let encode = |row, col| half_bits(at(row, col), half_scale);
        Some(Self { half_scale, ..Self::pack(HALF, rows, cols, encode)? })
    }

    /// Keeps a quantised matrix in 8 bits, or in 4 if its levels span no more. Each `block` of rows
    /// has a zero point and a scale for each column, which `parameters` gives for the number of a
    /// block and a column.
    pub fn of_levels(
        levels: Levels,
        block: usize,
        parameters: &dyn Fn(usize, usize) -> (f32, f32),
    ) -> Option<Self> {
        let (format, centre, mask) = match levels.least_of_nibbles() {
            Some(least) => (NIBBLE, i32::from(least) + 8, 0xf),
            None => (BYTE, 0, 0xff),
        };
        let encode =
            |row, col| Some(u32::from(levels.signed(row, col).wrapping_sub(centre as u8) & mask));
        let mut narrow = Self { block, ..Self::pack(format, levels.rows, levels.cols, encode)? };
        let width = levels.cols.next_multiple_of(WIDTH);
        let count = levels.rows.div_ceil(block) * width;
        narrow.offsets.try_reserve_exact(count).and(narrow.scales.try_reserve_exact(count)).ok()?;
        for index in 0..count {
            let (zero_point, scale) =
                parameters(index / width, (index % width).min(levels.cols - 1));
            narrow.offsets.push((levels.shift() + centre) as f32 - zero_point);
            narrow.scales.push(scale);
        }
        Some(narrow)
    }

    /// Whether a matrix is so wide that padding would not undo the saving.
    pub fn suits(cols: usize) -> bool {
        cols >= WIDTH
    }

    #[inline(always)]
    fn pack(
        format: u8,
        rows: usize,
        cols: usize,
        encode: impl Fn(usize, usize) -> Option<u32>,
    ) -> Option<Self> {
        let per_word = per_word(format);
        if !Self::suits(cols) || rows == 0 {
            return None;
        }
        let line = VECTORS / per_word;
        let mut words = Vec::new();
        words.try_reserve_exact(cols.div_ceil(WIDTH) * rows * line).ok()?;
        for first in (0..cols).step_by(WIDTH) {
            for row in 0..rows {
                let mut codes = [0; WIDTH];
                for (code, col) in codes.iter_mut().zip(first..cols) {
                    *code = encode(row, col)? as i32;
                }
                words.extend(codes.chunks_exact(per_word * LANES).map(|codes| {
                    from_fn(|lane| {
                        (0..per_word).fold(0, |word, v| {
                            word | codes[v * LANES + lane] << (v * 32 / per_word)
                        })
                    })
                }));
            }
        }
        Some(Self {
            format,
            half_scale: 1.0,
            words,
            offsets: Vec::new(),
            scales: Vec::new(),
            block: rows,
            rows,
            cols,
        })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Hands each vector of a tile to `visit`, with its row and its place in the row. Unless it
    /// `SCALES_HALVES`, those lack their `half_scale`.
    #[inline(always)]
    fn each<const FORMAT: u8, const SCALES_HALVES: bool>(
        &self,
        tile: usize,
        mut visit: impl FnMut(usize, usize, F32x4),
    ) {
        let per_word = per_word(FORMAT);
        let line = VECTORS / per_word;
        // The mask is opaque, since V8 rebuilds a literal vector at each use.
        let mask =
            words::splat(std::hint::black_box(if FORMAT == HALF { HALF_FIELDS } else { -1 << 16 }));
        let half_scale = F32x4::splat(self.half_scale);
        let words = &self.words[tile * self.rows * line..][..self.rows * line];
        for (block, words) in words.chunks(self.block * line).enumerate() {
            let first = block * self.cols.next_multiple_of(WIDTH) + tile * WIDTH;
            let [offsets, scales]: [[F32x4; VECTORS]; 2] =
                [&self.offsets, &self.scales].map(|all| {
                    from_fn(|v| {
                        if FORMAT >= BYTE {
                            F32x4::load(&all[first + v * LANES..])
                        } else {
                            half_scale
                        }
                    })
                });
            for (row, words) in (block * self.block..).zip(words.chunks_exact(line)) {
                for v in 0..VECTORS {
                    let word = words::load(&words[v / per_word]);
                    let above = per_word - 1 - v % per_word;
                    let top = if above == 0 {
                        word
                    } else {
                        shift_left(word, (above * 32 / per_word) as u32)
                    };
                    let vector = match FORMAT {
                        BFLOAT => as_floats(if above == 0 { words::and(top, mask) } else { top }),
                        HALF => {
                            let fields = as_floats(words::and(shift_right(top, 3), mask));
                            if SCALES_HALVES { fields * half_scale } else { fields }
                        }
                        _ => {
                            let level = shift_right(top, 32 - 32 / per_word as u32);
                            (as_floats(words::to_floats(level)) + offsets[v]) * scales[v]
                        }
                    };
                    visit(row, v, vector);
                }
            }
        }
    }

    #[inline(never)]
    fn times_row<const FORMAT: u8>(&self, tile: usize, x: &[f32]) -> [[f32; LANES]; VECTORS] {
        let x = &x[..self.rows];
        let mut sums = [F32x4::splat(0.0); VECTORS];
        self.each::<FORMAT, false>(tile, |row, v, weights| {
            sums[v] = F32x4::splat(x[row]).mul_add(weights, sums[v])
        });
        sums.map(F32x4::to_array)
    }

    #[inline(never)]
    fn widen<const FORMAT: u8>(&self, tile: usize, panels: &mut [[f32; LANES]]) {
        self.each::<FORMAT, true>(tile, |row, v, weights| {
            // The last tile may have fewer panels.
            if let Some(to) = panels.get_mut(v * self.rows + row) {
                weights.store(to);
            }
        });
    }

    /// `out = epilogue(x self)`, where `x` and `out` are row-major.
    pub fn multiply(&self, x: &[f32], epilogue: Epilogue, out: &mut [f32]) {
        let &Self { rows: depth, cols, .. } = self;
        let rows = out.len() / cols;
        assert!(
            extent([(rows, depth), (depth, 1)]) <= x.len(),
            "the left operand is larger than its slice"
        );
        let format = usize::from(self.format);
        if rows <= FEW_ROWS {
            let times_row = [
                Self::times_row::<BFLOAT>,
                Self::times_row::<HALF>,
                Self::times_row::<BYTE>,
                Self::times_row::<NIBBLE>,
            ][format];
            return with_scratch(|scratch| {
                let mut x = &x[..rows * depth];
                let mut factors = [1.0; FEW_ROWS];
                if self.format == HALF {
                    let scaled = super::aligned(&mut scratch.image, x.len());
                    for ((to, row), factor) in
                        scaled.chunks_mut(depth).zip(x.chunks(depth)).zip(&mut factors)
                    {
                        *factor = f64::from(self.half_scale) / enlarge(row, to);
                    }
                    x = scaled;
                }
                // It goes tile by tile, so that the later rows find the weights in cache.
                let sums =
                    super::aligned(&mut scratch.products, cols.div_ceil(WIDTH) * rows * WIDTH);
                parallel_rows(sums, rows * WIDTH, 4 * depth, &|first, sums| {
                    for (index, sums) in sums.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
                        let tile =
                            times_row(self, first + index / rows, &x[index % rows * depth..]);
                        let factor = factors[index % rows];
                        for (sum, &own) in sums.iter_mut().zip(tile.as_flattened()) {
                            *sum = (f64::from(own) * factor) as f32;
                        }
                    }
                });
                for (row, out) in out.chunks_exact_mut(cols).enumerate() {
                    for (tile, out) in out.chunks_mut(WIDTH).enumerate() {
                        out.copy_from_slice(&sums[(tile * rows + row) * WIDTH..][..out.len()]);
                    }
                    epilogue.skip(row * cols, 0).apply(out);
                }
            });
        }
        let widen = [
            Self::widen::<BFLOAT>,
            Self::widen::<HALF>,
            Self::widen::<BYTE>,
            Self::widen::<NIBBLE>,
        ][format];
        // Three tiles are a whole number of the product's own tiles.
        let block = (BLOCK / depth).max(1).next_multiple_of(3 * WIDTH);
        with_scratch(|scratch| {
            for col in (0..cols).step_by(block) {
                let panels = scratch.packed.resize(depth, block.min(cols - col));
                parallel_rows(panels, VECTORS * depth, 16, &|first, panels| {
                    for (index, panels) in panels.chunks_mut(VECTORS * depth).enumerate() {
                        widen(self, col / WIDTH + first + index, panels);
                    }
                });
                gemm(
                    Matrix::row_major(x, rows, depth),
                    &scratch.packed,
                    epilogue.skip(col, col),
                    &mut out[col..],
                    cols,
                );
            }
        });
    }
}
