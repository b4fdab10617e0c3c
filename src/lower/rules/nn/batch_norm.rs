//! Batch and instance norms, which may keep running statistics.

use super::arguments::wanted;
use super::norm::{
    inverse_deviation, moments, normalize_planes, parameters, per_channel, scale_channels,
    standardize_backward,
};
use crate::lower::rules::prelude::*;

/// The running mean and variance.
type Running = [Option<Tensor>; 2];

fn normalize(
    x: Val,
    weight: Option<Val>,
    bias: Option<Val>,
    [mean, variance]: [Val; 2],
    eps: f64,
) -> Val {
    if x.numel() == 0 {
        return x;
    }
    let [weight, bias] = parameters(weight, bias, x.size(1), x.dtype());
    emit(
        Op::BatchNormalization,
        attrs!(epsilon = eps),
        &[x, weight, bias, mean.cast(x.dtype()), variance.cast(x.dtype())],
    )
}

fn stored(running: &Running) -> Result<[Val; 2]> {
    let [Some(mean), Some(variance)] = running else {
        bail!(InvalidInput, "it needs running statistics outside training")
    };
    Ok([mean, variance].map(|tensor| tensor.parts().re))
}

/// Moves the running statistics towards the moments of `count` elements.
fn update(
    running: &Running,
    [mean, variance]: [Val; 2],
    count: Dim,
    momentum: Scalar,
) -> Result<()> {
    let unbiased = variance * (variance.scalar(count) / (count - 1));
    let momentum = mean.scalar(momentum);
    for (tensor, seen) in running.iter().zip([mean, unbiased]) {
        let Some(tensor) = tensor else { continue };
        let old = tensor.parts().re;
        tensor.write(
            (seen * momentum + old.cast(seen.dtype()) * (1.0 - momentum)).cast(old.dtype()),
        )?;
    }
    Ok(())
}

/// The result, and in training the batch's mean and inverse deviation, all in the dtype of `x`.
fn forward(
    x: Val,
    weight: Option<Val>,
    bias: Option<Val>,
    running: &Running,
    momentum: Option<Scalar>,
    eps: f64,
) -> Result<Vec<Val>> {
    let wide = x.cast(x.dtype().widened());
    let axes = x.axes_except(1);
    let Some(momentum) = momentum else {
        let nothing = Val::numbers(&[], x.dtype());
        return Ok(vec![
            normalize(wide, weight, bias, stored(running)?, eps).cast(x.dtype()),
            nothing,
            nothing,
        ]);
    };
    let seen = <[Val; 2]>::from(moments(wide, &axes)).map(Val::ravel);
    if x.numel() != 0 {
        update(running, seen, x.count_over(&axes), momentum)?;
    }
    Ok([normalize(wide, weight, bias, seen, eps), seen[0], inverse_deviation(seen[1], eps)]
        .map(|result| result.cast(x.dtype()))
        .into())
}

fn no_reserve() -> Val {
    Val::numbers(&[], DType::U8)
}

