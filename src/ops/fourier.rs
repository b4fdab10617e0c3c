//! The discrete Fourier transform, computed in float64 one row at a time.

use std::f64::consts::PI;

use super::number::Number;
use super::{Call, around};
use crate::error::Result;
use crate::graph::attributes::Dft;
use crate::graph::wrap_axis;
use crate::host::require_not_cancelled;
use crate::tensor::{DType, Tensor};

type Complex = [f64; 2];

fn times([a, b]: Complex, [c, d]: Complex) -> Complex {
    [a * c - b * d, a * d + b * c]
}

fn conjugate([re, im]: Complex) -> Complex {
    [re, -im]
}

/// Gives `exp(-iπ * numerator / denominator)`.
fn root_of_unity(numerator: u64, denominator: u64) -> Complex {
    let (sine, cosine) =
        libm::sincos(-PI * (numerator % (2 * denominator)) as f64 / denominator as f64);
    [cosine, sine]
}

fn zeros(count: usize) -> Result<Tensor> {
    Tensor::zeros(DType::F64, &[count, 2])
}

/// A forward transform of one length. One that is no power of two becomes a convolution, as
/// Bluestein showed.
struct Transform {
    twiddles: Tensor,
    /// The chirp, and the spectrum of its conjugate.
    chirp: Option<[Tensor; 2]>,
    work: Tensor,
}

impl Transform {
    fn new(length: usize) -> Result<Self> {
        // This is allocated first, so that an absurd length fails before it is doubled.
        let mut chirp = zeros(length)?;
        let size = if length.is_power_of_two() { length } else { (2 * length).next_power_of_two() };
        let mut twiddles = zeros(size / 2)?;
        (0..)
            .zip(twiddles.as_mut_slice())
            .for_each(|(index, slot)| *slot = root_of_unity(2 * index, size as u64));
        if size == length {
            return Ok(Transform { twiddles, chirp: None, work: chirp });
        }
        let mut spectrum = zeros(size)?;
        let filter = spectrum.as_mut_slice();
        for (index, slot) in chirp.as_mut_slice().iter_mut().enumerate() {
            *slot = root_of_unity((index as u64).pow(2), length as u64);
            filter[index] = conjugate(*slot);
            filter[(size - index) % size] = conjugate(*slot);
        }
        radix_two(filter, twiddles.as_slice());
        Ok(Transform { twiddles, chirp: Some([chirp, spectrum]), work: zeros(size)? })
    }

    fn apply(&mut self, sample: &dyn Fn(usize) -> Complex) -> &[Complex] {
        let work = self.work.as_mut_slice::<Complex>();
        let twiddles = self.twiddles.as_slice();
        let Some([chirp, spectrum]) = &self.chirp else {
            work.iter_mut().enumerate().for_each(|(index, slot)| *slot = sample(index));
            radix_two(work, twiddles);
            return work;
        };
        let chirp = chirp.as_slice::<Complex>();
        let scale = [1.0 / work.len() as f64, 0.0];
        work.fill([0.0; 2]);
        chirp
            .iter()
            .enumerate()
            .for_each(|(index, &factor)| work[index] = times(sample(index), factor));
        radix_two(work, twiddles);
        work.iter_mut()
            .zip(spectrum.as_slice())
            .for_each(|(slot, &factor)| *slot = conjugate(times(*slot, factor)));
        radix_two(work, twiddles);
        work.iter_mut()
            .zip(chirp)
            .for_each(|(slot, &factor)| *slot = times(times(conjugate(*slot), scale), factor));
        work
    }
}

fn radix_two(values: &mut [Complex], twiddles: &[Complex]) {
    let bits = values.len().ilog2();
    for index in 1..values.len() {
        let partner = index.reverse_bits() >> (usize::BITS - bits);
        if index < partner {
            values.swap(index, partner);
        }
    }
    for level in 0..bits {
        for block in values.chunks_mut(2 << level) {
            let (low, high) = block.split_at_mut(1 << level);
            for (index, (a, b)) in low.iter_mut().zip(high).enumerate() {
                let [re, im] = times(*b, twiddles[index << (bits - 1 - level)]);
                *b = [a[0] - re, a[1] - im];
                *a = [a[0] + re, a[1] + im];
            }
        }
    }
}

pub fn compute(call: &Call, dft: &Dft) -> Result<Tensor> {
    match call.input(0)?.dtype() {
        DType::F32 => transform_rows::<f32>(call, dft),
        _ => transform_rows::<f64>(call, dft),
    }
}

fn transform_rows<T: Number>(call: &Call, dft: &Dft) -> Result<Tensor> {
    let x = call.input(0)?.cast(T::DTYPE)?;
    let dims = call.dims(0)?;
    let axis = wrap_axis(call.optional_ints(2).map_or(-2, |axis| axis[0]), x.rank())?;
    let last = x.rank() - 1;
    let (outer, given, inner) = around(&x.dims()[..last], axis);
    let kept = dims[axis];
    // A real number has one part, and a complex number has two.
    let [parts_in, parts_out] = [x.dims()[last], dims[last]];
    let length = call
        .optional_ints(1)
        .map_or(if parts_out == 1 { kept } else { given }, |length| length[0] as usize);
    let mut transform = Transform::new(length)?;
    let mut result = Tensor::zeros(T::DTYPE, &dims)?;
    let source = x.as_slice::<T>();
    let target = result.as_mut_slice::<T>();
    // The inverse is the forward transform between two conjugations.
    let (sign, scale) = if dft.inverse { (-1.0, 1.0 / length as f64) } else { (1.0, 1.0) };
    for (row, lane) in (0..outer).flat_map(|row| (0..inner).map(move |lane| (row, lane))) {
        require_not_cancelled()?;
        let spectrum = transform.apply(&|index| {
            // The spectrum of a real signal has its first half mirrored in its second.
            let is_mirrored = parts_out == 1 && index > length / 2;
            let (index, sign) = if is_mirrored { (length - index, -sign) } else { (index, sign) };
            if index >= given {
                return [0.0; 2];
            }
            let at = ((row * given + index) * inner + lane) * parts_in;
            [source[at].as_f64(), if parts_in == 2 { sign * source[at + 1].as_f64() } else { 0.0 }]
        });
        for (index, [re, im]) in spectrum[..kept].iter().enumerate() {
            let at = ((row * kept + index) * inner + lane) * parts_out;
            target[at] = T::from_f64(re * scale);
            if parts_out == 2 {
                target[at + 1] = T::from_f64(im * sign * scale);
            }
        }
    }
    Ok(result)
}
