//! TorchScript files, through lowering, writing, planning and a run.
#![no_main]

lowtorch_fuzz::model_target!(TorchScript);
