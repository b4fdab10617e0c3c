//! Statistics of a model's weights, which stream through a piece at a time.

use serde::{Deserialize, Serialize};

use super::source::{Source, check_expansion};
use crate::error::{Code, Result, bail, ensure};
use crate::host::{Environment, Host, Job, Stage};
use crate::tensor::{Constant, DType, total_bytes};
use crate::torch::{Identified, Listed, Tensors, identify};

const MAX_BINS: u32 = 1 << 16;

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct WeightSelection {
    pub names: Option<Vec<String>>,
    pub bins: Option<u32>,
    /// Without `names`, also takes the embedded tensors.
    pub embedded: Option<bool>,
    /// A tensor that cannot be read gets an `error`, and the others are read.
    pub lenient: Option<bool>,
}

/// Of one weight. The range, the moments and the histogram are those of its finite values, and NaN
/// if it has none.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct WeightStatistics {
    pub name: String,
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    /// The standard deviation, without Bessel's correction.
    pub std: f64,
    pub zeros: u64,
    pub nans: u64,
    pub infinities: u64,
    /// Counts in equal bins from `min` to `max`.
    pub histogram: Vec<u64>,
    /// With the option `lenient`: why it could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

pub fn inspect_weights(
    environment: Environment,
    selection: WeightSelection,
) -> Job<Vec<WeightStatistics>> {
    Job::new(environment, async move |host| {
        let bins = selection.bins.unwrap_or(0);
        ensure!(
            bins <= MAX_BINS,
            InvalidInput,
            "{bins} bins are too many. Ask for {MAX_BINS} at most"
        );
        let Tensors { weights, embedded } = match identify(&host).await? {
            Identified::Checkpoint(checkpoint) => checkpoint.tensors(&host).await?,
            file => Source::of(&host, file).await?.tensors(),
        };
        let find = |name: &String| match weights
            .iter()
            .chain(&embedded)
            .find(|own| own.info.name == *name)
        {
            Some(weight) => Ok(weight),
            None => bail!(
                InvalidInput,
                "the model has no weight {name}. Take a name from the weights of inspect"
            ),
        };
        let also = if selection.embedded == Some(true) { &embedded[..] } else { &[] };
        let chosen: Vec<_> = match selection.names {
            Some(names) => names.iter().map(find).collect::<Result<_>>()?,
            None => weights.iter().chain(also).filter(|own| own.other_type.is_none()).collect(),
        };
        check_expansion(&host, &mut chosen.iter().flat_map(|weight| &weight.values))?;
        let bytes = total_bytes(&mut chosen.iter().flat_map(|weight| &weight.values));
        let mut scan = Scan {
            host: &host,
            done: 0,
            total: bytes.saturating_mul(if bins > 0 { 2 } else { 1 }),
        };
        let mut results = Vec::new();
        for Listed { info, values, .. } in chosen {
            let outcome = match values {
                Ok(values) => scan.statistics(values, bins).await,
                Err(error) => Err(error.clone()),
            };
            let statistics = match outcome {
                Ok(statistics) => statistics,
                Err(error) if selection.lenient == Some(true) && is_of_the_tensor(error.code()) => {
                    let error = Some(error.message().to_owned());
                    WeightStatistics { error, ..Summary::default().finish() }
                }
                Err(error) if values.is_err() => return Err(error.at(&info.name)),
                Err(error) => return Err(error),
            };
            results.push(WeightStatistics { name: info.name.clone(), ..statistics });
        }
        Ok(results)
    })
}

/// Any other failure would be the same for the next tensor.
fn is_of_the_tensor(code: Code) -> bool {
    matches!(code, Code::Unsupported | Code::Damaged | Code::Limit)
}

struct Scan<'a> {
    host: &'a Host,
    done: u64,
    total: u64,
}

impl Scan<'_> {
    async fn visit(&mut self, constant: &Constant, take: &mut dyn FnMut(Vec<f64>)) -> Result<()> {
        let each = async |piece: crate::tensor::Tensor| {
            // Strings have no statistics.
            take(if piece.dtype() == DType::Str { Vec::new() } else { piece.to_f64s() });
            self.done += piece.bytes().len() as u64;
            self.host.progress(Stage::Reading, self.done, self.total).await;
        };
        constant.stream(self.host, each).await
    }

    async fn statistics(&mut self, constant: &Constant, bins: u32) -> Result<WeightStatistics> {
        let mut summary = Summary::default();
        self.visit(constant, &mut |values| summary.add(values)).await?;
        let mut result = summary.finish();
        result.histogram = vec![0; bins as usize];
        // Halves, so that the width of a range of doubles does not overflow.
        let start = result.min / 2.0;
        let width = result.max / 2.0 - result.min / 2.0;
        let mut count = |values: Vec<f64>| {
            for value in values.into_iter().filter(|value| value.is_finite()) {
                let bin = ((value / 2.0 - start) / width * f64::from(bins)) as u32;
                result.histogram[bin.min(bins - 1) as usize] += 1;
            }
        };
        if bins > 0 {
            self.visit(constant, &mut count).await?;
        }
        Ok(result)
    }
}

#[derive(Default)]
struct Summary {
    so_far: WeightStatistics,
    finite: f64,
    /// Of the distances from the mean.
    sum_of_squares: f64,
}

impl Summary {
    /// Merges the moments of a piece by Chan's formula, which loses no digits to a large mean.
    fn add(&mut self, mut values: Vec<f64>) {
        let all = &mut self.so_far;
        if values.iter().any(|value| !value.is_finite()) {
            all.nans += values.iter().filter(|value| value.is_nan()).count() as u64;
            all.infinities += values.iter().filter(|value| value.is_infinite()).count() as u64;
            values.retain(|value| value.is_finite());
        }
        let Some(&first) = values.first() else { return };
        let (mut min, mut max) =
            if self.finite > 0.0 { (all.min, all.max) } else { (first, first) };
        let mut sum = 0.0;
        let mut zeros = 0;
        for &value in &values {
            (min, max) =
                (if value < min { value } else { min }, if value > max { value } else { max });
            (sum, zeros) = (sum + value, zeros + u64::from(value == 0.0));
        }
        let count = values.len() as f64;
        let mean = sum / count;
        let share = count / (self.finite + count);
        let shift = mean - all.mean;
        self.sum_of_squares +=
            values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>();
        self.sum_of_squares += shift * shift * self.finite * share;
        (all.min, all.max, all.mean, all.zeros) =
            (min, max, all.mean + shift * share, all.zeros + zeros);
        self.finite += count;
    }

    fn finish(self) -> WeightStatistics {
        let std = (self.sum_of_squares / self.finite).sqrt();
        if self.finite == 0.0 {
            return WeightStatistics {
                min: f64::NAN,
                max: f64::NAN,
                mean: f64::NAN,
                std,
                ..self.so_far
            };
        }
        WeightStatistics { std, ..self.so_far }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_with_a_large_mean_give_the_moments_of_the_whole() {
        let mut summary = Summary::default();
        summary.add(vec![1e9 + 2.0, f64::NAN, 1e9 + 4.0, 1e9 + 4.0]);
        summary.add(vec![f64::INFINITY]);
        summary.add([4.0, 5.0, 5.0, 7.0, 9.0].map(|value| 1e9 + value).into());
        let WeightStatistics { min, max, mean, std, nans, infinities, .. } = summary.finish();
        assert_eq!((min, max, nans, infinities), (1e9 + 2.0, 1e9 + 9.0, 1, 1));
        assert!((mean - 1e9 - 5.0).abs() < 1e-6 && (std - 2.0).abs() < 1e-6, "{mean} {std}");
    }
}
