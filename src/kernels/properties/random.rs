//! Draws in bulk must be those of the plain formulas, bit for bit.

use crate::random::approximate_normals;
use crate::{MersenneTwister, NormalDistribution, draw_units};

#[test]
fn units_are_those_of_numpy() {
    let mut units = [0.0; 2];
    draw_units(&mut MersenneTwister::new(0), 53, &mut units);
    assert_eq!(units, [0.5488135039273248, 0.7151893663724195]);
    draw_units(&mut MersenneTwister::new(0), 4, &mut units);
    assert_eq!(units, [8.0 / 16.0, 11.0 / 16.0]);
}

#[test]
fn normal_draws_round_as_the_plain_transform_does() {
    let mut pairs = vec![[0.0; 2]; 100_001];
    draw_units(&mut MersenneTwister::new(1), 53, pairs.as_flattened_mut());
    let ends = [0.0, f64::EPSILON / 2.0, 0.25, 0.2929, 0.5, 0.75, 1.0 - f64::EPSILON / 2.0];
    pairs.extend(ends.iter().flat_map(|&a| ends.map(|b| [a, b])));
    let standard = NormalDistribution { mean: 0.0, scale: 1.0 };
    let mut estimates = vec![0.0; pairs.len()];
    approximate_normals(&pairs, &mut estimates);
    for (&pair, estimate) in pairs.iter().zip(estimates) {
        assert!((estimate - standard.transform(pair)).abs() < 1e-12, "{pair:?}");
    }
    for [mean, scale] in [[0.0, 1.0], [-3.0, 2.5], [1e6, -1e-3], [2.0, 0.0]] {
        let normal = NormalDistribution { mean, scale };
        let mut got = vec![0.0; pairs.len()];
        normal.transform_to_f32(&pairs, &mut got);
        assert!(got.iter().zip(&pairs).all(|(&got, &pair)| got == normal.transform(pair) as f32));
    }
}
