//! Lets a short run in while another job is inside work that cannot pause.
//!
//! The thread that drives jobs hears no message while it computes. So whoever has a run for it
//! raises a flag in shared memory, and at its next checkpoint that thread calls its host. The host
//! starts the run as a guest, on top of the stack of the job that it interrupts.
//!
//! A guest is always a run of another session, which is planned already. So at a checkpoint no
//! thread-local that such a run uses may be borrowed.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// The host clears it once it has taken the runs that wait.
pub static RUNS_ARE_WAITING: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// The threads of the pool have none.
    static HOST: Cell<Option<fn()>> = const { Cell::new(None) };
}

/// Makes this thread call `host` at its checkpoints while runs are waiting.
pub fn host_guests(host: fn()) {
    HOST.set(Some(host));
}

/// Long work calls this, or `is_cancelled`, every few milliseconds.
#[inline]
pub fn checkpoint() {
    if RUNS_ARE_WAITING.load(Relaxed) != 0 {
        call_host();
    }
}

/// A field that makes a checkpoint whenever its owner is cloned or dropped. A long graph has so many
/// parts that merely freeing them takes a third of a second.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Checkpoint;

impl Clone for Checkpoint {
    #[inline(never)]
    fn clone(&self) -> Self {
        checkpoint();
        Checkpoint
    }
}

impl Drop for Checkpoint {
    #[inline(never)]
    fn drop(&mut self) {
        checkpoint();
    }
}

#[cold]
fn call_host() {
    if let Some(host) = HOST.get() {
        host();
    }
}
