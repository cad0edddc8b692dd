//! Keeps keys that were meant for the agent from answering a screen that has just appeared.

use std::time::{Duration, Instant};

const QUIET_TIME: Duration = Duration::from_millis(500);

/// While the guard is on, keys are ignored, and each key extends the wait.
#[derive(Default)]
pub struct TypingGuard {
    ends_at: Option<Instant>,
}

impl TypingGuard {
    /// Shown in place of the key hints, so that the person knows why a key was ignored.
    pub fn hint() -> &'static str {
        tr!("Your keys are ignored until you stop typing.")
    }

    pub fn start(&mut self, now: Instant) {
        self.ends_at = Some(now + QUIET_TIME);
    }

    /// Turns the guard off if the typing has stopped.
    pub fn update(&mut self, now: Instant) {
        self.ends_at.take_if(|end| now >= *end);
    }

    /// Whether a key that is pressed now must be ignored.
    pub fn ignores_key(&mut self, now: Instant) -> bool {
        self.update(now);
        let is_on = self.ends_at.is_some();
        if is_on {
            self.start(now);
        }
        is_on
    }

    /// `None` while the guard is off.
    pub fn ends_at(&self) -> Option<Instant> {
        self.ends_at
    }
}
