//! Norms of matrices, and condition numbers.

use super::lu::inverse;
use super::matrix::Matrix;
use super::spectral::singular_values;
use crate::lower::param::scalar;
use crate::lower::rules::prelude::*;
use crate::lower::rules::reduce::norm::vector_norm;

#[derive(Clone, Copy)]
enum Order {
    Frobenius,
    Nuclear,
    Number(f64),
}

fn order_of(value: &Value) -> Result<Option<Order>> {
    Ok(Some(match value {
        Value::None => return Ok(None),
        Value::Text(name) if &**name == "fro" => Order::Frobenius,
        Value::Text(name) if &**name == "nuc" => Order::Nuclear,
        _ => match scalar(value)?.known() {
            Some(number) => Order::Number(number),
            None => bail!(Unsupported, "the order must be fixed at export"),
        },
    }))
}

fn real(x: Parts) -> Result<Val> {
    ensure!(
        x.im.is_none(),
        Unsupported,
        "the singular values of complex matrices are not supported"
    );
    Ok(x.re)
}

/// Of the matrices in the last two axes.
fn norm_of(x: Parts, order: Order) -> Result<Val> {
    // No magnitude is below 0, which is thus the greatest of none.
    let extreme = |values: Val, order: f64| {
        if order > 0.0 {
            values.pad_axis(-1, 0, 1, 0.0).amax(&[-1], false)
        } else {
            values.amin(&[-1], false)
        }
    };
    Ok(match order {
        Order::Frobenius => vector_norm(x, 2.0, &[x.re.axis(-2), x.re.axis(-1)], false),
        Order::Nuclear => singular_values(real(x)?).sum(&[-1], false),
        Order::Number(order) if order.abs() == 2.0 => extreme(singular_values(real(x)?), order),
        Order::Number(order) if order.abs() == 1.0 => {
            extreme(Matrix(x).magnitude().sum(&[-2], false), order)
        }
        Order::Number(order) if order.is_infinite() => {
            extreme(Matrix(x).magnitude().sum(&[-1], false), order)
        }
        Order::Number(order) => bail!(Unsupported, "there is no matrix norm of order {order}"),
    })
}

fn norm_over(x: Parts, order: Order, axes: &[i64], keep: bool) -> Result<Val> {
    ensure!(axes.len() == 2, InvalidInput, "a matrix has two axes, and not {axes:?}");
    let permutation: Vec<i64> =
        x.re.all_axes()
            .into_iter()
            .filter(|axis| !axes.contains(axis))
            .chain(axes.to_vec())
            .collect();
    Ok(norm_of(x.map(|x| x.permute(&permutation)), order)?.unsqueeze_axes(if keep {
        axes
    } else {
        &[]
    }))
}

rules!(
    #[lowers("aten::linalg_matrix_norm")]
    #[with(Float)]
    fn matrix_norm(x: Parts, ord: Value, dim: Axes, keepdim: bool) -> Result<Val> {
        norm_over(x, order_of(&ord)?.unwrap_or(Order::Frobenius), &dim, keepdim)
    }

    #[lowers("aten::nuclear_norm")]
    #[with(Float)]
    fn nuclear_norm(x: Parts, dim: Axes, keepdim: bool) -> Result<Val> {
        norm_over(x, Order::Nuclear, &dim, keepdim)
    }

    #[lowers("aten::linalg_norm")]
    #[with(Float)]
    fn norm(x: Parts, ord: Value, dim: Axes, keepdim: bool) -> Result<Val> {
        match order_of(&ord)? {
            None => Ok(vector_norm(x, 2.0, &dim, keepdim)),
            Some(Order::Number(order)) if dim.len() < 2 => Ok(vector_norm(x, order, &dim, keepdim)),
            Some(order) => norm_over(x, order, &dim, keepdim),
        }
    }

    #[lowers("aten::linalg_cond")]
    #[with(Float)]
    fn condition_number(x: Parts, p: Value) -> Result<Val> {
        if x.re.numel() == 0 {
            return Ok(Val::full(&x.re.sizes_before(-2), 0.0, x.re.dtype()));
        }
        match order_of(&p)?.unwrap_or(Order::Number(2.0)) {
            Order::Number(order) if order.abs() == 2.0 => {
                Ok(norm_of(x, Order::Number(order))? / norm_of(x, Order::Number(-order))?)
            }
            order => {
                let product = norm_of(x, order)? * norm_of(inverse(x), order)?;
                Ok(product.fill_where(product.is_nan(), f64::INFINITY))
            }
        }
    }
);
