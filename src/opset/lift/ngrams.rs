//! TfIdfVectorizer, on integers or strings.

use std::collections::BTreeSet;

use super::{Defined, Foreign};
use crate::build::Val;
use crate::error::ensure;
use crate::graph::Dim;
use crate::sorting::inserted;
use crate::tensor::DType::{F32, Str};
use crate::tensor::Tensor;

/// Each length and skip has nodes of its own.
const MAX_LENGTH_OR_SKIP: i64 = 64;

fn are_distinct(words: &[String]) -> bool {
    let distinct: BTreeSet<&str> = inserted(words.iter().map(String::as_str));
    !words.is_empty() && distinct.len() == words.len()
}

pub fn define(node: &Foreign) -> Defined {
    if node.name != "TfIdfVectorizer" {
        return Ok(None);
    }
    let own = node.ranked(0, 1..=2)?;
    let starts = node.attrs.ints("ngram_counts");
    let pool = match own.dtype() {
        Str => Tensor::of_strings(node.attrs.texts("pool_strings")),
        _ => Tensor::vector(node.attrs.ints("pool_int64s")),
    };
    let lengths = node.count("min_gram_length")?..=node.count("max_gram_length")?;
    let skips = node.int("max_skip_count", 0);
    ensure!(
        skips.max(starts.len() as i64) <= MAX_LENGTH_OR_SKIP,
        Limit,
        "n-grams may span at most {MAX_LENGTH_OR_SKIP} items or skips"
    );
    let rows = own.cast(pool.dtype()).with_rank(2);
    let mut counts = Vec::new();
    for (length, &start) in (1..).zip(starts) {
        let size = pool.len() as i64;
        let end = starts.get(length as usize).copied().unwrap_or(size);
        ensure!(
            0 <= start && start <= end && end <= size,
            Damaged,
            "ngram_counts does not fit the pool"
        );
        let grams = Val::constant(pool.clone())
            .narrow(0, start, end - start)
            .reshape(&[Dim::Fixed((end - start) / length), length.into()]);
        let words = node.attrs.texts("pool_strings").get(start as usize..end as usize);
        let words = words.filter(|words| length == 1 && own.dtype() == Str && are_distinct(words));
        let found = |gap: i64| {
            if let Some(words) = words {
                return rows.count_strings(words.to_vec());
            }
            let places = Val::iota((rows.size(1) - (length - 1) * gap).at_least(0)).unsqueeze(1)
                + Val::iota(length.into()) * gap;
            rows.gather(1, places)
                .unsqueeze(2)
                .equal(grams)
                .all(&[3], false)
                .cast(F32)
                .sum(&[1], false)
        };
        let gaps =
            (1..=if length == 1 { 1 } else { skips + 1 }).filter(|_| lengths.contains(&length));
        counts.push(
            gaps.map(found)
                .fold(Val::full(&[rows.size(0), grams.size(0)], 0, F32), |sum, count| sum + count),
        );
    }
    let counts = Val::concat(&counts, 1);
    let places = node.attrs.ints("ngram_indexes");
    let width = places.iter().max().map_or(0, |last| last.saturating_add(1));
    let counts = Val::full(&[rows.size(0), width.into()], 0, F32).scatter_elements(
        1,
        Val::ints(places).expand(&counts.shape()),
        counts,
        "add",
    );
    let weights: Vec<f64> =
        node.attrs.floats("weights").iter().map(|&weight| weight.into()).collect();
    let weighted = |counts: Val| {
        if weights.is_empty() { counts } else { counts * Val::numbers(&weights, F32) }
    };
    let result = match node.choice("mode", &["TF", "IDF", "TFIDF"])? {
        "TF" => counts,
        "IDF" => weighted(counts.minimum(1)),
        _ => weighted(counts),
    };
    Ok(Some(vec![if own.rank() == 1 { result.squeeze(0) } else { result }]))
}
