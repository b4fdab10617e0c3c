//! The operators through which torchao's quantised tensors compute.

use super::qparams::Extremes;
use crate::lower::affine::{Affine, Limits, block_counts, limits_of};
use crate::lower::promote::promote_dtypes;
use crate::lower::rules::prelude::*;
use crate::lower::value::Subgraph;

fn limits(dtype: DType, quant_min: Option<f64>, quant_max: Option<f64>) -> Limits {
    let [least, most] = limits_of(dtype);
    [quant_min.unwrap_or(least), quant_max.unwrap_or(most)]
}

fn check_block(x: Val, block: &[Dim]) -> Result<()> {
    let fits = block.len() as i64 == x.rank() && block.iter().all(|size| *size != 0);
    ensure!(fits, InvalidInput, "a block of {block:?} does not suit the shape {:?}", x.shape());
    Ok(())
}

rules!(
    /// A tensor subclass is a function from the name of an attribute to its value.
    #[lowers("export::access_subclass_inner_tensor")]
    fn inner_tensor(subclass: Subgraph, name: Value) -> Result<Option<Value>> {
        Ok(subclass(vec![name])?.pop())
    }

    #[lowers("torchao::quantize_affine")]
    fn quantize(
        x: AsIs,
        block_size: Vec<Dim>,
        scale: AsIs,
        zero_point: Option<AsIs>,
        output_dtype: DType,
        quant_min: Option<f64>,
        quant_max: Option<f64>,
    ) -> Result<Val> {
        check_block(x, &block_size)?;
        let affine = Affine::per_block(x, scale, zero_point, &block_size);
        let limits = limits(output_dtype, quant_min, quant_max);
        let precision = promote_dtypes(x.dtype(), scale.dtype());
        Ok(affine.quantize(x, precision, limits, output_dtype))
    }

    #[lowers("torchao::dequantize_affine")]
    fn dequantize(
        x: AsIs,
        block_size: Vec<Dim>,
        scale: AsIs,
        zero_point: Option<AsIs>,
        _input_dtype: Value,
        quant_min: Option<f64>,
        quant_max: Option<f64>,
        output_dtype: DType,
    ) -> Result<Val> {
        check_block(x, &block_size)?;
        let affine = Affine::per_block(x, scale, zero_point, &block_size);
        Ok(affine.dequantize(x, limits(x.dtype(), quant_min, quant_max), output_dtype))
    }

    #[lowers("torchao::choose_qparams_affine")]
    fn choose(
        x: AsIs,
        mapping_type: Text,
        block_size: Vec<Dim>,
        target_dtype: DType,
        quant_min: Option<f64>,
        quant_max: Option<f64>,
        eps: Option<f64>,
        scale_dtype: Option<DType>,
        zero_point_dtype: Option<DType>,
        keepdim: bool,
    ) -> Result<(Val, Val)> {
        check_block(x, &block_size)?;
        let counts = block_counts(x, &block_size);
        let mut shape = Vec::new();
        let mut axes = Vec::new();
        for (&count, &size) in counts.iter().zip(&block_size) {
            shape.extend((size == 1 || count != 1).then_some(count));
            axes.extend((size != 1).then_some(shape.len() as i64));
            shape.extend((size != 1).then_some(size));
        }
        // PyTorch takes no axes to mean all.
        ensure!(!axes.is_empty(), Unsupported, "blocks of one element are not supported");
        let extremes = Extremes::of(x.reshape(&shape), &axes, false);
        let limits @ [least, most] = limits(target_dtype, quant_min, quant_max);
        let scale = match &*mapping_type {
            "ASYMMETRIC" => extremes.asymmetric_scale(limits),
            "SYMMETRIC" => extremes.symmetric_scale(limits),
            "SYMMETRIC_NO_CLIPPING_ERR" => {
                extremes.rounded((extremes.low / least).maximum(extremes.high / most))
            }
            other => bail!(Unsupported, "the mapping {other} is not supported"),
        };
        let least_normal = if x.dtype() == DType::F16 { 2f32.powi(-14) } else { f32::MIN_POSITIVE };
        let scale = extremes.rounded(scale.maximum(eps.unwrap_or(least_normal.into())));
        let (zero, zero_type) = match &*mapping_type {
            "ASYMMETRIC" => (extremes.zero_point(scale, limits, x.dtype()), DType::I32),
            _ => (scale.full_like(((least + most + 1.0) / 2.0).trunc()), x.dtype()),
        };
        let finished = |x: Val, dtype| if keepdim { x.reshape(&counts) } else { x }.cast(dtype);
        Ok((
            finished(scale, scale_dtype.unwrap_or(x.dtype())),
            finished(zero, zero_point_dtype.unwrap_or(zero_type)),
        ))
    }
);
