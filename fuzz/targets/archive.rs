//! Files as raw bytes: the zip structure, deflate, and telling formats apart.
#![no_main]

use lowtorch_fuzz::damage::models;
use lowtorch_fuzz::{fixtures, offer_seeds, test};

libfuzzer_sys::fuzz_target!(init: offer_seeds(|| models::samples(fixtures())), |file: &[u8]| {
    test(file, file);
});
