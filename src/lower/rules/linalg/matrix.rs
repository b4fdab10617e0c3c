//! Arithmetic on batches of real or complex matrices, for algorithms that go row by row.
//!
//! ONNX has no factorisations, so each is a Loop whose rounds work on whole matrices under masks.

use std::ops::{Add, Div, Mul, Sub};

use crate::build::{Iteration, Loop, fail};
use crate::graph::broadcast_shapes;
use crate::lower::rules::prelude::*;

/// So few rounds are written out, which suits the small matrices of geometry and runtimes without
/// Loop.
const MAX_UNROLLED: i64 = 4;

#[derive(Clone, Copy)]
pub struct Matrix(pub Parts);

impl From<Val> for Matrix {
    fn from(real: Val) -> Matrix {
        Matrix(real.into())
    }
}

macro_rules! arithmetic {
    ($($trait:ident::$method:ident),*) => {$(
        impl $trait for Matrix {
            type Output = Matrix;

            fn $method(self, other: Matrix) -> Matrix {
                self.combine(other, &<Val as $trait>::$method, &<Complex as $trait>::$method)
            }
        }
    )*};
}

arithmetic!(Add::add, Sub::sub, Mul::mul, Div::div);

/// onnxruntime fails on some products of empty matrices.
fn real_product(a: Val, b: Val) -> Val {
    let product = a.matmul(b);
    if a.numel() == 0 || b.numel() == 0 { product.full_like(0.0) } else { product }
}

impl Matrix {
    fn combine(
        self,
        other: Matrix,
        real: &dyn Fn(Val, Val) -> Val,
        complex: &dyn Fn(Complex, Complex) -> Complex,
    ) -> Matrix {
        if self.0.im.is_none() && other.0.im.is_none() {
            return real(self.0.re, other.0.re).into();
        }
        Matrix(complex(self.0.into(), other.0.into()).into())
    }

    pub fn times(self, other: Matrix) -> Matrix {
        self.combine(other, &real_product, &|a, b| a.bilinear(b, real_product))
    }

    pub fn map(self, change: &dyn Fn(Val) -> Val) -> Matrix {
        Matrix(self.0.map(change))
    }

    pub fn size(self, axis: i64) -> Dim {
        self.0.re.size(axis)
    }

    /// The length of the diagonal.
    pub fn order(self) -> Dim {
        self.size(-2).at_most(self.size(-1))
    }

    pub fn batch(self) -> Vec<Dim> {
        self.0.re.sizes_before(-2)
    }

    /// A real number in this dtype.
    pub fn number(self, value: impl Operand) -> Matrix {
        self.0.re.scalar(value).into()
    }

    pub fn magnitude(self) -> Val {
        self.0.magnitude()
    }

    pub fn transposed(self) -> Matrix {
        self.map(&Val::transposed)
    }

    pub fn adjoint(self) -> Matrix {
        Matrix(self.0.conj()).transposed()
    }

    pub fn adjoint_if(self, condition: bool) -> Matrix {
        if condition { self.adjoint() } else { self }
    }

    /// Row and column numbers, which broadcast against the matrices.
    pub fn grid(self) -> (Val, Val) {
        (self.0.re.positions(-2), self.0.re.positions(-1))
    }

    pub fn row(self, index: Dim) -> Matrix {
        self.map(&|x| x.gather(-2, Val::sizes(&[index])))
    }

    pub fn column(self, index: Dim) -> Matrix {
        self.map(&|x| x.gather(-1, Val::sizes(&[index])))
    }

    /// The first rows and columns.
    pub fn corner(self, rows: Dim, columns: Dim) -> Matrix {
        self.map(&|x| x.narrow(-2, 0, rows).narrow(-1, 0, columns))
    }

    pub fn diagonal(self) -> Matrix {
        let count = self.order();
        let width = self.size(-1);
        self.map(&|x| x.flatten(-2, -1).gather(-1, Val::iota(count) * (width + 1)))
    }

    pub fn triangle(self, upper: bool, diagonal: i64) -> Matrix {
        self.map(&|x| x.triangle(upper, diagonal))
    }

    /// Row `i` of the result is row `order[..., i, 0]`.
    pub fn reorder_rows(self, order: Val) -> Matrix {
        self.map(&|x| x.gather_elements(-2, order.expand(&x.shape())))
    }

    /// `new` where `mask` is true, and this elsewhere.
    pub fn replace(self, mask: Val, new: Matrix) -> Matrix {
        let choose = |old: Val, new: Val| mask.choose(new, old);
        self.combine(new, &choose, &|old, new| Complex {
            re: choose(old.re, new.re),
            im: choose(old.im, new.im),
        })
    }

    /// Identity matrices of this batch and type.
    pub fn identity(self, rows: Dim, columns: Dim) -> Matrix {
        let ones = Val::iota(rows).unsqueeze(1).equal(Val::iota(columns)).cast(self.0.re.dtype());
        Matrix(
            Parts::from(ones.expand(&[self.batch(), vec![rows, columns]].concat()))
                .cast(self.0.scalar_type()),
        )
    }

    /// Broadcasts the batch against that of `other`.
    pub fn batched_like(self, other: Matrix) -> Matrix {
        let batch = broadcast_shapes(&self.batch(), &other.batch());
        self.map(&|x| {
            batch.clone().map_or_else(fail, |batch| x.expand(&[batch, x.sizes_from(-2)].concat()))
        })
    }
}

/// Applies `round` to matrices of unchanging shape and type `count` times. It gets the round's
/// number.
pub fn iterate(
    count: Dim,
    start: &[Matrix],
    round: &dyn Fn(Dim, &[Matrix]) -> Vec<Matrix>,
) -> Vec<Matrix> {
    if count == 0 || start[0].0.re.numel() == 0 {
        return start.to_vec();
    }
    if let Some(count) = count.fixed().filter(|&count| count <= MAX_UNROLLED) {
        return (0..count).fold(start.to_vec(), |state, number| round(number.into(), &state));
    }
    let flat =
        |state: &[Matrix]| state.iter().flat_map(|x| [Some(x.0.re), x.0.im]).flatten().collect();
    let restore = |flat: Vec<Val>| -> Vec<Matrix> {
        let flat = std::cell::RefCell::new(flat.into_iter());
        start
            .iter()
            .map(|kind| kind.map(&|_| flat.borrow_mut().next().unwrap_or(Val::PLACEHOLDER)))
            .collect()
    };
    let repeated =
        Loop { trips: Some(count.to_val(DType::I64)), carried: flat(start), ..Loop::default() };
    restore(repeated.build(|number, _, carried| Iteration {
        carried: flat(&round(number.item_as_size(), &restore(carried))),
        ..Iteration::default()
    }))
}

/// LAPACK's status: the number of the first true element of the last axis, counting from 1, or else
/// 0.
pub fn first_failure(fails: Val) -> Val {
    fails.cast(DType::I32).pad_axis(-1, 1, 0, 0).argmax(-1, false).cast(DType::I32)
}
