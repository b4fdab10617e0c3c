//! Takes a file through every entry point. Any result is fine but a panic or an `INTERNAL` error.

use std::cell::Cell;
use std::time::{Duration, Instant};

use lowtorch::api::{self, InspectOptions, Session, Size, WeightSelection, WriteOptions};
use lowtorch::error::Code;
use lowtorch::host::{Environment, Job, Request, Step};

use super::models::options_of;

/// A job that keeps returning to its driver can be cancelled, so an endless Loop is no hang. This
/// cancels it.
const PATIENCE: Duration = Duration::from_millis(200);
/// The same for the tests, whose results must not depend on the machine's speed.
const MAX_STEPS: usize = 3_000;
const OPSETS: [i64; 8] = [8, 9, 10, 11, 13, 18, 23, 29];
/// Of an input or output. One kernel does not pause, and may rightly take long on more.
const MAX_ELEMENTS: f64 = 1e5;

thread_local! {
    static TIME: Cell<f64> = const { Cell::new(0.0) };
}

/// So fast that a job pauses wherever it can.
fn racing_clock() -> f64 {
    TIME.replace(TIME.get() + 1000.0)
}

fn finish<T>(file: &[u8], mut job: Job<T>) -> Option<T> {
    let start = Instant::now();
    for _ in
        (0..).take_while(
            |&step| if cfg!(fuzzing) { start.elapsed() < PATIENCE } else { step < MAX_STEPS },
        )
    {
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

fn environment(file: &[u8]) -> Environment {
    Environment {
        model_size: file.len() as u64,
        has_external_data: false,
        is_remote: false,
        clock: racing_clock,
    }
}

fn opset(file: &[u8]) -> Option<i64> {
    Some(OPSETS[crc32fast::hash(file) as usize % OPSETS.len()])
}

fn inspect(file: &[u8]) -> Option<()> {
    finish(
        file,
        api::inspect_weights(
            environment(file),
            WeightSelection { bins: Some(4), embedded: Some(true), ..Default::default() },
        ),
    );
    let options = InspectOptions { opset: opset(file), ..InspectOptions::default() };
    finish(file, api::inspect(environment(file), options_of(file), options)).map(drop)
}

fn convert(file: &[u8]) -> Option<()> {
    let options = WriteOptions { opset: opset(file), ..WriteOptions::default() };
    finish(file, api::convert(environment(file), options_of(file), options)).map(drop)
}

fn run(file: &[u8]) -> Option<()> {
    let session = finish(file, Session::create(environment(file), options_of(file)))?;
    let size = |size: &Size| if let Size::Fixed(size) = size { *size as f64 } else { 1.0 };
    let is_small =
        |value: &api::ValueInfo| value.dims.iter().map(size).product::<f64>() <= MAX_ELEMENTS;
    session.inputs().iter().chain(session.outputs()).all(is_small).then_some(())?;
    let names = session.inputs().iter().map(|input| input.name.clone());
    finish(file, session.run(names.zip(session.example_inputs(&[]).ok()?).collect())).map(drop)
}

type Trial = fn(&[u8]) -> Option<()>;

/// Inspecting is rare, since it takes longest and is mostly converting.
const TRIALS: [Trial; 7] = [inspect, convert, run, convert, run, convert, run];

/// Gives whether the model got as far as running.
pub fn try_everything(file: &[u8]) -> bool {
    [inspect(file), convert(file), run(file)][2].is_some()
}

/// One entry point, which the file's checksum picks.
pub fn try_one(file: &[u8]) {
    TRIALS[crc32fast::hash(file) as usize % TRIALS.len()](file);
}
