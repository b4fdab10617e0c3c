//! Convolutions.

use super::arguments::{batched, per_axis, wanted};
use super::norm::scale_channels;
use crate::lower::rules::prelude::*;

#[derive(Clone)]
struct Convolution {
    strides: Vec<i64>,
    /// Those before each axis, then those after.
    pads: Vec<i64>,
    dilations: Vec<i64>,
    groups: i64,
    /// Only a transposed convolution has it.
    output_padding: Option<Vec<i64>>,
}

impl Convolution {
    fn new(
        weight: Val,
        stride: &[i64],
        padding: &[i64],
        dilation: &[i64],
        groups: i64,
        extra: Option<&[i64]>,
    ) -> Self {
        let all = |values: &[i64]| per_axis(values, weight.rank() - 2);
        let pads = all(padding).repeat(2);
        let output_padding = extra.map(all);
        Convolution { strides: all(stride), pads, dilations: all(dilation), groups, output_padding }
    }

    fn apply(&self, x: Val, weight: Val, bias: Option<Val>) -> Val {
        let Convolution { strides, pads, dilations, groups, output_padding } = self.clone();
        // onnxruntime refuses an output padding as wide as the stride, which a dilation makes
        // possible.
        if let Some(extra) = output_padding
            .as_ref()
            .filter(|extra| extra.iter().zip(&strides).any(|(&a, &b)| a >= b.max(1)))
        {
            return batched(x, weight.rank() - 2, |x| {
                let full = self.uncut_transposed(x, weight);
                let sizes = full.sizes_from(2).into_iter().zip(extra.iter().zip(&pads));
                let sizes: Vec<Dim> =
                    sizes.map(|(size, (&extra, &pad))| size + extra - pad - pad).collect();
                scale_channels(self.cut(full, &sizes), None, bias)
            });
        }
        let attrs = attrs!(strides = strides, pads = pads, dilations = dilations, group = groups);
        let (op, attrs) = match output_padding {
            Some(extra) => (Op::ConvTranspose, attrs.with("output_padding", extra.into())),
            None => (Op::Conv, attrs),
        };
        batched(x, weight.rank() - 2, |x| {
            emit_many(op, attrs, &[Some(x), Some(weight), bias], 1)[0]
        })
    }

    fn apply_to_parts(&self, x: Parts, weight: Parts, bias: Option<Parts>) -> Parts {
        if x.im.is_none() {
            return self.apply(x.re, weight.re, bias.map(|bias| bias.re)).into();
        }
        let product =
            Complex::from(x).bilinear(weight.into(), |x, weight| self.apply(x, weight, None));
        bias.map_or(product, |bias| {
            product + bias.map(|part| part.align(1, weight.re.rank())).into()
        })
        .into()
    }

    fn input_gradient(&self, grad: Val, weight: Val, sizes: &[Dim]) -> Val {
        if self.output_padding.is_some() {
            return cut_to(
                Convolution { output_padding: None, ..self.clone() }.apply(grad, weight, None),
                sizes,
            );
        }
        self.cut(self.uncut_transposed(grad, weight), sizes)
    }

    fn uncut_transposed(&self, x: Val, weight: Val) -> Val {
        let (pads, output_padding) = (vec![0; self.pads.len()], Some(vec![0; self.strides.len()]));
        Convolution { pads, output_padding, ..self.clone() }.apply(x, weight, None)
    }

    /// Takes `sizes` from behind the padding. Zeros stand for the elements that no window reached.
    fn cut(&self, full: Val, sizes: &[Dim]) -> Val {
        (2..).zip(sizes.iter().zip(&self.pads)).fold(full, |full, (axis, (&size, &pad))| {
            full.pad_axis(axis, 0, (size + pad - full.size(axis)).at_least(0), 0)
                .narrow(axis, pad, size)
        })
    }

    /// Slides the gradient over the input, with the batch in the role of the channels.
    fn weight_gradient(&self, grad: Val, x: Val, kernel: &[Dim]) -> Val {
        let (image, filter) = if self.output_padding.is_some() { (grad, x) } else { (x, grad) };
        let grouped =
            image.unflatten(1, &[self.groups.into(), image.size(1).floor_div(self.groups)]);
        let Convolution { strides: dilations, dilations: strides, pads, groups, .. } = self.clone();
        let sliding = Convolution { strides, pads, dilations, groups, output_padding: None };
        cut_to(
            sliding.apply(grouped.swap_axes(0, 2).flatten(1, 2), filter.swap_axes(0, 1), None),
            kernel,
        )
        .swap_axes(0, 1)
    }
}

fn cut_to(x: Val, spatial: &[Dim]) -> Val {
    (2..).zip(spatial).fold(x, |x, (axis, &size)| x.narrow(axis, 0, size))
}

