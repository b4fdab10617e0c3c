//! Cumulative sums and products. Floats accumulate in float64, so that a long lane stays accurate.

use bytemuck::{Pod, cast_slice_mut};

use super::{Along, Elements, Target};
use crate::Element::{self, BF16, F16, F32, F64, I64};
use crate::threads::PASS_COST;

const LANES: usize = 256;
/// So many values at a time stay in the first-level cache.
const STAGED: usize = 2048;

#[derive(Clone, Copy)]
pub struct Scan {
    pub is_product: bool,
    /// Whether a position leaves out its own value.
    pub exclusive: bool,
    pub reverse: bool,
}

impl Scan {
    pub fn run(self, along: Along, source: Elements, element: Element, out: &mut [u8]) {
        let wide = if matches!(element, F16 | BF16 | F32 | F64) { F64 } else { I64 };
        let neutral = match wide {
            F64 => f64::from(self.is_product).to_bits(),
            _ => self.is_product.into(),
        };
        let out = Target::new(element, out);
        let panels = along.panels(if along.has_rows() { 1 } else { LANES });
        panels.for_each(2 * PASS_COST, &|panel, stage| {
            let totals = &mut [neutral; LANES][..panel.lanes()];
            let band = STAGED / panel.lanes();
            let bands = along.size.div_ceil(band);
            for index in 0..bands {
                let first = band * if self.reverse { bands - 1 - index } else { index };
                let positions = first..along.size.min(first + band);
                let rows = stage.read(source, panel, positions.clone(), wide);
                match (wide, self.is_product) {
                    (F64, false) => self.advance(rows, totals, |a: f64, b| a + b),
                    (F64, true) => self.advance(rows, totals, |a: f64, b| a * b),
                    (_, false) => self.advance(rows, totals, i64::wrapping_add),
                    (_, true) => self.advance(rows, totals, i64::wrapping_mul),
                }
                // SAFETY: each panel is handed out once.
                unsafe { stage.write(&out, panel, positions, wide) };
            }
        });
    }

    fn advance<T: Pod>(self, rows: &mut [u8], totals: &mut [u64], combine: impl Fn(T, T) -> T) {
        let Scan { exclusive, reverse, .. } = self;
        let rows: &mut [T] = cast_slice_mut(rows);
        let totals: &mut [T] = cast_slice_mut(totals);
        let advance = |total: T, value: &mut T| {
            let next = combine(total, *value);
            *value = if exclusive { total } else { next };
            next
        };
        if let [total] = totals {
            let values = rows.iter_mut();
            *total =
                if reverse { values.rfold(*total, advance) } else { values.fold(*total, advance) };
            return;
        }
        let mut rows = rows.chunks_exact_mut(totals.len());
        while let Some(row) = if reverse { rows.next_back() } else { rows.next() } {
            totals.iter_mut().zip(row).for_each(|(total, value)| *total = advance(*total, value));
        }
    }
}
