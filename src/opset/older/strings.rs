//! Equal takes strings from opset 19 on. Before that, only TfIdfVectorizer can tell them apart.

use crate::build::Val;
use crate::sorting::sort;
use crate::tensor::{DType, Tensor};

/// Compares with constant strings, by the place of each string among them.
pub fn equal(x: Val, constant: Val) -> Option<Val> {
    let constant = constant.as_tensor()?;
    let texts = constant.to_strings();
    let mut pool = texts.clone();
    sort(&mut pool);
    pool.dedup();
    // Places count from 1, since a string that is not in the pool gets 0.
    let place = |text| pool.binary_search(text).map_or(0, |index| index as i32 + 1);
    let wanted = Tensor::vector(&texts.iter().map(place).collect::<Vec<_>>());
    let places: Vec<i64> = (1..=pool.len() as i64).collect();
    let places = Val::ints(&places).cast(DType::F32);
    // onnxruntime refuses a batch without rows, so there is always one more.
    let spare = Val::constant(Tensor::of_strings(&[String::new()]));
    let rows = Val::concat(&[x.ravel(), spare], 0).unsqueeze(1);
    let found = rows.count_strings(pool).matmul(places).cast(DType::I32);
    let wanted = Val::constant(wanted.reshaped(constant.dims()).ok()?);
    Some(found.narrow(0, 0, x.numel()).reshape(&x.shape()).equal(wanted))
}
