//! Interpolation. Resize does it where it is sure to read the same elements as PyTorch, and tables
//! of taps elsewhere.

use std::f64::consts::PI;

use super::taps::{Taps, apply_all, column, spread_all};
use crate::build::cubic_weight;
use crate::lower::rules::prelude::*;

/// Up to this sum of the new height and width, PyTorch's nearest mode takes another kernel, which
/// has shortcuts.
const SMALL_IMAGE: i64 = 128;
/// Larger sizes are not searched for an index at which Resize and PyTorch differ.
const MAX_SEARCHED: i64 = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Nearest,
    NearestExact,
    Linear,
    Cubic,
    Lanczos,
}

#[derive(Clone, Copy)]
struct Method {
    mode: Mode,
    antialias: bool,
    aligns_corners: bool,
}

/// One axis.
#[derive(Clone, Copy)]
struct Line {
    from: Dim,
    to: Dim,
    /// The caller's scale, where it may differ from the ratio of the sizes.
    scale: Option<f64>,
}

impl Line {
    fn whole_factor(self) -> Option<i64> {
        self.to.exact_div(self.from)?.fixed().filter(|_| self.scale.is_none())
    }

    /// The scale for which Resize gives the new size and PyTorch's coordinates.
    fn resize_scale(self) -> Option<f64> {
        let Some(scale) = self.scale else {
            return self.whole_factor().map(|factor| factor as f64);
        };
        let narrow = f64::from(scale as f32);
        let gives_size = match (self.from.fixed(), self.to.fixed()) {
            (Some(from), Some(to)) => {
                [from as f64 * narrow, f64::from(from as f32 * scale as f32)]
                    .iter()
                    .all(|&size| size as i64 == to)
                    && from != to
            }
            _ => is_dyadic(scale) && !(1.0..2.0).contains(&scale),
        };
        gives_size.then_some(narrow)
    }

    fn grows_by(self, factor: i64) -> Val {
        (self.to - self.from * factor).to_val(DType::I64).equal(0)
    }

    fn growth(self) -> Val {
        self.scale.map_or_else(
            || self.to.to_val(DType::F64) / self.from,
            |scale| scale.to_val(DType::F64),
        )
    }

    /// An element counts by how much of it a new one covers. Unless all axes shrink, only the first
    /// two count.
    fn area_taps(self, growth: Val, is_shrinking: Val) -> Taps {
        let numbers = column(self.to).cast(DType::F64);
        let step = 1.0 / growth;
        let starts = numbers * step;
        let offsets = Val::iota(step.ceil().item_as_size() + 1);
        let positions = starts.floor() + offsets.cast(DType::F64);
        let ends = (starts + step).minimum(self.from);
        let covered = (positions + 1.0).minimum(ends) - positions.maximum(starts);
        let by_area = covered.fill_where(covered.less_equal(1e-3), 0) / (ends - starts);
        let beyond = (numbers + 1.0 - (starts.floor() + 1.0) * growth).cast(DType::F32).relu();
        let second = (beyond - beyond.floor()).cast(DType::F64);
        let of_two = offsets.equal(0).choose(1.0 - second, offsets.equal(1).choose(second, 0));
        Taps {
            indices: positions.cast(DType::I64).minimum(self.from - 1),
            weights: Some(is_shrinking.choose(by_area, of_two)),
        }
    }
}

fn is_dyadic(scale: f64) -> bool {
    (scale * 256.0).fract() == 0.0
}

fn lines(from: &[Dim], to: &[Dim], scales: &[f64], aligns_corners: bool) -> Vec<Line> {
    let line = |(axis, (&from, &to)): (usize, (&Dim, &Dim))| {
        let is_ratio = |scale: f64| scale.fract() == 0.0 && from * scale as i64 == to;
        let scale = scales
            .get(axis)
            .copied()
            .filter(|&scale| scale > 0.0 && !aligns_corners && !is_ratio(scale));
        Line { from, to, scale }
    };
    from.iter().zip(to).enumerate().map(line).collect()
}

impl Method {
    fn new(name: &str, aligns_corners: bool) -> Method {
        let modes = [
            ("exact", Mode::NearestExact),
            ("nearest", Mode::Nearest),
            ("linear", Mode::Linear),
            ("cubic", Mode::Cubic),
        ];
        let mode =
            modes.iter().find(|mode| name.contains(mode.0)).map_or(Mode::Lanczos, |mode| mode.1);
        Method { mode, antialias: name.contains("_aa"), aligns_corners }
    }

    fn is_nearest(self) -> bool {
        matches!(self.mode, Mode::Nearest | Mode::NearestExact)
    }

