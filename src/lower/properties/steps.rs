//! The pieces of a random program. None jumps on floats, as rounding or a comparison does, so small
//! errors stay small.

use std::f64::consts::SQRT_2;

use super::program::Generator;
use crate::error::Result;
use crate::graph::Dim;
use crate::lower::call::Argument;
use crate::lower::tensor::Tensor;
use crate::lower::value::Value;
use crate::tensor::DType;

/// `None` if the step does not suit its input.
type Outcome = Result<Option<Tensor>>;

pub const STEPS: &[fn(&mut Generator, &Tensor) -> Outcome] = &[
    convolution,
    linear,
    attention,
    layer_norm,
    activation,
    arithmetic,
    integers,
    cast,
    permute,
    reshape,
    slice,
    write,
    join,
    reduce,
    pool,
    pad,
    resize,
];

/// Large enough that a norm of nearly equal values does not magnify their rounding.
const EPSILON: f64 = 0.1;
const NONE: Option<Tensor> = None;

impl From<&Tensor> for Argument {
    fn from(x: &Tensor) -> Argument {
        Argument(Value::Tensor(x.clone()))
    }
}

impl From<Option<Tensor>> for Argument {
    fn from(x: Option<Tensor>) -> Argument {
        Argument(x.map_or(Value::None, Value::Tensor))
    }
}

impl From<Vec<i64>> for Argument {
    fn from(numbers: Vec<i64>) -> Argument {
        Argument(Value::List(numbers.into_iter().map(Value::int).collect()))
    }
}

macro_rules! call {
    ($random:ident, $operator:expr, $($argument:expr),*) => {{
        let operator = $operator;
        let arguments = vec![$(Argument::from($argument)),*];
        $random.call(operator, arguments)?
    }};
}

macro_rules! require {
    ($condition:expr) => {
        let holds: bool = $condition;
        if !holds {
            return Ok(None);
        }
    };
}

fn dtype(x: &Tensor) -> DType {
    x.scalar_type().dtype
}

fn rank(x: &Tensor) -> i64 {
    x.shape().len() as i64
}

/// 0 for a dynamic size.
fn size(x: &Tensor, axis: i64) -> i64 {
    x.shape()[axis.rem_euclid(rank(x)) as usize].fixed().unwrap_or(0)
}

/// Counted from either end.
fn any_axis(random: &mut Generator, x: &Tensor) -> i64 {
    random.below(2 * rank(x)) - rank(x)
}

/// A value of the same type and shape, which may be `x`.
fn alike(random: &mut Generator, x: &Tensor) -> Tensor {
    let mut all = random.values.clone();
    all.retain(|other| other.shape() == x.shape() && dtype(other) == dtype(x));
    all.push(x.clone());
    random.pick(&all)
}

/// What follows a product in a network. Now and then a value in between is kept for later steps.
fn epilogue(random: &mut Generator, mut x: Tensor) -> Outcome {
    for _ in 0..random.below(3) {
        let other = alike(random, &x);
        if random.below(5) == 0 {
            random.values.push(x.clone());
        }
        x = if random.flip() {
            call!(random, "add.Tensor", &x, &other)
        } else {
            activation(random, &x)?.unwrap()
        };
    }
    Ok(Some(x))
}

