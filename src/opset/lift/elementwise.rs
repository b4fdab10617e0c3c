//! Arithmetic, activations, casts and random numbers.

use super::{Defined, Foreign, wide};
use crate::build::{Operand, Val, emit};
use crate::error::{Result, bail, ensure};
use crate::graph::{Attr, Attrs, Dim, Op, attrs};
use crate::tensor::DType;

pub fn define(node: &Foreign) -> Defined {
    let x = node.input(0);
    let number = |name, default| node.float(name, default);
    let in_wide = |formula: &dyn Fn(Val) -> Val| formula(wide(x)).cast(x.dtype());
    let total =
        || node.inputs.iter().flatten().copied().reduce(|sum, term| sum + term).unwrap_or(x);
    let swish = |x: Val| x * (x * number("alpha", 1.0)).sigmoid();
    Ok(Some(vec![match node.name {
        "Sum" => total(),
        "Mean" => total() / node.inputs.len() as i64,
        "CastLike" => x.cast(node.input(1).dtype()),
        "BitCast" => bit_cast(x, node.dtype("to", x.dtype())?)?,
        "Log1p" => in_wide(&Val::log1p),
        "Expm1" => in_wide(&Val::expm1),
        "Softsign" => in_wide(&|x| x / (x.abs() + 1.0)),
        "ThresholdedRelu" => x.greater(number("alpha", 1.0)).choose(x, 0),
        "Shrink" => {
            let real = x.cast(if x.dtype().is_float() { x.dtype() } else { DType::F64 });
            let bias = number("bias", 0.0);
            let limit = number("lambd", 0.5);
            real.less(-limit)
                .choose(real + bias, real.greater(limit).choose(real - bias, 0))
                .cast(x.dtype())
        }

        "SwiGLU" => in_wide(&|x| swish(x) * wide(node.input(1))),
        "GeGLU" => in_wide(&|x| emit(Op::Gelu, node.attrs.clone(), &[x]) * wide(node.input(1))),
        "Dropout" => return dropout(node).map(Some),
        "Bernoulli" => uniform(node, wide(x), DType::F64)
            .less(x.cast(DType::F64))
            .cast(node.dtype("dtype", x.dtype())?),
        "RandomNormal" => {
            random(node, Op::RandomNormalLike, node.only(&["mean", "scale", "seed"]))?
        }
        "RandomUniform" => {
            random(node, Op::RandomUniformLike, node.only(&["high", "low", "seed"]))?
        }
        "Multinomial" => {
            let bounds = node.ranked(0, 2..=2)?.cast(DType::F32).softmax(1).cumsum(1);
            let shape = [x.size(0), node.int("sample_size", 1).into()];
            let draws = uniform(node, Val::full(&shape, 0, DType::F32), DType::F32)
                * bounds.slice(1, -1, i64::MAX, 1);
            bounds
                .bisect(&shape, &|bound| bound.greater(draws))
                .minimum(x.size(1) - 1)
                .cast(node.dtype("dtype", DType::I32)?)
        }
        _ => return Ok(None),
    }]))
}

fn bit_cast(x: Val, to: DType) -> Result<Val> {
    ensure!(to.size() == x.dtype().size(), InvalidInput, "{} and {to} differ in width", x.dtype());
    Ok(match x.as_tensor() {
        Some(tensor) if to != DType::Bool => {
            Val::constant(tensor.reinterpreted(to, tensor.dims())?)
        }
        _ => x.reinterpret(to),
    })
}

fn uniform(node: &Foreign, like: Val, dtype: DType) -> Val {
    let attrs = node.only(&["seed"]).with("dtype", Attr::Int(dtype.onnx_code()));
    emit(Op::RandomUniformLike, attrs, &[like])
}

fn random(node: &Foreign, op: Op, attrs: Attrs) -> Result<Val> {
    let shape: Vec<Dim> = node.attrs.ints("shape").iter().map(|&size| size.into()).collect();
    Ok(emit(op, attrs, &[Val::full(&shape, 0, node.dtype("dtype", DType::F32)?)]))
}

fn dropout(node: &Foreign) -> Result<Vec<Val>> {
    let x = node.input(0);
    let mask_type = if node.opset < 10 { node.input(0).dtype() } else { DType::Bool };
    let Some(is_training) = node.optional(2).filter(|flag| flag.uniform_value() != Some(0.0))
    else {
        return Ok(vec![x, Val::full(&x.shape(), 1, mask_type)]);
    };
    let attrs = match node.attrs.optional_int("seed") {
        Some(seed @ ..0x100_0000) => attrs!(seed = seed as f64),
        Some(seed) => bail!(Unsupported, "the seed {seed} is too large. Use one below 2^24"),
        None => attrs!(),
    };
    let ratio =
        is_training.choose(node.optional(1).unwrap_or(0.5.to_val(DType::F64)).cast(DType::F64), 0);
    let keeps = emit(Op::RandomUniformLike, attrs, &[x.cast(DType::F64)]).greater_equal(ratio);
    Ok(vec![x * keeps.cast(x.dtype()) * (1.0 - ratio).reciprocal().cast(x.dtype()), keeps])
}