    /// Whether Resize picks PyTorch's elements, be it computed in float32, in float64 or exactly.
    fn picks_alike(self, line: Line) -> bool {
        let (Some(from), Some(to @ ..=MAX_SEARCHED)) = (line.from.fixed(), line.to.fixed()) else {
            // Beyond this factor, PyTorch's rounded reciprocal starts to fall short of whole
            // numbers.
            return line.whole_factor().is_some_and(|factor| factor <= 40)
                || line.scale.is_some_and(|scale| [0.5, 0.25].contains(&scale));
        };
        let scale = line.scale.unwrap_or(to as f64 / from as f64);
        let step = line.scale.map_or(from as f32 / to as f32, |scale| (1.0 / scale) as f32);
        let has_shortcut = line.scale.is_some() && from.checked_mul(2) == Some(to);
        !has_shortcut
            && (0..to)
                .map(|index| index as f32 + if self.mode == Mode::Nearest { 0.0 } else { 0.5 })
                .all(|at| {
                    let ours = line.scale.map_or(scale, |scale| f64::from(scale as f32));
                    let exact = if line.scale.is_some() {
                        f64::from(at) / ours
                    } else {
                        f64::from(at) * from as f64 / to as f64
                    };
                    [(at / scale as f32) as i64, (f64::from(at) / ours) as i64, exact as i64]
                        == [(at * step) as i64; 3]
                })
    }

    fn resize(self, x: Val, lines: &[Line]) -> Option<Val> {
        if self.antialias
            || (self.is_nearest() && !lines.iter().all(|&line| self.picks_alike(line)))
        {
            return None;
        }
        let (mode, transformation) = match self.mode {
            Mode::Nearest => ("nearest", "asymmetric"),
            Mode::NearestExact => ("nearest", "half_pixel"),
            mode => (
                if mode == Mode::Cubic { "cubic" } else { "linear" },
                if self.aligns_corners { "align_corners" } else { "half_pixel" },
            ),
        };
        let rounding = match self.mode {
            Mode::Nearest => "floor",
            Mode::NearestExact => "round_prefer_ceil",
            _ => "round_prefer_floor",
        };
        let attrs = attrs!(
            mode = mode,
            coordinate_transformation_mode = transformation,
            nearest_mode = rounding
        );
        let shape: Vec<Dim> =
            x.sizes_before(2).into_iter().chain(lines.iter().map(|line| line.to)).collect();
        let scales: Option<Vec<f64>> = [Some(1.0); 2]
            .into_iter()
            .chain(lines.iter().map(|line| line.resize_scale()))
            .collect();
        let (scales, sizes) = match scales {
            Some(scales) => (Some(Val::numbers(&scales, DType::F32)), None),
            None if lines.iter().all(|line| line.scale.is_none()) => {
                (None, Some(Val::sizes(&shape)))
            }
            None => return None,
        };
        Some(
            emit_many(Op::Resize, attrs, &[Some(x), None, scales, sizes], 1)[0]
                .assume_shape(&shape),
        )
    }

    /// How far apart the new elements lie, in old ones.
    fn step(self, Line { from, to, scale }: Line, dtype: DType) -> Val {
        match scale {
            Some(scale) => (1.0 / scale).to_val(dtype),
            None if self.aligns_corners => {
                ((from - 1) * (to - 1).at_most(1)).to_val(dtype) / (to - 1).at_least(1)
            }
            None => from.to_val(dtype) / to,
        }
    }

    /// `has_shortcuts` is whether the scale is ignored for a size that stays, or in the nearest
    /// mode doubles.
    fn taps(self, line: Line, dtype: DType, has_shortcuts: Val) -> Taps {
        let dtype = if self.is_nearest() { DType::F32 } else { dtype };
        let numbers = column(line.to).cast(dtype);
        let mut step = self.step(line, dtype);
        let last = line.from - 1;
        if line.scale.is_some() {
            let is_ignored =
                has_shortcuts & (line.grows_by(1) | (line.grows_by(2) & self.is_nearest()));
            step = is_ignored.choose(self.step(Line { scale: None, ..line }, dtype), step);
        }
        let centres = (numbers + 0.5) * step;
        if self.is_nearest() {
            let at = if self.mode == Mode::Nearest { numbers * step } else { centres };
            return Taps { indices: at.cast(DType::I64).minimum(last), weights: None };
        }
        if self.antialias {
            return self.smoothing_taps(line, centres, step);
        }
        let at = if self.aligns_corners { numbers * step } else { centres - 0.5 };
        let offsets: &[f64] =
            if self.mode == Mode::Cubic { &[-1.0, 0.0, 1.0, 2.0] } else { &[0.0, 1.0] };
        let positions = at.floor() + Val::numbers(offsets, dtype);
        Taps {
            indices: positions.cast(DType::I64).clip(0, last),
            weights: Some(self.filter(positions - at)),
        }
    }

