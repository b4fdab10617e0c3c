//! Counting elements by value.

use super::search::insertion_places;
use crate::lower::param::parts_of;
use crate::lower::rules::prelude::*;

/// The sum of the weights in each of `count` bins. The bin numbered `count` takes what is to be
/// left out.
fn tally(bins: Val, weights: Val, count: Dim) -> Val {
    let totals = Val::full(&[count + 1], 0, weights.dtype());
    totals.scatter_elements(0, bins, weights.expand(&bins.shape()), "add").narrow(0, 0, count)
}

/// The given range, or else that of a vector. If it has no width, it gets `margin` on both sides.
fn outer_edges(x: Val, range: Option<(Val, Val)>, margin: f64) -> (Val, Val) {
    let (least, most) = range.unwrap_or_else(|| {
        let is_empty = x.size(0).to_val(DType::I64).equal(0);
        (
            x.amin(&[0], false).fill_where(is_empty, 0.0),
            x.amax(&[0], false).fill_where(is_empty, 1.0),
        )
    });
    let margin = least.equal(most).cast(x.dtype()) * margin;
    (least - margin, most + margin)
}

/// The edges for each column of `points`: those that `bins` holds, or as many even ones as it says.
fn bin_edges(points: Val, bins: &Value, range: Option<Vec<f64>>) -> Result<Vec<Val>> {
    let (Some(columns @ 0..=64), bins) = (points.size(1).fixed(), bins.leaves()) else {
        bail!(Unsupported, "a histogram needs a fixed number of dimensions, and at most 64");
    };
    let edges = |column: usize| match bins.get(column).or(bins.first()) {
        Some(&&Value::Scalar(Scalar::Int(count))) => {
            let range = range.as_ref().and_then(|range| range.get(2 * column..2 * column + 2));
            let range = range.map(|range| (points.scalar(range[0]), points.scalar(range[1])));
            let (least, most) = outer_edges(points.select(1, column as i64), range, 0.5);
            // Each half steps from its own end and rounds once, as PyTorch's linspace does.
            let [step, least, most] =
                [(most - least) / count, least, most].map(|x| x.cast(DType::F64));
            let places = Val::iota(count + 1).cast(DType::F64);
            let edges = places
                .less((count + 1).floor_div(2))
                .choose(least + step * places, most + step * (places - count));
            Ok(edges.cast(points.dtype()))
        }
        other => Ok(parts_of(other.copied().unwrap_or(&Value::None))?.re),
    };
    (0..columns as usize).map(edges).collect()
}

fn as_points(x: Val) -> Val {
    x.with_rank(2).flatten(0, -2)
}

rules!(
    #[lowers("aten::bincount")]
    fn bincount(x: AsIs, weights: Option<AsIs>, minlength: Dim) -> Val {
        let bins = x.cast(DType::I64);
        let count =
            (bins.pad_axis(0, 0, 1, -1).amax(&[0], false) + 1).maximum(minlength).item_as_size();
        let weights = weights.map(|weights| {
            if weights.dtype() == DType::F32 { weights } else { weights.cast(DType::F64) }
        });
        tally(bins, weights.unwrap_or(bins.scalar(1)), count)
    }

    #[lowers("aten::histc")]
    #[with(Common)]
    fn histc(x: Val, bins: Dim, min: f64, max: f64, dtype: Promoted) -> Val {
        // PyTorch rounds each step of a 16-bit float, which moves values to other bins.
        let rounded = |x: Val| if dtype.is_half() { x.rounded_to(dtype) } else { x };
        let values = x.ravel().cast(if x.dtype().is_float() { x.dtype() } else { DType::F64 });
        let (least, most) = outer_edges(
            values,
            (min != max).then(|| (values.scalar(min), values.scalar(max))),
            1.0,
        );
        let least = rounded(least);
        let most = rounded(most);
        let places = rounded(
            rounded(rounded(values - least) * rounded(values.scalar(bins))) / rounded(most - least),
        )
        .minimum(bins - 1);
        let is_inside = values.greater_equal(least) & values.less_equal(most);
        tally(is_inside.choose(places, bins).cast(DType::I64), x.scalar(1), bins)
    }

    #[lowers("aten::histogram")]
    fn histogram(
        x: Val,
        bins: Value,
        range: Option<Vec<f64>>,
        weight: Option<Val>,
        density: bool,
    ) -> Result<(Val, Val)> {
        let (counts, edges) = histogramdd(x.ravel().unsqueeze(1), bins, range, weight, density)?;
        Ok((counts, Val::concat(&edges, 0)))
    }

    /// A bin holds its left edge, and the last bin its right edge too.
    #[lowers("aten::histogramdd")]
    fn histogramdd(
        x: Val,
        bins: Value,
        range: Option<Vec<f64>>,
        weight: Option<Val>,
        density: bool,
    ) -> Result<(Val, Vec<Val>)> {
        let points = as_points(x);
        let edges = bin_edges(points, &bins, range)?;
        let shape: Vec<Dim> = edges.iter().map(|edges| edges.size(0) - 1).collect();
        let mut cells = 0.to_val(DType::I64);
        let mut is_inside = true.to_val(DType::Bool);
        let mut volumes = x.scalar(1.0);
        for ((column, &edges), &count) in (0..).zip(&edges).zip(&shape) {
            let values = points.select(1, column);
            cells = cells * count + (insertion_places(edges, values, true) - 1).minimum(count - 1);
            is_inside = is_inside
                & values.greater_equal(edges.select(0, 0))
                & values.less_equal(edges.select(0, -1));
            volumes =
                volumes.unsqueeze(-1) * (edges.narrow(0, 1, count) - edges.narrow(0, 0, count));
        }
        let total = Dim::product(&shape);
        let counts =
            tally(is_inside.choose(cells, total), weight.map_or(x.scalar(1.0), Val::ravel), total);
        Ok((
            if density {
                (counts / counts.sum(&[0], false)).reshape(&shape) / volumes
            } else {
                counts.reshape(&shape)
            },
            edges,
        ))
    }

    #[lowers("aten::_histogramdd_from_bin_cts", "aten::_histogramdd_from_bin_tensors")]
    fn histogramdd_counts(
        x: Val,
        bins: Value,
        range: Option<Vec<f64>>,
        weight: Option<Val>,
        density: bool,
    ) -> Result<Val> {
        Ok(histogramdd(x, bins, range, weight, density)?.0)
    }

    #[lowers("aten::_histogramdd_bin_edges")]
    fn histogramdd_edges(
        x: Val,
        bins: Value,
        range: Option<Vec<f64>>,
        _weight: Value,
        _density: bool,
    ) -> Result<Vec<Val>> {
        bin_edges(as_points(x), &bins, range)
    }
);
