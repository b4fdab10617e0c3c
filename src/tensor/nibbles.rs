//! A weight in four bits, with a scale and a zero point for each block of 32 along one axis.

use super::{Constant, DType, Tensor};
use crate::buffer::with_room;
use crate::error::Result;
use crate::host::Host;
use crate::kernels::{NIBBLE_BLOCK, fit_nibbles, round_to_nibbles};

pub struct Nibbles {
    /// These have the weight's shape, with the number of blocks in the place of that axis.
    pub scales: Tensor,
    pub zero_points: Tensor,
    /// This is the size of that axis, and the number of elements at each of its indices.
    length: usize,
    inner: usize,
}

impl Nibbles {
    /// Reads a weight whose values are all finite, with one row of blocks in memory at a time.
    pub async fn fit(host: &Host, weight: &Constant, axis: usize) -> Result<Nibbles> {
        let mut dims = weight.dims().to_vec();
        let length = dims[axis];
        let inner: usize = dims[axis + 1..].iter().product();
        dims[axis] = length.div_ceil(NIBBLE_BLOCK);
        let mut scales = Tensor::zeros(DType::F32, &dims)?;
        let mut zero_points = Tensor::zeros(DType::U4, &dims)?;
        let mut grids = scales.as_mut_slice().iter_mut().zip(zero_points.as_mut_slice());
        let mut pending: Vec<f32> = with_room(NIBBLE_BLOCK.saturating_mul(inner))?;
        let mut start = 0;
        let take = async |piece: Tensor| {
            let values = piece.to_f32s();
            let mut rest = &values[..];
            while !rest.is_empty() {
                let count = NIBBLE_BLOCK.min(length - start);
                let missing = (count * inner - pending.len()).min(rest.len());
                pending.extend_from_slice(&rest[..missing]);
                rest = &rest[missing..];
                if pending.len() < count * inner {
                    return;
                }
                for (place, (scale, zero_point)) in (0..inner).zip(&mut grids) {
                    let mut block = [0.0; NIBBLE_BLOCK];
                    (0..count).for_each(|index| block[index] = pending[index * inner + place]);
                    (*scale, *zero_point) = fit_nibbles(&block);
                }
                pending.clear();
                start = (start + count) % length;
            }
        };
        weight.stream(host, take).await?;
        Ok(Nibbles { scales, zero_points, length, inner })
    }

    /// `piece` starts at element `first` of the weight.
    pub(super) fn levels(&self, piece: &Tensor, first: u64) -> Result<Tensor> {
        let &Nibbles { length, inner, .. } = self;
        let values = piece.to_f32s();
        let mut levels = Tensor::zeros(DType::U4, piece.dims())?;
        let mut done = 0;
        while done < values.len() {
            let row = (first + done as u64) / inner as u64;
            let place = ((first + done as u64) % inner as u64) as usize;
            let [outer, index] = [row / length as u64, row % length as u64].map(|own| own as usize);
            let block = outer * length.div_ceil(NIBBLE_BLOCK) + index / NIBBLE_BLOCK;
            // A run has one grid along the last axis, and one for each element along any other.
            let (grids, run) = match inner {
                1 => (1, (NIBBLE_BLOCK - index % NIBBLE_BLOCK).min(length - index)),
                _ => (inner - place, inner - place),
            };
            let grids = block * inner + place..block * inner + place + grids;
            let own = done..values.len().min(done + run);
            done = own.end;
            round_to_nibbles(
                &values[own.clone()],
                &self.scales.as_slice()[grids.clone()],
                &self.zero_points.bytes()[grids],
                &mut levels.as_mut_slice()[own],
            );
        }
        Ok(levels)
    }
}
