//! ONNX files, through lowering, writing, planning and a run.
#![no_main]

use lowtorch_fuzz::damage::models::{Kind, as_onnx, of_kind};
use lowtorch_fuzz::{fixtures, model_target};

model_target!({
    let [own, exported] = [Kind::Onnx, Kind::Pt2].map(|kind| of_kind(fixtures(), kind));
    [own, as_onnx(&exported)].concat()
}, writes_calls: false);
