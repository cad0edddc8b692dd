//! Tells from their time on a core whether the agent's processes have been doing anything.

use std::time::{Duration, Instant};

use crate::engine::{Input, Jobs};
use crate::os::{Pid, Tree};

const INTERVAL: Duration = Duration::from_millis(500);
/// An interface at rest uses less than one part in this many of a core.
const STRONG_PULSE_SHARE: u32 = 20;

#[derive(Default)]
pub struct JobWatch {
    /// Each job's process, with the time that it had run.
    seen: Vec<(Pid, Option<u64>)>,
    was_active: bool,
    looked_at: Option<Instant>,
}

impl JobWatch {
    pub fn is_due(&self) -> bool {
        self.looked_at.is_none_or(|at| at.elapsed() >= INTERVAL)
    }

    /// Call it after a snapshot. Work seen now may have come too late for that one, so it counts for the next too.
    pub fn look(&mut self, processes: &Tree) -> Jobs {
        let (servers, now) = processes.servers_and_other_jobs();
        // A server is a job like any other until it listens. Its start is no reason to doubt a later save.
        let is_server = |(pid, _): &(Pid, _)| servers.iter().any(|(server, _)| server == pid);
        if !servers.is_empty() && self.seen.iter().all(is_server) {
            (self.seen, self.was_active) = (Vec::new(), false);
        }
        let is_active = (self.looked_at.is_none() && (servers.is_empty() || !now.is_empty()))
            || now != self.seen
            || now.iter().any(|(_, time)| time.is_none());
        (self.seen, self.looked_at) = (now, Some(Instant::now()));
        match (
            std::mem::replace(&mut self.was_active, is_active) || is_active,
            self.seen.is_empty() && servers.is_empty(),
        ) {
            (true, _) => Jobs::Active,
            (false, false) => Jobs::Quiet,
            (false, true) => {
                self.looked_at = None;
                Jobs::None
            }
        }
    }
}

/// The only sign of life from an agent whose events we cannot see.
#[derive(Default)]
pub struct Pulse {
    run_time: Option<u64>,
    taken_at: Option<Instant>,
}

impl Pulse {
    pub fn take(&mut self, processes: &Tree) -> Option<Input> {
        let elapsed = self.taken_at.map(|at| at.elapsed());
        if elapsed.is_some_and(|elapsed| elapsed < INTERVAL) {
            return None;
        }
        self.taken_at = Some(Instant::now());
        let now = processes.run_time();
        let before = std::mem::replace(&mut self.run_time, now);
        let worked = now.zip(before).map(|(now, before)| Duration::from_nanos(now.saturating_sub(before)));
        let is_strong =
            worked.zip(elapsed).is_some_and(|(worked, elapsed)| worked > elapsed / STRONG_PULSE_SHARE);
        (before != now || now.is_none()).then_some(Input::SignOfLife { is_strong })
    }
}
