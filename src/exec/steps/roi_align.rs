//! Averaging RoiAlign of channels-last float32 images. Each bin is a weighted sum of whole pixels.

use crate::error::Result;
use crate::exec::choice::{Choice, Chooser};
use crate::exec::layout::{Arrangement, Layouts};
use crate::exec::order::channels_last;
use crate::exec::shapes::{Action, Shapes, count, tensor, values};
use crate::exec::step::Kernel;
use crate::graph::Node;
use crate::graph::attributes::{RoiAlign, RoiPooling};
use crate::host::require_not_cancelled;
use crate::kernels::{add_scaled, weighted_sum};
use crate::ops::Region;
use crate::tensor::DType;

const INPUT: usize = 0;
const REGIONS: usize = 1;
const IMAGE_INDICES: usize = 2;

/// With fewer channels, vectors would be mostly empty.
const LEAST_CHANNELS: i64 = 4;
/// The taps of a larger bin are summed in several passes, so that their lists stay short.
const TAPS_PER_PASS: usize = 1024;

struct AverageRoiAlign(RoiAlign);

pub fn choose(chooser: &Chooser, node: &Node, roi: &RoiAlign) -> Option<Choice> {
    let [x, regions] = [node.input(INPUT)?, node.input(REGIONS)?].map(|id| &chooser.graph[id]);
    let are_floats = x.dtype == DType::F32 && regions.dtype == DType::F32;
    let fills_vectors = x.shape[1].fixed().is_none_or(|channels| channels >= LEAST_CHANNELS);
    (are_floats && fills_vectors && roi.mode == RoiPooling::Average)
        .then(|| Choice::new(AverageRoiAlign(roi.clone()), &node.inputs))
}

impl Kernel for AverageRoiAlign {
    fn name(&self) -> Option<String> {
        Some("average RoiAlign".into())
    }

    fn arrange(&self, layouts: &Layouts) -> Arrangement {
        layouts.all_in(channels_last(4), 1)
    }

    fn prepare(&self, shapes: &Shapes) -> Result<Action> {
        let roi = self.0.clone();
        let dims = shapes.dims(INPUT)?.to_vec();
        let region_size = count(&shapes.result_dims(0)?[1..]);
        shapes.filling(move |operands, out: &mut [f32]| {
            let images = values(operands, INPUT)?;
            let corners = values::<f32>(operands, REGIONS)?.chunks(4);
            let indices = tensor(operands, IMAGE_INDICES)?.to_i64s();
            for ((out, corners), index) in out.chunks_mut(region_size).zip(corners).zip(indices) {
                let region = Region::new(&roi, &dims, corners, index)?;
                average(&region, &images[region.image * count(&dims[1..])..], &dims, out)?;
            }
            Ok(())
        })
    }
}

fn average(region: &Region<f32>, image: &[f32], dims: &[usize], out: &mut [f32]) -> Result<()> {
    let [channels, width] = [dims[1], dims[3]];
    if region.is_empty() {
        out.fill(0.0);
        return Ok(());
    }
    let share = 1.0 / region.samples_per_bin();
    let mut offsets = Vec::new();
    let mut weights = Vec::new();
    let mut partial = vec![0.0; channels];
    let mut pixels = out.chunks_mut(channels);
    for rows in region.rows.bins() {
        for (columns, out) in region.columns.bins().zip(&mut pixels) {
            for (pass, rows) in rows.chunks(TAPS_PER_PASS.div_ceil(columns.len())).enumerate() {
                require_not_cancelled()?;
                offsets.clear();
                weights.clear();
                for &(row, row_weight) in rows {
                    for &(column, column_weight) in columns {
                        offsets.push((row * width + column) * channels);
                        weights.push(row_weight * column_weight * share);
                    }
                }
                if pass == 0 {
                    weighted_sum(out, image, &offsets, &weights, 0.0);
                } else {
                    weighted_sum(&mut partial, image, &offsets, &weights, 0.0);
                    add_scaled(out, &partial, 1.0);
                }
            }
        }
    }
    Ok(())
}
