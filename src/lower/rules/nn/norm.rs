//! Normalisation layers.

use crate::lower::rules::prelude::*;

rules!(
    #[lowers("aten::batch_norm")]
    #[with(Common)]
    fn batch_norm(x: Val, weight: Option<Val>, bias: Option<Val>, running_mean: Val, running_var: Val, training: bool, _momentum: Value, eps: f64) -> Result<Val> {
        ensure!(!training, Unsupported, "the model is in training mode. Call model.eval() and export again");
        let [weight, bias] = [(weight, 1.0), (bias, 0.0)].map(|(given, neutral)| given.unwrap_or_else(|| running_mean.full_like(neutral)));
        Ok(emit(Op::BatchNormalization, attrs!(epsilon = eps), &[x, weight, bias, running_mean, running_var]))
    }

    #[lowers("aten::layer_norm")]
    #[with(First)]
    pub fn layer_norm(x: Val, normalized_shape: Vec<Dim>, weight: Option<Val>, bias: Option<Val>, eps: f64) -> Val {
        let weight = weight.unwrap_or_else(|| Val::full(&normalized_shape, 1.0, x.dtype()));
        let attrs = attrs!(axis = -(normalized_shape.len() as i64), epsilon = eps);
        emit_many(Op::LayerNormalization, attrs, &[Some(x), Some(weight), bias], 1)[0]
    }
);