fn convolution(random: &mut Generator, x: &Tensor) -> Outcome {
    require!(dtype(x).is_float() && matches!(rank(x), 3 | 4) && size(x, 1) > 0);
    let (channels, each) = (size(x, 1), |value: i64| vec![value; rank(x) as usize - 2]);
    let groups = random.pick(&[1, 1, channels, 2 - channels % 2]);
    let kernel = random.pick(&[1, 3, 3, 5]);
    let stride = random.pick(&[1, 1, 2]);
    let dilation = random.pick(&[1, 1, 2]);
    let is_transposed = random.below(6) == 0;
    let outputs = random.pick(&[channels, channels, 2 * groups, 5 * groups]);
    let sizes = if is_transposed {
        vec![channels, outputs / groups]
    } else {
        vec![outputs, channels / groups]
    };
    let weight = random.weight(&[sizes, each(kernel)].concat(), dtype(x));
    let bias = random.flip().then(|| random.weight(&[outputs], dtype(x)));
    let strides = each(stride);
    let pads = each(kernel / 2 * dilation);
    let dilations = each(dilation);
    let mut y = call!(
        random,
        "convolution",
        x,
        &weight,
        bias,
        strides,
        pads,
        dilations,
        is_transposed,
        each(0),
        groups
    );
    if random.flip() {
        let [scale, shift, mean, variance] =
            [0.5, 0.0, 0.0, 1.5].map(|centre| random.constant(&[outputs], dtype(x), centre, 1.0));
        if random.below(5) == 0 {
            random.values.push(y.clone());
        }
        y = call!(
            random,
            "batch_norm",
            &y,
            &scale,
            &shift,
            &mean,
            &variance,
            false,
            0.1,
            EPSILON,
            false
        );
    }
    epilogue(random, y)
}

fn linear(random: &mut Generator, x: &Tensor) -> Outcome {
    require!(dtype(x).is_float() && size(x, -1) > 0);
    let outputs = random.pick(&[size(x, -1), size(x, -1), 1, 8, 13]);
    let weight = random.weight(&[outputs, size(x, -1)], dtype(x));
    let bias = random.flip().then(|| random.weight(&[outputs], dtype(x)));
    let y = call!(random, "linear", x, &weight, bias);
    epilogue(random, y)
}

fn attention(random: &mut Generator, x: &Tensor) -> Outcome {
    require!(dtype(x).is_float() && rank(x) >= 3);
    let other = alike(random, x);
    let value = alike(random, x);
    let query = call!(random, "tanh", x);
    let key = call!(random, "sin", &other);
    let mask =
        (size(x, -2) > 0 && random.flip()).then(|| random.weight(&[size(x, -2); 2], dtype(x)));
    if random.flip() {
        let is_causal = mask.is_none() && random.flip();
        return Ok(Some(call!(
            random,
            "scaled_dot_product_attention",
            &query,
            &key,
            &value,
            mask,
            0.0,
            is_causal
        )));
    }
    let key = call!(random, "transpose.int", &key, -1, -2);
    let scores = call!(random, "matmul", &query, &key);
    let mut scores = call!(random, random.pick(&["mul.Scalar", "div.Scalar"]), &scores, 0.7);
    if let Some(mask) = mask {
        scores = call!(random, "add.Tensor", &scores, &mask);
    }
    let weights = call!(random, "softmax.int", &scores, random.pick(&[-1, -1, -2]));
    Ok(Some(call!(random, "matmul", &weights, &value)))
}

fn layer_norm(random: &mut Generator, x: &Tensor) -> Outcome {
    let axis = random.pick(&[-1, -1, 1 % rank(x)]);
    require!(dtype(x).is_float() && size(x, axis) > 0);
    let sizes = [vec![size(x, axis)], vec![1; (-1 - axis).rem_euclid(rank(x)) as usize]].concat();
    let scale = random.weight(&sizes, dtype(x));
    let shift = random.weight(&sizes, dtype(x));
    if axis == -1 && random.flip() {
        return Ok(Some(call!(random, "layer_norm", x, sizes, &scale, &shift, EPSILON)));
    }
    let mean = call!(random, "mean.dim", x, vec![axis], true);
    let centred =
        if random.below(4) == 0 { x.clone() } else { call!(random, "sub.Tensor", x, &mean) };
    let squares = call!(random, "pow.Tensor_Scalar", &centred, 2);
    let variance = call!(random, "mean.dim", &squares, vec![axis], true);
    let variance = call!(random, "add.Scalar", &variance, EPSILON);
    let (root, apply) = random.pick(&[("sqrt", "div.Tensor"), ("rsqrt", "mul.Tensor")]);
    let root = call!(random, root, &variance);
    let normal = call!(random, apply, &centred, &root);
    let scaled = call!(random, "mul.Tensor", &scale, &normal);
    Ok(Some(call!(random, "add.Tensor", &scaled, &shift)))
}

