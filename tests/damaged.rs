//! A damaged file gives a result or an error, and never a panic or `INTERNAL`. `npm run fuzz`
//! searches for longer.
#![cfg(not(target_family = "wasm"))]

#[path = "support/damage/mod.rs"]
#[allow(dead_code, reason = "shared with other tests and the fuzz targets")]
mod damage;
#[path = "support/frames.rs"]
#[allow(dead_code, reason = "shared with other tests")]
mod frames;

use std::path::{Path, PathBuf};

use damage::models::{self, Kind};
use damage::trial::try_everything;
use fastrand::Rng;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

/// Some of the damaged files must still run, or the damage would test no more than the parsers.
fn check(files: &[Vec<u8>], rounds: u64, damage: fn(&mut Rng, &mut Vec<u8>)) {
    let runs = |&seed: &u64| {
        let mut rng = Rng::with_seed(seed);
        let mut file = rng.choice(files).unwrap().clone();
        damage(&mut rng, &mut file);
        std::panic::catch_unwind(|| try_everything(&file))
            .unwrap_or_else(|_| panic!("the seed is {seed}"))
    };
    let ran = (0..rounds).filter(runs).count() as u64;
    assert!((rounds / 50..rounds).contains(&ran), "{ran} of {rounds} ran");
}

#[test]
fn cut_off_and_flipped() {
    check(&models::samples(&fixtures()), 200, damage::blindly);
}

#[test]
fn edited_pt2() {
    check(&models::of_kind(&fixtures(), Kind::Pt2), 200, damage::knowingly);
}

#[test]
fn edited_torchscript() {
    check(&models::of_kind(&fixtures(), Kind::TorchScript), 200, damage::knowingly);
}

#[test]
fn calls_with_odd_arguments() {
    check(&[Vec::new()], 1500, damage::by_any_call);
}

#[test]
fn edited_onnx() {
    let mut files = models::of_kind(&fixtures(), Kind::Onnx);
    files.extend(models::as_onnx(&models::samples(&fixtures())[..20]));
    check(&files, 500, damage::knowingly);
    check(&files, 500, damage::blindly);
}
