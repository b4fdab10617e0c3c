//! Lets another thread stop a job in the middle of a kernel.
//!
//! A long loop skips the rest of its work once `is_cancelled`, so its result is then of no use.
//! Whoever might keep a result asks again afterwards.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

/// Whoever cancels a job writes its number here, at that number modulo the length.
pub static CANCELLED_JOBS: [AtomicU32; 64] = [const { AtomicU32::new(0) }; 64];
/// No job has the number 0.
static CURRENT_JOB: AtomicU32 = AtomicU32::new(0);
/// Stays set even if the job's place in the table is taken by another.
static WAS_NOTICED: AtomicBool = AtomicBool::new(false);

pub fn as_job<T>(number: u32, work: impl FnOnce() -> T) -> T {
    CURRENT_JOB.store(number, Relaxed);
    let result = work();
    CURRENT_JOB.store(0, Relaxed);
    WAS_NOTICED.store(false, Relaxed);
    result
}

pub fn is_cancelled() -> bool {
    let job = CURRENT_JOB.load(Relaxed);
    if job != 0 && CANCELLED_JOBS[job as usize % CANCELLED_JOBS.len()].load(Relaxed) == job {
        WAS_NOTICED.store(true, Relaxed);
    }
    WAS_NOTICED.load(Relaxed)
}
