//! What the fuzz targets share. `docs/development.md` says how to run them.

#[path = "../tests/support/damage/mod.rs"]
pub mod damage;
#[path = "../tests/support/frames.rs"]
pub mod frames;

use std::path::Path;

pub fn fixtures() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures"))
}

/// If `WRITE_SEEDS` names a folder, writes the seeds there and ends the process.
pub fn offer_seeds(seeds: impl FnOnce() -> Vec<Vec<u8>>) {
    let Some(folder) = std::env::var_os("WRITE_SEEDS") else { return };
    for seed in seeds() {
        std::fs::write(Path::new(&folder).join(format!("seed-{:08x}", crc32fast::hash(&seed))), seed).unwrap();
    }
    std::process::exit(0);
}

/// Makes up to three edits that respect the file's format, and gives its new size.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let (mut rng, mut file) = (fastrand::Rng::with_seed(seed.into()), data[..size].to_vec());
    (0..rng.u8(1..=3)).for_each(|_| damage::knowingly(&mut rng, &mut file));
    if file.len() > max_size {
        return size.min(max_size);
    }
    data[..file.len()].copy_from_slice(&file);
    file.len()
}

/// A target whose inputs are whole models of one kind.
#[macro_export]
macro_rules! model_target {
    ($seeds:expr) => {
        libfuzzer_sys::fuzz_target!(
            init: $crate::offer_seeds(|| $seeds),
            |file: &[u8]| {
                $crate::damage::trial::try_everything(file);
            }
        );
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            $crate::mutate(data, size, max_size, seed)
        });
    };
}
