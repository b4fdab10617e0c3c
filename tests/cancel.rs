//! Alone in its process, since the job that runs is global.
#![cfg(not(target_family = "wasm"))]

use std::sync::atomic::Ordering::Relaxed;

use lowtorch::graph::{Attr, Attrs, Op, ProductOp};
use lowtorch::kernels::{
    Axis, CANCELLED_JOBS, Element, Epilogue, Matrix, Packed, Pool, as_job, gemm,
};
use lowtorch::ops::evaluate;
use lowtorch::tensor::Tensor;

#[test]
fn a_cancelled_job_skips_its_work_and_keeps_no_result() {
    products();
    CANCELLED_JOBS[8].store(8, Relaxed);
    assert_eq!((as_job(8, 1, pooled), as_job(9, 1, pooled)), (0.0, 1.0));
    assert!(!as_job(8, 1, aligns_for_hours));
    // A guest and the job that it interrupts are cancelled apart.
    assert_eq!(as_job(8, 1, || (as_job(9, 1, pooled), pooled())), (1.0, 0.0));
    assert_eq!(as_job(9, 1, || (as_job(8, 1, pooled), pooled())), (0.0, 1.0));
}

fn pooled() -> f32 {
    let axis = Axis { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, pad: 0 };
    let mut out = Tensor::scalar(0f32);
    Pool::new(&[1], 0, &[axis], None).run(
        Tensor::scalar(1f32).elements(),
        Element::F32,
        out.as_mut_slice(),
    );
    out.as_slice()[0]
}

fn aligns_for_hours() -> bool {
    let [image, region] = [&[1, 1000, 1, 1][..], &[1, 4]]
        .map(|dims| Tensor::scalar(1f32).broadcast_to(dims).unwrap());
    let (operator, _) =
        Op::RoiAlign.with(Attrs::default().with("sampling_ratio", Attr::Int(1 << 16))).unwrap();
    evaluate(&operator, &[Some(&image), Some(&region), Some(&Tensor::vector(&[0i64]))], 1).is_ok()
}

fn products() {
    let ones = Tensor::vector(&[1f32; 16]).reshaped(&[4, 4]).unwrap();
    let square = Matrix::row_major(ones.as_slice(), 4, 4);
    let attempt = || {
        let mut product = [0.0; 16];
        gemm(square, &Packed::new(square), Epilogue::default(), &mut product, 4);
        // Another cancellation takes its place in the table.
        CANCELLED_JOBS[7].store(71, Relaxed);
        (product[15], evaluate(&ProductOp::MatMul.into(), &[Some(&ones); 2], 1).is_ok())
    };
    CANCELLED_JOBS[7].store(7, Relaxed);
    assert_eq!(as_job(7, 1, attempt), (0.0, false));
    assert_eq!(as_job(135, 1, attempt), (4.0, true));
}
