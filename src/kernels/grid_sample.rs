//! Samples row-major images at the points of a grid, by nearest or linear interpolation.

use std::array::from_fn;

use super::simd::{F32x4, LANES};
use super::threads::{PASS_COST, Shared, parallel_ranges};
use super::{is_cancelled, volume};

/// The taps of so many points are found at once, and then serve all channels.
const BLOCK: usize = 512;
/// A tap outside the image has this offset, and reads zero.
const OUTSIDE: usize = usize::MAX;

/// What a point outside the image reads.
#[derive(Clone, Copy, PartialEq)]
pub enum GridPadding {
    Zeros,
    Border,
    Reflection,
}

#[derive(Clone, Copy)]
pub struct GridSampler {
    pub is_linear: bool,
    pub align_corners: bool,
    pub padding: GridPadding,
}

/// One tap of each of four points.
#[derive(Clone, Copy)]
struct Tap {
    offsets: [usize; LANES],
    weights: F32x4,
}

impl GridSampler {
    /// `dims` are the sizes of `images`: the batch, the channels and the spatial axes. Each point
    /// of `grid` has its coordinates from -1 to 1, with that of the last axis first.
    pub fn sample(&self, images: &[f32], dims: &[usize], grid: &[f32], out: &mut [f32]) {
        let [batch, channels] = [dims[0], dims[1]];
        let sizes = &dims[2..];
        let area: usize = sizes.iter().product();
        let points = grid.len() / (batch * sizes.len());
        assert_eq!(
            out.len(),
            volume([batch, channels, points]),
            "the result does not fit the grid"
        );
        let tap_count = if self.is_linear { 1 << sizes.len() } else { 1 };
        let blocks = points.div_ceil(BLOCK);
        let cost = volume([out.len(), tap_count, PASS_COST]);
        let shared = Shared(out.as_mut_ptr());
        parallel_ranges(batch * blocks, cost, &|parts| {
            let blank = Tap { offsets: [0; LANES], weights: F32x4::splat(1.0) };
            let mut taps = vec![blank; BLOCK / LANES * tap_count];
            for part in parts.take_while(|_| !is_cancelled()) {
                let image = part / blocks;
                let first = part % blocks * BLOCK;
                let count = BLOCK.min(points - first);
                let own = &grid[(image * points + first) * sizes.len()..][..count * sizes.len()];
                for (four, taps) in own.chunks(LANES * sizes.len()).zip(taps.chunks_mut(tap_count))
                {
                    taps[0] = blank;
                    self.find_taps(four, sizes, taps);
                }
                for plane in image * channels..(image + 1) * channels {
                    // SAFETY: by the assertion these points of this plane are inside the result,
                    // and they are this part's alone.
                    let out = unsafe {
                        std::slice::from_raw_parts_mut(shared.at(plane * points + first), count)
                    };
                    interpolate(&images[plane * area..][..area], &taps, tap_count, out);
                }
            }
        });
    }

    /// Each axis moves the taps found so far, and in linear interpolation doubles them.
    #[inline(always)]
    fn find_taps(&self, points: &[f32], sizes: &[usize], taps: &mut [Tap]) {
        let mut found = 1;
        let mut stride = 1;
        for (axis, &size) in sizes.iter().rev().enumerate() {
            let coordinate = |lane| points.get(lane * sizes.len() + axis).copied().unwrap_or(0.0);
            let positions: [f32; LANES] = from_fn(|lane| self.position(coordinate(lane), size));
            if self.is_linear {
                let low = positions.map(f32::floor);
                let fraction = F32x4::from_array(&positions) - F32x4::from_array(&low);
                // A position that is not finite has no tap inside, and its weight must not be NaN.
                let fraction = F32x4::splat(0.0).at_least(fraction);
                let lower = Tap::along(low, F32x4::splat(1.0) - fraction, size, stride);
                let upper = Tap::along(low.map(|index| index + 1.0), fraction, size, stride);
                for tap in 0..found {
                    taps[found + tap] = taps[tap].moved_by(upper);
                    taps[tap] = taps[tap].moved_by(lower);
                }
                found *= 2;
            } else {
                let nearest = positions.map(f32::round_ties_even);
                taps[0] = taps[0].moved_by(Tap::along(nearest, F32x4::splat(1.0), size, stride));
            }
            stride *= size;
        }
    }

    /// Turns a coordinate into a position in pixels, and applies the padding.
    #[inline(always)]
    fn position(&self, coordinate: f32, size: usize) -> f32 {
        let last = (size - 1) as f32;
        let (low, span) = if self.align_corners { (0.0, last) } else { (-0.5, size as f32) };
        let mut at = (coordinate + 1.0) * (0.5 * span) + low;
        if self.padding == GridPadding::Reflection && span > 0.0 {
            at = low + span - ((at - low).abs() % (2.0 * span) - span).abs();
        }
        if self.padding == GridPadding::Zeros { at } else { at.clamp(0.0, last) }
    }
}

impl Tap {
    /// The tap at these whole positions of one axis.
    #[inline(always)]
    fn along(positions: [f32; LANES], weights: F32x4, size: usize, stride: usize) -> Tap {
        let offset = |at: f32| match at as usize {
            index if at >= 0.0 && index < size => index * stride,
            _ => OUTSIDE,
        };
        Tap { offsets: positions.map(offset), weights }
    }

    #[inline(always)]
    fn moved_by(self, other: Tap) -> Tap {
        Tap {
            offsets: from_fn(|lane| self.offsets[lane].saturating_add(other.offsets[lane])),
            weights: self.weights * other.weights,
        }
    }
}

#[inline(never)]
fn interpolate(plane: &[f32], taps: &[Tap], tap_count: usize, out: &mut [f32]) {
    for (out, taps) in out.chunks_mut(LANES).zip(taps.chunks_exact(tap_count)) {
        let add = |sum, tap: &Tap| {
            let pixels = tap.offsets.map(|offset| plane.get(offset).copied().unwrap_or(0.0));
            F32x4::from_array(&pixels).mul_add(tap.weights, sum)
        };
        taps.iter().fold(F32x4::splat(0.0), add).store(out);
    }
}
