use super::elementwise::naive_softmax;
use super::{assert_close, check, noise};
use crate::*;
use proptest::prelude::*;
#[cfg(target_family = "wasm")]
use wasm_bindgen_test::wasm_bindgen_test as test;

/// The second of two heads that are interleaved in each row.
fn second_head(data: &[f32], width: usize) -> Heads<'_> {
    Heads { data, strides: [0, width, 2 * width, 1], group: 1 }
}

#[test]
fn attention_matches() {
    let sizes = (prop_oneof![1..5usize, 1..60usize], 1..70usize, 1..12usize, 1..40usize);
    let limit = || prop::option::of(0..9usize);
    let unseen = [UnseenRows::Nan, UnseenRows::ZeroWeights, UnseenRows::ZeroIfHidden];
    let options = (0..5usize, prop::sample::select(unseen.to_vec()), limit(), limit(), 0..7usize);
    check(300, (sizes, options), |(sizes, (masking, unseen_rows, before, after, offset))| {
        let (queries, keys, depth, value_depth) = sizes;
        let q = noise(queries * 2 * depth, 1);
        let k = noise(keys * 2 * depth, 2);
        let v = noise(keys * 2 * value_depth, 3);
        let mut bias = noise(queries * keys, 4);
        bias[..(keys + 1).min(queries * keys)].fill(f32::NEG_INFINITY);
        let flags: Vec<u8> = bias.iter().map(|&bias| u8::from(bias > -0.5)).collect();
        let strides = [0, 0, keys, masking % 2];
        let mask = match masking {
            0 | 1 => Some(Mask::Additive(Heads { data: &bias, strides, group: 1 })),
            2 | 3 => Some(Mask::Boolean(Heads { data: &flags, strides, group: 1 })),
            _ => None,
        };
        let attention = Attention {
            q: second_head(&q, depth),
            k: second_head(&k, depth),
            v: second_head(&v, value_depth),
            mask,
            reach: Reach { offset, lengths: None, before, after },
            queries,
            keys,
            depth,
            value_depth,
            scale: 0.5,
            softcap: 0.0,
            unseen_rows,
        };
        let mut want = Vec::new();
        for i in 0..queries {
            let is_reached = |j: &usize| {
                before.is_none_or(|before| j + before >= i + offset)
                    && after.is_none_or(|after| *j <= i + offset + after)
            };
            let reached: Vec<usize> = (0..keys).filter(is_reached).collect();
            let score = |&j: &usize| {
                let term = |d| q[(2 * i + 1) * depth + d] * k[(2 * j + 1) * depth + d];
                let at = i * keys + j * strides[3];
                let hidden = if flags[at] == 0 { f32::NEG_INFINITY } else { 0.0 };
                f64::from(
                    0.5 * (0..depth).map(term).sum::<f32>() + [bias[at], hidden, 0.0][masking / 2],
                )
            };
            let scores: Vec<_> = reached.iter().map(score).collect();
            let is_zero =
                unseen_rows != UnseenRows::Nan && scores.iter().all(|score| score.is_infinite());
            let weights = if is_zero { vec![0.0; scores.len()] } else { naive_softmax(&scores) };
            let term = |d, (weight, j): (&f64, &usize)| {
                weight * f64::from(v[(2 * j + 1) * value_depth + d])
            };
            want.extend(
                (0..value_depth)
                    .map(|d| weights.iter().zip(&reached).map(|pair| term(d, pair)).sum::<f64>()),
            );
        }
        let mut both = vec![77.0; 2 * want.len()];
        attention.compute(1, 2, &mut both, [0, value_depth, 2 * value_depth]);
        let got: Vec<f32> =
            both.chunks(value_depth).skip(1).step_by(2).flatten().copied().collect();
        assert_close(&got, &want, 1e-5, 1e-5);
    });
}

#[test]
fn a_nan_in_a_future_key_or_value_has_no_effect() {
    for (length, spoilt) in [(3, 2), (60, 30), (60, 47), (60, 59)] {
        let clean = noise(length * 8, 1);
        let mut dirty = clean.clone();
        dirty[spoilt * 8..][..2].copy_from_slice(&[f32::NAN, f32::INFINITY]);
        let run = |keys_and_values: &[f32]| {
            let heads = |data| Heads { data, strides: [0, 0, 8, 1], group: 1 };
            let attention = Attention {
                q: heads(&clean),
                k: heads(keys_and_values),
                v: heads(keys_and_values),
                mask: None,
                reach: Reach { after: Some(0), ..Reach::default() },
                queries: length,
                keys: length,
                depth: 8,
                value_depth: 8,
                scale: 1.0,
                softcap: 0.0,
                unseen_rows: UnseenRows::ZeroIfHidden,
            };
            let mut out = vec![0.0; length * 8];
            attention.compute(1, 1, &mut out, [0, 0, 8]);
            out
        };
        let got = run(&dirty);
        assert_eq!(got[..spoilt * 8], run(&clean)[..spoilt * 8]);
        assert!(got[spoilt * 8..].iter().all(|x| x.is_nan()));
    }
}
