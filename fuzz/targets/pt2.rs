//! `.pt2` files, through lowering, writing, planning and a run.
#![no_main]

lowtorch_fuzz::model_target!(Pt2);
