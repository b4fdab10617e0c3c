//! Lets another thread stop a job in the middle of a kernel.
//!
//! A long loop skips the rest of its work once `is_cancelled`, so its result is then of no use.
//! Whoever might keep a result asks again afterwards.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::interlude::checkpoint;
use super::threads::{alone, with_threads};

/// Whoever cancels a job writes its number here, at that number modulo the length.
pub static CANCELLED_JOBS: [AtomicU32; 64] = [const { AtomicU32::new(0) }; 64];
/// No job has the number 0.
static CURRENT_JOB: AtomicU32 = AtomicU32::new(0);
/// Stays set even if the job's place in the table is taken by another.
static WAS_NOTICED: AtomicBool = AtomicBool::new(false);

/// A job that runs inside another. The pool goes on with the other, so only one thread knows of it.
#[derive(Clone, Copy)]
struct Guest {
    number: u32,
    was_noticed: bool,
}

thread_local! {
    static GUEST: Cell<Option<Guest>> = const { Cell::new(None) };
}

/// Does one step of a job, on so many threads. A guest gets only the calling thread.
pub fn as_job<T>(number: u32, threads: usize, work: impl FnOnce() -> T) -> T {
    if CURRENT_JOB.load(Relaxed) != 0 {
        let outer = GUEST.replace(Some(Guest { number, was_noticed: false }));
        let result = alone(work);
        GUEST.set(outer);
        return result;
    }
    CURRENT_JOB.store(number, Relaxed);
    let result = with_threads(threads, work);
    CURRENT_JOB.store(0, Relaxed);
    WAS_NOTICED.store(false, Relaxed);
    result
}

/// Whether the present job has interrupted another. `interlude` tells what it may then do.
pub fn is_guest() -> bool {
    GUEST.get().is_some()
}

fn is_listed(job: u32) -> bool {
    job != 0 && CANCELLED_JOBS[job as usize % CANCELLED_JOBS.len()].load(Relaxed) == job
}

/// This is also a checkpoint.
pub fn is_cancelled() -> bool {
    checkpoint();
    if let Some(guest) = GUEST.get() {
        let was_noticed = guest.was_noticed || is_listed(guest.number);
        GUEST.set(Some(Guest { was_noticed, ..guest }));
        return was_noticed;
    }
    if is_listed(CURRENT_JOB.load(Relaxed)) {
        WAS_NOTICED.store(true, Relaxed);
    }
    WAS_NOTICED.load(Relaxed)
}
