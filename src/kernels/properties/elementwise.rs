use super::{assert_close, check, noise};
use crate::*;
use proptest::prelude::*;
#[cfg(target_family = "wasm")]
use wasm_bindgen_test::wasm_bindgen_test as test;

pub const ACTIVATIONS: [Activation; 24] = [
    Activation::Identity,
    Activation::RELU,
    Activation::Clip { low: -0.25, high: 0.5 },
    Activation::LeakyRelu { slope: 0.1 },
    Activation::HardSigmoid { slope: 0.2, offset: 0.5 },
    Activation::HardSwish,
    Activation::Erf,
    Activation::Tanh,
    Activation::Sigmoid,
    Activation::Silu,
    Activation::Gelu,
    Activation::GeluTanh,
    Activation::Exp,
    Activation::Elu { scale: 1.5, negative_scale: 0.5, width: 2.0 },
    Activation::Softplus,
    Activation::Mish,
    Activation::Log,
    Activation::Sin,
    Activation::Cos,
    Activation::Negate,
    Activation::Abs,
    Activation::Square,
    Activation::Sqrt,
    Activation::Reciprocal,
];

pub fn activate(activation: Activation, x: f64) -> f64 {
    match activation {
        Activation::Identity => x,
        Activation::Clip { low, high } => x.clamp(low.into(), high.into()),
        Activation::LeakyRelu { slope } => x * if x < 0.0 { slope.into() } else { 1.0 },
        Activation::HardSigmoid { slope, offset } => {
            (x * f64::from(slope) + f64::from(offset)).clamp(0.0, 1.0)
        }
        Activation::HardSwish => x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
        Activation::Elu { scale, negative_scale, width } => match x < 0.0 {
            true => f64::from(negative_scale) * (x / f64::from(width)).exp_m1(),
            false => f64::from(scale) * x,
        },
        Activation::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
        Activation::Mish => x * activate(Activation::Softplus, x).tanh(),
        Activation::Log => x.ln(),
        Activation::Sin => x.sin(),
        Activation::Cos => x.cos(),
        Activation::Negate => -x,
        Activation::Abs => x.abs(),
        Activation::Square => x * x,
        Activation::Sqrt => x.sqrt(),
        Activation::Reciprocal => x.recip(),
        Activation::Exp => x.exp(),
        Activation::Erf => libm::erf(x),
        Activation::Tanh => x.tanh(),
        Activation::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Activation::Silu => x / (1.0 + (-x).exp()),
        Activation::Gelu => 0.5 * x * (1.0 + libm::erf(x / 2f64.sqrt())),
        Activation::GeluTanh => {
            0.5 * x
                * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
        }
    }
}

pub fn naive_softmax(row: &[f64]) -> Vec<f64> {
    let top = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let sum: f64 = row.iter().map(|x| (x - top).exp()).sum();
    row.iter().map(|x| (x - top).exp() / sum).collect()
}

fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}

#[test]
fn activations_follow_their_formulas() {
    let mut inputs = vec![
        0.0,
        f32::NAN,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::MAX,
        f32::MIN,
        88.7,
        88.8,
        -100.0,
    ];
    for scale in [1e-20, 1e-3, 0.5, 4.0, 20.0, 120.0, 2e4] {
        inputs.extend(noise(1001, 7).iter().map(|x| x * scale));
    }
    for activation in ACTIVATIONS {
        let mut got = inputs.clone();
        activation.apply(&mut got);
        let want: Vec<_> = inputs.iter().map(|&x| activate(activation, x.into())).collect();
        let keeps_small_digits = matches!(
            activation,
            Activation::Exp
                | Activation::Log
                | Activation::Sin
                | Activation::Cos
                | Activation::Elu { .. }
                | Activation::Erf
                | Activation::Tanh
                | Activation::Sigmoid
        );
        assert_close(&got, &want, 2e-6, if keeps_small_digits { 1e-38 } else { 5e-7 });
    }
}