rules!(
    #[lowers("aten::batch_norm")]
    fn batch_norm(
        x: Val,
        weight: Option<Val>,
        bias: Option<Val>,
        running_mean: Option<Tensor>,
        running_var: Option<Tensor>,
        training: bool,
        momentum: Scalar,
        eps: f64,
    ) -> Result<Val> {
        Ok(forward(
            x,
            weight,
            bias,
            &[running_mean, running_var],
            training.then_some(momentum),
            eps,
        )?[0])
    }

    /// The forms differ in whether they have a reserve as their fourth result, and in whether they
    /// write the running statistics or give new ones.
    #[lowers(
        "aten::native_batch_norm",
        "aten::_native_batch_norm_legit",
        "aten::_native_batch_norm_legit_no_training",
        "aten::_native_batch_norm_legit_functional",
        "aten::_batch_norm_no_update",
        "aten::_batch_norm_with_update",
        "aten::_batch_norm_with_update_functional"
    )]
    fn native_batch_norm(
        x: Val,
        weight: Option<Val>,
        bias: Option<Val>,
        running_mean: Option<Tensor>,
        running_var: Option<Tensor>,
        training: bool,
        momentum: Scalar,
        eps: f64,
        name: Called,
    ) -> Result<Vec<Val>> {
        let is_functional = name.ends_with("functional");
        let running = [running_mean, running_var].map(|given| {
            given.map(|tensor| if is_functional { Tensor::new(tensor.parts()) } else { tensor })
        });
        let mut results = forward(
            x,
            weight,
            bias,
            &running,
            (training || name.contains("with_update")).then_some(momentum),
            eps,
        )?;
        results.extend(name.contains("update").then(no_reserve));
        results.extend(
            running.iter().flatten().filter(|_| is_functional).map(|tensor| tensor.parts().re),
        );
        Ok(results)
    }

    /// The last result tells which library computed it, and 0 is PyTorch's own kernel.
    #[lowers("aten::_batch_norm_impl_index")]
    fn batch_norm_with_index(
        x: Val,
        weight: Option<Val>,
        bias: Option<Val>,
        running_mean: Option<Tensor>,
        running_var: Option<Tensor>,
        training: bool,
        momentum: Scalar,
        eps: f64,
    ) -> Result<(Vec<Val>, Val, Dim)> {
        Ok((
            forward(
                x,
                weight,
                bias,
                &[running_mean, running_var],
                training.then_some(momentum),
                eps,
            )?,
            no_reserve(),
            0.into(),
        ))
    }

    #[lowers("aten::cudnn_batch_norm")]
    fn cudnn_batch_norm(
        x: Val,
        weight: Val,
        bias: Option<Val>,
        running_mean: Option<Tensor>,
        running_var: Option<Tensor>,
        training: bool,
        momentum: Scalar,
        epsilon: f64,
    ) -> Result<Vec<Val>> {
        let results = forward(
            x.cast(weight.dtype()),
            Some(weight),
            bias,
            &[running_mean, running_var],
            training.then_some(momentum),
            epsilon,
        )?;
        Ok(vec![results[0].cast(x.dtype()), results[1], results[2], no_reserve()])
    }

    #[lowers("aten::native_batch_norm_backward", "aten::batch_norm_backward")]
    #[with(Common)]
    fn batch_norm_backward(
        grad: Val,
        x: Val,
        weight: Option<Val>,
        running_mean: Option<Tensor>,
        running_var: Option<Tensor>,
        save_mean: Option<Val>,
        save_invstd: Option<Val>,
        save_var: Option<Val>,
        train: bool,
        update: bool,
        eps: f64,
        output_mask: Vec<bool>,
        _reserve: Value,
    ) -> Result<Vec<Option<Val>>> {
        let axes = x.axes_except(1);
        let saved = save_mean.zip(save_invstd.or(save_var)).filter(|_| train || update);
        let (mean, factor) = match saved {
            Some(saved) => saved,
            None => stored(&[running_mean, running_var])
                .map(|[mean, variance]| (mean, inverse_deviation(variance.cast(x.dtype()), eps)))?,
        };
        let factor = per_channel(factor, x);
        let scaled = scale_channels(grad, weight, None);
        let standard = (x - per_channel(mean, x)) * factor;
        let of_input = if saved.is_some() {
            standardize_backward(scaled, standard, factor, &axes)
        } else {
            scaled * factor
        };
        Ok(wanted(
            &[of_input, (grad * standard).sum(&axes, false), grad.sum(&axes, false)],
            &output_mask,
        ))
    }

    #[lowers("aten::instance_norm")]
    #[with(Common)]
    fn instance_norm(
        x: Val,
        weight: Option<AsIs>,
        bias: Option<AsIs>,
        running_mean: Option<Tensor>,
        running_var: Option<Tensor>,
        use_input_stats: bool,
        momentum: Scalar,
        eps: f64,
    ) -> Result<Val> {
        let running = [running_mean, running_var];
        if x.numel() == 0 {
            return Ok(x);
        }
        if !use_input_stats {
            return Ok(normalize(x, weight, bias, stored(&running)?, eps));
        }
        let axes: Vec<i64> = (2..x.rank()).collect();
        let seen =
            <[Val; 2]>::from(moments(x, &axes)).map(|moment| moment.mean(&[0], false).ravel());
        update(&running, seen, x.count_over(&axes), momentum)?;
        Ok(normalize_planes(x, weight, bias, eps))
    }
);