fn activation(random: &mut Generator, x: &Tensor) -> Outcome {
    require!(dtype(x).is_float());
    let plain = [
        "relu",
        "relu_",
        "gelu",
        "silu",
        "sigmoid",
        "tanh",
        "hardswish",
        "hardtanh_",
        "leaky_relu",
        "elu",
        "abs",
    ];
    Ok(Some(match random.below(6) {
        0 => {
            // The second divisor only looks like GELU's.
            let scaled = call!(random, "div.Scalar", x, random.pick(&[SQRT_2, SQRT_2, 1.3]));
            let erf = call!(random, "erf", &scaled);
            let gate = call!(random, "add.Scalar", &erf, 1.0);
            let half = call!(random, "mul.Scalar", x, 0.5);
            call!(random, "mul.Tensor", &half, &gate)
        }
        1 => {
            call!(random, random.pick(&["softmax.int", "log_softmax.int"]), x, any_axis(random, x))
        }
        _ => call!(random, random.pick(&plain), x),
    }))
}

fn arithmetic(random: &mut Generator, x: &Tensor) -> Outcome {
    let sizes: Vec<i64> = (random.below(rank(x) + 1)..rank(x))
        .map(|axis| random.pick(&[1, size(x, axis).max(1)]))
        .collect();
    let other =
        if random.flip() { alike(random, x) } else { random.constant(&sizes, dtype(x), 0.0, 2.0) };
    let operator = random.pick(&["add.Tensor", "sub.Tensor", "mul.Tensor", "maximum", "minimum"]);
    Ok(Some(if random.flip() {
        call!(random, operator, x, &other)
    } else {
        call!(random, operator, &other, x)
    }))
}

fn integers(random: &mut Generator, _: &Tensor) -> Outcome {
    let mut all = random.values.clone();
    all.retain(|value| dtype(value).is_integer());
    let x = &random.pick(&all);
    Ok(Some(match random.below(5) {
        0 => call!(random, "remainder.Scalar", x, random.pick(&[3, -4])),
        1 => call!(
            random,
            "div.Scalar_mode",
            x,
            random.pick(&[2, -3]),
            random.pick(&["floor", "trunc"])
        ),
        2 => call!(random, "clamp", x, -2, 3),
        3 => call!(random, "cumsum", x, any_axis(random, x)),
        _ => {
            let mask = call!(random, random.pick(&["gt.Scalar", "eq.Scalar", "le.Scalar"]), x, 1);
            let mut all = random.values.clone();
            all.retain(|value| value.shape() == x.shape());
            call!(random, "masked_fill.Scalar", &random.pick(&all), &mask, 2)
        }
    }))
}

fn cast(random: &mut Generator, x: &Tensor) -> Outcome {
    // c10's numbers for float16, float32 and float64.
    let y = call!(random, "to.dtype", x, random.pick(&[5, 6, 6, 6, 7]));
    Ok(Some(if dtype(x).is_float() { y } else { call!(random, "mul.Scalar", &y, 0.125) }))
}

fn permute(random: &mut Generator, x: &Tensor) -> Outcome {
    let mut axes: Vec<i64> = (0..rank(x)).collect();
    let order: Vec<i64> =
        (0..rank(x)).map(|_| axes.remove(random.below(axes.len() as i64) as usize)).collect();
    Ok(Some(call!(random, "permute", x, order)))
}

fn reshape(random: &mut Generator, x: &Tensor) -> Outcome {
    let axis = random.below(rank(x));
    Ok(Some(match random.below(4) {
        0 if rank(x) < 5 => call!(random, "unsqueeze", x, axis),
        1 if rank(x) < 5 && size(x, axis) > 0 && size(x, axis) % 2 == 0 => {
            call!(random, "unflatten.int", x, axis, vec![2, -1])
        }
        2 => call!(random, "reshape", x, x.shape().into_iter().rev().collect::<Vec<Dim>>()),
        _ => call!(random, "flatten.using_ints", x, axis, (axis + 1).min(rank(x) - 1)),
    }))
}

