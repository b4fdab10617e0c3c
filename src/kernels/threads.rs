//! A pool over shared memory. Whoever can start threads has each of them call `serve`.
//!
//! Work is cut into pieces, which threads claim one at a time. So a slow or absent thread only
//! means fewer helpers.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::interlude::checkpoint;

pub const MAX_THREADS: usize = 32;
/// About half a millisecond, which spans the steps between two large ones. Waking a thread takes a
/// tenth of that.
const SPINS: usize = 1 << 20;
/// Multiply-adds that repay handing a piece to another thread.
const LEAST_PIECE: usize = 100_000;
/// A pass over rows has a checkpoint after about so many multiply-adds.
const LONGEST_PIECE: usize = 20_000_000;
/// The thread that hands out work has a checkpoint this often while it waits for the others.
const NAP: Duration = Duration::from_millis(4);
/// What a pass over one float costs, in multiply-adds.
pub(super) const PASS_COST: usize = 6;

struct Task<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    count: usize,
}

/// Lets one thread sleep until a condition holds.
struct Signal {
    is_asleep: AtomicBool,
    lock: Mutex<()>,
    woken: Condvar,
}

impl Signal {
    /// With a `limit`, it may return before the condition holds.
    fn wait_until(&self, limit: Option<Duration>, holds: impl Fn() -> bool) {
        let keeps_spinning = || LIMIT.load(Relaxed) > 1;
        if (0..SPINS).take_while(|_| keeps_spinning()).any(|_| holds()) {
            return;
        }
        let guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        self.is_asleep.store(true, SeqCst);
        match limit {
            None => drop(self.woken.wait_while(guard, |()| !holds())),
            Some(limit) if !holds() => drop(self.woken.wait_timeout(guard, limit)),
            Some(_) => {}
        }
        self.is_asleep.store(false, SeqCst);
    }

    fn wake(&self) {
        if self.is_asleep.load(SeqCst) {
            drop(self.lock.lock());
            self.woken.notify_one();
        }
    }
}

/// By the number of the thread. The one that hands out work has 0.
static SIGNALS: [Signal; MAX_THREADS] = [const {
    Signal { is_asleep: AtomicBool::new(false), lock: Mutex::new(()), woken: Condvar::new() }
}; MAX_THREADS];
static LIMIT: AtomicUsize = AtomicUsize::new(1);
static IS_BUSY: AtomicBool = AtomicBool::new(false);
static IS_BROKEN: AtomicBool = AtomicBool::new(false);
static TASK: AtomicPtr<Task<'static>> = AtomicPtr::new(std::ptr::null_mut());
static UNCLAIMED: AtomicUsize = AtomicUsize::new(0);
static UNFINISHED: AtomicUsize = AtomicUsize::new(0);

/// Lets kernels use this many threads while `work` runs. Afterwards the others go to sleep at once.
pub fn with_threads<T>(count: usize, work: impl FnOnce() -> T) -> T {
    LIMIT.store(count.clamp(1, MAX_THREADS), SeqCst);
    let result = work();
    LIMIT.store(1, SeqCst);
    result
}

/// Keeps `work` on this thread, and leaves the pool to whatever it is doing.
pub(super) fn alone<T>(work: impl FnOnce() -> T) -> T {
    let was_busy = IS_BUSY.swap(true, SeqCst);
    let result = work();
    IS_BUSY.store(was_busy, SeqCst);
    result
}

/// Helps for good, as the thread of this number, from 1 on.
pub fn serve(number: usize) -> ! {
    loop {
        let has_work = || UNCLAIMED.load(SeqCst) > 0 && number < LIMIT.load(SeqCst);
        SIGNALS[number].wait_until(None, has_work);
        work_off();
    }
}

/// Tells that a thread has died, so that nobody waits for its piece.
pub fn abandon() {
    IS_BROKEN.store(true, SeqCst);
    SIGNALS[0].wake();
}

