//! Finding the best value of each lane, or the best few in their order.

use bytemuck::cast_slice_mut;

use super::keys::{Key, keyed_as};
use super::{Along, Elements, Ranking, Stage, Target};
use crate::threads::{PASS_COST, parallel_rows};
use crate::{Element, is_cancelled};

/// So many keys at a time stay in the first-level cache.
const STAGED: usize = 2048;
const LANES: usize = 256;
/// So many keys are ruled out by one test.
const GROUP: usize = 16;
/// Up to so many leaders are kept in order all the time.
const FEW: usize = 32;

/// The position of the best value of each lane. Of equal ones it is the first, or the last.
pub fn arg_best(along: Along, source: Elements, ranking: Ranking, last: bool, out: &mut [i64]) {
    assert_eq!(out.len(), along.lanes(), "the result does not fit");
    match (along.has_rows(), keyed_as(source.element).size()) {
        (true, 4) => best_of_rows::<i32>(along.size, source, ranking, last, out),
        (true, _) => best_of_rows::<i64>(along.size, source, ranking, last, out),
        (false, 4) => best_of_panels::<i32>(along, source, ranking, last, out),
        (false, _) => best_of_panels::<i64>(along, source, ranking, last, out),
    }
}

#[inline(always)]
fn greatest<K: Key>(keys: &[K]) -> K {
    keys.iter().copied().fold(K::LEAST, K::max)
}

fn best_of_rows<K: Key>(
    size: usize,
    source: Elements,
    ranking: Ranking,
    last: bool,
    out: &mut [i64],
) {
    parallel_rows(out, 1, size.saturating_mul(PASS_COST), &|first_row, out| {
        let mut stage = Stage::default();
        for (row, out) in (first_row..).zip(out) {
            let mut best = K::LEAST;
            for first in (0..size).step_by(STAGED) {
                let values = source.part(row * size + first, STAGED.min(size - first));
                let keys: &[K] = ranking.keys(values, &mut stage);
                let peak = greatest(keys);
                if first == 0 || peak > best || (last && peak == best) {
                    best = peak;
                    *out = (first + find(keys, peak, last)) as i64;
                }
            }
        }
    });
}

fn find<K: Key>(keys: &[K], wanted: K, last: bool) -> usize {
    let is_wanted = |&key: &K| key == wanted;
    if last {
        return keys.iter().rposition(is_wanted).unwrap_or(0);
    }
    let lacks_it = |group: &&[K; GROUP]| !group.iter().fold(false, |any, key| any | is_wanted(key));
    let skipped = keys.as_chunks().0.iter().take_while(lacks_it).count() * GROUP;
    skipped + keys[skipped..].iter().position(is_wanted).unwrap_or(0)
}

fn best_of_panels<K: Key>(
    along: Along,
    source: Elements,
    ranking: Ranking,
    last: bool,
    out: &mut [i64],
) {
    let out = Target::new(Element::I64, cast_slice_mut(out));
    along.panels(LANES).for_each(PASS_COST, &|panel, stage| {
        let lanes = panel.lanes();
        let best = &mut [K::LEAST; LANES][..lanes];
        let places = &mut [K::from(0); LANES][..lanes];
        let band = 2 * STAGED / lanes;
        for first in (0..along.size).step_by(band) {
            let positions = first..along.size.min(first + band);
            let values = stage.read(source, panel, positions, keyed_as(source.element));
            let keys: &[K] = ranking.make_keys(source.element, values);
            for (position, row) in (first..).zip(keys.chunks_exact(lanes)) {
                let position = K::from(position as i32);
                for ((best, place), &key) in best.iter_mut().zip(&mut *places).zip(row) {
                    let wins = (key > *best) | (last & (key == *best));
                    *place = if wins { position } else { *place };
                    *best = key.max(*best);
                }
            }
        }
        // SAFETY: each panel is handed out once.
        let out: &mut [i64] = cast_slice_mut(unsafe { out.part(panel.first_lane(), lanes) });
        out.iter_mut().zip(places).for_each(|(out, &mut place)| *out = place.into());
    });
}

/// The positions of the best `count` values of each row of `size`, best first. Of equal values the
/// first comes first. Gives `false` if there is no memory for the work.
pub fn top_k(
    size: usize,
    count: usize,
    source: Elements,
    ranking: Ranking,
    out: &mut [i64],
) -> bool {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    let has_room = AtomicBool::new(true);
    parallel_rows(out, count, (size / count + 8).saturating_mul(PASS_COST), &|first, out| {
        let rows = source.part(first * size, out.len() / count * size);
        let outcome = match keyed_as(source.element).size() {
            4 => select::<i32>(size, count, rows, ranking, out),
            _ => select::<i64>(size, count, rows, ranking, out),
        };
        has_room.fetch_and(outcome.is_some(), Relaxed);
    });
    has_room.into_inner()
}

