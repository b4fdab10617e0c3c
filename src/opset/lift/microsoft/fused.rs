//! Products and convolutions into which onnxruntime's optimiser has merged their neighbours.

use super::activations::Activation;
use super::operands::{standard, window_attributes};
use crate::build::Val;
use crate::decompose::wide;
use crate::error::{Result, bail, ensure};
use crate::opset::lift::Foreign;
use crate::opset::lift::extensions::Definitions;

pub const OPERATORS: Definitions = &[
    ("com.microsoft::FusedMatMul", matmul),
    ("com.microsoft::TransposeMatMul", matmul),
    ("com.microsoft::FusedGemm", gemm),
    ("com.microsoft::FusedConv", conv),
];

fn matmul(node: &Foreign) -> Result<Vec<Val>> {
    let operand = |position, rows_first, transposes| -> Result<Val> {
        let mut x = node.input(position);
        if node.attrs.flag(rows_first) {
            x = node.ranked(position, 3..=i64::MAX)?.move_axis(0, -2);
        }
        Ok(if node.attrs.flag(transposes) && x.rank() > 1 { x.transposed() } else { x })
    };
    // onnxruntime then reshapes the matrix, where its documents say that it transposes it.
    ensure!(
        !node.attrs.flag("transA") || node.input(0).rank() == 1 || node.input(1).rank() > 1,
        Unsupported,
        "transA is not supported for a product with a vector"
    );
    let left = operand(0, "transBatchA", "transA")?;
    let right = operand(1, "transBatchB", "transB")?;
    Ok(vec![match node.float("alpha", 1.0) {
        1.0 => left.matmul(right),
        alpha => (wide(left).matmul(wide(right)) * alpha).cast(left.dtype()),
    }])
}

fn gemm(node: &Foreign) -> Result<Vec<Val>> {
    let attrs = node.only(&["alpha", "beta", "transA", "transB"]);
    let product = standard("Gemm", attrs, &node.inputs)?;
    let mut parameter = |name: &str| {
        let name = format!("activation_{name}");
        node.attrs.get(&name).map(|_| node.attrs.float(&name))
    };
    Ok(vec![Activation::named(node.attrs.text("activation"), &mut parameter)?.apply(product)?])
}

fn conv(node: &Foreign) -> Result<Vec<Val>> {
    let inputs = [0, 1, 2].map(|position| node.optional(position));
    let sums = standard("Conv", window_attributes(node), &inputs)?;
    let sums = node.optional(3).map_or(sums, |residual| sums + residual);
    let parameters = node.attrs.floats("activation_params");
    Ok(vec![match (node.attrs.text("activation"), parameters) {
        ("", _) => sums,
        ("Clip", &[least, most]) => sums.clip(f64::from(least), f64::from(most)),
        ("Clip", _) => bail!(Damaged, "Clip needs two activation_params"),
        (name, _) => {
            let mut taken = 0;
            let activation = Activation::named(name, &mut |_| {
                taken += 1;
                parameters.get(taken - 1).copied()
            })?;
            ensure!(taken <= parameters.len(), Damaged, "{name} needs {taken} activation_params");
            activation.apply(sums)?
        }
    }])
}
