//! Padding. A negative width crops.

use super::taps::{Taps, spread_all};
use crate::lower::rules::prelude::*;

/// PyTorch's list starts with the last axis. This one ends with it.
fn widths_of(x: Val, pad: &[Dim]) -> Result<Vec<(Dim, Dim)>> {
    let fits = pad.len().is_multiple_of(2) && pad.len() as i64 <= 2 * x.rank();
    ensure!(fits, InvalidInput, "the padding {pad:?} does not suit {} axes", x.rank());
    Ok(pad.chunks(2).rev().map(|pair| (pair[0], pair[1])).collect())
}

fn cropped(x: Val, widths: &[(Dim, Dim)]) -> Val {
    widths.iter().rev().zip(1..).fold(x, |x, (&(before, after), back)| {
        x.narrow(-back, -before.at_most(0), x.size(-back) + before.at_most(0) + after.at_most(0))
    })
}

fn positive(widths: &[(Dim, Dim)]) -> Vec<(Dim, Dim)> {
    widths.iter().map(|&(before, after)| (before.at_least(0), after.at_least(0))).collect()
}

/// `mode` is PyTorch's.
pub fn pad_real(x: Val, pad: &[Dim], mode: &str, value: Option<Val>) -> Result<Val> {
    let widths = widths_of(x, pad)?;
    let added = positive(&widths);
    let padded = match mode {
        "constant" => cropped(x, &widths).pad(
            &added,
            "constant",
            value.filter(|value| value.uniform_value() != Some(0.0)),
        ),
        // What is cropped at one end may still be mirrored at the other.
        "reflect" => cropped(x.pad(&added, "reflect", None), &widths),
        "replicate" => cropped(x.pad(&added, "edge", None), &widths),
        "circular" => {
            added.iter().rev().zip(1..).fold(cropped(x, &widths), |x, (&(before, after), back)| {
                Val::concat(
                    &[
                        x.narrow(-back, x.size(-back) - before, before),
                        x,
                        x.narrow(-back, 0, after),
                    ],
                    -back,
                )
            })
        }
        _ => bail!(Unsupported, "the padding mode {mode:?} is not supported"),
    };
    let mut shape = x.shape();
    shape
        .iter_mut()
        .rev()
        .zip(widths.iter().rev())
        .for_each(|(size, width)| *size = *size + width.0 + width.1);
    Ok(padded.assume_shape(&shape))
}

fn mode_in(name: &str) -> &'static str {
    match name.split('_').next() {
        Some("reflection") => "reflect",
        Some("replication") => "replicate",
        _ => "circular",
    }
}

rules!(
    #[lowers("aten::pad", "aten::constant_pad_nd")]
    #[with(First)]
    fn pad(x: Parts, pad: Vec<Dim>, mode: Option<Text>, value: Option<Parts>) -> Result<Parts> {
        let padded =
            |part, value| pad_real(part, &pad, mode.as_deref().unwrap_or("constant"), value);
        let im = x.im.map(|im| padded(im, value.and_then(|value| value.im))).transpose()?;
        Ok(Parts { re: padded(x.re, value.map(|value| value.re))?, im })
    }

    #[lowers("aten::_pad_enum")]
    #[with(First)]
    fn pad_by_code(x: Parts, widths: Vec<Dim>, mode: i64, value: Option<Parts>) -> Result<Parts> {
        let name = ["reflect", "replicate", "circular", "constant"]
            .get(mode as usize)
            .unwrap_or(&"unknown");
        pad(x, widths, Some((*name).into()), value)
    }

    #[lowers(
        "aten::reflection_pad1d",
        "aten::reflection_pad2d",
        "aten::reflection_pad3d",
        "aten::replication_pad1d",
        "aten::replication_pad2d",
        "aten::replication_pad3d",
        "aten::_pad_circular"
    )]
    #[with(Planar)]
    fn pad_from_itself(x: Val, padding: Vec<Dim>, name: Called) -> Result<Val> {
        pad_real(x, &padding, mode_in(name), None)
    }

    #[lowers(
        "aten::reflection_pad1d_backward",
        "aten::reflection_pad2d_backward",
        "aten::reflection_pad3d_backward",
        "aten::replication_pad1d_backward",
        "aten::replication_pad2d_backward",
        "aten::replication_pad3d_backward"
    )]
    #[with(Common, Planar)]
    fn pad_backward(grad: Val, x: Val, padding: Vec<Dim>, name: Called) -> Result<Val> {
        let sources = |(pair, size): (&[Dim], Dim)| {
            pad_real(Val::iota(size), pair, mode_in(name), None).map(Taps::picking)
        };
        let mut taps = padding
            .chunks(2)
            .zip(x.shape().into_iter().rev())
            .map(sources)
            .collect::<Result<Vec<_>>>()?;
        taps.reverse();
        Ok(spread_all(grad, &taps, &x.shape()))
    }
);
