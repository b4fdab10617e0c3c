use super::products::{compare, endings};
use super::{check, noise};
use crate::*;
use proptest::prelude::*;
#[cfg(target_family = "wasm")]
use wasm_bindgen_test::wasm_bindgen_test as test;

fn bytes(len: usize, seed: u64) -> Vec<u8> {
    noise(len, seed).iter().map(|x| ((x + 1.0) * 128.0) as u8).collect()
}

fn level(byte: u8, is_signed: bool) -> i32 {
    if is_signed { (byte as i8).into() } else { byte.into() }
}

fn levels(data: &[u8], [rows, cols]: [usize; 2], is_signed: bool, by_rows: bool) -> Levels<'_> {
    let [row_stride, col_stride] = if by_rows { [cols, 1] } else { [1, rows] };
    Levels { data, is_signed, rows, cols, row_stride, col_stride }
}

fn level_at(levels: Levels, row: usize, col: usize) -> i32 {
    level(levels.data[row * levels.row_stride + col * levels.col_stride], levels.is_signed)
}

#[test]
fn integer_products_are_exact() {
    let sizes = prop_oneof![
        40 => (0..11usize, 1..40usize, 1..280usize),
        1 => (1030..1040usize, 1..4usize, 1..10usize),
    ];
    check(150, (sizes, any::<[bool; 4]>(), endings()), |((m, k, n), flags, ending)| {
        let [has_one_scale, is_signed, has_signed_weights, by_rows] = flags;
        let [a, b, zeros] = [bytes(m * k, 1), bytes(k * n, 2), bytes(n, 5)];
        let b = levels(&b, [k, n], has_signed_weights, by_rows);
        let zero = |col: usize| level(zeros[col], has_signed_weights);
        let weights = IntegerWeights::new(b, &zero);
        let x = Bytes { data: &a, is_signed, zero_point: level(200, is_signed) };
        let term = |i, j, at| {
            (level(a[i * k + at], is_signed) - x.zero_point) * (level_at(b, at, j) - zero(j))
        };
        let sum = |i: usize, j: usize| (0..k).map(|at| term(i, j, at)).sum::<i32>();
        let mut sums = vec![0; m * n];
        weights.multiply(x, Sums::Exact(&mut sums));
        assert_eq!(sums, (0..m * n).map(|at| sum(at / n, at % n)).collect::<Vec<_>>());

        let scales: Vec<f32> =
            noise(if has_one_scale { 1 } else { n }, 6).iter().map(|x| x * 1e-5).collect();
        let product = |i, j| f64::from(sum(i, j)) * f64::from(scales[j % scales.len()]);
        compare([m, n, n], ending, product, |epilogue, out| {
            weights.multiply(x, Sums::Scaled { scales: &scales, epilogue, out })
        });

        let scales: Vec<f32> = scales.iter().map(|scale| scale * 500.0).collect();
        let bias: Vec<i32> = (0..n as i32).map(|col| col * 97 - 5000).collect();
        let mut got = vec![0; m * n];
        let target = Sums::Requantized {
            bias: Some(&bias),
            scales: &scales,
            zero_point: 9,
            is_signed,
            out: &mut got,
        };
        weights.multiply(x, target);
        for (at, &got) in got.iter().enumerate() {
            let steps = (sums[at] + bias[at % n]) as f32 * scales[at % n % scales.len()];
            let low = if is_signed { -128 } else { 0 };
            assert_eq!(
                level(got, is_signed),
                (steps.round_ties_even() as i32 + 9).clamp(low, low + 255)
            );
        }
    });
}

#[test]
fn a_negative_sum_is_not_taken_for_a_nan() {
    let weights = IntegerWeights::new(levels(&[255; 8], [1, 8], true, true), &|_| 0);
    let mut sums = [0; 8];
    weights.multiply(Bytes { data: &[3], is_signed: false, zero_point: 0 }, Sums::Exact(&mut sums));
    assert_eq!(sums, [-3; 8]);
}