fn select<K: Key>(
    size: usize,
    count: usize,
    rows: Elements,
    ranking: Ranking,
    out: &mut [i64],
) -> Option<()> {
    let mut leaders = Leaders::<K>::new(size, count)?;
    let mut stage = Stage::default();
    // Short rows get their keys together.
    let together = (STAGED / size).max(1);
    for (batch, out) in out.chunks_mut(together * count).enumerate().take_while(|_| !is_cancelled())
    {
        let rows = rows.part(batch * together * size, out.len() / count * size);
        if size <= STAGED {
            let keys = ranking.keys(rows, &mut stage);
            for (keys, out) in keys.chunks_exact(size).zip(out.chunks_exact_mut(count)) {
                if size <= GROUP {
                    rank_by_counting(keys, out);
                } else {
                    leaders.offer(keys, 0);
                    leaders.finish(out);
                }
            }
            continue;
        }
        for first in (0..size).step_by(STAGED) {
            let values = rows.part(first, STAGED.min(size - first));
            leaders.offer(ranking.keys(values, &mut stage), first);
        }
        leaders.finish(out);
    }
    Some(())
}

/// A key's rank is the number of keys that beat it. Counting them takes no branch that the data
/// decides.
fn rank_by_counting<K: Key>(keys: &[K], out: &mut [i64]) {
    let mut all = [K::LEAST; GROUP];
    let mut ranks = [0i32; GROUP];
    for i in 0..GROUP {
        all[i] = keys.get(i).copied().unwrap_or(K::LEAST);
    }
    for (position, &key) in (0i32..).zip(keys) {
        for i in 0..GROUP {
            ranks[i] += i32::from((key > all[i]) | ((key == all[i]) & (position < i as i32)));
        }
    }
    let mut order = [0u8; GROUP];
    (0..keys.len()).for_each(|i| order[ranks[i] as usize % GROUP] = i as u8);
    out.iter_mut().zip(order).for_each(|(out, position)| *out = position.into());
}

/// The keys of a row that may still be among its best, with their positions.
struct Leaders<K> {
    count: usize,
    entries: Vec<(K, u32)>,
    spare: Vec<(K, u32)>,
    /// When there are so many entries, all but the best `count` are dropped.
    limit: usize,
    /// Only a greater key can still be among the best.
    bar: Option<K>,
}

impl<K: Key> Leaders<K> {
    fn new(size: usize, count: usize) -> Option<Self> {
        let limit = if count <= FEW { count } else { size.min(count.saturating_mul(3).max(256)) };
        let [mut entries, mut spare] = [Vec::new(), Vec::new()];
        entries.try_reserve_exact(limit).ok()?;
        spare.try_reserve_exact(limit).ok()?;
        Some(Leaders { count, entries, spare, limit, bar: None })
    }

    fn offer(&mut self, keys: &[K], first: usize) {
        for (start, group) in (first..).step_by(GROUP).zip(keys.chunks(GROUP)) {
            let mut contenders = (1u32 << group.len()) - 1;
            if let (Some(bar), Some(whole)) = (self.bar, group.first_chunk::<GROUP>()) {
                if !whole.iter().fold(false, |any, &key| any | (key > bar)) {
                    continue;
                }
                contenders = (0..GROUP).fold(0, |bits, i| bits | u32::from(whole[i] > bar) << i);
            }
            while contenders != 0 {
                let index = contenders.trailing_zeros() as usize;
                contenders &= contenders - 1;
                if self.bar.is_none_or(|bar| group[index] > bar) {
                    self.admit((group[index], (start + index) as u32));
                }
            }
        }
    }

    #[inline(always)]
    fn admit(&mut self, entry: (K, u32)) {
        if self.count > FEW {
            if self.entries.len() == self.limit {
                self.sort();
                self.entries.truncate(self.count);
                self.bar = Some(self.entries[self.count - 1].0);
            }
            return self.entries.push(entry);
        }
        if self.entries.len() < self.count {
            self.entries.push(entry);
        }
        let entries = &mut self.entries[..];
        let mut place = entries.len() - 1;
        while place > 0 && entries[place - 1].0 < entry.0 {
            entries[place] = entries[place - 1];
            place -= 1;
        }
        entries[place] = entry;
        self.bar = entries.get(self.count - 1).map(|last| last.0);
    }

    fn finish(&mut self, out: &mut [i64]) {
        if self.count > FEW {
            self.sort();
        }
        out.iter_mut().zip(&self.entries).for_each(|(out, entry)| *out = entry.1.into());
        self.entries.clear();
        self.bar = None;
    }

    /// A radix sort, which keeps equal keys in their order. It skips the bytes that all share.
    #[inline(never)]
    fn sort(&mut self) {
        let least = self.entries.iter().map(|entry| entry.0).min().map_or(0, K::into);
        let most = self.entries.iter().map(|entry| entry.0).max().map_or(0, K::into);
        let bits = u64::BITS - most.abs_diff(least).leading_zeros();
        self.spare.resize(self.entries.len(), (K::LEAST, 0));
        for shift in (0..bits).step_by(8) {
            let digit = |key: K| usize::from((most.wrapping_sub(key.into()) >> shift) as u8);
            let mut starts = [0usize; 256];
            self.entries.iter().for_each(|entry| starts[digit(entry.0)] += 1);
            starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            for &entry in &self.entries {
                let start = &mut starts[digit(entry.0)];
                self.spare[*start] = entry;
                *start += 1;
            }
            std::mem::swap(&mut self.entries, &mut self.spare);
        }
    }
}
