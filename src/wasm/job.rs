//! A job as JavaScript sees it. File data crosses as an address, so that the driver copies it only
//! once.

use std::cell::RefCell;
use std::rc::Rc;

use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use super::inboxes::Inboxes;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::host::{self, File, Progress, Request};
use crate::kernels::as_job;
use crate::tensor::Lease;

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
        /// After a run: the address and the capacity of each buffer that waits for the next feeds.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        #[tsify(optional)]
        inboxes: Vec<(usize, usize)>,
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
    inboxes: Option<Rc<RefCell<Inboxes>>>,
    _strings: Lease,
}

impl Job {
    pub(super) fn new<T: 'static>(
        job: Result<host::Job<T>>,
        finish: impl Fn(T) -> Result<JsValue> + 'static,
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
                host::Step::Done(result) => host::Step::Done(result.and_then(&finish)),
            }
        }))
    }

    pub(super) fn finished(result: Result<JsValue>) -> Job {
        Job::from_steps(Box::new(move |_| host::Step::Done(result.clone())))
    }

    fn from_steps(advance: Advance) -> Job {
        Job { advance, reading: None, writing: None, inboxes: None, _strings: Lease::default() }
    }

    /// Keeps the strings of the feeds until the job is freed.
    pub(super) fn holding(self, strings: Lease) -> Job {
        Job { _strings: strings, ..self }
    }

    /// Makes the last step tell where these are.
    pub(super) fn with_inboxes(self, inboxes: Rc<RefCell<Inboxes>>) -> Job {
        Job { inboxes: Some(inboxes), ..self }
    }
}

#[wasm_bindgen]
impl Job {
    pub fn step(&mut self, number: u32, threads: usize) -> Result<Ts<Step>, JsError> {
        self.writing = None;
        let step = match as_job(number, threads, || (self.advance)(self.reading.take())) {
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
            host::Step::Done(Ok(value)) => {
                let places = self.inboxes.as_ref().map(|inboxes| inboxes.borrow().places());
                Step::Done { value, inboxes: places.unwrap_or_default() }
            }
            host::Step::Done(Err(error)) => {
                Step::Failed { code: error.code().name().into(), message: error.message().into() }
            }
        };
        Ok(step.into_ts()?)
    }
}
