use super::{Query, same_size};
use crate::error::{Result, bail, ensure};
use crate::graph::attributes::{AspectRatioPolicy, CoordinateTransformation, Resize};
use crate::graph::{Dim, Fact, ResampleOp, wrap_axes};
use crate::tensor::Tensor;

/// A scale that is a multiple of one over this gives a size that `Dim` can state.
const SCALE_STEPS: i64 = 256;

pub fn infer(query: &mut Query, op: &ResampleOp) -> Result<Fact> {
    let x = query.input(0)?;
    let ResampleOp::Resize(resize) = op else {
        let grid = query.input_of_rank(1, 3)?;
        ensure!(
            grid.rank() == x.rank() && grid.dtype.is_float(),
            InvalidInput,
            "the grid does not suit the input"
        );
        same_size(grid.shape[x.rank() - 1], (x.rank() as i64 - 2).into())?;
        // A point reads up to four elements along each axis, in all combinations.
        ensure!(x.rank() <= 8, Limit, "a grid may have at most 6 spatial axes");
        let batch = same_size(x.shape[0], grid.shape[0])?;
        return Ok(x.with_shape([&[batch, x.shape[1]], &grid.shape[1..x.rank() - 1]].concat()));
    };
    let given = |position| query.optional(position).filter(|fact| fact.len() != 0);
    let region = given(1);
    let scales = given(2);
    let sizes = given(3);
    ensure!(scales.is_some() != sizes.is_some(), InvalidInput, "it needs either scales or sizes");
    let count = named_axes(resize, x.rank())?.len();
    if resize.coordinate_transformation_mode == CoordinateTransformation::TfCropAndResize {
        same_size(region.map_or(0.into(), Fact::len), (2 * count as i64).into())?;
    }
    let sizes = if sizes.is_some() { query.elements(3)? } else { Vec::new() };
    let scales = match scales {
        Some(scales) => same_size(scales.len(), (count as i64).into())
            .map(|_| scales.tensor().map(Tensor::to_f64s))?,
        None => Some(Vec::new()),
    };
    let mut shape = x.shape.clone();
    match scales {
        Some(scales) => {
            for ResizedAxis { axis, size, .. } in resized_axes(resize, &x.shape, &scales, &sizes)? {
                shape[axis] = size.unwrap_or_else(|| query.symbols.size());
            }
        }
        None => named_axes(resize, x.rank())?
            .into_iter()
            .for_each(|axis| shape[axis] = query.symbols.size()),
    }
    Ok(x.with_shape(shape))
}

fn named_axes(resize: &Resize, rank: usize) -> Result<Vec<usize>> {
    if resize.axes.is_empty() { Ok((0..rank).collect()) } else { wrap_axes(&resize.axes, rank) }
}

pub struct ResizedAxis {
    pub axis: usize,
    /// `None` if only a run can tell.
    pub size: Option<Dim>,
    /// `None` if it is the ratio of the sizes.
    pub scale: Option<f64>,
}

/// What Resize does to each axis that it names. One of `scales` and `sizes` is empty.
pub fn resized_axes(
    resize: &Resize,
    shape: &[Dim],
    scales: &[f64],
    sizes: &[Dim],
) -> Result<Vec<ResizedAxis>> {
    let axes = named_axes(resize, shape.len())?;
    ensure!(
        scales.len() + sizes.len() == axes.len(),
        InvalidInput,
        "it needs one scale or size per axis"
    );
    if let Some(scale) = scales.iter().find(|scale| !(scale.is_finite() && **scale > 0.0)) {
        bail!(InvalidInput, "a scale must be positive, not {scale}");
    }
    let ratio =
        |(&axis, size): (&usize, &Dim)| Some(size.fixed()? as f64 / shape[axis].fixed()? as f64);
    let policy = resize.keep_aspect_ratio_policy;
    let ratios: Option<Vec<f64>> = axes.iter().zip(sizes).map(ratio).collect();
    let common = ratios.and_then(|all| {
        all.into_iter().reduce(if policy == AspectRatioPolicy::NotLarger {
            f64::min
        } else {
            f64::max
        })
    });
    let resized = |(position, &axis): (usize, &usize)| {
        let (size, scale) = match scales.get(position) {
            Some(&scale) => (scaled(shape[axis], scale), Some(scale)),
            None if policy == AspectRatioPolicy::Stretch => (Some(sizes[position]), None),
            None => {
                let size = common
                    .zip(shape[axis].fixed())
                    .map(|(scale, size)| (scale * size as f64 + 0.5) as i64);
                (size.map(Dim::Fixed), common)
            }
        };
        ResizedAxis { axis, size, scale }
    };
    Ok(axes.iter().enumerate().map(resized).collect())
}

fn scaled(size: Dim, scale: f64) -> Option<Dim> {
    let steps = scale * SCALE_STEPS as f64;
    match size.fixed() {
        _ if scale.fract() == 0.0 => Some(size * scale as i64),
        _ if steps.fract() == 0.0 => Some((size * steps as i64).floor_div(SCALE_STEPS)),
        // In float32, as onnxruntime does, so that 10 times 0.7 is 7.
        size => size.map(|size| Dim::Fixed((size as f32 * scale as f32) as i64)),
    }
}
