//! Recurrent layers with packed weights against the reference.

use super::{check_on, random, weight};
use crate::build::{Val, emit_many};
use crate::graph::{Op, attrs};
use crate::tensor::Tensor;

#[test]
fn constant_weights_are_packed_once() {
    const HIDDEN: usize = 5;
    let both = "bidirectional";
    let cases = [
        (Op::RNN, 1, attrs!(direction = both)),
        (Op::GRU, 3, attrs!(direction = both)),
        (Op::GRU, 3, attrs!(direction = both, linear_before_reset = 1i64)),
        (Op::LSTM, 4, attrs!(direction = both)),
    ];
    for (op, gates, attrs) in cases {
        let rows = gates * HIDDEN;
        let inputs = [random(&[4, 3, 6], 1), random(&[2, 2 * rows], 2), random(&[2, 3, HIDDEN], 3)];
        check_on("recurrent layer recurrent layer", &inputs, |x| {
            let weights = [weight(&[2, rows, 6]), weight(&[2, rows, HIDDEN])];
            let lengths = Val::constant(Tensor::vector(&[4i32, 0, 2]));
            let all = [x[0], weights[0], weights[1], x[1], lengths, x[2]].map(Some);
            let mut results = emit_many(op, attrs.clone(), &all, 2 + usize::from(op == Op::LSTM));
            results.extend(emit_many(op, attrs.clone(), &all[..3], 1));
            results
        });
    }
}
