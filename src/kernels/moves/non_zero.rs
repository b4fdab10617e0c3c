//! The coordinates of the flags that are set. A flag is a byte that is 0 or 1.

/// So many flags are looked at together.
const WORD: usize = 8;

pub fn count_set(flags: &[u8]) -> usize {
    let count_few = |few: &[u8]| few.iter().fold(0u8, |sum, &flag| sum + u8::from(flag != 0));
    flags.chunks(240).map(|few| usize::from(count_few(few))).sum()
}

/// `out` has a row for each of `dims`, and a column for each flag that is set. There is an axis.
pub fn find_set(flags: &[u8], dims: &[usize], out: &mut [i64]) {
    let count = out.len() / dims.len();
    let (&width, outer) = dims.split_last().expect("there is an axis");
    let (outer_rows, columns) = out.split_at_mut(outer.len() * count);
    let mut found = 0;
    for (line, flags) in flags.chunks_exact(width).enumerate() {
        let before = found;
        for (start, word) in (0..).step_by(WORD).zip(flags.chunks(WORD)) {
            if word.first_chunk().is_some_and(|&whole| u64::from_ne_bytes(whole) == 0) {
                continue;
            }
            // Every column is written, and only one whose flag is set stays. That takes no branch.
            for (column, &flag) in (start..).zip(word) {
                if let Some(slot) = columns.get_mut(found) {
                    *slot = column;
                }
                found += usize::from(flag != 0);
            }
        }
        let mut rest = line;
        for (axis, &size) in outer.iter().enumerate().rev().filter(|_| found > before) {
            outer_rows[axis * count..][before..found].fill((rest % size) as i64);
            rest /= size;
        }
    }
}
