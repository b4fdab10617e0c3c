//! Large values must not spoil the outputs of a convolution that do not depend on them.

use super::noise;
use crate::outliers::{Outliers, channel_gains, has_large_weights};
use crate::{Axis, Epilogue, Filter, FilterShape, Matrix, Packed, Window, line_winograd, winograd};

const SIDE: usize = 22;
const CHANNELS: usize = 40;
const AXIS: Axis = Axis { input: SIDE, output: SIDE, kernel: 3, stride: 1, dilation: 1, pad: 1 };
const WINDOW: Window = Window { y: AXIS, x: AXIS };

/// Each pair scales the large pixels and the others.
const SCALES: [[f32; 2]; 6] =
    [[30.0, 1.0], [1e3, 1.0], [1e6, 1.0], [1e9, 1.0], [1e6, 0.0], [f32::NAN, 1.0]];

fn weights() -> Vec<f32> {
    noise(CHANNELS * CHANNELS * 9, 2).iter().map(|weight| weight * 0.15).collect()
}

/// Each output may be off by a small part of the sizes of its own terms.
fn compare(image: &[f32], weights: &[f32]) {
    compare_in(WINDOW, image, weights)
}

fn compare_in(window @ Window { y, x }: Window, image: &[f32], weights: &[f32]) {
    let channels = image.len() / (y.input * x.input);
    let shape = FilterShape {
        groups: 1,
        outputs: channels,
        inputs: channels,
        height: y.kernel,
        width: x.kernel,
    };
    let taps = y.kernel * x.kernel;
    assert!(winograd::is_quicker(shape, window) || line_winograd::is_quicker(shape, window));
    let bias = noise(channels, 3);
    let epilogue = Epilogue { bias: Some(&bias), ..Epilogue::default() };
    let mut got = vec![77.0; image.len()];
    Filter::new(weights, shape).convolve(image, window, epilogue, &mut got);
    for (at, &got) in got.iter().enumerate() {
        let [pixel, output] = [at / channels, at % channels];
        let mut want = f64::from(bias[output]);
        let mut size = want.abs();
        for tap in 0..taps {
            let row = (pixel / x.input + tap / x.kernel).wrapping_sub(y.pad);
            let col = (pixel % x.input + tap % x.kernel * x.dilation).wrapping_sub(x.pad);
            for input in (0..channels).filter(|_| row < y.input && col < x.input) {
                let term = f64::from(image[(row * x.input + col) * channels + input])
                    * f64::from(weights[(output * channels + input) * taps + tap]);
                want += term;
                size += term.abs();
            }
        }
        let is_close = (f64::from(got) - want).abs() <= 1e-5 * size;
        let are_nan = got.is_nan() && want.is_nan();
        assert!(is_close || are_nan, "{got} is not {want} at {at}, with terms of size {size}");
    }
}

#[test]
fn large_pixels_stay_in_their_windows() {
    type Region = fn(usize, usize, usize) -> bool;
    let regions: [Region; 5] = [
        |row, col, _| (row, col) == (9, 10),
        |row, col, channel| (row, col, channel) == (3, 4, 7),
        |row, col, _| row % 21 == 0 && col % 7 == 0,
        |_, col, _| col < 6,
        |row, col, channel| row % 4 == 0 && col % 4 == 0 && channel == 0,
    ];
    for is_large in regions {
        for [large, small] in SCALES {
            let mut image = noise(SIDE * SIDE * CHANNELS, 1);
            for (at, value) in image.iter_mut().enumerate() {
                let pixel = at / CHANNELS;
                let is_large = is_large(pixel / SIDE, pixel % SIDE, at % CHANNELS);
                *value *= if is_large { large } else { small };
            }
            compare(&image, &weights());
        }
    }
}

#[test]
fn large_samples_stay_in_their_windows() {
    const WIDE: usize = 96;
    let y = Axis { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, pad: 0 };
    for (kernel, dilation) in [(3, 1), (3, 5), (5, 2), (11, 3)] {
        let x = Axis {
            input: 401,
            output: 401,
            kernel,
            stride: 1,
            dilation,
            pad: kernel / 2 * dilation,
        };
        let weights = noise(WIDE * WIDE * kernel, 2);
        for [large, small] in [[1.0, 1.0]].into_iter().chain(SCALES) {
            let mut signal = noise(x.input * WIDE, 1);
            for (at, value) in signal.iter_mut().enumerate() {
                *value *= if [0, 201, 400].contains(&(at / WIDE)) { large } else { small };
            }
            compare_in(Window { y, x }, &signal, &weights);
        }
    }
}

#[test]
fn a_large_weight_does_not_spoil_the_outputs_at_which_it_meets_zeros() {
    let image: Vec<f32> = noise(SIDE * SIDE * CHANNELS, 1).iter().map(|x| x.max(0.0)).collect();
    for large in [50.0, 1e3, 1e9] {
        let mut weights = weights();
        weights[1234] = large;
        compare(&image, &weights);
    }
}

#[test]
fn sparse_activations_have_no_outliers() {
    let filter = Packed::new(Matrix::row_major(&weights(), 9 * CHANNELS, CHANNELS));
    assert!(!has_large_weights(&filter));
    for threshold in [0.0, 0.9] {
        let mut image = noise(SIDE * SIDE * CHANNELS, 1);
        image.iter_mut().for_each(|x| *x = (*x - threshold).max(0.0));
        let found = Outliers::find(&image, &channel_gains(&filter, CHANNELS), WINDOW);
        assert!(found.is_some_and(|found| found.tiles.is_empty()));
    }
}
