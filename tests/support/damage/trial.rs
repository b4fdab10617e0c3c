//! Takes a file through every entry point. Any result is fine but a panic or an `INTERNAL` error.

use std::cell::Cell;
use std::time::{Duration, Instant};

use lowtorch::api::{self, InspectOptions, Session, WeightSelection, WriteOptions};
use lowtorch::error::Code;
use lowtorch::host::{Environment, Job, Request, Step};

use super::models::options_of;

/// A job that keeps returning to its driver can be cancelled, so an endless Loop is no hang. This cancels it.
const PATIENCE: Duration = Duration::from_millis(200);
const OPSETS: [i64; 8] = [8, 9, 10, 11, 13, 18, 23, 29];
/// One kernel cannot be cancelled, and may rightly take long.
const MAX_FLOPS: f64 = 1e7;

thread_local! {
    static TIME: Cell<f64> = const { Cell::new(0.0) };
}

/// So fast that a job pauses wherever it can.
fn racing_clock() -> f64 {
    TIME.replace(TIME.get() + 1000.0)
}

fn finish<T>(file: &[u8], mut job: Job<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        match job.step() {
            Step::Done(Err(error)) if error.code() == Code::Internal => panic!("INTERNAL: {error}"),
            Step::Done(result) => return result.ok(),
            Step::Wants(Request::Read { offset, mut buffer, .. }) => {
                let length = buffer.len();
                buffer.copy_from_slice(&file[offset as usize..][..length]);
                job.supply(buffer);
            }
            Step::Wants(_) => {}
        }
    }
    None
}

/// Gives whether the model got as far as running.
pub fn try_everything(file: &[u8]) -> bool {
    run(file).is_some()
}

fn run(file: &[u8]) -> Option<()> {
    let environment = Environment { model_size: file.len() as u64, has_external_data: false, clock: racing_clock };
    let (read, opset) = (options_of(file), Some(OPSETS[crc32fast::hash(file) as usize % OPSETS.len()]));
    let info = finish(file, api::inspect(environment, read.clone(), InspectOptions { opset, shallow: None }))?;
    finish(file, api::inspect_weights(environment, WeightSelection { names: None, bins: Some(4) }));
    let flops = info.flops.unwrap_or(0.0);
    if info.flops.is_some() {
        finish(file, api::convert(environment, read.clone(), WriteOptions { opset, ..WriteOptions::default() }));
    }
    let session = finish(file, Session::create(environment, read)).filter(|_| flops < MAX_FLOPS)?;
    let names = session.inputs().iter().map(|input| input.name.clone());
    finish(file, session.run(names.zip(session.example_inputs().ok()?).collect())).map(drop)
}
