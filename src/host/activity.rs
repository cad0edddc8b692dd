//! Tells from their CPU time whether the agent's processes have been working.

use std::mem;
use std::time::{Duration, Instant};

use crate::engine::Jobs;
use crate::os::{Job, Tree};

const INTERVAL: Duration = Duration::from_millis(500);
/// An idle interface uses less than one part in this many of a core.
const IDLE_SHARE: u32 = 20;

/// Watches the processes that the agent's commands have left running.
#[derive(Default)]
pub struct JobWatch {
    /// The jobs at the last check, without servers.
    jobs: Vec<Job>,
    was_active: bool,
    checked_at: Option<Instant>,
}

impl JobWatch {
    pub fn is_due(&self) -> bool {
        self.checked_at.is_none_or(|at| at.elapsed() >= INTERVAL)
    }

    /// Call this after a snapshot. Work may have come too late for that snapshot, so it counts for the next one too.
    pub fn check(&mut self, processes: &Tree) -> Jobs {
        let (servers, jobs) = processes.servers_and_other_jobs();
        // A server is an ordinary job until it listens. Its start is no reason to doubt who saved a file later.
        let is_server = |(pid, _): &Job| servers.iter().any(|(server, _)| server == pid);
        if !servers.is_empty() && self.jobs.iter().all(is_server) {
            self.jobs.clear();
            self.was_active = false;
        }
        // At the first check, a job may have worked and ended already.
        let is_active = (self.checked_at.is_none() && servers.is_empty())
            || jobs != self.jobs
            || jobs.iter().any(|(_, cpu_time)| cpu_time.is_none());
        self.jobs = jobs;
        self.checked_at = Some(Instant::now());
        if mem::replace(&mut self.was_active, is_active) || is_active {
            Jobs::Active
        } else if self.jobs.is_empty() && servers.is_empty() {
            self.checked_at = None;
            Jobs::None
        } else {
            Jobs::Quiet
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum CpuUsage {
    /// No more than an idle interface uses, or unknown.
    Slight,
    Busy,
}

/// Gives the only sign of life from an agent whose events we cannot see.
#[derive(Default)]
pub struct CpuWatch {
    cpu_time: Option<Duration>,
    sampled_at: Option<Instant>,
}

impl CpuWatch {
    /// `None` if the processes have not run since the last sample, or if that sample is too recent.
    pub fn sample(&mut self, processes: &Tree) -> Option<CpuUsage> {
        let elapsed = self.sampled_at.map_or(INTERVAL, |at| at.elapsed());
        if elapsed < INTERVAL {
            return None;
        }
        self.sampled_at = Some(Instant::now());
        let before = mem::replace(&mut self.cpu_time, processes.cpu_time().map(Duration::from_nanos));
        match before.zip(self.cpu_time) {
            Some((before, now)) if now == before => None,
            Some((before, now)) if now.saturating_sub(before) > elapsed / IDLE_SHARE => Some(CpuUsage::Busy),
            _ => Some(CpuUsage::Slight),
        }
    }
}
