//! The transforms of `torch.fft`, over any number of axes.

use crate::lower::rules::arrange::reorder::roll;
use crate::lower::rules::prelude::*;

/// Up to this length, a product with the basis beats the chirp transform that serves lengths other
/// than powers of two.
const MAX_BASIS_LENGTH: i64 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Transform {
    Forward,
    Inverse,
    /// Forward from a real signal, to the bins that are not mirror images along the last axis.
    ToHalf,
    /// The inverse of `ToHalf`.
    FromHalf,
}

/// What the plain sums are divided by. The order is that of ATen's codes.
#[derive(Clone, Copy, PartialEq)]
pub enum Divisor {
    One,
    RootOfLength,
    Length,
}

impl Divisor {
    fn from_code(code: Option<i64>) -> Result<Divisor> {
        Ok(match code.unwrap_or(0) {
            0 => Divisor::One,
            1 => Divisor::RootOfLength,
            2 => Divisor::Length,
            other => bail!(InvalidInput, "{other} is no normalization of a Fourier transform"),
        })
    }

    fn from_norm(norm: Option<&str>, is_inverse: bool) -> Result<Divisor> {
        Ok(match (norm.unwrap_or("backward"), is_inverse) {
            ("backward", false) | ("forward", true) => Divisor::One,
            ("backward", true) | ("forward", false) => Divisor::Length,
            ("ortho", _) => Divisor::RootOfLength,
            (other, _) => bail!(
                InvalidInput,
                "norm must be \"backward\", \"forward\" or \"ortho\", not {other:?}"
            ),
        })
    }
}

impl Transform {
    fn is_inverse(self) -> bool {
        matches!(self, Transform::Inverse | Transform::FromHalf)
    }

    /// One axis of a signal whose last axis holds its parts. An inverse is divided by the length,
    /// as in ONNX.
    fn along(self, x: Val, axis: i64, length: Dim) -> Val {
        let is_half = matches!(self, Transform::ToHalf | Transform::FromHalf);
        let is_power_of_two = length.fixed().is_some_and(|length| length.count_ones() == 1);
        if !is_power_of_two && length.fixed().is_some_and(|length| length <= MAX_BASIS_LENGTH) {
            return x.dft_by_basis(axis, length, self.is_inverse(), is_half);
        }
        if self == Transform::FromHalf {
            // ONNX has this transform from opset 20 only.
            let bins = x.narrow(axis, 0, x.size(axis).at_most(length.floor_div(2) + 1));
            let weighted = bins * bins.positions(axis).mirror_count(length).cast(x.dtype());
            return Transform::Inverse.along(weighted, axis, length).narrow(-1, 0, 1);
        }
        // In float32, onnxruntime's chirp transform is off by 0.5% at 16,001 points.
        let dtype = if is_power_of_two { x.dtype() } else { DType::F64 };
        // DFT could cut and pad, but at opset 20 onnxruntime then mistakes the shape of its result.
        let kept = x.size(axis).at_most(length);
        let signal = x.narrow(axis, 0, kept).pad_axis(axis, 0, length - kept, 0.0).cast(dtype);
        let inputs = [Some(signal), None, Some(axis.to_val(DType::I64))];
        emit_many(Op::DFT, attrs!(inverse = self.is_inverse(), onesided = is_half), &inputs, 1)[0]
            .cast(x.dtype())
    }

    /// Each axis comes with the length of the signal, to which it is cut or padded.
    pub fn apply(self, x: Parts, axes: &[(i64, Dim)], divisor: Divisor) -> Result<Parts> {
        ensure!(
            self != Transform::ToHalf || x.im.is_none(),
            InvalidInput,
            "a one-sided transform needs a real signal"
        );
        for (_, length) in axes {
            ensure!(
                length.is_at_least(1) != Some(false),
                InvalidInput,
                "a transform cannot have {length} points"
            );
        }
        let Some((&last, others)) = axes.split_last() else { return Ok(Complex::from(x).into()) };
        let whole = if self.is_inverse() { Transform::Inverse } else { Transform::Forward };
        let mut steps: Vec<_> = others.iter().map(|&axis| (whole, axis)).collect();
        // The real side of the whole transform is that of its one-sided step.
        steps.insert(if self == Transform::FromHalf { steps.len() } else { 0 }, (self, last));
        let start = if x.im.is_some() { x.interleaved() } else { x.re.unsqueeze(-1) };
        let result =
            steps.into_iter().fold(start, |x, (step, (axis, length))| step.along(x, axis, length));
        let length =
            || result.scalar(Dim::product(&axes.iter().map(|axis| axis.1).collect::<Vec<_>>()));
        let result = match (divisor, self.is_inverse()) {
            (Divisor::One, false) | (Divisor::Length, true) => result,
            (Divisor::One, true) => result * length(),
            (Divisor::RootOfLength, true) => result * length().sqrt(),
            (Divisor::RootOfLength, false) => result / length().sqrt(),
            (Divisor::Length, false) => result / length(),
        };
        Ok(if self == Transform::FromHalf {
            result.squeeze(-1).into()
        } else {
            Parts::from_interleaved(result, true)
        })
    }
}

