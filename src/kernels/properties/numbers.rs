//! Test data and its comparison. The executor's tests use them too.

/// Values between -1 and 1.
pub fn noise(len: usize, seed: u64) -> Vec<f32> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed), next)
        .skip(2)
        .take(len)
        .map(|x| (x >> 40) as f32 / 8_388_608.0 - 1.0)
        .collect()
}

#[track_caller]
pub fn assert_close(got: &[f32], want: &[f64], relative: f64, absolute: f64) {
    assert_eq!(got.len(), want.len());
    for (index, (&got, &want)) in got.iter().zip(want).enumerate() {
        let same = got == want as f32 || (got.is_nan() && want.is_nan());
        let near =
            want.is_finite() && (f64::from(got) - want).abs() <= relative * want.abs() + absolute;
        assert!(same || near, "element {index} is {got}, not {want}");
    }
}
