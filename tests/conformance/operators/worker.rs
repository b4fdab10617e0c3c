//! Native lowtorch for the operator comparison. `tests/conformance/operators/workers.py` lists the
//! requests.

#[path = "../../support/frames.rs"]
mod frames;

use std::io::{self, BufWriter, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use frames::{Array, Blobs};
use lowtorch::api::{ReadOptions, ValueInfo};
use lowtorch::error::Result;
use lowtorch::lower::coverage;
use lowtorch::tensor::{DType, Tensor};
use serde::Deserialize;
use serde_json::{Value, json};

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "lowercase")]
enum Request {
    Convert {
        model: Array,
        opset: i64,
        #[serde(flatten)]
        read: ReadOptions,
    },
    Run {
        model: Array,
        runs: Vec<Vec<Array>>,
        #[serde(flatten)]
        read: ReadOptions,
        #[serde(default)]
        keeps_state: bool,
    },
    Rules,
}

fn answer(request: Request, given: &Blobs, blobs: &mut Blobs) -> Result<Value> {
    let mut attach = |tensor: &Tensor| {
        let strings = (tensor.dtype() == DType::Str).then(|| tensor.packed().expect("room"));
        blobs.push(strings.as_ref().unwrap_or(tensor).bytes().to_vec());
        Array { dtype: tensor.dtype(), shape: tensor.dims().to_vec(), blob: blobs.len() - 1 }
    };
    Ok(match request {
        Request::Convert { model, opset, read } => {
            coverage::take_called();
            let onnx = frames::convert(&given[model.blob], &read, opset)?;
            json!({ "onnx": attach(&Tensor::vector(&onnx)), "rules": coverage::take_called() })
        }
        Request::Run { model, runs, read, keeps_state } => {
            let (session, runs) =
                frames::execute(&given[model.blob], &read, &runs, keeps_state, given)?;
            let runs: Vec<Vec<Array>> =
                runs.iter().map(|outputs| outputs.iter().map(&mut attach).collect()).collect();
            let names = |values: &[ValueInfo]| {
                values.iter().map(|value| value.name.clone()).collect::<Vec<_>>()
            };
            json!({ "inputs": names(session.inputs()), "outputs": names(session.outputs()), "runs": runs })
        }
        Request::Rules => json!({ "rules": coverage::rules() }),
    })
}

fn main() -> io::Result<()> {
    panic::set_hook(Box::new(|panic| *LAST_PANIC.lock().unwrap() = panic.to_string()));
    let mut stdout = BufWriter::new(io::stdout());
    while let Some((request, given)) = frames::read_frame(&mut io::stdin()) {
        let mut blobs = Blobs::new();
        let message = match panic::catch_unwind(AssertUnwindSafe(|| {
            answer(request, &given, &mut blobs)
        })) {
            Ok(Ok(message)) => message,
            Ok(Err(error)) => json!({ "code": error.code().name(), "message": error.message() }),
            Err(_) => json!({ "code": "PANIC", "message": *LAST_PANIC.lock().unwrap() }),
        };
        blobs.push(message.to_string().into_bytes());
        stdout.write_all(&(blobs.len() as u32).to_le_bytes())?;
        for part in blobs {
            stdout.write_all(&(part.len() as u32).to_le_bytes())?;
            stdout.write_all(&part)?;
        }
        stdout.flush()?;
    }
    Ok(())
}
