//! Rotary position embedding.

/// Rotates the first pairs of one head, by as many angles as there are. A pair is two neighbours if
/// `is_interleaved`, and else one value from each of two runs.
pub fn rotate(head: &mut [f32], cosines: &[f32], sines: &[f32], is_interleaved: bool) {
    let rotated = |a: f32, b: f32, (cos, sin): (&f32, &f32)| [cos * a - sin * b, sin * a + cos * b];
    let angles = cosines.iter().zip(sines);
    if is_interleaved {
        for (pair, angle) in head.as_chunks_mut().0.iter_mut().zip(angles) {
            *pair = rotated(pair[0], pair[1], angle);
        }
    } else {
        let (first, second) = head.split_at_mut(cosines.len());
        for ((a, b), angle) in first.iter_mut().zip(second).zip(angles) {
            [*a, *b] = rotated(*a, *b, angle);
        }
    }
}
