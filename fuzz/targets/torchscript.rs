//! TorchScript files, through lowering, writing, planning and a run.
#![no_main]

use lowtorch_fuzz::damage::models::{Kind, of_kind};
use lowtorch_fuzz::{fixtures, model_target};

model_target!(of_kind(fixtures(), Kind::TorchScript), writes_calls: true);
