//! Views that read the same memory as other numbers.

use super::view::{flatten, unflatten};
use crate::lower::layout::Layout;
use crate::lower::rules::prelude::*;
use crate::lower::view::Step;

/// The layout of one part of a complex tensor, in real elements.
fn halved(x: &Tensor, part: i64) -> Layout {
    let Layout { strides, offset } = x.layout();
    Layout {
        strides: strides.into_iter().map(|stride| stride * 2).collect(),
        offset: offset * 2 + part,
    }
}

rules!(
    #[lowers("aten::real", "prims::real")]
    fn real(x: Tensor) -> Tensor {
        if x.scalar_type().complex { x.view(Step::Real, halved(&x, 0)) } else { x.alias() }
    }

    #[lowers("aten::imag", "prims::imag")]
    fn imag(x: Tensor) -> Tensor {
        x.view(Step::Imag, halved(&x, 1))
    }

    #[lowers("aten::conj", "aten::_conj", "prims::conj")]
    pub fn conj(x: Tensor) -> Tensor {
        if x.scalar_type().complex { x.view(Step::Conj, x.layout()) } else { x.alias() }
    }

    #[lowers("aten::_neg_view")]
    fn negated(x: Tensor) -> Tensor {
        x.view(Step::Neg, x.layout())
    }

    #[lowers("aten::resolve_conj", "aten::resolve_neg")]
    fn resolve(x: Tensor, name: Called) -> Tensor {
        let is_pending = if name == "resolve_conj" { x.is_conjugated() } else { x.is_negated() };
        if is_pending { Tensor::new(x.parts()) } else { x }
    }

    #[lowers("aten::view_as_real")]
    fn view_as_real(x: Tensor) -> Tensor {
        let mut layout = halved(&x, 0);
        layout.strides.push(1.into());
        x.view(Step::AsReal, layout)
    }

    #[lowers("aten::view_as_complex")]
    fn view_as_complex(x: Tensor) -> Tensor {
        let Layout { mut strides, offset } = x.layout();
        strides.pop();
        x.view(
            Step::AsComplex,
            Layout {
                strides: strides.iter().map(|stride| stride.floor_div(2)).collect(),
                offset: offset.floor_div(2),
            },
        )
    }

    #[lowers("aten::view.dtype", "prims::view_of_dtype")]
    fn view_as_dtype(x: Tensor, dtype: ScalarType) -> Result<Tensor> {
        let own = x.scalar_type();
        let last = x.form().rank() - 1;
        if own == dtype {
            return Ok(x.alias());
        }
        ensure!(
            last >= 0 || !(own.complex || dtype.complex),
            Unsupported,
            "a complex view of rank 0 is not supported"
        );
        let mut view = if own.complex { flatten(view_as_real(x), last, last + 1)? } else { x };
        if own.dtype != dtype.dtype {
            let (Layout { strides, offset }, from, to) =
                (view.layout(), own.dtype.size() as i64, dtype.dtype.size() as i64);
            let scaled = |count: Dim| (count * from).floor_div(to);
            let strides = (0..)
                .zip(strides)
                .map(|(axis, stride)| if axis == last { stride } else { scaled(stride) })
                .collect();
            view = view
                .view(Step::Reinterpret(dtype.dtype), Layout { strides, offset: scaled(offset) });
        }
        Ok(if dtype.complex {
            view_as_complex(unflatten(view, last, vec![(-1).into(), 2.into()]))
        } else {
            view
        })
    }
);
