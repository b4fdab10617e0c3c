//! The boundary to JavaScript. `pkg/src/engine` is the other side.

mod held;
mod inboxes;
mod job;
mod tensor;

use std::cell::RefCell;
use std::rc::Rc;

use js_sys::{Array, Function};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;
use web_sys::{Performance, WorkerGlobalScope};

use self::inboxes::Inboxes;
use self::job::Job;
use self::tensor::{Feeds, Sizes, outputs_to_js, tensors_to_js};
use crate::api::{self, InspectOptions, LoadOptions, ReadOptions, WeightSelection, WriteOptions};
use crate::error::{Result, error};
use crate::exec::Held;
use crate::host::Environment;
use crate::tensor::{DType, Lease};

thread_local! {
    /// Pages, workers and the runtimes of servers all have it, but share no type for their global.
    static PERFORMANCE: Performance =
        js_sys::global().unchecked_into::<WorkerGlobalScope>().performance().unwrap_throw();
    static GUEST_HOST: RefCell<Option<Function>> = const { RefCell::new(None) };
}

fn now() -> f64 {
    PERFORMANCE.with(Performance::now)
}

#[wasm_bindgen(start)]
fn start() {
    crate::ops::seed_random(js_sys::Math::random().to_bits());
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.to_string();
        // The browser adds the stack to an error.
        web_sys::console::error_1(&js_sys::Error::new(&message));
        // The trap that would follow carries no message.
        wasm_bindgen::throw_str(&message);
    }));
}

/// A model's file, and how to read it.
#[derive(Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    model_size: u64,
    has_external_data: bool,
    /// Whether each read is a request to a server.
    is_remote: bool,
    options: ReadOptions,
}

impl Input {
    fn environment(&self) -> Environment {
        Environment {
            model_size: self.model_size,
            has_external_data: self.has_external_data,
            is_remote: self.is_remote,
            clock: now,
        }
    }
}

fn from_js<T: Tsify + DeserializeOwned>(value: Ts<T>, what: &str) -> Result<T> {
    serde_wasm_bindgen::from_value(value.js_value()).map_err(|cause| {
        let cause = cause.to_string();
        error!(InvalidInput, "the {what} are not valid: {}", cause.trim_start_matches("Error: "))
            .with_advice()
    })
}

fn to_js(value: &impl Serialize) -> Result<JsValue> {
    value.serialize(&serde_wasm_bindgen::Serializer::new().serialize_missing_as_null(true)).map_err(
        |cause| error!(Limit, "a size does not fit a JavaScript number: {cause}").with_advice(),
    )
}

#[wasm_bindgen]
pub fn convert(input: Ts<Input>, write: Ts<WriteOptions>) -> Job {
    let start = |input: Input| {
        Ok(api::convert(input.environment(), input.options, from_js(write, "options")?))
    };
    Job::new(from_js(input, "options").and_then(start), |report| to_js(&report))
}

#[wasm_bindgen]
pub fn inspect(input: Ts<Input>, options: Ts<InspectOptions>) -> Job {
    let start = |input: Input| {
        Ok(api::inspect(input.environment(), input.options, from_js(options, "options")?))
    };
    Job::new(from_js(input, "options").and_then(start), |model| {
        let description = to_js(&model);
        // Freeing a long list of values takes long too.
        let converted = model.converted.into_iter().flat_map(|graph| graph.values);
        let values = model.weights.into_iter().chain(model.graph.values).chain(converted);
        values.for_each(|_| crate::kernels::checkpoint());
        description
    })
}

#[wasm_bindgen(js_name = inspectWeights)]
pub fn inspect_weights(input: Ts<Input>, selection: Ts<WeightSelection>) -> Job {
    let start = |input: Input| {
        Ok(api::inspect_weights(input.environment(), from_js(selection, "options")?))
    };
    Job::new(from_js(input, "options").and_then(start), |statistics| to_js(&statistics))
}

#[wasm_bindgen]
pub fn operators() -> Job {
    Job::finished(to_js(&api::operators()))
}

/// The names of the dtypes, in the order by which feeds refer to them.
#[wasm_bindgen]
pub fn dtypes() -> Vec<String> {
    DType::all().map(|dtype| dtype.name().to_owned()).collect()
}

/// The address and the length of the table of `u32` through which another thread cancels jobs.
#[wasm_bindgen(js_name = cancelledJobs)]
pub fn cancelled_jobs() -> Vec<usize> {
    let table = &crate::kernels::CANCELLED_JOBS;
    vec![table.as_ptr() as usize, table.len()]
}