fn narrow_sizes() -> impl Strategy<Value = (usize, usize, usize)> {
    prop_oneof![
        20 => (1..9usize, 1..50usize, 32..110usize),
        1 => (4..6usize, 600..700usize, 200..230usize),
    ]
}

#[test]
fn products_with_16_bit_weights_match() {
    check(100, (narrow_sizes(), any::<bool>(), endings()), |((m, k, n), is_bfloat, ending)| {
        let round = |x: &f32| match is_bfloat {
            true => f32::from_bits(x.to_bits() & 0xffff_0000),
            false => (x * 2048.0).round() / 2048.0,
        };
        let a = noise(m * k, 1);
        let b: Vec<f32> = noise(k * n, 2).iter().map(round).collect();
        let weights = Narrow::of_floats(Matrix::row_major(&b, k, n)).unwrap();
        let product =
            |i: usize, j| (0..k).map(|x| f64::from(a[i * k + x]) * f64::from(b[x * n + j])).sum();
        compare([m, n, n], ending, product, |epilogue, out| weights.multiply(&a, epilogue, out));
    });
}

#[test]
fn products_with_4_and_8_bit_weights_match() {
    let cases = (narrow_sizes(), 1..60usize, any::<[bool; 3]>(), any::<u8>(), endings());
    check(200, cases, |((m, k, n), block, [is_signed, by_rows, is_narrow], least, ending)| {
        let a = noise(m * k, 1);
        let [mut b, zeros] = [bytes(k * n, 2), bytes(k * n, 5)];
        if is_narrow {
            b.iter_mut().for_each(|level| *level = least.wrapping_add(*level % 16));
        }
        let b = levels(&b, [k, n], is_signed, by_rows);
        let scales = noise(k * n, 6);
        let parameters = |block: usize, col: usize| {
            (level(zeros[block * n + col], is_signed) as f32, scales[block * n + col] / 256.0)
        };
        let weights = Narrow::of_levels(b, block, &parameters).unwrap();
        let weight = |row: usize, col: usize| {
            let (zero_point, scale) = parameters(row / block, col);
            f64::from((level_at(b, row, col) as f32 - zero_point) * scale)
        };
        let product = |i: usize, j| (0..k).map(|x| f64::from(a[i * k + x]) * weight(x, j)).sum();
        compare([m, n, n], ending, product, |epilogue, out| weights.multiply(&a, epilogue, out));
    });
}

#[test]
fn narrowing_loses_nothing() {
    let with = |last: f32| [vec![1.0 + 1.0 / 1024.0; 39], vec![last]].concat();
    for exact in [65504.0, -(2f32.powi(-24)), 1023.0 * 2f32.powi(-24), 65536.0, 2f32.powi(-40)] {
        let values = with(exact);
        let mut got = [0.0; 40];
        let weights = Narrow::of_floats(Matrix::row_major(&values, 1, 40)).unwrap();
        weights.multiply(&[1.0], Epilogue::default(), &mut got);
        assert_eq!(got[..], values);
    }
    for inexact in [2f32.powi(50), 2f32.powi(-41), 0.1, f32::INFINITY, f32::NAN] {
        assert!(Narrow::of_floats(Matrix::row_major(&with(inexact), 1, 40)).is_none());
    }
}

#[test]
fn dynamic_quantisation_matches() {
    check(100, (0..200usize, 0..256i32), |(len, zero)| {
        // The values are quarters, so that there are ties.
        let x: Vec<f32> = noise(len, 1).iter().map(|x| (x * 600.0).round() / 4.0).collect();
        assert_eq!(range(&x), [f32::min, f32::max].map(|pick| x.iter().copied().fold(0.0, pick)));
        assert!(range(&[&x[..], &[f32::NAN]].concat())[0].is_nan());
        let mut got = vec![0; len];
        quantize(&x, 0.5, zero as f32, &mut got);
        let want =
            x.iter().map(|x| ((x * 2.0).round_ties_even() as i32 + zero).clamp(0, 255) as u8);
        assert_eq!(got, want.collect::<Vec<_>>());
    });
}