    fn filter(self, distance: Val) -> Val {
        let distance = distance.abs();
        match self.mode {
            Mode::Cubic => cubic_weight(distance, if self.antialias { -0.5 } else { -0.75 }),
            Mode::Lanczos => {
                let sinc = |x: Val| ((x * PI).sin() / (x * PI)).fill_where(x.equal(0), 1);
                (sinc(distance) * sinc(distance / 3.0)).fill_where(distance.greater_equal(3), 0)
            }
            _ => (1.0 - distance).relu(),
        }
    }

    /// The filter widens as the axis shrinks, and its weights inside the input add up to 1.
    fn smoothing_taps(self, line: Line, centres: Val, step: Val) -> Taps {
        let stretch = step.maximum(1);
        let reach = stretch
            * match self.mode {
                Mode::Linear => 1.0,
                Mode::Cubic => 2.0,
                _ => 3.0,
            };
        let first = (centres - reach + 0.5).cast(DType::I64).maximum(0);
        let positions = first + Val::iota(reach.ceil().item_as_size() * 2 + 1);
        let weights = self.filter((positions.cast(step.dtype()) - centres + 0.5) / stretch);
        let weights = weights.fill_where(positions.greater_equal(line.from), 0);
        let totals = weights.sum(&[1], true);
        Taps {
            indices: positions.minimum(line.from - 1),
            weights: Some(weights / totals.fill_where(totals.equal(0), 1)),
        }
    }
}

/// The scale of each axis, where 0 stands for none.
fn listed(spatial: usize, [scales, depth, height, width]: [Option<f64>; 4]) -> Vec<f64> {
    [depth, height, width.or(scales)]
        .iter()
        .skip(3usize.saturating_sub(spatial))
        .map(|scale| scale.unwrap_or(0.0))
        .collect()
}

fn scaled(size: Dim, scale: f64) -> Dim {
    match size {
        Dim::Symbolic(_) if is_dyadic(scale) => (size * (scale * 256.0) as i64).floor_div(256),
        _ => (size.to_val(DType::F64) * scale).item_as_size(),
    }
}

/// `stated` is empty where the scales give the sizes.
pub fn new_sizes(from: &[Dim], stated: Vec<Dim>, scales: &[f64]) -> Result<Vec<Dim>> {
    let to = if stated.is_empty() {
        from.iter().zip(scales).map(|(&size, &scale)| scaled(size, scale)).collect()
    } else {
        stated
    };
    ensure!(to.len() == from.len(), InvalidInput, "the sizes {to:?} do not suit {from:?}");
    Ok(to)
}

/// PyTorch resizes bytes with 16-bit weights that share one binary point, and rounds after each
/// axis.
fn apply_to_bytes(Taps { indices, weights }: Taps, x: Val, axis: i64) -> Val {
    let Some(weights) = weights else { return x };
    // Taps beyond a border read the same element, and are rounded as one.
    let is_same = indices.unsqueeze(2).equal(indices.unsqueeze(1));
    let is_first = is_same.cast(DType::I32).argmax(2, false).equal(indices.positions(1));
    let weights = is_first.choose(is_same.choose(weights.unsqueeze(1), 0).sum(&[2], false), 0);
    let units =
        Val::numbers(&(1..=22).map(|bits| f64::from(1 << bits)).collect::<Vec<_>>(), DType::F64);
    let unit = (units * weights.amax(&[0, 1], false) + 0.5)
        .less(1 << 15)
        .choose(units, 1)
        .amax(&[0], false);
    let rounded = ((weights * unit).abs() + 0.5).floor() * weights.sign() / unit;
    (Taps { indices, weights: Some(rounded) }.apply(x.cast(DType::F64), axis) + 0.5)
        .floor()
        .clip(0, 255)
        .cast(DType::U8)
}