/// Has `host` called at checkpoints while the `u32` at the address that this gives is not 0.
#[wasm_bindgen(js_name = hostGuests)]
pub fn host_guests(host: Function) -> usize {
    GUEST_HOST.set(Some(host));
    crate::kernels::host_guests(|| {
        let host = GUEST_HOST.with_borrow(Clone::clone);
        // It throws only if a guest has crashed the instance, which ends this job too.
        if let Some(Err(crash)) = host.map(|host| host.call0(&JsValue::UNDEFINED)) {
            wasm_bindgen::throw_val(crash);
        }
    });
    crate::kernels::RUNS_ARE_WAITING.as_ptr().addr()
}

/// Makes the calling thread one of the pool, for good.
#[wasm_bindgen]
pub fn serve(number: usize) {
    crate::kernels::serve(number)
}

#[wasm_bindgen]
pub fn abandon() {
    crate::kernels::abandon();
}

#[wasm_bindgen]
pub struct Session {
    model: api::Session,
    inboxes: Rc<RefCell<Inboxes>>,
}

impl Session {
    /// Copies the feeds in, and starts a job on them.
    fn feed(
        &self,
        feeds: Option<Feeds>,
        start: &dyn Fn(Result<Vec<(String, Held)>>) -> Job,
    ) -> Job {
        let mut strings = Lease::default();
        let copy_in =
            |feeds: Feeds| feeds.into_tensors(&mut self.inboxes.borrow_mut(), &mut strings);
        let feeds = feeds.ok_or_else(|| error!(Internal, "the feeds are garbled"));
        start(feeds.and_then(copy_in)).holding(strings)
    }
}

#[wasm_bindgen]
impl Session {
    pub fn create(input: Ts<Input>, load: Ts<LoadOptions>) -> Job {
        let start = |input: Input| {
            Ok(api::Session::create_as(
                input.environment(),
                input.options,
                from_js(load, "options")?,
            ))
        };
        Job::new(from_js(input, "options").and_then(start), |model| {
            Ok(Session { model, inboxes: Rc::default() }.into())
        })
    }

    /// The inputs that a run needs, and the outputs.
    #[wasm_bindgen(unchecked_return_type = "[ValueInfo[], ValueInfo[]]")]
    pub fn signature(&self) -> Result<JsValue, JsError> {
        Ok(to_js(&[self.model.inputs(), self.model.outputs()])?)
    }

    /// How much memory it keeps only to make its next run faster.
    #[wasm_bindgen(js_name = spareBytes)]
    pub fn spare_bytes(&self) -> usize {
        self.model.spare_bytes() + self.inboxes.borrow().bytes()
    }

    /// Frees that memory. No run may be under way, and the caller must have let go of the inboxes.
    pub fn trim(&self) {
        self.inboxes.borrow_mut().clear();
        self.model.trim();
    }

    #[wasm_bindgen(js_name = exampleInputs)]
    pub fn example_inputs(&self, sizes: Ts<Sizes>) -> Job {
        let tensors =
            from_js(sizes, "sizes").and_then(|sizes: Sizes| self.model.example_inputs(&sizes.0));
        Job::finished(tensors.and_then(|tensors| tensors_to_js(&tensors)))
    }

    pub fn profile(&self, words: &[u32], apart: &Array) -> Job {
        self.feed(Feeds::read(words, apart), &|feeds| {
            Job::new(feeds.map(|feeds| self.model.profile(feeds)), |steps| to_js(&steps))
        })
    }

    pub fn trace(&self, words: &[u32], apart: &Array) -> Job {
        self.feed(Feeds::read(words, apart), &|feeds| {
            Job::new(feeds.map(|feeds| self.model.trace(feeds)), |(outputs, values)| {
                Ok(Array::of2(&tensors_to_js(&outputs)?, &to_js(&values)?).into())
            })
        })
    }

    /// An output stays in the engine if `ids` has a number for it that is not 0.
    pub fn run(&self, words: &[u32], apart: &Array, ids: &[u32]) -> Job {
        self.feed(Feeds::read(words, apart), &|feeds| {
            let inboxes = self.inboxes.clone();
            let ids = ids.to_vec();
            let finish = move |outputs| outputs_to_js(outputs, &ids, &mut inboxes.borrow_mut());
            Job::new(feeds.map(|feeds| self.model.run_held(feeds)), finish)
                .with_inboxes(self.inboxes.clone())
        })
    }
}
