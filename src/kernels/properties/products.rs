use super::elementwise::{ACTIVATIONS, activate};
use super::{assert_close, check, noise};
use crate::*;
use proptest::prelude::*;
#[cfg(target_family = "wasm")]
use wasm_bindgen_test::wasm_bindgen_test as test;

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    bias: bool,
    residual: bool,
    activation: Activation,
}

/// Without `Exp`, which would magnify the rounding of the product.
pub fn endings() -> impl Strategy<Value = Ending> {
    (any::<bool>(), any::<bool>(), prop::sample::select(&ACTIVATIONS[..12]))
        .prop_map(|(bias, residual, activation)| Ending { bias, residual, activation })
}

/// Checks `run` against `product(row, col)`. Columns between `cols` and `stride` must stay
/// untouched.
pub fn compare(
    [rows, cols, stride]: [usize; 3],
    ending: Ending,
    product: impl Fn(usize, usize) -> f64,
    run: impl FnOnce(Epilogue, &mut [f32]),
) {
    let bias = ending.bias.then(|| noise(cols, 3));
    let residual = ending.residual.then(|| noise(rows * stride, 4));
    let addend = |values: &Option<Vec<f32>>, at: usize| {
        values.as_ref().map_or(0.0, |values| values[at].into())
    };
    let element = |at: usize| match at % stride {
        col if col < cols => activate(
            ending.activation,
            product(at / stride, col) + addend(&bias, col) + addend(&residual, at),
        ),
        _ => 77.0,
    };
    let mut got = vec![77.0; rows * stride];
    run(
        Epilogue {
            bias: bias.as_deref(),
            residual: residual.as_deref(),
            activation: ending.activation,
            tail: None,
        },
        &mut got,
    );
    assert_close(&got, &(0..rows * stride).map(element).collect::<Vec<_>>(), 1e-5, 1e-4);
}

fn matrix(data: &[f32], rows: usize, cols: usize, layout: u8) -> Matrix<'_> {
    let (row_stride, col_stride) =
        [(cols + 1, 1), (1, rows + 1), (2 * cols, 2)][usize::from(layout)];
    Matrix { data, rows, cols, row_stride, col_stride }
}

fn at(matrix: Matrix, row: usize, col: usize) -> f64 {
    matrix.data[row * matrix.row_stride + col * matrix.col_stride].into()
}

#[test]
fn gemm_matches() {
    let sizes = prop_oneof![20 => (0..30usize, 0..20usize, 0..60usize), 1 => (1..15usize, 900..1000usize, 40..110usize)];
    check(
        400,
        (sizes, 0..3u8, 0..3u8, 0..3usize, endings()),
        |((m, k, n), a_layout, b_layout, gap, ending)| {
            let a = noise(2 * (m + 1) * (k + 1), 1);
            let b = noise(2 * (k + 1) * (n + 1), 2);
            let a = matrix(&a, m, k, a_layout);
            let b = matrix(&b, k, n, b_layout);
            let product = |i, j| (0..k).map(|x| at(a, i, x) * at(b, x, j)).sum();
            compare([m, n, n + gap], ending, product, |epilogue, out| {
                gemm(a, &Packed::new(b), epilogue, out, n + gap)
            });
        },
    );
}

#[test]
#[should_panic(expected = "larger than its slice")]
fn gemm_refuses_a_short_operand() {
    let right = Packed::new(Matrix::row_major(&[0.0; 6], 3, 2));
    gemm(Matrix::row_major(&[0.0; 5], 2, 3), &right, Epilogue::default(), &mut [0.0; 4], 2);
}

fn axes() -> impl Strategy<Value = Axis> {
    (
        1..12usize,
        1..5usize,
        1..4usize,
        prop_oneof![4 => 1..3usize, 1 => 5..9usize],
        0..9usize,
        0..4usize,
    )
        .prop_map(|(input, kernel, stride, dilation, pad, after)| {
            let output =
                (input + pad + after).saturating_sub((kernel - 1) * dilation + 1) / stride + 1;
            Axis { input, output, kernel, stride, dilation, pad }
        })
}

/// Pairs of kernel tap and input pixel under the window of an output pixel.
fn taps(Window { y, x }: Window, pixel: usize) -> impl Iterator<Item = (usize, usize)> {
    let source = |axis: Axis, at: usize, tap: usize| {
        (at * axis.stride + tap * axis.dilation).checked_sub(axis.pad).filter(|&at| at < axis.input)
    };
    (0..y.kernel * x.kernel).filter_map(move |tap| {
        let row = source(y, pixel / x.output, tap / x.kernel)?;
        let col = source(x, pixel % x.output, tap % x.kernel)?;
        Some((tap, row * x.input + col))
    })
}