rules!(
    #[lowers(
        "aten::upsample_nearest1d",
        "aten::upsample_nearest2d",
        "aten::upsample_nearest3d",
        "aten::_upsample_nearest_exact1d",
        "aten::_upsample_nearest_exact2d",
        "aten::_upsample_nearest_exact3d",
        "aten::upsample_linear1d",
        "aten::upsample_bilinear2d",
        "aten::upsample_trilinear3d",
        "aten::upsample_bicubic2d",
        "aten::_upsample_bilinear2d_aa",
        "aten::_upsample_bicubic2d_aa",
        "aten::_upsample_lanczos2d_aa"
    )]
    pub fn upsample(
        x: Val,
        output_size: Vec<Dim>,
        align_corners: bool,
        scale_factors: Option<Vec<f64>>,
        scales: Option<f64>,
        scales_d: Option<f64>,
        scales_h: Option<f64>,
        scales_w: Option<f64>,
        name: Called,
    ) -> Result<Val> {
        let method = Method::new(name, align_corners);
        let from = x.sizes_from(2);
        let has_bytes = !method.is_nearest() && x.dtype() == DType::U8 && from.len() == 2;
        ensure!(
            method.is_nearest() || has_bytes || x.dtype().is_float(),
            Unsupported,
            "interpolating {} is not supported. Convert it to float32 first",
            x.dtype()
        );
        let scales = scale_factors
            .unwrap_or_else(|| listed(from.len(), [scales, scales_d, scales_h, scales_w]));
        let to = new_sizes(&from, output_size, &scales)?;
        let lines = lines(&from, &to, &scales, method.aligns_corners);
        if has_bytes {
            let changed = lines.into_iter().rev().zip(1..).filter(|(line, _)| line.from != line.to);
            return Ok(changed.fold(x, |x, (line, back)| {
                apply_to_bytes(method.taps(line, DType::F64, false.to_val(DType::Bool)), x, -back)
            }));
        }
        if let Some(resized) = method.resize(x, &lines) {
            return Ok(resized);
        }
        let is_small = to
            .iter()
            .fold(Dim::Fixed(0), |sum, &size| sum + size)
            .to_val(DType::I64)
            .less_equal(SMALL_IMAGE)
            & (to.len() == 2);
        let has_shortcuts = if method.mode == Mode::Nearest {
            is_small
        } else {
            (method.mode == Mode::Linear || method.antialias).to_val(DType::Bool)
        };
        let wide = if method.is_nearest() { x } else { x.cast(x.dtype().widened()) };
        let changed =
            lines.into_iter().rev().zip(1..).filter(|(line, _)| line.whole_factor() != Some(1));
        Ok(changed
            .fold(wide, |x, (line, back)| {
                method.taps(line, x.dtype(), has_shortcuts).apply(x, -back)
            })
            .cast(x.dtype()))
    }

    /// OpenCV's `INTER_AREA`.
    #[lowers("aten::_upsample_inter_area2d")]
    fn resize_by_area(
        x: Val,
        output_size: Vec<Dim>,
        scale_factors: Option<Vec<f64>>,
        scales_h: Option<f64>,
        scales_w: Option<f64>,
    ) -> Result<Val> {
        ensure!(
            x.dtype().is_float(),
            Unsupported,
            "interpolating {} is not supported. Convert it to float32 first",
            x.dtype()
        );
        let from = x.sizes_from(2);
        let scales = scale_factors.unwrap_or_else(|| listed(2, [None, None, scales_h, scales_w]));
        let lines = lines(&from, &new_sizes(&from, output_size, &scales)?, &scales, false);
        let for_all = |holds: &dyn Fn(Line) -> Val| {
            lines.iter().fold(true.to_val(DType::Bool), |all, &line| all & holds(line))
        };
        let is_copy = for_all(&|line| line.grows_by(1));
        let growth = |line: Line| line.growth().fill_where(is_copy, 1);
        let is_shrinking = for_all(&|line| growth(line).less_equal(1));
        let taps: Vec<Taps> =
            lines.iter().map(|&line| line.area_taps(growth(line), is_shrinking)).collect();
        Ok(apply_all(x.cast(x.dtype().widened()), &taps).cast(x.dtype()))
    }

    #[lowers(
        "aten::upsample_nearest1d_backward",
        "aten::upsample_nearest2d_backward",
        "aten::upsample_nearest3d_backward",
        "aten::_upsample_nearest_exact1d_backward",
        "aten::_upsample_nearest_exact2d_backward",
        "aten::_upsample_nearest_exact3d_backward",
        "aten::upsample_linear1d_backward",
        "aten::upsample_bilinear2d_backward",
        "aten::upsample_trilinear3d_backward",
        "aten::upsample_bicubic2d_backward",
        "aten::_upsample_bilinear2d_aa_backward",
        "aten::_upsample_bicubic2d_aa_backward",
        "aten::_upsample_lanczos2d_aa_backward"
    )]
    #[with(Common)]
    fn upsample_backward(
        grad: Val,
        output_size: Vec<Dim>,
        input_size: Vec<Dim>,
        align_corners: bool,
        scales: Option<f64>,
        scales_d: Option<f64>,
        scales_h: Option<f64>,
        scales_w: Option<f64>,
        name: Called,
    ) -> Val {
        let method = Method::new(name, align_corners);
        let from = input_size.get(2..).unwrap_or_default();
        if method.mode == Mode::Cubic && !method.antialias && from == output_size {
            return grad;
        }
        let lines = lines(
            from,
            &output_size,
            &listed(from.len(), [scales, scales_d, scales_h, scales_w]),
            method.aligns_corners,
        );
        let has_shortcuts = (matches!(method.mode, Mode::Nearest | Mode::Linear)
            && !method.antialias)
            .to_val(DType::Bool);
        let taps: Vec<Taps> =
            lines.into_iter().map(|line| method.taps(line, grad.dtype(), has_shortcuts)).collect();
        spread_all(grad, &taps, &input_size)
    }
);