fn work_off() {
    while let Ok(left) = UNCLAIMED.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)) {
        // SAFETY: a claimed piece is unfinished, and `parallel` keeps its task until none is.
        let task = unsafe { &*TASK.load(SeqCst) };
        (task.work)(task.count - left);
        if UNFINISHED.fetch_sub(1, SeqCst) == 1 {
            SIGNALS[0].wake();
        }
        checkpoint();
    }
}

/// How many pieces suit so many multiply-adds. There are several for each thread, to even out their
/// speeds.
pub(super) fn pieces_for(cost: usize) -> usize {
    match LIMIT.load(Relaxed) {
        threads if threads > 1 && !IS_BUSY.load(Relaxed) => {
            let worthwhile = cost / LEAST_PIECE;
            if worthwhile < threads {
                worthwhile.max(1)
            } else {
                (worthwhile / threads).min(4) * threads
            }
        }
        _ => 1,
    }
}

/// Calls `work` for each number below `count`. Inside another such call, it does so on this thread
/// alone.
pub(super) fn parallel(count: usize, work: &(dyn Fn(usize) + Sync)) {
    let threads = LIMIT.load(Relaxed).min(count);
    if threads <= 1 || IS_BUSY.swap(true, SeqCst) {
        for piece in 0..count {
            checkpoint();
            work(piece);
        }
        return;
    }
    /// Other threads may still read the task, so a panic must not unwind its frame.
    struct AbortOnUnwind;
    impl Drop for AbortOnUnwind {
        fn drop(&mut self) {
            std::process::abort();
        }
    }
    let task = Task { work, count };
    let guard = AbortOnUnwind;
    TASK.store(std::ptr::from_ref(&task).cast_mut().cast(), SeqCst);
    UNFINISHED.store(count, SeqCst);
    UNCLAIMED.store(count, SeqCst);
    SIGNALS[1..threads].iter().for_each(Signal::wake);
    work_off();
    let is_over = || UNFINISHED.load(SeqCst) == 0 || IS_BROKEN.load(SeqCst);
    while !is_over() {
        SIGNALS[0].wait_until(Some(NAP), is_over);
        checkpoint();
    }
    assert!(!IS_BROKEN.load(SeqCst), "a thread has crashed");
    std::mem::forget(guard);
    IS_BUSY.store(false, SeqCst);
}

/// Cuts `0..count` into even ranges, as many as suit `cost` multiply-adds in all.
pub(super) fn parallel_ranges(
    count: usize,
    cost: usize,
    work: &(dyn Fn(std::ops::Range<usize>) + Sync),
) {
    in_pieces(count, pieces_for(cost), work);
}

fn in_pieces(count: usize, pieces: usize, work: &(dyn Fn(std::ops::Range<usize>) + Sync)) {
    let pieces = pieces.min(count);
    let bound = |piece: usize| (piece as u64 * count as u64 / pieces as u64) as usize;
    parallel(pieces, &|piece| work(bound(piece)..bound(piece + 1)));
}

/// Memory of which each piece writes its own part.
pub(super) struct Shared<T>(pub *mut T);

// SAFETY: this only carries the address. Each use says why its part is its own.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub fn at(&self, offset: usize) -> *mut T {
        self.0.wrapping_add(offset)
    }
}

/// Hands runs of whole rows to `work`, with the number of the first. The last row may be short.
/// An element costs about `cost` multiply-adds.
pub fn parallel_rows<T: Send>(
    all: &mut [T],
    row: usize,
    cost: usize,
    work: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    let len = all.len();
    let start = Shared(all.as_mut_ptr());
    let cost = len.saturating_mul(cost);
    let even = pieces_for(cost);
    let pieces = (cost / LONGEST_PIECE).next_multiple_of(even).max(even);
    in_pieces(len.div_ceil(row.max(1)), pieces, &|rows| {
        let from = rows.start * row.max(1);
        let to = len.min(rows.end.saturating_mul(row.max(1)));
        // SAFETY: the ranges are inside `all`, and do not overlap.
        work(rows.start, unsafe { std::slice::from_raw_parts_mut(start.at(from), to - from) });
    });
}