rules!(
    #[lowers(
        "aten::conv1d.default",
        "aten::conv2d.default",
        "aten::conv3d.default",
        "aten::convolution",
        "aten::_convolution",
        "aten::cudnn_convolution"
    )]
    #[with(Same)]
    fn conv(
        x: Parts,
        weight: Parts,
        bias: Option<Parts>,
        stride: Vec<i64>,
        padding: Vec<i64>,
        dilation: Vec<i64>,
        groups: i64,
        transposed: bool,
        output_padding: Option<Vec<i64>>,
        _benchmark: Value,
        _deterministic: Value,
        _allow_tf32: Value,
    ) -> Parts {
        let extra = output_padding.as_deref().filter(|_| transposed);
        Convolution::new(weight.re, &stride, &padding, &dilation, groups, extra)
            .apply_to_parts(x, weight, bias)
    }

    #[lowers(
        "aten::conv_transpose1d",
        "aten::conv_transpose2d",
        "aten::conv_transpose3d",
        "aten::cudnn_convolution_transpose"
    )]
    #[with(Same)]
    fn conv_transpose(
        x: Parts,
        weight: Parts,
        bias: Option<Parts>,
        stride: Vec<i64>,
        padding: Vec<i64>,
        output_padding: Vec<i64>,
        groups: i64,
        dilation: Vec<i64>,
        _benchmark: Value,
        _deterministic: Value,
        _allow_tf32: Value,
    ) -> Parts {
        Convolution::new(weight.re, &stride, &padding, &dilation, groups, Some(&output_padding))
            .apply_to_parts(x, weight, bias)
    }

    /// `optimize_for_inference` leaves these in a model on a GPU.
    #[lowers("aten::cudnn_convolution_relu", "aten::cudnn_convolution_add_relu")]
    #[with(Same)]
    fn conv_relu(
        x: Val,
        weight: Val,
        z: Option<Val>,
        alpha: Option<Scalar>,
        bias: Option<Val>,
        stride: Vec<i64>,
        padding: Vec<i64>,
        dilation: Vec<i64>,
        groups: i64,
    ) -> Val {
        let y = Convolution::new(weight, &stride, &padding, &dilation, groups, None)
            .apply(x, weight, bias);
        z.map_or(y, |z| y + alpha.map_or(z, |alpha| z * alpha)).relu()
    }

    #[lowers(
        "aten::conv1d.padding",
        "aten::conv2d.padding",
        "aten::conv3d.padding",
        "aten::_convolution_mode"
    )]
    #[with(Same)]
    fn conv_padded(
        x: Parts,
        weight: Parts,
        bias: Option<Parts>,
        stride: Vec<i64>,
        padding: Text,
        dilation: Vec<i64>,
        groups: i64,
    ) -> Result<Parts> {
        let mut convolution = Convolution::new(weight.re, &stride, &[0], &dilation, groups, None);
        if &*padding != "same" {
            ensure!(&*padding == "valid", Unsupported, "the padding {padding:?} is not supported");
            return Ok(convolution.apply_to_parts(x, weight, bias));
        }
        let totals = weight
            .re
            .sizes_from(2)
            .into_iter()
            .zip(&convolution.dilations)
            .map(|(size, &dilation)| (size - 1) * dilation);
        let widths: Vec<(Dim, Dim)> =
            totals.map(|total| (total.floor_div(2), total - total.floor_div(2))).collect();
        let pads = widths
            .iter()
            .map(|width| width.0.fixed())
            .chain(widths.iter().map(|width| width.1.fixed()));
        let Some(pads) = pads.collect() else {
            return Ok(convolution.apply_to_parts(
                x.map(|part| part.pad(&widths, "constant", None)),
                weight,
                bias,
            ));
        };
        convolution.pads = pads;
        Ok(convolution.apply_to_parts(x, weight, bias))
    }

    /// The axes are time, batch and channels.
    #[lowers("aten::conv_tbc")]
    #[with(Same)]
    fn conv_tbc(x: Val, weight: Val, bias: Val, pad: i64) -> Val {
        let convolution = Convolution::new(weight, &[1], &[pad], &[1], 1, None);
        convolution
            .apply(x.permute(&[1, 2, 0]), weight.permute(&[2, 1, 0]), Some(bias))
            .permute(&[2, 0, 1])
    }

    #[lowers("aten::convolution_backward")]
    #[with(Same)]
    fn convolution_backward(
        grad: Val,
        x: Val,
        weight: Val,
        _bias_sizes: Value,
        stride: Vec<i64>,
        padding: Vec<i64>,
        dilation: Vec<i64>,
        transposed: bool,
        output_padding: Vec<i64>,
        groups: i64,
        output_mask: Vec<bool>,
    ) -> Vec<Option<Val>> {
        let convolution = Convolution::new(
            weight,
            &stride,
            &padding,
            &dilation,
            groups,
            transposed.then_some(&output_padding),
        );
        let of_input = convolution.input_gradient(grad, weight, &x.sizes_from(2));
        let of_weight = convolution.weight_gradient(grad, x, &weight.sizes_from(2));
        wanted(&[of_input, of_weight, grad.sum(&grad.axes_except(1), false)], &output_mask)
    }
);
