//! Sums, products and counts over axes.

use crate::build::assumes_finite;
use crate::build::fold;
use crate::lower::rules::prelude::*;

/// Gives a result that lacks `axes` a size of 1 for each, if they are to be kept.
pub fn keeping(result: Val, axes: &[i64], keep: bool) -> Val {
    if keep { result.unsqueeze_axes(axes) } else { result }
}

/// Merges `axes` into one last axis.
pub fn merged_last(x: Val, axes: &[i64]) -> Val {
    let kept: Vec<i64> = x.all_axes().into_iter().filter(|axis| !axes.contains(axis)).collect();
    let shape: Vec<Dim> =
        kept.iter().map(|&axis| x.size(axis)).chain([x.count_over(axes)]).collect();
    x.permute(&[&kept, axes].concat()).reshape(&shape)
}

/// Multiplies numbers that are given as one real part, or as a real and an imaginary one.
pub fn multiply(a: &[Val], b: &[Val]) -> Vec<Val> {
    if let (&[re, im], &[other_re, other_im]) = (a, b) {
        let product = Complex { re, im } * Complex { re: other_re, im: other_im };
        return vec![product.re, product.im];
    }
    vec![a[0] * b[0]]
}

/// Applies `work` to the list of a tensor's one or two parts.
pub fn on_planes(x: Parts, work: &dyn Fn(&[Val]) -> Vec<Val>) -> Parts {
    let planes = work(&[x.re].into_iter().chain(x.im).collect::<Vec<_>>());
    Parts { re: planes[0], im: planes.get(1).copied() }
}

rules!(
    #[lowers("aten::sum")]
    #[with(Sum, Planar)]
    pub fn sum(x: Val, dim: Axes, keepdim: bool) -> Val {
        if x.dtype().is_float() || dim.is_empty() {
            return x.sum(&dim, keepdim);
        }
        // onnxruntime adds integers as doubles, so those that may be large are added in two halves.
        let wide = x.cast(DType::I64);
        let unit = 1i64 << 32;
        if wide
            .input_of(Op::Cast)
            .is_some_and(|source| !source.dtype().is_float() && source.dtype().size() < 8)
        {
            return wide.sum(&dim, keepdim).cast(x.dtype());
        }
        let high = wide / unit;
        (high.sum(&dim, keepdim) * unit + (wide - high * unit).sum(&dim, keepdim)).cast(x.dtype())
    }

    #[lowers("prims::sum")]
    #[with(Common, Planar)]
    fn sum_prim(x: Val, dims: Axes) -> Val {
        sum(x, dims, false)
    }

    #[lowers("aten::nansum")]
    #[with(Sum)]
    fn nansum(x: Val, dim: Axes, keepdim: bool) -> Val {
        sum(x.fill_where(x.is_nan(), 0), dim, keepdim)
    }

    /// Undoes broadcasting.
    #[lowers("aten::sum_to_size", "aten::_grad_sum_to_size")]
    #[with(Common, Planar)]
    pub fn sum_to_size(x: Val, size: Option<Vec<Dim>>) -> Val {
        let Some(size) = size else { return x };
        let added = x.rank() - size.len() as i64;
        let was_broadcast =
            |&axis: &i64| axis < added || (size[(axis - added) as usize] == 1 && x.size(axis) != 1);
        let axes: Vec<i64> = x.all_axes().into_iter().filter(was_broadcast).collect();
        let x = if x.dtype().is_float() || (axes.is_empty() && !size.is_empty()) {
            x
        } else {
            x.cast(DType::I64)
        };
        sum(x, axes, true).reshape(&size)
    }

    #[lowers("aten::mean")]
    #[with(Float, Planar)]
    pub fn mean(x: Val, dim: Axes, keepdim: bool) -> Val {
        // ONNX leaves the mean of nothing undefined, and PyTorch's is NaN.
        let count = x.count_over(&dim);
        if count.is_at_least(1) == Some(true) {
            x.mean(&dim, keepdim)
        } else {
            x.sum(&dim, keepdim) / count
        }
    }

    #[lowers("aten::nanmean")]
    #[with(Float)]
    fn nanmean(x: Val, dim: Axes, keepdim: bool) -> Val {
        nansum(x, dim.clone(), keepdim) / (!x.is_nan()).cast(x.dtype()).sum(&dim, keepdim)
    }

    /// onnxruntime multiplies integers as doubles, which neither wrap nor hold 64 bits.
    #[lowers("aten::prod")]
    #[with(Sum)]
    pub fn prod(x: Parts, dim: Axes, keepdim: bool) -> Parts {
        if x.im.is_none() && x.re.dtype().is_float() {
            return x.re.prod(&dim, keepdim).into();
        }
        on_planes(x.map(|part| merged_last(part, &dim)), &|planes| {
            fold(planes, -1, &[1.0, 0.0], &multiply)
        })
        .map(|part| keeping(part, &dim, keepdim))
    }

    #[lowers("prims::prod")]
    #[with(Common)]
    fn prod_prim(x: Parts, dims: Axes) -> Parts {
        prod(x, dims, false)
    }

    #[lowers("prims::xor_sum")]
    fn xor_sum(x: Val, dims: Axes) -> Val {
        fold(&[merged_last(x, &dims)], -1, &[0.0], &|a, b| vec![a[0] ^ b[0]])[0]
    }

    #[lowers("aten::hash_tensor")]
    fn hash_tensor(x: Val, dim: Axes, keepdim: bool) -> Val {
        let bits = x.cast(if x.dtype().is_float() { DType::F64 } else { DType::I64 }).bits();
        keeping(xor_sum(bits, dim.clone()), &dim, keepdim).cast(DType::U64)
    }

    /// Here an empty list of axes reduces nothing, and uint8 stays uint8.
    #[lowers("aten::any", "aten::all", "aten::_is_any_true", "aten::_is_all_true")]
    fn any_or_all(x: Parts, dim: Option<Vec<Axis>>, keepdim: bool, name: Called) -> Val {
        let axes = dim.filter(|_| x.re.rank() > 0).unwrap_or_else(|| x.re.all_axes());
        let result = if name.contains("any") {
            x.is_nonzero().any(&axes, keepdim)
        } else {
            x.is_nonzero().all(&axes, keepdim)
        };
        if x.re.dtype() == DType::U8 { result.cast(DType::U8) } else { result }
    }

    #[lowers("aten::count_nonzero")]
    pub fn count_nonzero(x: Parts, dim: Axes) -> Val {
        x.is_nonzero().cast(DType::I64).sum(&dim, false)
    }

    #[lowers("aten::logsumexp", "aten::special_logsumexp")]
    #[with(Float)]
    pub fn logsumexp(x: Val, dim: Axes, keepdim: bool) -> Val {
        let peak = x.amax(&dim, true);
        let is_infinite = peak.abs().equal(f64::INFINITY);
        let shift = if assumes_finite() { peak } else { peak.fill_where(is_infinite, 0.0) };
        let result = (x - shift).exp().sum(&dim, true).log() + shift;
        if keepdim { result } else { result.squeeze_axes(&dim) }
    }
);
