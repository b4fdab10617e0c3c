use super::noise;
use crate::*;

/// Large enough to be cut into pieces. Each result is summed in one order, so threads must not
/// change a bit.
fn results() -> Vec<Vec<f32>> {
    let data = noise(200_000, 1);
    let mut all = Vec::new();
    let epilogue = Epilogue {
        bias: Some(&data),
        residual: Some(&data[7..]),
        activation: Activation::Silu,
        tail: None,
    };
    let mut record = |len: usize, fill: &dyn Fn(&mut [f32])| {
        let mut out = data[..len].to_vec();
        fill(&mut out);
        all.push(out);
    };
    for (rows, depth, cols) in [(301, 40, 50), (5, 300, 333), (1, 400, 499)] {
        let right = Packed::new(Matrix::row_major(&data, depth, cols));
        record(rows * cols, &|out| {
            gemm(Matrix::row_major(&data, rows, depth), &right, epilogue, out, cols)
        });
    }
    let axis = Axis { input: 26, output: 26, kernel: 3, stride: 1, dilation: 1, pad: 1 };
    let window = Window { y: axis, x: axis };
    for (groups, inputs, outputs) in [(1, 40, 36), (1, 3, 17), (2, 5, 9), (70, 1, 1)] {
        let filter = Filter::new(
            &data[..groups * inputs * outputs * 9],
            FilterShape { groups, outputs, inputs, height: 3, width: 3 },
        );
        record(676 * groups * outputs, &|out| {
            filter.convolve(&data[..676 * groups * inputs], window, epilogue, out)
        });
    }
    let image = Elements { element: Element::F32, bytes: bytemuck::cast_slice(&data[..676 * 80]) };
    let pool = Pool::new(&[26, 26, 80], 0, &[window.y, window.x], Some(Divisors::Same(9.0)));
    record(676 * 80, &|out| pool.run(image, Element::F32, bytemuck::cast_slice_mut(out)));
    let along = Along { outer: 1, size: 676, inner: 80 };
    let sum = Reduction { combine: Combine::Add, element: Element::F32, summand: Summand::Square };
    record(Reduction::remaining(along) * 80, &|out| {
        sum.pass(along, image, bytemuck::cast_slice_mut(out))
    });
    record(676 * 80, &|out| softmax_along(along, image, false, out));
    let transposed = Strided { data: &data, strides: &[1, 301] };
    record(301 * 200, &|out| copy_strided(transposed, &[301, 200], out));
    for rows in [1, 40] {
        let batch = Batch {
            left: Matrix::row_major(&data, rows, 200),
            right: Matrix::row_major(&data, 200, 900),
            offsets: &|_| [0, 0],
        };
        record(rows * 900, &|out| multiply_batches(&batch, epilogue, out));
    }
    let [q, k, v] = [Heads { data: &data, strides: [900, 800, 16, 1], group: 1 }; 3];
    let attention = Attention {
        q,
        k,
        v,
        mask: None,
        reach: Reach { after: Some(0), ..Reach::default() },
        queries: 50,
        keys: 40,
        depth: 16,
        value_depth: 16,
        scale: 0.3,
        softcap: 0.0,
        unseen_rows: UnseenRows::Nan,
    };
    record(2 * 3 * 50 * 16, &|out| attention.compute(2, 3, out, [2400, 800, 16]));
    all
}

#[test]
fn threads_give_the_same_bits() {
    let alone = results();
    for number in 1..3 {
        std::thread::spawn(move || serve(number));
    }
    for count in [2, 3, 5] {
        assert!(with_threads(count, results) == alone, "{count} threads differ");
    }
    let (helpers, mut rows) = (std::sync::Mutex::new(std::collections::HashSet::new()), [0u8; 8]);
    with_threads(3, || {
        while helpers.lock().unwrap().len() < 2 {
            parallel_rows(&mut rows, 1, 1 << 20, &|_, _| {
                helpers.lock().unwrap().insert(std::thread::current().id());
                std::thread::yield_now();
            });
        }
    });
}
