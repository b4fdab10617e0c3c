//! Long work as resumable jobs. The core does no I/O: it hands each read and write to whoever
//! drives the job.

use std::cell::{Cell, RefCell};
use std::future::{Future, poll_fn};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use serde::Serialize;

use crate::buffer::Buffer;
use crate::error::{Error, Result, bail, ensure};

/// How long a job may keep the thread before it lets its driver see messages.
const TIME_SLICE_MS: f64 = 15.0;

/// For work that cannot pause, and after a kernel, which skips its work once its job is cancelled.
/// The driver has given up on the job by then, so nobody sees the error.
pub fn require_not_cancelled() -> Result<()> {
    ensure!(!crate::kernels::is_cancelled(), Internal, "the job was cancelled");
    Ok(())
}

/// One of the two files that a conversion writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub enum File {
    Model,
    ExternalData,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Reading,
    Converting,
    Writing,
    Loading,
}

/// `done` of `total` units of one stage.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Progress {
    pub stage: Stage,
    pub done: u64,
    pub total: u64,
}

/// What a job wants from its driver before the next step.
pub enum Request {
    /// Fill all of `buffer` from `offset` on, and give it back through [`Job::supply`].
    Read {
        /// The name by which the model refers to a file of weights. `None` is the model itself.
        location: Option<Rc<str>>,
        offset: u64,
        buffer: Buffer,
    },
    /// Append `bytes` to an output file.
    Write {
        file: File,
        bytes: Buffer,
    },
    Progress(Progress),
    /// The time slice is over: let messages in.
    Pause,
}

pub enum Step<T> {
    Wants(Request),
    Done(Result<T>),
}

/// What the driver tells a job when it starts.
#[derive(Clone, Copy)]
pub struct Environment {
    pub model_size: u64,
    /// Whether the driver has any way to find a file of weights.
    pub has_external_data: bool,
    /// Whether each read is a request to a server.
    pub is_remote: bool,
    /// Milliseconds since any fixed moment.
    pub clock: fn() -> f64,
}

struct Mailbox {
    environment: Environment,
    request: RefCell<Option<Request>>,
    answer: RefCell<Option<Buffer>>,
    slice_start: Cell<f64>,
    stage: Cell<Option<Stage>>,
    skims: Cell<bool>,
}

/// A job's way to reach its driver.
#[derive(Clone)]
pub struct Host(Rc<Mailbox>);

impl Host {
    pub fn model_size(&self) -> u64 {
        self.0.environment.model_size
    }

    pub fn has_external_data(&self) -> bool {
        self.0.environment.has_external_data
    }

    pub fn is_remote(&self) -> bool {
        self.0.environment.is_remote
    }

    /// A job that skims needs the shapes of weights, and reads as few of their values as it can.
    pub fn skims(&self) -> bool {
        self.0.skims.get()
    }

    pub fn set_skims(&self, skims: bool) {
        self.0.skims.set(skims);
    }

    pub fn now(&self) -> f64 {
        (self.0.environment.clock)()
    }

    pub async fn read(&self, offset: u64, length: u64) -> Result<Buffer> {
        let size = self.model_size();
        let end = offset.saturating_add(length);
        ensure!(
            end <= size,
            Damaged,
            "the file ends at byte {size}, but has data up to byte {end}"
        );
        self.read_from(None, offset, length).await
    }

    /// Only the driver knows the size of this file, so it checks the range.
    pub async fn read_external(
        &self,
        location: &Rc<str>,
        offset: u64,
        length: u64,
    ) -> Result<Buffer> {
        ensure!(
            self.has_external_data(),
            InvalidInput,
            "the model keeps weights in the file {location}. Pass that as externalData"
        );
        ensure!(offset < 1 << 53, Damaged, "no file has a byte {offset}");
        self.read_from(Some(location.clone()), offset, length).await
    }

    async fn read_from(
        &self,
        location: Option<Rc<str>>,
        offset: u64,
        length: u64,
    ) -> Result<Buffer> {
        let buffer = Buffer::zeroed(length)?;
        if length == 0 {
            return Ok(buffer);
        }
        self.ask(Request::Read { location, offset, buffer }).await;
        match self.0.answer.take() {
            Some(buffer) if buffer.len() as u64 == length => Ok(buffer),
            _ => bail!(Internal, "a read of {length} bytes at {offset} was not answered"),
        }
    }

    pub async fn write(&self, file: File, bytes: Buffer) {
        self.ask(Request::Write { file, bytes }).await;
    }

