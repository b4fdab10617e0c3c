use super::products::{compare, endings};
use super::{check, noise};
use crate::dot::ByteDot;
use crate::*;
use bytemuck::cast_slice_mut;
use proptest::prelude::*;
use proptest::sample::select;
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

fn sums_of(len: usize, fill: impl FnOnce(&mut [u8])) -> Vec<i32> {
    let mut sums = vec![0; len];
    fill(cast_slice_mut(&mut sums));
    sums
}

#[test]
fn integer_products_are_exact() {
    let sizes = prop_oneof![
        40 => (0..11usize, 1..40usize, 1..280usize),
        1 => (1030..1040usize, 1..4usize, 1..10usize),
    ];
    let cases = (sizes, any::<[bool; 5]>(), endings(), select(ByteDot::available()));
    check(200, cases, |((m, k, n), flags, ending, dot)| {
        let [has_one_scale, is_signed, has_signed_weights, by_rows, is_centred] = flags;
        let [a, b, zeros] = [bytes(m * k, 1), bytes(k * n, 2), bytes(n, 5)];
        let b = levels(&b, [k, n], has_signed_weights, by_rows);
        let zero =
            |col: usize| if is_centred { b.shift() } else { level(zeros[col], has_signed_weights) };
        let weights = IntegerWeights::in_segments(dot, b, k, &zero);
        let x = Bytes { data: &a, is_signed, zero_point: level(200, is_signed) };
        let term = |i, j, at| {
            (level(a[i * k + at], is_signed) - x.zero_point) * (level_at(b, at, j) - zero(j))
        };
        let sum = |i: usize, j: usize| (0..k).map(|at| term(i, j, at)).sum::<i32>();
        let sums = sums_of(m * n, |out| weights.multiply(x, Conversion::Exact, out));
        assert_eq!(sums, (0..m * n).map(|at| sum(at / n, at % n)).collect::<Vec<_>>());

        let scales: Vec<f32> =
            noise(if has_one_scale { 1 } else { n }, 6).iter().map(|x| x * 1e-5).collect();
        let product = |i, j| f64::from(sum(i, j)) * f64::from(scales[j % scales.len()]);
        compare([m, n, n], ending, product, |epilogue, out| {
            weights.multiply(
                x,
                Conversion::Scaled { scales: &scales, epilogue },
                cast_slice_mut(out),
            )
        });

        let scales: Vec<f32> = scales.iter().map(|scale| scale * 500.0).collect();
        let bias: Vec<i32> = (0..n as i32).map(|col| col * 97 - 5000).collect();
        let mut got = vec![0; m * n];
        let rounding = Rounding::new(9, is_signed, [f32::NEG_INFINITY, f32::INFINITY]);
        let conversion =
            Conversion::Requantized { bias: &bias, scales: &scales, addends: &[0.0], rounding };
        weights.multiply(x, conversion, &mut got);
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
fn the_largest_products_neither_saturate_nor_pass_for_a_nan() {
    for dot in ByteDot::available() {
        for (weight, is_signed, byte) in
            [(0x80, false, 0xff), (0x80, true, 0x80), (0x7f, false, 0xff), (0xff, false, 3)]
        {
            let all = [weight; 64];
            let weights =
                IntegerWeights::in_segments(dot, levels(&all, [8, 8], true, true), 8, &|_| 0);
            let x = Bytes { data: &[byte; 8], is_signed, zero_point: 0 };
            let sums = sums_of(8, |out| weights.multiply(x, Conversion::Exact, out));
            assert_eq!(sums, [8 * level(weight, true) * level(byte, is_signed); 8]);
        }
    }
}

#[test]
fn integer_convolutions_are_exact() {
    let axis = || (1..9usize, 1..4usize, 1..3usize, 1..3usize, 0..3usize);
    let channels = (1..4usize, select(vec![1, 2, 3, 8, 13]), select(vec![1, 5, 16, 19]));
    let cases = (axis(), axis(), channels, any::<[bool; 2]>(), select(ByteDot::available()));
    check(300, cases, |(y, x, (groups, inputs, outputs), [is_signed, is_centred], dot)| {
        let [y, x] = [y, x].map(|(size, kernel, stride, dilation, pad)| {
            let input = size + (kernel - 1) * dilation;
            Axis { input, output: (size - 1 + 2 * pad) / stride + 1, kernel, stride, dilation, pad }
        });
        let shape = FilterShape { groups, outputs, inputs, height: y.kernel, width: x.kernel };
        let taps = y.kernel * x.kernel;
        let weights = bytes(groups * outputs * inputs * taps, 2);
        let zero = |channel: usize| if is_centred { 0 } else { channel as i32 - 7 };
        let filter = IntegerFilter::for_dot(dot, &weights, true, &zero, shape, x.dilation > 1);
        let data = bytes(2 * y.input * x.input * groups * inputs, 1);
        let images = Bytes { data: &data, is_signed, zero_point: 100 };
        let sum = |at: usize| {
            let [channel, pixel] = [at % (groups * outputs), at / (groups * outputs)];
            let line = pixel / x.output;
            let term = |index: usize| {
                let [input, tap] = [index / taps, index % taps];
                let inside = |axis: Axis, place: usize, tap: usize| {
                    (place * axis.stride + tap * axis.dilation)
                        .checked_sub(axis.pad)
                        .filter(|&own| own < axis.input)
                };
                let row = line / y.output * y.input + inside(y, line % y.output, tap / x.kernel)?;
                let source = row * x.input + inside(x, pixel % x.output, tap % x.kernel)?;
                let value = data[(source * groups + channel / outputs) * inputs + input];
                let weight = level(weights[channel * inputs * taps + index], true) - zero(channel);
                Some((level(value, is_signed) - 100) * weight)
            };
            (0..inputs * taps).filter_map(term).sum::<i32>()
        };
        let len = 2 * y.output * x.output * groups * outputs;
        let got =
            sums_of(len, |out| filter.convolve(images, Window { y, x }, Conversion::Exact, out));
        assert_eq!(got, (0..len).map(sum).collect::<Vec<_>>());
    });
}

#[test]
fn a_quantised_sum_rounds_as_its_parts_do() {
    let bounds = select(vec![[f32::NEG_INFINITY, f32::INFINITY], [0.0, 60.5]]);
    check(100, (0..200usize, any::<[bool; 3]>(), bounds), |(len, signs, [low, high])| {
        let data = [bytes(len, 1), bytes(len, 2)];
        let term = |at: usize, zero_point, scale| {
            (Bytes { data: &data[at], is_signed: signs[at], zero_point }, scale)
        };
        let terms = [term(0, 3, 0.25), term(1, 120, 0.013)];
        let mut got = vec![0; len];
        add_quantized(terms, 0.1, Rounding::new(17, signs[2], [low, high]), &mut got);
        for (at, &got) in got.iter().enumerate() {
            let [a, b] = terms.map(|(own, scale)| {
                (level(own.data[at], own.is_signed) - own.zero_point) as f32 * scale
            });
            let steps = ((a + b) / 0.1).clamp(low, high).round_ties_even() as i32;
            let least = if signs[2] { -128 } else { 0 };
            assert_eq!(level(got, signs[2]), (steps + 17).clamp(least, least + 255));
        }
    });
}

/// A matrix of `bits`, and the float that each of its levels stands for.
fn low_bit(
    dot: ByteDot,
    [k, n]: [usize; 2],
    block: usize,
    bits: u32,
    [is_signed, by_rows, is_symmetric]: [bool; 3],
) -> Option<(LowBit, Vec<f64>)> {
    let narrowed =
        |byte: &u8| if is_signed { (*byte as i8 >> (8 - bits)) as u8 } else { byte >> (8 - bits) };
    let [b, zeros] = [2, 5].map(|seed| bytes(k * n, seed).iter().map(narrowed).collect::<Vec<_>>());
    let b = levels(&b, [k, n], is_signed, by_rows);
    let scales = noise(k * n, 6);
    let parameters = |block: usize, col: usize| {
        let zero_point = zeros[if is_symmetric { 0 } else { block * n + col }];
        (level(zero_point, is_signed) as f32, scales[block * n + col] / (1 << bits) as f32)
    };
    let weight = |at: usize| {
        let (zero_point, scale) = parameters(at / n / block, at % n);
        f64::from((level_at(b, at / n, at % n) as f32 - zero_point) * scale)
    };
    let packed = LowBit::for_dot(dot, b, block, &parameters);
    assert_eq!(packed.is_none(), bits == 8 && dot == ByteDot::Lacking);
    Some((packed?, (0..k * n).map(weight).collect()))
}

#[test]
fn low_bit_products_match() {
    let sizes = prop_oneof![
        20 => (1..12usize, 32..140usize, 9..50usize),
        1 => (126..132usize, 32..34usize, 9..11usize),
        1 => (1..12usize, 1500..1600usize, 130..150usize),
    ];
    let forms = (select(ByteDot::available()), select(vec![32, 64, 2000]), select(vec![4, 8]));
    check(
        200,
        (sizes, forms, any::<[bool; 3]>(), endings()),
        |((m, k, n), (dot, block, bits), flags, ending)| {
            let Some((weights, floats)) = low_bit(dot, [k, n], block, bits, flags) else { return };
            let exact = noise(m * k, 1);
            let round_group = |group: &[f32]| {
                let largest = group.iter().fold(0f32, |most, x| most.max(x.abs()));
                group
                    .iter()
                    .map(|x| (x * (127.0 / largest)).round_ties_even() * (largest / 127.0))
                    .collect::<Vec<_>>()
            };
            let rounded: Vec<f32> =
                exact.chunks(k).flat_map(|row| row.chunks(32)).flat_map(round_group).collect();
            for (precision, a) in [(Precision::Float32, &exact), (Precision::Int8, &rounded)] {
                let product =
                    |i: usize, j| (0..k).map(|x| f64::from(a[i * k + x]) * floats[x * n + j]).sum();
                compare([m, n, n], ending, product, |epilogue, out| {
                    weights.multiply(&exact, precision, epilogue, out)
                });
            }
        },
    );
}

#[test]
fn low_bit_products_keep_values_that_bytes_cannot_hold() {
    for dot in ByteDot::available() {
        let (weights, floats) = low_bit(dot, [64, 16], 32, 4, [false; 3]).unwrap();
        for value in [f32::NAN, f32::INFINITY, 1e30, -1e-30, 0.0] {
            let mut x = [0.0; 64];
            x[40] = value;
            let mut got = [7.0; 16];
            weights.multiply(&x, Precision::Int8, Epilogue::default(), &mut got);
            for (got, weight) in got.iter().zip(&floats[40 * 16..]) {
                let want = value * *weight as f32;
                assert!(*got == want || (got.is_nan() && want.is_nan()), "{got} is not {want}");
            }
        }
    }
}

#[test]
fn a_fitted_grid_is_off_by_under_a_third_of_a_step_on_average() {
    check(100, (any::<u64>(), -20..20i32, -1..2i32), |(seed, power, shift)| {
        let size = 10f32.powi(power);
        let values: Vec<f32> = noise(32, seed).iter().map(|x| (x + shift as f32) * size).collect();
        let (scale, zero_point) = fit_nibbles(values.first_chunk().unwrap());
        let mut levels = [0; 32];
        round_to_nibbles(&values, &[scale], &[zero_point], &mut levels);
        let error = |(&level, value): (&u8, &f32)| {
            ((f32::from(level) - f32::from(zero_point)) * scale - value).abs() / size
        };
        let mean = levels.iter().zip(&values).map(error).sum::<f32>() / 32.0;
        assert!(levels.iter().all(|&level| level < 16) && mean < 1.0 / 22.0, "{mean}");
    });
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
