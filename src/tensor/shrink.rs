//! The changes that are made to a weight's values on their way: by channel, and to a smaller type.

use std::rc::Rc;

use super::{DType, Nibbles, Tensor};
use crate::error::Result;

/// The indices of one axis of a row-major tensor.
#[derive(Clone, Copy)]
pub struct Channels {
    pub count: usize,
    /// How many neighbouring elements belong to one.
    pub run: u64,
}

impl Channels {
    /// The tensor must not be empty.
    pub fn along(dims: &[usize], axis: usize) -> Channels {
        Channels { count: dims[axis], run: super::byte_size(DType::U8, &dims[axis + 1..]) }
    }

    /// Shows `visit` each run with its channel. `values` start at element `first` of the tensor.
    pub fn for_each_run(
        self,
        mut values: &mut [f32],
        first: u64,
        mut visit: impl FnMut(&mut [f32], usize),
    ) {
        let mut channel = (first / self.run % self.count as u64) as usize;
        let mut left = self.run - first % self.run;
        while !values.is_empty() {
            let (run, rest) = values.split_at_mut(left.min(values.len() as u64) as usize);
            visit(run, channel);
            (values, left, channel) =
                (rest, self.run, if channel + 1 == self.count { 0 } else { channel + 1 });
        }
    }

    /// Multiplies each channel by its factor, in float32.
    pub fn scale(self, piece: Tensor, first: u64, factors: &[f32]) -> Result<Tensor> {
        let mut wide = if piece.dtype() == DType::F32 { piece } else { piece.cast(DType::F32)? };
        self.for_each_run(wide.as_mut_slice(), first, |run, channel| {
            run.iter_mut().for_each(|value| *value *= factors[channel]);
        });
        Ok(wide)
    }
}

/// A smaller form of a float weight.
#[derive(Clone)]
pub enum Shrinking {
    Half,
    /// Whole steps, of which so many make 1 in each channel.
    Steps(Channels, Rc<[f32]>),
    Levels(Rc<Rounding>),
    Nibbles(Rc<Nibbles>),
}

/// How PyTorch quantises a weight. Each channel has the inverse of a scale, and a zero point.
pub struct Rounding {
    pub channels: Channels,
    pub inverses: Vec<f64>,
    pub zeros: Vec<f64>,
    /// The least and the greatest level.
    pub limits: [f64; 2],
    /// Whether the steps are computed in float64, and not in float32.
    pub is_double: bool,
    pub dtype: DType,
}

impl Rounding {
    fn apply(&self, piece: Tensor, first: u64) -> Result<Tensor> {
        let mut levels = piece.cast(DType::F32)?.copied_as(DType::F32)?;
        self.channels.for_each_run(levels.as_mut_slice(), first, |run, channel| {
            for value in run {
                let steps = f64::from(*value) * self.inverses[channel];
                let steps = if self.is_double { steps } else { f64::from(steps as f32) };
                let level = steps.round_ties_even() + self.zeros[channel];
                *value = level.max(self.limits[0]).min(self.limits[1]) as f32;
            }
        });
        levels.cast(self.dtype)
    }
}

impl Shrinking {
    pub fn dtype(&self) -> DType {
        match self {
            Shrinking::Half => DType::F16,
            Shrinking::Steps(..) => DType::I8,
            Shrinking::Levels(rounding) => rounding.dtype,
            Shrinking::Nibbles(_) => DType::U4,
        }
    }

    /// `piece` starts at element `first` of the weight.
    pub fn apply(&self, piece: Tensor, first: u64) -> Result<Tensor> {
        let (channels, factors) = match self {
            Shrinking::Half => return piece.cast(DType::F16),
            Shrinking::Levels(rounding) => return rounding.apply(piece, first),
            Shrinking::Nibbles(nibbles) => return nibbles.levels(&piece, first),
            Shrinking::Steps(channels, factors) => (channels, factors),
        };
        let mut steps = Tensor::zeros(DType::I8, piece.dims())?;
        let exact = channels.scale(piece, first, factors)?;
        let pairs = steps.as_mut_slice::<i8>().iter_mut().zip(exact.as_slice::<f32>());
        pairs.for_each(|(step, exact)| *step = exact.round_ties_even() as i8);
        Ok(steps)
    }
}