rules!(
    #[lowers(
        "aten::fft_fft",
        "aten::fft_ifft",
        "aten::fft_rfft",
        "aten::fft_irfft",
        "aten::fft_hfft",
        "aten::fft_ihfft",
        "aten::fft_fft2",
        "aten::fft_ifft2",
        "aten::fft_rfft2",
        "aten::fft_irfft2",
        "aten::fft_hfft2",
        "aten::fft_ihfft2",
        "aten::fft_fftn",
        "aten::fft_ifftn",
        "aten::fft_rfftn",
        "aten::fft_irfftn",
        "aten::fft_hfftn",
        "aten::fft_ihfftn"
    )]
    #[with(Float)]
    fn fft(
        x: Parts,
        n: Option<Dim>,
        s: Option<Vec<Dim>>,
        dim: Option<Vec<Axis>>,
        norm: Option<Text>,
        name: Called,
    ) -> Result<Parts> {
        let rank = x.re.rank();
        let sizes = s.or(n.map(|n| vec![n]));
        let dims = dim.unwrap_or_else(|| {
            (sizes.as_ref().map_or(0, |sizes| rank - sizes.len() as i64)..rank).collect()
        });
        let sizes = sizes.unwrap_or_else(|| vec![Dim::Fixed(-1); dims.len()]);
        ensure!(
            sizes.len() == dims.len(),
            InvalidInput,
            "there must be one size for each transformed axis"
        );
        let family = name.trim_start_matches("fft_").trim_end_matches(['2', 'n']);
        let transform = match family {
            "fft" => Transform::Forward,
            "ifft" => Transform::Inverse,
            "rfft" | "ihfft" => Transform::ToHalf,
            _ => Transform::FromHalf,
        };
        let own_length = |axis| {
            let is_half = transform == Transform::FromHalf && dims.last() == Some(&axis);
            if is_half { (x.re.size(axis) - 1) * 2 } else { x.re.size(axis) }
        };
        let axes: Vec<_> = dims
            .iter()
            .zip(sizes)
            .map(|(&axis, size)| {
                (x.re.axis(axis), if size == -1 { own_length(axis) } else { size })
            })
            .collect();
        let divisor = Divisor::from_norm(norm.as_deref(), family.starts_with('i'))?;
        // Conjugating the complex side reverses the direction.
        let result =
            transform.apply(if family == "hfft" { x.conj() } else { x }, &axes, divisor)?;
        Ok(if family == "ihfft" { result.conj() } else { result })
    }

    #[lowers(
        "aten::_fft_c2c",
        "aten::_fft_r2c",
        "aten::_fft_c2r",
        "prims::fft_c2c",
        "prims::fft_r2c",
        "prims::fft_c2r"
    )]
    #[with(Float)]
    fn primitive(
        x: Parts,
        dim: Vec<Axis>,
        normalization: Option<i64>,
        forward: Option<bool>,
        onesided: bool,
        last_dim_size: Option<Dim>,
    ) -> Result<Parts> {
        let mut axes: Vec<_> = dim.into_iter().map(|axis| (axis, x.re.size(axis))).collect();
        let transform = match (last_dim_size, axes.last_mut()) {
            (Some(length), Some(last)) => {
                last.1 = length;
                Transform::FromHalf
            }
            _ if onesided => Transform::ToHalf,
            _ if forward == Some(false) => Transform::Inverse,
            _ => Transform::Forward,
        };
        transform.apply(x, &axes, Divisor::from_code(normalization)?)
    }

    #[lowers("aten::fft_fftshift", "aten::fft_ifftshift")]
    #[with(Planar)]
    fn shift(x: Val, dim: Axes, name: Called) -> Val {
        let direction = if name == "fft_fftshift" { 1 } else { -1 };
        if dim.is_empty() {
            x
        } else {
            roll(x, dim.iter().map(|&axis| x.size(axis).floor_div(2) * direction).collect(), dim)
        }
    }

    #[lowers("aten::fft_fftfreq", "aten::fft_rfftfreq")]
    fn frequencies(n: Dim, d: Scalar, dtype: Option<ScalarType>, name: Called) -> Parts {
        let half = n.floor_div(2);
        let dtype = dtype.unwrap_or(ScalarType::real(DType::F32));
        let cycles = if name == "fft_rfftfreq" {
            Val::iota(half + 1)
        } else {
            (Val::iota(n) + half).modulo(n) - half
        };
        let spacing = (d.to_val(DType::F64) * n).reciprocal();
        Parts::from(cycles.cast(dtype.dtype.widened()) * spacing.cast(dtype.dtype.widened()))
            .cast(dtype)
    }
);
