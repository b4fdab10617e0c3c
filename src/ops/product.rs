use super::Call;
use super::number::{Number, in_number_type};
use super::room::pack;
use crate::error::Result;
use crate::graph::ProductOp;
use crate::graph::attributes::Gemm;
use crate::kernels::{self, Epilogue, Matrix, Packed};
use crate::tensor::{DType, Tensor, Walk};

pub fn compute(call: &Call, op: &ProductOp) -> Result<Tensor> {
    match op {
        ProductOp::Gemm(attributes) => {
            in_number_type!(call.input(0)?.dtype(), gemm(call, attributes))
        }
        ProductOp::MatMul => in_number_type!(
            call.input(0)?.dtype(),
            matmul(call.input(0)?, call.input(1)?, &call.dims(0)?)
        ),
    }
}

/// Adds the product of two row-major matrices to `result`.
fn multiply_into<T: Number>(a: &[T], b: &[T], result: &mut [T], depth: usize, columns: usize) {
    for (a_row, result_row) in
        a.chunks(depth).zip(result.chunks_mut(columns)).take_while(|_| !kernels::is_cancelled())
    {
        for (&a, b_row) in a_row.iter().zip(b.chunks(columns)) {
            result_row.iter_mut().zip(b_row).for_each(|(sum, &b)| *sum = sum.plus(a.times(b)));
        }
    }
}

fn matmul<T: Number>(a: &Tensor, b: &Tensor, dims: &[usize]) -> Result<Tensor> {
    let a = a.cast(T::DTYPE)?;
    let b = b.cast(T::DTYPE)?;
    let mut result = Tensor::zeros(T::DTYPE, dims)?;
    let depth = a.dims()[a.rank() - 1];
    if depth == 0 {
        return Ok(result);
    }
    let rows = if a.rank() > 1 { a.dims()[a.rank() - 2] } else { 1 };
    let columns = if b.rank() > 1 { b.dims()[b.rank() - 1] } else { 1 };
    let batch = &dims[..a.rank().max(b.rank()).saturating_sub(2)];
    let walk = Walk::new(
        batch,
        [&a.broadcast_strides(batch.len() + 2), &b.broadcast_strides(batch.len() + 2)],
    );
    let length = walk.run_length as isize;
    let steps = walk.run_strides;
    let starts = walk.flat_map(|starts| {
        (0..length).map(move |at| [0, 1].map(|side| (starts[side] + at * steps[side]) as usize))
    });
    if T::DTYPE == DType::F32 {
        let mut packed = Packed::default();
        let mut packed_start = None;
        for (product, [a_start, b_start]) in
            result.as_mut_slice().chunks_mut(rows * columns).zip(starts)
        {
            if packed_start.replace(b_start) != Some(b_start) {
                pack(Matrix::row_major(&b.as_slice()[b_start..], depth, columns), &mut packed)?;
            }
            let left = Matrix::row_major(&a.as_slice()[a_start..], rows, depth);
            kernels::gemm(left, &packed, Epilogue::default(), product, columns);
        }
        return Ok(result);
    }
    for (product, [a_start, b_start]) in
        result.as_mut_slice::<T>().chunks_mut(rows * columns).zip(starts)
    {
        let a = &a.as_slice()[a_start..][..rows * depth];
        let b = &b.as_slice()[b_start..][..depth * columns];
        multiply_into(a, b, product, depth, columns);
    }
    Ok(result)
}

fn gemm<T: Number>(call: &Call, gemm: &Gemm) -> Result<Tensor> {
    let factor = |position: usize, is_transposed: bool| {
        let matrix = call.input(position)?;
        if is_transposed { matrix.permuted(&[1, 0]) } else { Ok(matrix.clone()) }
    };
    let dims = call.dims(0)?;
    let mut result = matmul::<T>(&factor(0, gemm.trans_a)?, &factor(1, gemm.trans_b)?, &dims)?;
    let scaled = |value: T, scale: f32| match scale {
        1.0 => value,
        scale => T::from_f64(value.as_f64() * f64::from(scale)),
    };
    result.as_mut_slice::<T>().iter_mut().for_each(|value| *value = scaled(*value, gemm.alpha));
    if let Some(bias) = call.optional(2).filter(|_| gemm.beta != 0.0) {
        let bias = bias.cast(T::DTYPE)?.broadcast_to(&dims)?;
        let pairs = result.as_mut_slice::<T>().iter_mut().zip(bias.as_slice());
        pairs.for_each(|(value, &bias)| *value = value.plus(scaled(bias, gemm.beta)));
    }
    Ok(result)
}
