//! A job as JavaScript sees it. File data crosses as an address, so that the driver copies it only
//! once.

use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use crate::buffer::Buffer;
use crate::error::Result;
use crate::host::{self, File, Progress, Request};
use crate::kernels::{as_job, with_threads};

/// The bytes at `address` are the driver's to fill or to copy, until the next step.
#[derive(Serialize, Tsify)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Step {
    Read {
        location: Option<String>,
        offset: u64,
        address: usize,
        length: usize,
    },
    Write {
        file: File,
        address: usize,
        length: usize,
    },
    Progress {
        progress: Progress,
    },
    Pause,
    Done {
        #[serde(with = "serde_wasm_bindgen::preserve")]
        #[tsify(type = "unknown")]
        value: JsValue,
    },
    Failed {
        code: String,
        message: String,
    },
}

/// Takes the answer to the last read, if there was one, and does the next step.
type Advance = Box<dyn FnMut(Option<Buffer>) -> host::Step<JsValue>>;

#[wasm_bindgen]
pub struct Job {
    advance: Advance,
    reading: Option<Buffer>,
    writing: Option<Buffer>,
}

impl Job {
    pub(super) fn new<T: 'static>(
        job: Result<host::Job<T>>,
        finish: fn(T) -> Result<JsValue>,
    ) -> Job {
        let mut job = match job {
            Ok(job) => job,
            Err(error) => return Job::finished(Err(error)),
        };
        Job::from_steps(Box::new(move |answer| {
            if let Some(buffer) = answer {
                job.supply(buffer);
            }
            match job.step() {
                host::Step::Wants(request) => host::Step::Wants(request),
                host::Step::Done(result) => host::Step::Done(result.and_then(finish)),
            }
        }))
    }

    pub(super) fn finished(result: Result<JsValue>) -> Job {
        Job::from_steps(Box::new(move |_| host::Step::Done(result.clone())))
    }

    fn from_steps(advance: Advance) -> Job {
        Job { advance, reading: None, writing: None }
    }
}

#[wasm_bindgen]
impl Job {
    pub fn step(&mut self, number: u32, threads: usize) -> Result<Ts<Step>, JsError> {
        self.writing = None;
        let step = match as_job(number, || {
            with_threads(threads, || (self.advance)(self.reading.take()))
        }) {
            host::Step::Wants(Request::Read { location, offset, buffer }) => {
                let buffer = self.reading.insert(buffer);
                Step::Read {
                    location: location.map(|name| name.to_string()),
                    offset,
                    address: buffer.as_mut_ptr() as usize,
                    length: buffer.len(),
                }
            }
            host::Step::Wants(Request::Write { file, bytes }) => {
                let bytes = self.writing.insert(bytes);
                Step::Write { file, address: bytes.as_ptr() as usize, length: bytes.len() }
            }
            host::Step::Wants(Request::Progress(progress)) => Step::Progress { progress },
            host::Step::Wants(Request::Pause) => Step::Pause,
            host::Step::Done(Ok(value)) => Step::Done { value },
            host::Step::Done(Err(error)) => {
                Step::Failed { code: error.code().name().into(), message: error.message().into() }
            }
        };
        Ok(step.into_ts()?)
    }
}
