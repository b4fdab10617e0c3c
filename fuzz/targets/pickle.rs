//! A pickle, in each place where a file has one. The first byte chooses the place.
#![no_main]

use lowtorch_fuzz::damage::archive::{unpack, with_entry};
use lowtorch_fuzz::{fixtures, offer_seeds, test};

/// A sample, and the way to a pickle through the archives in it.
const PLACES: [(&str, &[&str]); 9] = [
    ("not-models/state_dict.pth", &["/data.pkl"]),
    ("not-models/pickled_module.pt", &["/data.pkl"]),
    ("torch-2.15/loop.scripted.pt", &["/data.pkl"]),
    ("torch-2.15/convnet.traced.pt", &["/data.pkl"]),
    ("torch-2.15/convnet.traced.pt", &["/traced_inputs.pkl"]),
    ("torch-2.15/convnet.frozen.pt", &["/constants.pkl"]),
    ("torch-2.4/layers.mobile.pt", &["/constants.pkl"]),
    ("torch-2.5/halves.pt2", &["state_dict.pt", "/data.pkl"]),
    ("torch-2.16/halves.pt2", &["sample_inputs/model.pt", "/data.pkl"]),
];

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(fixtures().join("samples").join(name)).unwrap()
}

fn seeds() -> Vec<Vec<u8>> {
    let enter = |file: Vec<u8>, ending: &&str| {
        unpack(&file).unwrap().into_iter().find(|(name, _)| name.ends_with(ending)).unwrap().1
    };
    (0..)
        .zip(PLACES)
        .map(|(place, (name, way))| [vec![place], way.iter().fold(sample(name), enter)].concat())
        .collect()
}

fn replace(file: &[u8], way: &[&str], pickle: &[u8]) -> Vec<u8> {
    let Some((ending, rest)) = way.split_first() else { return pickle.to_vec() };
    with_entry(file, ending, |inner| replace(inner, rest, pickle))
}

libfuzzer_sys::fuzz_target!(init: offer_seeds(seeds), |input: &[u8]| {
    if let Some((&place, pickle)) = input.split_first() {
        let (name, way) = PLACES[usize::from(place) % PLACES.len()];
        test(input, &replace(&sample(name), way, pickle));
    }
});
