//! Seeded comparisons with naive loops in double precision.

mod attention;
mod elementwise;
mod numbers;
mod outliers;
mod products;
mod programs;
mod quantized;
mod random;
#[cfg(not(target_family = "wasm"))]
mod threads;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use self::numbers::{assert_close, noise};

/// Runs `test` on `cases` values of `strategy`, the same ones each time.
fn check<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&strategy, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap();
}
