//! The upper or lower triangle of matrices.

use crate::threads::parallel_rows;

/// Zeroes what is outside the triangle of matrices with `rows` rows of `columns` elements of `size`
/// bytes. Without a source it works in place.
pub fn keep_triangle(
    source: Option<&[u8]>,
    [rows, columns, size]: [usize; 3],
    upper: bool,
    diagonal: i64,
    target: &mut [u8],
) {
    let width = columns * size;
    parallel_rows(target, width, 1, &|first, target| {
        for (index, row) in (first..).zip(target.chunks_exact_mut(width)) {
            let border = diagonal.saturating_add((index % rows) as i64 + i64::from(!upper));
            let border = border.clamp(0, columns as i64) as usize * size;
            let [kept, cleared] =
                if upper { [border..width, 0..border] } else { [0..border, border..width] };
            if let Some(source) = source {
                row[kept.clone()].copy_from_slice(&source[index * width..][kept]);
            }
            row[cleared].fill(0);
        }
    });
}
