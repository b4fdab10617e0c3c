//! Alone in its process, since the job that runs is global.
#![cfg(not(target_family = "wasm"))]

use std::sync::atomic::Ordering::Relaxed;

use lowtorch::graph::{Attrs, Op};
use lowtorch::kernels::{CANCELLED_JOBS, Epilogue, Matrix, Packed, as_job, gemm};
use lowtorch::ops::evaluate;
use lowtorch::tensor::Tensor;

#[test]
fn a_cancelled_job_skips_its_products_and_keeps_no_result() {
    let ones = Tensor::vector(&[1f32; 16]).reshaped(&[4, 4]).unwrap();
    let square = Matrix::row_major(ones.as_slice(), 4, 4);
    let attempt = || {
        let mut product = [0.0; 16];
        gemm(square, &Packed::new(square), Epilogue::default(), &mut product, 4);
        // Another cancellation takes its place in the table.
        CANCELLED_JOBS[7].store(71, Relaxed);
        (product[15], evaluate(Op::MatMul, &Attrs::default(), &[Some(&ones); 2], 1).is_ok())
    };
    CANCELLED_JOBS[7].store(7, Relaxed);
    assert_eq!(as_job(7, attempt), (0.0, false));
    assert_eq!(as_job(135, attempt), (4.0, true));
}
