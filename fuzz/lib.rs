//! What the fuzz targets share. `docs/development.md` says how to run them.

#[path = "../tests/support/damage/mod.rs"]
pub mod damage;
#[path = "../tests/support/frames.rs"]
pub mod frames;

use std::cell::RefCell;
use std::panic;
use std::path::Path;
use std::sync::Once;

pub fn fixtures() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures"))
}

/// If `WRITE_SEEDS` names a folder, writes the seeds there and ends the process.
pub fn offer_seeds(seeds: impl FnOnce() -> Vec<Vec<u8>>) {
    let Some(folder) = std::env::var_os("WRITE_SEEDS") else { return };
    for seed in seeds() {
        std::fs::write(
            Path::new(&folder).join(format!("seed-{:08x}", crc32fast::hash(&seed))),
            seed,
        )
        .unwrap();
    }
    std::process::exit(0);
}

thread_local! {
    static LAST_PANIC: RefCell<String> = RefCell::default();
}

/// Tries the file that the fuzzer's `input` stands for. If `FINDINGS` names a folder, a panic does
/// not end the process: the latest input for each place that panics is kept there.
pub fn test(input: &[u8], file: &[u8]) {
    let Some(folder) = std::env::var_os("FINDINGS") else { return damage::trial::try_one(file) };
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            let ending = panic
                .payload_as_str()
                .filter(|text| text.starts_with("INTERNAL"))
                .and_then(|text| text.rsplit(": ").next());
            let words =
                ending.unwrap_or_default().replace(|letter: char| !letter.is_alphabetic(), "");
            LAST_PANIC.set(format!("{:?}{words}", panic.location()));
        }));
    });
    if panic::catch_unwind(|| damage::trial::try_one(file)).is_err() {
        let path = Path::new(&folder)
            .join(format!("panic-{:08x}", crc32fast::hash(LAST_PANIC.take().as_bytes())));
        std::fs::write(path, input).unwrap();
    }
}

/// Makes up to three edits that respect the file's format, or else writes a new call. Gives the new
/// size.
pub fn mutate(
    data: &mut [u8],
    size: usize,
    max_size: usize,
    seed: u32,
    writes_calls: bool,
) -> usize {
    let (mut rng, mut file) = (fastrand::Rng::with_seed(seed.into()), data[..size].to_vec());
    if writes_calls && rng.bool() {
        damage::by_any_call(&mut rng, &mut file);
    } else {
        (0..rng.u8(..4).max(1)).for_each(|_| damage::knowingly(&mut rng, &mut file));
    }
    if file.len() > max_size {
        return size.min(max_size);
    }
    data[..file.len()].copy_from_slice(&file);
    file.len()
}

/// A target whose inputs are whole models of one kind.
#[macro_export]
macro_rules! model_target {
    ($seeds:expr, writes_calls: $writes_calls:expr) => {
        libfuzzer_sys::fuzz_target!(
            init: $crate::offer_seeds(|| $seeds),
            |file: &[u8]| {
                $crate::test(file, file);
            }
        );
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            $crate::mutate(data, size, max_size, seed, $writes_calls)
        });
    };
}