/// Always a view, and never an empty one.
fn slice(random: &mut Generator, x: &Tensor) -> Outcome {
    let axis = any_axis(random, x);
    let start = random.below(size(x, axis).max(1));
    Ok(Some(match random.below(4) {
        0 if rank(x) > 1 => call!(random, "select.int", x, axis, random.pick(&[start, -1])),
        1 if size(x, axis) > 0 => call!(random, "chunk", x, 2 + random.below(2), axis),
        2 => call!(random, "slice.Tensor", x, axis, -2, i64::MAX),
        _ => call!(
            random,
            "slice.Tensor",
            x,
            axis,
            start,
            random.pick(&[start + 2, i64::MAX]),
            1 + random.below(2)
        ),
    }))
}

/// Gives the base, after a write to a view of it.
fn write(random: &mut Generator, x: &Tensor) -> Outcome {
    let mut view = x.clone();
    for _ in 0..=random.below(2) {
        view = random.pick(&[slice, slice, permute])(random, &view)?.unwrap();
    }
    let negated = call!(random, "neg", &view);
    let number = random.pick(&[0, 2]);
    match random.below(3) {
        0 => call!(random, "copy_", &view, &negated),
        _ => call!(
            random,
            random.pick(&["fill_.Scalar", "add_.Scalar", "mul_.Scalar"]),
            &view,
            number
        ),
    };
    Ok(Some(x.clone()))
}

fn join(random: &mut Generator, x: &Tensor) -> Outcome {
    let parts = vec![x.parts().re, alike(random, x).parts().re];
    let operator = if rank(x) < 5 { random.pick(&["cat", "cat", "stack"]) } else { "cat" };
    Ok(Some(call!(random, operator, parts, any_axis(random, x))))
}

fn reduce(random: &mut Generator, x: &Tensor) -> Outcome {
    let mut axes: Vec<i64> = (0..rank(x)).filter(|_| random.below(3) == 0).collect();
    axes.extend(axes.is_empty().then_some(-1));
    let keeps_axes = axes.len() as i64 == rank(x) || random.flip();
    let operator = random.pick(
        &["sum.dim_IntList", "amax", "amin", "mean.dim"][..3 + usize::from(dtype(x).is_float())],
    );
    Ok(Some(call!(random, operator, x, axes, keeps_axes)))
}

fn pool(random: &mut Generator, x: &Tensor) -> Outcome {
    require!(dtype(x).is_float() && rank(x) == 4);
    let (kernel, stride) =
        (vec![2 + random.below(2), 2 + random.below(2)], vec![1 + random.below(2); 2]);
    let rounds_up = random.below(4) == 0;
    Ok(Some(match random.below(3) {
        0 => call!(random, "max_pool2d", x, kernel, stride, vec![1, 1], vec![1, 1], rounds_up),
        1 => call!(random, "avg_pool2d", x, kernel, stride, vec![1, 1], rounds_up, random.flip()),
        _ => call!(random, "adaptive_avg_pool2d", x, vec![1, random.pick(&[1, 1, 2])]),
    }))
}

fn pad(random: &mut Generator, x: &Tensor) -> Outcome {
    let is_image = rank(x) == 4 && dtype(x).is_float() && size(x, -1) > 2 && size(x, -2) > 2;
    let pads: Vec<i64> = (0..2 * rank(x).min(2)).map(|_| random.below(3)).collect();
    Ok(Some(match is_image && random.flip() {
        true => call!(random, "pad", x, pads, random.pick(&["reflect", "replicate", "circular"])),
        false => call!(random, "constant_pad_nd", x, pads, random.pick(&[0, 0, 1])),
    }))
}

fn resize(random: &mut Generator, x: &Tensor) -> Outcome {
    require!(dtype(x).is_float() && rank(x) == 4);
    let sizes: Vec<Dim> = x.shape()[2..].iter().map(|&size| size * 2).collect();
    Ok(Some(match random.flip() {
        true => call!(random, "upsample_nearest2d.vec", x, sizes, NONE),
        false => call!(random, "upsample_bilinear2d.vec", x, sizes, random.flip(), NONE),
    }))
}
