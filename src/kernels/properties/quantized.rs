use super::products::{compare, endings};
use super::{check, noise};
use crate::*;
use proptest::prelude::*;
#[cfg(target_family = "wasm")]
use wasm_bindgen_test::wasm_bindgen_test as test;

fn bytes(len: usize, seed: u64) -> Vec<i32> {
    noise(len, seed).iter().map(|x| (x * 128.0).floor() as i32).collect()
}

/// Bytes less a zero point for each column.
fn centred(rows: usize, cols: usize) -> Vec<i32> {
    let zeros = bytes(cols, 5);
    bytes(rows * cols, 2).iter().enumerate().map(|(at, byte)| byte - zeros[at % cols]).collect()
}

#[test]
fn integer_products_are_exact() {
    check(
        150,
        (0..11usize, 1..40usize, 1..280usize, any::<bool>(), endings()),
        |(m, k, n, has_one_scale, ending)| {
            let (a, b) = (centred(k, m), centred(k, n));
            let (weights, mut bits) = (IntegerWeights::new(&b, n), vec![0.0; m * n]);
            let sum = |i: usize, j: usize| (0..k).map(|x| a[i * k + x] * b[x * n + j]).sum::<i32>();
            weights.multiply(&a, None, Epilogue::default(), &mut bits);
            bits.iter()
                .enumerate()
                .for_each(|(at, got)| assert_eq!(got.to_bits() as i32, sum(at / n, at % n)));
            let scales: Vec<f32> =
                noise(if has_one_scale { 1 } else { n }, 6).iter().map(|x| x * 1e-5).collect();
            let product = |i, j| f64::from(sum(i, j)) * f64::from(scales[j % scales.len()]);
            compare([m, n, n], ending, product, |epilogue, out| {
                weights.multiply(&a, Some(&scales), epilogue, out)
            });
        },
    );
}

#[test]
fn narrow_products_match() {
    let sizes = prop_oneof![20 => (1..9usize, 1..20usize, 32..110usize), 1 => (4..6usize, 600..700usize, 200..230usize)];
    check(150, (sizes, 0..3u8, endings()), |((m, k, n), format, ending)| {
        let scales: Vec<f32> = noise(n, 6).iter().map(|x| x / 256.0).collect();
        let stored: Vec<f32> = match format {
            0 => {
                noise(k * n, 2).iter().map(|x| f32::from_bits(x.to_bits() & 0xffff_0000)).collect()
            }
            1 => noise(k * n, 2).iter().map(|x| (x * 2048.0).round() / 2048.0).collect(),
            _ => centred(k, n).iter().map(|&x| x as f32).collect(),
        };
        let (a, b) = (noise(m * k, 1), Matrix::row_major(&stored, k, n));
        let weights =
            if format == 2 { Narrow::of_steps(b, &scales) } else { Narrow::of_floats(b) }.unwrap();
        let weight = |x: usize, j: usize| {
            f64::from(stored[x * n + j] * if format == 2 { scales[j] } else { 1.0 })
        };
        let product = |i: usize, j| (0..k).map(|x| f64::from(a[i * k + x]) * weight(x, j)).sum();
        compare([m, n, n], ending, product, |epilogue, out| weights.multiply(&a, epilogue, out));
    });
}

#[test]
fn narrowing_loses_nothing() {
    let with = |last: f32| [vec![1.0 + 1.0 / 1024.0; 39], vec![last]].concat();
    for exact in [65504.0, -(2f32.powi(-24)), 1023.0 * 2f32.powi(-24)] {
        let (values, mut got) = (with(exact), [0.0; 40]);
        Narrow::of_floats(Matrix::row_major(&values, 1, 40)).unwrap().multiply(
            &[1.0],
            Epilogue::default(),
            &mut got,
        );
        assert_eq!(got[..], values);
    }
    for inexact in [65536.0, 2f32.powi(-25), 0.1, f32::INFINITY, f32::NAN] {
        assert!(Narrow::of_floats(Matrix::row_major(&with(inexact), 1, 40)).is_none());
    }
    for step in [256.0, 0.5, f32::NAN] {
        let steps = [vec![0.0; 63], vec![step]].concat();
        assert!(Narrow::of_steps(Matrix::row_major(&steps, 2, 32), &[1.0; 32]).is_none());
    }
}

#[test]
fn quantisation_matches() {
    check(100, (0..200usize, any::<bool>(), 0..100i32), |(len, is_signed, zero)| {
        // Quarters, so that there are ties.
        let x: Vec<f32> = noise(len, 1).iter().map(|x| (x * 600.0).round() / 4.0).collect();
        assert_eq!(extreme(&x, 1.0), x.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        assert_eq!(extreme(&x, -1.0), x.iter().copied().fold(f32::INFINITY, f32::min));
        assert!(extreme(&[&[f32::NAN], &x[..]].concat(), 1.0).is_nan());
        let (low, high) = if is_signed { (-128, 127) } else { (0, 255) };
        let (mut bytes, mut steps) = (vec![0; len], vec![0; len]);
        quantize(&x, 0.5, zero as f32, [low as f32, high as f32], &mut bytes);
        centre(&bytes, is_signed, zero, &mut steps);
        let want =
            x.iter().map(|x| ((x * 2.0).round_ties_even() as i32 + zero).clamp(low, high) - zero);
        assert_eq!(steps, want.collect::<Vec<_>>());
    });
}
