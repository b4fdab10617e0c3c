//! Distributions of whole numbers.

use super::source::{drawn_as, standard_exponential, standard_normal, unit};
use crate::build::repeat_while_any;
use crate::lower::rules::prelude::*;
use crate::lower::rules::reduce::search::insertion_places;
use crate::lower::rules::special::gamma::lgamma;
use crate::tensor::DType::{F64, I64};

/// One float64 draw has bits enough for this many equally likely values.
const MAX_SINGLE_SPAN: i64 = 1 << 32;
/// From this variance on, a count is drawn from a skewed normal distribution, which is off by about
/// its reciprocal.
const MIN_NORMAL_VARIANCE: f64 = 1e4;

fn below(span: Dim, shape: &[Dim]) -> Val {
    let part = |span: Dim| (unit(shape, F64) * span).floor().cast(I64);
    if span.fixed().is_none_or(|span| span <= MAX_SINGLE_SPAN) {
        return part(span);
    }
    (part((MAX_SINGLE_SPAN / 2).into()) * MAX_SINGLE_SPAN + part(MAX_SINGLE_SPAN.into()))
        .modulo(span)
}

/// A distribution of counts. All its values are float64.
struct Counts<'a> {
    mean: Val,
    variance: Val,
    /// The third central moment over the variance.
    skew: Val,
    log_mass: &'a dyn Fn(Val) -> Val,
    /// The mass of the next count over that of this one.
    ratio: &'a dyn Fn(Val) -> Val,
}

impl Counts<'_> {
    /// Walks up from far below the mean, until the mass passed exceeds a uniform draw.
    fn draw(&self) -> Val {
        let shape = self.mean.shape();
        let deviation = self.variance.sqrt();
        let is_walked = self.variance.greater(0.0) & self.variance.less(MIN_NORMAL_VARIANCE);
        let first = (self.mean - deviation * 8.0).floor().maximum(0.0);
        let start = [first, is_walked.choose((self.log_mass)(first).exp(), 0.0), unit(&shape, F64)];
        // Rounding may leave a little of the draw over, so the walk also ends where the mass does.
        let goes_on = |state: &[Val]| state[2].greater(state[1]) & state[1].greater(0.0);
        let walked = repeat_while_any(&start, &goes_on, &|state| {
            let next = [state[0] + 1.0, state[1] * (self.ratio)(state[0]), state[2] - state[1]];
            next.iter().zip(state).map(|(&next, &own)| goes_on(state).choose(next, own)).collect()
        });
        let normal = standard_normal(&shape, F64);
        let estimate =
            (self.mean + deviation * normal + self.skew * (normal.square() - 1.0) / 6.0).round();
        is_walked.choose(walked[0], self.variance.equal(0.0).choose(self.mean, estimate))
    }
}

rules!(
    #[lowers("aten::randint")]
    fn randint(low: Option<Dim>, high: Dim, size: Vec<Dim>, dtype: Option<DType>) -> Result<Val> {
        let low = low.unwrap_or(0.into());
        if let (Some(low), Some(high)) = (low.fixed(), high.fixed()) {
            ensure!(low < high, InvalidInput, "there is no integer from {low} up to {high}");
            ensure!(
                high.checked_sub(low).is_some(),
                Unsupported,
                "a range of 2^63 or more integers is not supported"
            );
        }
        Ok((below(high - low, &size) + low).cast(dtype.unwrap_or(I64)))
    }

    #[lowers("aten::randint_like")]
    fn randint_like(x: Tensor, low: Option<Dim>, high: Value, dtype: Option<DType>) -> Result<Val> {
        let high = crate::lower::param::parts_of(&high)?.re.item();
        randint(low, high, x.shape(), dtype.or(Some(x.form().dtype())))
    }

    /// With no upper bound, it goes as far as the dtype holds every integer.
    #[lowers("aten::random")]
    fn random(x: AsIs, from: Option<Dim>, to: Option<Dim>) -> Result<Val> {
        let most = match x.dtype() {
            DType::Bool => 1,
            dtype if dtype.is_float() => (2.0 / dtype.epsilon()) as i64,
            dtype => dtype.integer_range().1,
        };
        randint(from, to.unwrap_or(most.saturating_add(1).into()), x.shape(), Some(x.dtype()))
    }

    #[lowers("aten::randperm")]
    fn randperm(n: Dim, dtype: Option<DType>) -> Val {
        unit(&[n], F64).topk(n, 0, true).1.cast(dtype.unwrap_or(I64))
    }

    #[lowers("aten::bernoulli")]
    fn bernoulli(x: AsIs, p: Option<AsIs>) -> Val {
        unit(&x.shape(), x.dtype()).less(p.unwrap_or(x).cast(drawn_as(x.dtype()))).cast(x.dtype())
    }

    #[lowers("aten::geometric")]
    fn geometric(x: AsIs, p: f64) -> Val {
        (standard_exponential(&x.shape(), x.dtype()) / -libm::log1p(-p)).ceil().cast(x.dtype())
    }

    /// Without replacement it is a race, in which each category waits for an exponential time at
    /// its own rate.
    #[lowers("aten::multinomial")]
    fn multinomial(weights: Val, num_samples: Dim, replacement: bool) -> Val {
        if !replacement || num_samples == 1 {
            let waits = standard_exponential(&weights.shape(), weights.dtype());
            return (weights.cast(waits.dtype()) / waits).topk(num_samples, -1, true).1;
        }
        let ends = weights.cast(F64).cumsum(-1);
        let targets = unit(&weights.shape_with(-1, &[num_samples]), F64)
            * ends.narrow(-1, ends.size(-1) - 1, 1);
        insertion_places(ends, targets, true)
    }

    #[lowers("aten::poisson")]
    fn poisson(x: Val) -> Val {
        let rate = x.cast(F64);
        let log_mass = |count: Val| count * rate.log() - rate - lgamma(count + 1.0);
        Counts {
            mean: rate,
            variance: rate,
            skew: rate.scalar(1.0),
            log_mass: &log_mass,
            ratio: &|count| rate / (count + 1.0),
        }
        .draw()
        .cast(x.dtype())
    }

    #[lowers("aten::binomial")]
    #[with(Float)]
    fn binomial(count: Val, prob: Val) -> Val {
        let trials = count.cast(F64);
        let chance = prob.cast(F64);
        // Counting the rarer outcome keeps the first mass from vanishing.
        let p = chance.minimum(1.0 - chance);
        let log_mass = |k: Val| {
            lgamma(trials + 1.0) - lgamma(k + 1.0) - lgamma(trials - k + 1.0)
                + k * p.log()
                + (trials - k) * (-p).log1p()
        };
        let ratio = |k: Val| (trials - k) / (k + 1.0) * (p / (1.0 - p));
        let rarer = Counts {
            mean: trials * p,
            variance: trials * p * (1.0 - p),
            skew: 1.0 - p * 2.0,
            log_mass: &log_mass,
            ratio: &ratio,
        }
        .draw();
        chance.greater(0.5).choose(trials - rarer, rarer).cast(count.dtype())
    }
);
