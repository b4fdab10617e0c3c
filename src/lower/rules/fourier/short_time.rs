//! The short-time Fourier transform and its inverse.

use super::transform::{Divisor, Transform};
use crate::build::fail;
use crate::lower::promote::promote_dtypes;
use crate::lower::rules::arrange::patch::unfold_backward;
use crate::lower::rules::nn::pad::pad_real;
use crate::lower::rules::prelude::*;

/// How a signal is cut into frames.
struct Framing {
    hop: Dim,
    /// The zeros before and behind the window, which centre it in a frame.
    margins: (Dim, Dim),
    /// As long as a frame.
    window: Parts,
}

impl Framing {
    fn new(
        x: Parts,
        n_fft: Dim,
        hop: Option<Dim>,
        width: Option<Dim>,
        window: Option<Tensor>,
    ) -> Result<Framing> {
        let hop = hop.unwrap_or(n_fft.floor_div(4));
        let width = width.unwrap_or(n_fft);
        ensure!(
            hop.is_at_least(1) != Some(false),
            InvalidInput,
            "hop_length must be positive, not {hop}"
        );
        ensure!(
            n_fft.is_at_least(width) != Some(false),
            InvalidInput,
            "win_length must not exceed n_fft"
        );
        let window = window
            .map_or_else(|| Val::full(&[width], 1.0, x.re.dtype()).into(), |window| window.parts());
        let before = (n_fft - width).floor_div(2);
        let margins = (before, n_fft - width - before);
        let dtype = promote_dtypes(x.re.dtype(), window.re.dtype());
        Ok(Framing {
            hop,
            margins,
            window: window.map(|part| part.cast(dtype).pad(&[margins], "constant", None)),
        })
    }

    fn tapered(&self, frames: Parts) -> Parts {
        let frames = frames.map(|part| part.cast(self.window.re.dtype()));
        match self.window.im {
            None => frames.map(|part| part * self.window.re),
            Some(_) => (Complex::from(frames) * self.window.into()).into(),
        }
    }
}

rules!(
    #[lowers("aten::stft")]
    #[with(Float)]
    fn stft(
        x: Parts,
        n_fft: Dim,
        hop_length: Option<Dim>,
        win_length: Option<Dim>,
        window: Option<Tensor>,
        center: bool,
        pad_mode: Option<Text>,
        normalized: bool,
        onesided: Option<bool>,
        return_complex: Option<bool>,
        align_to_window: bool,
    ) -> Result<Parts> {
        let framing = Framing::new(x, n_fft, hop_length, win_length, window)?;
        let (margins, mode) = match (center, align_to_window) {
            (true, _) => {
                ((n_fft.floor_div(2), n_fft.floor_div(2)), pad_mode.as_deref().unwrap_or("reflect"))
            }
            (false, true) => (framing.margins, "constant"),
            (false, false) => ((0.into(), 0.into()), "constant"),
        };
        let x =
            x.map(|part| pad_real(part, &[margins.0, margins.1], mode, None).unwrap_or_else(fail));
        let count = (x.re.size(-1) - n_fft).floor_div(framing.hop) + 1;
        let places = Val::iota(count).unsqueeze(1) * framing.hop + Val::iota(n_fft);
        let frames = framing.tapered(x.map(|part| part.gather(-1, places)));
        let transform = if onesided.unwrap_or(frames.im.is_none()) {
            Transform::ToHalf
        } else {
            Transform::Forward
        };
        let divisor = if normalized { Divisor::RootOfLength } else { Divisor::One };
        let bins =
            transform.apply(frames, &[(frames.re.axis(-1), n_fft)], divisor)?.map(Val::transposed);
        Ok(if return_complex.unwrap_or(frames.im.is_some()) {
            bins
        } else {
            bins.interleaved().into()
        })
    }

    /// The number of bins tells whether they are one-sided, and a real result depends on the first
    /// half alone.
    #[lowers("aten::istft")]
    #[with(Float)]
    fn istft(
        x: Parts,
        n_fft: Dim,
        hop_length: Option<Dim>,
        win_length: Option<Dim>,
        window: Option<Tensor>,
        center: bool,
        normalized: bool,
        _onesided: Value,
        length: Option<Dim>,
        return_complex: bool,
    ) -> Result<Parts> {
        let framing = Framing::new(x, n_fft, hop_length, win_length, window)?;
        let transform = if return_complex { Transform::Inverse } else { Transform::FromHalf };
        let divisor = if normalized { Divisor::RootOfLength } else { Divisor::Length };
        let frames = framing.tapered(transform.apply(
            x.map(Val::transposed),
            &[(x.re.axis(-1), n_fft)],
            divisor,
        )?);
        let count = x.re.size(-1);
        let total = n_fft + framing.hop * (count - 1);
        let start = if center { n_fft.floor_div(2) } else { 0.into() };
        let length = length.unwrap_or(total - start * 2);
        let kept = length.at_most(total - start);
        let overlap = |frames: Val| {
            unfold_backward(
                frames,
                [frames.sizes_before(-2), vec![total]].concat(),
                -1,
                n_fft,
                framing.hop,
            )
            .narrow(-1, start, kept)
        };
        let envelope =
            framing.tapered(framing.window).map(|part| overlap(part.expand(&[count, n_fft])));
        let signal: Parts = match envelope.im {
            None => frames.map(|part| overlap(part) / envelope.re),
            Some(_) => (Complex::from(frames.map(overlap)) / envelope.into()).into(),
        };
        Ok(signal.map(|part| part.pad_axis(-1, 0, length - kept, 0.0)))
    }
);
