//! Walks decision trees, and combines the weights of the leaves that each row reaches.

use std::ops::Add;

use crate::{Combine, is_cancelled, parallel_rows};

/// So many walks go on side by side and without branches, so that their loads overlap.
const LANES: usize = 8;
/// So many rows pass through one tree while it is in the cache.
const BLOCK_ROWS: usize = 256;
/// About what one walk costs, in multiply-adds.
const WALK_COST: usize = 400;

#[derive(Clone, Copy)]
pub struct TreeNode<T> {
    pub threshold: T,
    pub column: u32,
    /// The second is for a value that is at least the threshold.
    pub children: [u32; 2],
}

pub struct Forest<'a, T> {
    /// The leaves come first, and each is its own child. No other node leads back to itself.
    pub nodes: &'a [TreeNode<T>],
    /// The groups lie one after another, and each gives `width` results of its own.
    pub roots: &'a [i32],
    pub trees_per_group: usize,
    /// Each leaf has a row of `width` weights.
    pub weights: &'a [T],
    pub width: usize,
    pub combine: Combine,
}

/// One row on its way through one tree.
#[derive(Clone, Copy, Default)]
struct Walk {
    row_start: usize,
    result_start: usize,
    is_first_of_group: bool,
}

impl Forest<'_, f32> {
    pub fn run(&self, rows: &[f32], columns: usize, out: &mut [f32]) {
        self.run_in_parallel(rows, columns, out);
    }
}

impl Forest<'_, f64> {
    pub fn run(&self, rows: &[f64], columns: usize, out: &mut [f64]) {
        self.run_in_parallel(rows, columns, out);
    }
}

impl<T: Copy + PartialOrd + Add<Output = T> + Send + Sync> Forest<'_, T> {
    fn run_in_parallel(&self, rows: &[T], columns: usize, out: &mut [T]) {
        let results = self.roots.len() / self.trees_per_group * self.width;
        let cost = self.trees_per_group.saturating_mul(WALK_COST) / self.width;
        parallel_rows(out, results, cost, &|first, out| {
            let blocks = out.chunks_mut(results.saturating_mul(BLOCK_ROWS));
            for (block, out) in blocks.enumerate().take_while(|_| !is_cancelled()) {
                self.block(&rows[(first + block * BLOCK_ROWS) * columns..], columns, results, out);
            }
        });
    }

    /// Each result takes its trees in their order, however the rows are divided.
    fn block(&self, rows: &[T], columns: usize, results: usize, out: &mut [T]) {
        let row_count = out.len() / results;
        let mut walks = [Walk::default(); LANES];
        let mut places = [0; LANES];
        let mut filled = 0;
        for (group, roots) in self.roots.chunks(self.trees_per_group).enumerate() {
            for (tree, &root) in roots.iter().enumerate() {
                for row in 0..row_count {
                    places[filled] = root as u32;
                    walks[filled] = Walk {
                        row_start: row * columns,
                        result_start: row * results + group * self.width,
                        is_first_of_group: tree == 0,
                    };
                    filled += 1;
                    if filled == LANES {
                        self.descend(rows, &walks, &mut places);
                        self.collect(&walks, &places, out);
                        filled = 0;
                    }
                }
            }
        }
        self.descend(rows, &walks, &mut places);
        self.collect(&walks[..filled], &places, out);
    }

    #[inline(never)]
    fn descend(&self, rows: &[T], walks: &[Walk; LANES], places: &mut [u32; LANES]) {
        let leaves = (self.weights.len() / self.width) as u32;
        let mut at = *places;
        while at.iter().fold(false, |goes_on, &place| goes_on | (place >= leaves)) {
            for lane in 0..LANES {
                let node = &self.nodes[at[lane] as usize];
                let value = rows[walks[lane].row_start + node.column as usize];
                at[lane] = node.children[usize::from(value >= node.threshold)];
            }
        }
        *places = at;
    }

    #[inline(never)]
    fn collect(&self, walks: &[Walk], leaves: &[u32], out: &mut [T]) {
        for (walk, &leaf) in walks.iter().zip(leaves) {
            let weights = &self.weights[leaf as usize * self.width..][..self.width];
            for (result, &weight) in out[walk.result_start..].iter_mut().zip(weights) {
                *result = match self.combine {
                    _ if walk.is_first_of_group => weight,
                    Combine::Add => *result + weight,
                    Combine::Min if weight < *result => weight,
                    Combine::Max if weight > *result => weight,
                    _ => *result,
                };
            }
        }
    }
}
