//! The messages of the operator comparison, and the calls that they ask for. `frames.py` describes
//! the format.

use std::io::{self, Read};

use lowtorch::api::{self, ReadOptions, Session, WriteOptions};
use lowtorch::buffer::Buffer;
use lowtorch::error::Result;
use lowtorch::host::MemoryFiles;
use lowtorch::tensor::{DType, Lease, Tensor};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub type Blobs = Vec<Vec<u8>>;

#[derive(Serialize, Deserialize)]
pub struct Array {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub blob: usize,
}

impl Array {
    pub fn tensor(&self, blobs: &Blobs) -> Tensor {
        if self.dtype == DType::Str {
            let mut lease = Lease::default();
            let fed = lease.unpack(&blobs[self.blob], &self.shape).expect("whole strings");
            return Tensor::of_strings(&fed.to_strings())
                .reshaped(&self.shape)
                .expect("their shape");
        }
        Tensor::new(self.dtype, self.shape.clone(), Buffer::copy_of(&blobs[self.blob]))
            .expect("a whole tensor")
    }
}

fn read_number(source: &mut impl Read) -> io::Result<usize> {
    let mut bytes = [0; 4];
    source.read_exact(&mut bytes)?;
    Ok(u32::from_le_bytes(bytes) as usize)
}

/// `None` at the end of the source.
pub fn read_frame<T: DeserializeOwned>(source: &mut impl Read) -> Option<(T, Blobs)> {
    let count = read_number(source).ok()?;
    let read_part = |_| {
        let mut part = vec![0; read_number(source)?];
        source.read_exact(&mut part).map(|()| part)
    };
    let mut blobs =
        (0..count).map(read_part).collect::<io::Result<Blobs>>().expect("a whole frame");
    let message =
        serde_json::from_slice(&blobs.pop().expect("a message")).expect("a known message");
    Some((message, blobs))
}

pub fn convert(model: &[u8], read: &ReadOptions, opset: i64) -> Result<Vec<u8>> {
    let files = MemoryFiles::new(model.to_vec());
    let options = WriteOptions { opset: Some(opset), ..WriteOptions::default() };
    Ok(files.finish(api::convert(files.environment(), read.clone(), options))?.1.model)
}

/// Runs the model on each list of inputs, all in one session. With `keeps_state`, each `NAME.next`
/// feeds the next run.
pub fn execute(
    model: &[u8],
    read: &ReadOptions,
    runs: &[Vec<Array>],
    keeps_state: bool,
    blobs: &Blobs,
) -> Result<(Session, Vec<Vec<Tensor>>)> {
    let files = MemoryFiles::new(model.to_vec());
    let (session, _) = files.finish(Session::create(files.environment(), read.clone()))?;
    let mut state = Vec::new();
    let run = |inputs: &Vec<Array>| {
        let feeds = session
            .inputs()
            .iter()
            .zip(inputs)
            .map(|(input, array)| (input.name.clone(), array.tensor(blobs)));
        let outputs = files.finish(session.run(feeds.chain(state.drain(..)).collect()))?.0;
        for (output, tensor) in session.outputs().iter().zip(&outputs).filter(|_| keeps_state) {
            state.extend(
                output.name.strip_suffix(".next").map(|name| (name.to_owned(), tensor.clone())),
            );
        }
        Ok(outputs)
    };
    let outputs = runs.iter().map(run).collect::<Result<_>>()?;
    Ok((session, outputs))
}