pub fn compare_convolution(
    window: Window,
    (groups, inputs, outputs): (usize, usize, usize),
    first: f32,
    ending: Ending,
) {
    let Window { y, x } = window;
    let shape = FilterShape { groups, outputs, inputs, height: y.kernel, width: x.kernel };
    let area = y.kernel * x.kernel;
    let cols = groups * outputs;
    let mut image = noise(y.input * x.input * groups * inputs, 1);
    let weights = noise(cols * inputs * area, 2);
    image[0] = first;
    let product = |pixel, col: usize| {
        let terms = taps(window, pixel).flat_map(|tap| (0..inputs).map(move |input| (tap, input)));
        let term = |((tap, source), input): ((usize, usize), usize)| {
            f64::from(image[(source * groups + col / outputs) * inputs + input])
                * f64::from(weights[(col * inputs + input) * area + tap])
        };
        terms.map(term).sum()
    };
    compare([y.output * x.output, cols, cols], ending, product, |epilogue, out| {
        Filter::new(&weights, shape).convolve(&image, window, epilogue, out);
    });
}

#[test]
fn convolution_matches() {
    let channels = prop_oneof![
        8 => (1..4usize, 1..6usize, 1..18usize),
        8 => (2..40usize, Just(1), Just(1)),
        1 => (1200..1204usize, Just(1), Just(1)),
    ];
    check(300, (axes(), axes(), channels, endings()), |(y, x, channels, ending)| {
        compare_convolution(Window { y, x }, channels, 0.5, ending);
    });
}

#[test]
fn winograd_matches_and_keeps_nan_in_its_place() {
    let axis = |inputs: std::ops::Range<usize>| {
        (inputs, 0..3usize, 0..2usize).prop_map(|(input, pad, after)| {
            let output = input + pad + after - 2;
            Axis { input, output, kernel: 3, stride: 1, dilation: 1, pad }
        })
    };
    let first = prop::sample::select(vec![0.5, 0.5, 0.5, f32::NAN]);
    let size = prop_oneof![3 => (axis(16..20), axis(16..20)), 1 => (axis(78..82), axis(20..22))];
    check(8, (size, first, endings()), |((y, x), first, ending)| {
        let shape = FilterShape { groups: 1, outputs: 36, inputs: 40, height: 3, width: 3 };
        assert!(winograd::is_quicker(shape, Window { y, x }));
        compare_convolution(Window { y, x }, (1, 40, 36), first, ending);
    });
}

#[test]
fn winograd_along_one_axis_matches() {
    let y = Axis { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, pad: 0 };
    let kernels = prop::sample::select(vec![3, 5, 6, 9, 11]);
    check(
        8,
        (500..600usize, kernels, 1..6usize, 0..20usize, endings()),
        |(input, kernel, dilation, pad, ending)| {
            let x = Axis {
                input,
                output: input + pad + 3 - (kernel - 1) * dilation,
                kernel,
                stride: 1,
                dilation,
                pad,
            };
            let shape =
                FilterShape { groups: 1, outputs: 100, inputs: 64, height: 1, width: kernel };
            assert!(crate::line_winograd::is_quicker(shape, Window { y, x }));
            compare_convolution(Window { y, x }, (1, 64, 100), 0.5, ending);
        },
    );
}

#[test]
fn pooling_matches() {
    let cases = (axes(), axes(), prop_oneof![1..11usize, 30..40usize], any::<[bool; 2]>());
    check(400, cases, |(y, x, channels, [is_max, has_nan])| {
        let window = Window { y, x };
        let mut image = noise(y.input * x.input * channels, 1);
        if image.is_empty() || y.output * x.output == 0 {
            return;
        }
        if has_nan {
            image[0] = f32::NAN;
        }
        let element = |at: usize| {
            let under = taps(window, at / channels)
                .map(|(_, pixel)| image[pixel * channels + at % channels].into());
            let under: Vec<f64> = under.collect();
            match is_max {
                true if under.iter().any(|x| x.is_nan()) => f64::NAN,
                true => under.into_iter().fold(f64::NEG_INFINITY, f64::max),
                false => under.iter().sum::<f64>() / 7.0,
            }
        };
        let mut got = vec![77.0; y.output * x.output * channels];
        let divisors = (!is_max).then_some(Divisors::Same(7.0));
        let source = Elements { element: Element::F32, bytes: bytemuck::cast_slice(&image) };
        let pool = Pool::new(&[y.input, x.input, channels], 0, &[y, x], divisors);
        pool.run(source, Element::F32, bytemuck::cast_slice_mut(&mut got));
        assert_close(&got, &(0..got.len()).map(element).collect::<Vec<_>>(), 1e-6, 1e-6);
    });
}

#[test]
fn products_with_a_new_right_operand_match() {
    let sizes = prop_oneof![
        20 => (1..7usize, 0..40usize, 1..80usize),
        4 => (4..40usize, 0..40usize, Just(1)),
        1 => (4..6usize, 900..1000usize, 100..130usize),
    ];
    check(200, (sizes, 0..3u8, endings()), |((m, k, n), layout, ending)| {
        let [a, b] = [noise(2 * m * k, 1), noise(3 * k * n + 9, 2)];
        let batch = Batch {
            left: Matrix::row_major(&a, m, k),
            right: matrix(&b, k, n, layout),
            offsets: &|pair| [pair * m * k, 0],
        };
        let product =
            |i: usize, j| (0..k).map(|x| f64::from(a[i * k + x]) * at(batch.right, x, j)).sum();
        compare([2 * m, n, n], ending, product, |epilogue, out| {
            multiply_batches(&batch, epilogue, out)
        });
    });
}
