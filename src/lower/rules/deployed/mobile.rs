//! What `optimize_for_mobile` makes of linear layers and convolutions, with the clamp that follows
//! them.

use super::{in_floats, tensor, unknown_packing};
use crate::lower::rules::prelude::*;

rules!(
    #[lowers(
        "prepacked::linear_clamp_run",
        "prepacked::conv2d_clamp_run",
        "prepacked::conv2d_transpose_clamp_run"
    )]
    fn run(x: Value, packed: Vec<Value>) -> Result<Val> {
        let Some((layer, [least, most])) = packed.split_last_chunk() else {
            return unknown_packing();
        };
        let mut arguments = [&[x], layer].concat();
        let operator = match layer.len() {
            2 => "linear",
            6 => "conv2d",
            7 => {
                // The dilation is packed before the groups.
                arguments.swap(6, 7);
                "conv_transpose2d.input"
            }
            _ => return unknown_packing(),
        };
        let y = in_floats(operator, &arguments)?;
        if matches!((least, most), (Value::None, Value::None)) {
            Ok(y)
        } else {
            in_floats("clamp", &[tensor(y), least.clone(), most.clone()])
        }
    }
);