#[test]
fn softmax_matches_with_any_special_value() {
    let special = prop::sample::select(vec![
        0.0,
        300.0,
        f32::MIN,
        f32::NEG_INFINITY,
        f32::INFINITY,
        f32::NAN,
    ]);
    check(200, (1..600usize, special, any::<u64>()), |(len, special, seed)| {
        let mut row: Vec<_> = noise(len, seed).iter().map(|x| x * 10.0).collect();
        row[seed as usize % len] = special;
        let want = naive_softmax(&widen(&row));
        softmax(&mut row);
        assert_close(&row, &want, 1e-5, 1e-30);
    });
}

#[test]
fn layer_norm_matches_far_from_zero() {
    check(
        100,
        (3..600usize, 0..20u8, any::<bool>(), any::<u64>()),
        |(len, offset, biased, seed)| {
            let mut row: Vec<_> = noise(len, seed).iter().map(|x| x + f32::from(offset)).collect();
            let scale = noise(len, 1);
            let bias = noise(len, 2);
            let wide = widen(&row);
            let mean = wide.iter().sum::<f64>() / len as f64;
            let spread =
                (wide.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64 + 1e-3).sqrt();
            let shift = |i: usize| if biased { f64::from(bias[i]) } else { 0.0 };
            let want: Vec<_> = (0..len)
                .map(|i| (wide[i] - mean) / spread * f64::from(scale[i]) + shift(i))
                .collect();
            layer_norm(&mut row, &scale, biased.then_some(&bias), 1e-3);
            assert_close(&row, &want, 1e-5, 2e-5);
        },
    );
}

#[test]
fn strided_views_are_copied() {
    let axes = prop::collection::vec((0..11usize, prop::bool::weighted(0.2)), 0..5);
    let orders = axes.prop_flat_map(|axes| {
        (Just((0..axes.len()).collect::<Vec<_>>()).prop_shuffle(), Just(axes))
    });
    check(400, orders, |(order, axes)| {
        let dims: Vec<_> = axes.iter().map(|axis| axis.0).collect();
        let (mut strides, mut stored) = (vec![0; dims.len()], 1);
        for axis in order.into_iter().filter(|&axis| !axes[axis].1) {
            (strides[axis], stored) = (stored, stored * dims[axis]);
        }
        let data = noise(stored, 1);
        let len = dims.iter().product();
        let offset = |i: usize| {
            dims.iter()
                .zip(&strides)
                .rev()
                .fold((i, 0), |(i, at), (size, stride)| (i / size, at + i % size * stride))
                .1
        };
        let want: Vec<_> = (0..len).map(|i| data[offset(i)]).collect();
        let (view, mut got) = (Strided { data: &data, strides: &strides }, vec![f32::NAN; len]);
        copy_strided(view, &dims, &mut got);
        assert_eq!(got, want);
    });
}

#[test]
fn reductions_match_in_every_shape() {
    let sizes = || prop_oneof![Just(1), 1..40usize, 100..300usize];
    let combines = prop::sample::select(vec![Combine::Add, Combine::Max, Combine::Min]);
    check(150, (1..6usize, prop_oneof![sizes(), 2000..2200usize], sizes(), combines), |case| {
        let (outer, size, inner, combine) = case;
        let mut along = Along { outer, size, inner };
        let mut values = noise(along.volume(), 3);
        values[size / 2 * inner] = f32::NAN;
        let lane = |lane: usize| {
            let at = |position| (lane / inner * size + position) * inner + lane % inner;
            let own = (0..size).map(|position| f64::from(values[at(position)]));
            match combine {
                _ if lane == 0 => f64::NAN,
                Combine::Max => own.fold(-1.0, f64::max),
                Combine::Min => own.fold(1.0, f64::min),
                _ => own.sum(),
            }
        };
        let want: Vec<f64> = (0..along.lanes()).map(lane).collect();
        while along.size > 1 {
            let mut next = vec![77.0; along.lanes() * Reduction::remaining(along)];
            let source = Elements { element: Element::F32, bytes: bytemuck::cast_slice(&values) };
            let reduction = Reduction { combine, element: Element::F32, summand: Summand::Value };
            reduction.pass(along, source, bytemuck::cast_slice_mut(&mut next));
            along.size = Reduction::remaining(along);
            values = next;
        }
        assert_close(&values, &want, 1e-5, 2e-5);
    });
}
