//! A random program of PyTorch's operators, and inputs for it.

use std::fmt;

use super::steps::STEPS;
use crate::build::{Builder, Val};
use crate::error::Result;
use crate::graph::{Dim, Graph, Input, Symbol};
use crate::lower::call::Argument;
use crate::lower::registry::known;
use crate::lower::tensor::Tensor;
use crate::lower::value::Value;
use crate::tensor::{DType, Tensor as Data};

/// A larger value is not built upon.
const MAX_ELEMENTS: i64 = 1500;
/// The dynamic sizes in each run.
const RUNS: [[usize; 2]; 2] = [[2, 5], [1, 3]];

pub struct Program {
    pub graph: Graph,
    pub runs: Vec<Vec<Data>>,
    pub has_float16: bool,
    /// Positions in `STEPS`.
    pub steps: Vec<usize>,
    seed: u64,
    calls: Vec<String>,
}

pub struct Generator {
    state: u64,
    /// The values that later steps may read, or write to.
    pub values: Vec<Tensor>,
    has_float16: bool,
    calls: Vec<String>,
}

impl Generator {
    pub fn below(&mut self, limit: i64) -> i64 {
        self.state = self
            .state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as i64 % limit
    }

    pub fn flip(&mut self) -> bool {
        self.below(2) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as i64) as usize].clone()
    }

    /// Floats between `centre - reach` and `centre + reach`.
    fn data(&mut self, dims: &[usize], dtype: DType, centre: f32, reach: f32) -> Data {
        let count = dims.iter().product();
        let values: Vec<f32> =
            (0..count).map(|_| centre + reach * (self.below(2001) as f32 / 1000.0 - 1.0)).collect();
        Data::vector(&values).reshaped(dims).unwrap().cast(dtype).unwrap()
    }

    pub fn constant(&mut self, sizes: &[i64], dtype: DType, centre: f32, reach: f32) -> Tensor {
        let dims: Vec<usize> = sizes.iter().map(|&size| size as usize).collect();
        Tensor::new(Val::constant(self.data(&dims, dtype, centre, reach)))
    }

    /// Scaled so that a product keeps the magnitude of its input.
    pub fn weight(&mut self, sizes: &[i64], dtype: DType) -> Tensor {
        let terms: i64 = sizes.iter().skip(1).product();
        self.constant(sizes, dtype, 0.0, (2.0 / terms as f32).sqrt())
    }

    /// Unlike `lower::call`, this keeps views tied to their bases. It gives one of the results.
    pub fn call(&mut self, operator: &str, arguments: Vec<Argument>) -> Result<Tensor> {
        let arguments: Vec<Value> = arguments.into_iter().map(|argument| argument.0).collect();
        self.calls.push(format!("{operator}{arguments:?}"));
        let found = known(&format!("aten::{operator}")).expect("each step has a rule");
        let result = found.call(arguments.into_iter().map(|value| ("", value)).collect())?;
        let result =
            self.pick(&result.leaves()).as_tensor().expect("each step gives tensors").clone();
        self.has_float16 |= result.scalar_type().dtype == DType::F16;
        Ok(result)
    }

    fn declare_inputs(&mut self) {
        let size = |name: &str| {
            Dim::symbol(Symbol { name: name.into(), min: Some(1), max: None, hint: None })
        };
        let batch = self.pick(&[size("batch"), 1.into(), 2.into()]);
        let length = self.pick(&[size("length"), 4.into(), 7.into()]);
        let channels = self.pick(&[1, 3, 4, 8]).into();
        let width = self.pick(&[1, 4, 6, 9]).into();
        let image = vec![batch, channels, length, width];
        let shape = self.pick(&[
            image.clone(),
            image,
            vec![batch, length, width],
            vec![batch, channels, width],
        ]);
        let float = if self.below(8) == 0 { DType::F16 } else { DType::F32 };
        for (name, dtype) in
            [("integers", self.pick(&[DType::I64, DType::I32])), ("other", float), ("x", float)]
        {
            self.values.push(Tensor::new(Val::input(
                Input { name: name.into(), default: None },
                dtype,
                shape.clone(),
            )));
        }
    }

    fn take_steps(&mut self) -> Result<Vec<usize>> {
        let mut taken = Vec::new();
        let count = 3 + self.below(8) as usize;
        while taken.len() < count {
            let position = self.below(STEPS.len() as i64) as usize;
            let x = if self.below(4) == 0 {
                self.pick(&self.values.clone())
            } else {
                self.values.last().unwrap().clone()
            };
            let Some(result) = STEPS[position](self, &x)? else { continue };
            taken.push(position);
            if result.shape().iter().map(|size| size.fixed().unwrap_or(3)).product::<i64>()
                <= MAX_ELEMENTS
            {
                self.values.push(result);
            }
        }
        Ok(taken)
    }

    fn inputs(&mut self, graph: &Graph, [batch, length]: [usize; 2]) -> Vec<Data> {
        let size = |size: &Dim| match size.as_symbol() {
            Some(symbol) if symbol.name == "batch" => batch,
            Some(_) => length,
            None => size.fixed().unwrap() as usize,
        };
        let input = |&input| {
            let (dims, dtype): (Vec<usize>, _) =
                (graph[input].shape.iter().map(size).collect(), graph[input].dtype);
            self.data(&dims, dtype, 0.0, if dtype.is_float() { 1.5 } else { 6.0 })
        };
        graph.body.inputs.iter().map(input).collect()
    }
}

impl Program {
    pub fn new(seed: u64) -> Program {
        let state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut random =
            Generator { state, values: Vec::new(), has_float16: false, calls: Vec::new() };
        let mut builder = Builder::default();
        let built = builder.enter(|| {
            random.declare_inputs();
            let steps = random.take_steps()?;
            // An earlier value shows the writes that reached it, and is a second use that may
            // forbid a fusion.
            let outputs =
                [random.values.last().unwrap().clone(), random.pick(&random.values.clone())];
            Ok((
                steps,
                ["last", "earlier"]
                    .into_iter()
                    .zip(outputs)
                    .map(|(name, x)| (name.into(), x.parts().re))
                    .collect(),
            ))
        });
        let (steps, outputs) = built
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{}", random.calls.join("\n")));
        let graph = builder.finish(outputs);
        let runs = RUNS.map(|sizes| random.inputs(&graph, sizes)).into();
        Program { graph, runs, has_float16: random.has_float16, steps, seed, calls: random.calls }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "seed {}:\n  {}", self.seed, self.calls.join("\n  "))
    }
}