    /// Returns to the driver if the time slice is over. Cheap enough to call between any two steps.
    pub async fn pause(&self) {
        if self.slice_is_over() {
            self.ask(Request::Pause).await;
            self.0.slice_start.set(self.now());
        }
    }

    /// A job that has interrupted another waits for a turn of its own before it builds a graph.
    pub async fn stop_being_guest(&self) {
        if crate::kernels::is_guest() {
            self.ask(Request::Pause).await;
        }
    }

    /// Like `pause`, but also reports progress: at a stage's start, at its end, and once per time
    /// slice.
    pub async fn progress(&self, stage: Stage, done: u64, total: u64) {
        let is_new_stage = self.0.stage.replace(Some(stage)) != Some(stage);
        if is_new_stage || done == total || self.slice_is_over() {
            self.ask(Request::Progress(Progress { stage, done, total })).await;
            self.pause().await;
        }
    }

    fn slice_is_over(&self) -> bool {
        self.now() - self.0.slice_start.get() >= TIME_SLICE_MS
    }

    async fn ask(&self, request: Request) {
        self.0.request.replace(Some(request));
        let mut asked = false;
        poll_fn(
            |_| if std::mem::replace(&mut asked, true) { Poll::Ready(()) } else { Poll::Pending },
        )
        .await;
    }
}

/// Work that advances one step at a time. Dropping it cancels the work.
pub struct Job<T> {
    host: Host,
    work: Option<Pin<Box<dyn Future<Output = Result<T>>>>>,
}

impl<T> Job<T> {
    pub fn new<F: Future<Output = Result<T>> + 'static>(
        environment: Environment,
        work: impl FnOnce(Host) -> F,
    ) -> Self {
        let host = Host(Rc::new(Mailbox {
            environment,
            request: RefCell::new(None),
            answer: RefCell::new(None),
            slice_start: Cell::new((environment.clock)()),
            stage: Cell::new(None),
            skims: Cell::new(false),
        }));
        Job { work: Some(Box::pin(work(host.clone()))), host }
    }

    pub fn step(&mut self) -> Step<T> {
        let Some(work) = &mut self.work else {
            return Step::Done(Err(crate::error::error!(Internal, "a finished job was resumed")));
        };
        match work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Pending => Step::Wants(self.host.0.request.take().unwrap_or(Request::Pause)),
            Poll::Ready(result) => {
                self.work = None;
                Step::Done(result.map_err(Error::with_advice))
            }
        }
    }

    /// Answers a [`Request::Read`].
    pub fn supply(&mut self, buffer: Buffer) {
        self.host.0.answer.replace(Some(buffer));
    }
}

/// A model's files held in memory, for driving jobs natively.
#[derive(Clone, Default)]
pub struct MemoryFiles {
    pub model: Vec<u8>,
    pub external_data: Option<Vec<u8>>,
}

impl MemoryFiles {
    pub fn new(model: Vec<u8>) -> Self {
        MemoryFiles { model, external_data: None }
    }

    /// The clock stands still, as there is nobody to pause for.
    pub fn environment(&self) -> Environment {
        Environment {
            model_size: self.model.len() as u64,
            has_external_data: self.external_data.is_some(),
            is_remote: false,
            clock: || 0.0,
        }
    }

    /// Runs a job on these files to its end, and gives its result and the files that it wrote.
    pub fn finish<T>(&self, mut job: Job<T>) -> Result<(T, MemoryFiles)> {
        let mut written = MemoryFiles::default();
        loop {
            match job.step() {
                Step::Done(result) => return Ok((result?, written)),
                Step::Wants(Request::Read { location, offset, mut buffer }) => {
                    let source = location.and(self.external_data.as_ref()).unwrap_or(&self.model);
                    let range =
                        source.get(offset as usize..).and_then(|rest| rest.get(..buffer.len()));
                    let Some(range) = range else {
                        bail!(Damaged, "the file of weights is too short")
                    };
                    buffer.copy_from_slice(range);
                    job.supply(buffer);
                }
                Step::Wants(Request::Write { file: File::Model, bytes }) => {
                    written.model.extend_from_slice(&bytes)
                }
                Step::Wants(Request::Write { file: File::ExternalData, bytes }) => {
                    written.external_data.get_or_insert_default().extend_from_slice(&bytes);
                }
                Step::Wants(Request::Progress(_) | Request::Pause) => {}
            }
        }
    }
}
