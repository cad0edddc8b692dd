//! Catches the signals that tell us to end, for a loop that must clean up first.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::Signal;

use super::is_ignoring;

#[derive(Default)]
pub struct Interruption(Arc<AtomicUsize>);

impl Interruption {
    /// Catches SIGINT and SIGTERM.
    pub fn catch() -> io::Result<Self> {
        Self::default().and(Signal::INT)?.and(Signal::TERM)
    }

    /// Catches SIGHUP too, unless we were started with it ignored, as by `nohup`.
    pub fn catch_with_hang_up() -> io::Result<Self> {
        if is_ignoring(Signal::HUP) { Self::catch() } else { Self::catch()?.and(Signal::HUP) }
    }

    /// The latest signal that was caught.
    pub fn signal(&self) -> Option<u8> {
        u8::try_from(self.0.load(Ordering::Relaxed)).ok().filter(|signal| *signal > 0)
    }

    fn and(self, signal: Signal) -> io::Result<Self> {
        signal_hook::flag::register_usize(signal.as_raw(), self.0.clone(), signal.as_raw() as usize)?;
        Ok(self)
    }
}
