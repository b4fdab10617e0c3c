//! From PyTorch's operators to a graph: the dispatcher, the rules by family, and the readers that
//! feed them.

mod affine;
mod bytes;
mod call;
mod complex;
#[cfg(not(target_family = "wasm"))]
pub mod coverage;
mod cuts;
mod dispatch;
mod flat;
mod foreach;
mod layout;
mod param;
mod promote;
#[cfg(test)]
mod properties;
pub mod pt2;
mod quantized;
mod registry;
mod rule;
mod rules;
mod schema;
pub mod script;
mod sparse;
mod tensor;
mod value;
mod view;
mod weights;

pub use self::call::call;
pub(crate) use self::call::torch;
pub use self::registry::is_supported;
use crate::graph::{Cut, InputSpec};
use crate::sorting::sort;

/// Every operator that has a rule for some overload or needs none, sorted.
pub fn operator_names() -> Vec<String> {
    let mut names: Vec<String> =
        registry::lowered_names().chain(script::builtin_names()).map(str::to_owned).collect();
    sort(&mut names);
    names.dedup();
    names
}

/// What the caller says about a model, whatever its format.
#[derive(Default)]
pub struct Options<'a> {
    pub inputs: Option<&'a [InputSpec]>,
    pub cuts: Vec<Cut>,
    pub assumes_finite: bool,
}
