//! The calls that have been admitted and have no final result yet.

use std::path::Path;
use std::time::Duration;

use super::Jobs;
use crate::evidence::Suspect;
use crate::facts::{Action, Call, CallId, CallResult, Finality, Recent, ThreadId};

/// An edit that does not apply never reports a result, so an edit that takes longer than this has failed.
const QUICK_CALL: Duration = Duration::from_secs(2);
/// How long we wait for the log to complete a result that a hook has given.
const RESULT_WAIT: Duration = Duration::from_millis(250);
/// A person is unlikely to have saved a file since a call began, if the call is younger than this.
const RECENT_CALL: Duration = Duration::from_secs(3);
const MAX_DETACHED: usize = 64;

#[derive(Default)]
pub struct Calls {
    running: Vec<Running>,
    /// Calls that are in the log, and that no hook has reported yet.
    pub announced: Recent<CallId, Call>,
    jobs: Jobs,
    /// The agent shows its own permission prompt, so an admitted call has not started.
    pub is_asking_permission: bool,
}

struct Running {
    call: Call,
    /// How many steps the call was charged.
    steps: u64,
    since: Duration,
    phase: Phase,
    /// The call was charged from the log, without a hook.
    is_late: bool,
}

enum Phase {
    /// The agent waits for the result.
    Active,
    /// The agent has gone on without the result.
    Detached,
    /// A hook has given a result, and the log may complete it.
    Provisional { result: CallResult, since: Duration },
}

impl Running {
    fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Active)
    }

    fn is_detached(&self) -> bool {
        matches!(self.phase, Phase::Detached)
    }
}

/// A call that may have made a change.
pub struct Writer<'a> {
    pub suspect: Suspect<'a>,
    pub is_in_background: bool,
}

impl Calls {
    pub fn start(&mut self, call: Call, steps: u64, now: Duration, is_late: bool) {
        if call.leaves_job {
            self.jobs = Jobs::Active;
        }
        self.running.push(Running { call, steps, since: now, phase: Phase::Active, is_late });
    }

    pub fn steps_charged_for(&self, id: &CallId) -> u64 {
        self.running.iter().find(|running| running.call.id == *id).map_or(0, |running| running.steps)
    }

    /// Returns the call if this result is its last.
    pub fn on_result(&mut self, result: &CallResult, now: Duration) -> Option<Call> {
        let index = self.running.iter().position(|running| running.call.id == result.id)?;
        self.is_asking_permission = false;
        match result.finality {
            Finality::Provisional => {
                self.running[index].phase = Phase::Provisional { result: result.clone(), since: now }
            }
            Finality::Backgrounded => self.detach(|running| running.call.id == result.id),
            Finality::Substitute if !self.running[index].is_active() => {}
            Finality::Final | Finality::Substitute | Finality::Interrupted | Finality::Declined => {
                return Some(self.running.remove(index).call);
            }
        }
        None
    }

    /// Removes the calls whose result the log has not completed in time. The hook's result is then final.
    pub fn take_expired_results(&mut self, now: Duration) -> Vec<(Call, CallResult)> {
        let has_expired = |running: &mut Running| match running.phase {
            Phase::Provisional { since, .. } => now.saturating_sub(since) >= RESULT_WAIT,
            _ => false,
        };
        let with_result = |running: Running| match running.phase {
            Phase::Provisional { result, .. } => Some((running.call, result)),
            _ => None,
        };
        self.running.extract_if(.., has_expired).filter_map(with_result).collect()
    }

    /// A thread has gone on. Its commands now run in the background. Its other calls have failed, and are returned.
    pub fn close_thread(&mut self, thread: &ThreadId) -> Vec<Call> {
        if self.is_asking_permission {
            return Vec::new();
        }
        let is_open = |running: &Running| running.call.thread == *thread && running.is_active();
        let failed = self.running.extract_if(.., |running| is_open(running) && !running.call.is_shell);
        let failed = failed.map(|running| running.call).collect();
        self.detach(is_open);
        failed
    }

    pub fn detach_all(&mut self) {
        self.detach(Running::is_active);
    }

    /// Detached calls are kept, since their results may still come.
    fn detach(&mut self, is_chosen: impl Fn(&Running) -> bool) {
        for running in self.running.iter_mut().filter(|running| is_chosen(running)) {
            running.phase = Phase::Detached;
            self.jobs = Jobs::Active;
        }
        let excess =
            self.running.iter().filter(|running| running.is_detached()).count().saturating_sub(MAX_DETACHED);
        self.running.extract_if(.., |running| running.is_detached()).take(excess).for_each(drop);
    }

    pub fn set_jobs(&mut self, jobs: Jobs) {
        // The host cannot yet see a job that a call is about to start.
        if !self.running.iter().any(|running| running.call.leaves_job && running.is_active()) {
            self.jobs = jobs;
        }
    }

    /// The call that waited for the permission starts only now.
    pub fn on_permission_answered(&mut self, now: Duration) {
        if std::mem::take(&mut self.is_asking_permission) {
            for running in self.running.iter_mut().filter(|running| running.is_active()) {
                running.since = now;
            }
        }
    }

    pub fn has_jobs(&self) -> bool {
        self.jobs != Jobs::None
    }

    pub fn has_active_jobs(&self) -> bool {
        self.jobs == Jobs::Active
    }

    pub fn was_charged_from_log(&self, id: &CallId) -> bool {
        self.running.iter().any(|running| running.call.id == *id && running.is_late)
    }

    pub fn has_provisional_results(&self) -> bool {
        self.running.iter().any(|running| matches!(running.phase, Phase::Provisional { .. }))
    }

    pub fn has_active_calls(&self, thread: &ThreadId) -> bool {
        self.running.iter().any(|running| running.call.thread == *thread && running.is_active())
    }

    /// Whether a pause must wait for an admitted call to finish.
    pub fn has_unfinished(&self, now: Duration) -> bool {
        self.running.iter().any(|running| match (&running.phase, running.call.action) {
            (Phase::Provisional { .. }, _) => true,
            // These calls may be waiting for a thread that we hold.
            (Phase::Detached, _) | (_, Action::Delegate | Action::Poll) => false,
            _ => {
                running.call.may_write_anywhere()
                    || self.is_asking_permission
                    || now.saturating_sub(running.since) < QUICK_CALL
            }
        })
    }

    /// Oldest first.
    pub fn all(&self) -> impl Iterator<Item = &Call> {
        self.running.iter().map(|running| &running.call)
    }

    /// The calls that the agent waits for.
    pub fn foreground(&self) -> impl Iterator<Item = &Call> {
        self.running.iter().filter(|running| !running.is_detached()).map(|running| &running.call)
    }

    /// The shell calls whose commands may still be running.
    pub fn commands(&self) -> impl Iterator<Item = &Call> {
        let alive = self
            .running
            .iter()
            .filter(|running| running.is_active() || (running.is_detached() && self.has_jobs()));
        alive.map(|running| &running.call).filter(|call| call.is_shell)
    }

    /// The calls that may have written since the last snapshot.
    pub fn writing(&self) -> impl Iterator<Item = &Call> {
        self.at_work().map(|running| &running.call)
    }

    /// The calls of [`Self::writing`] that are able to write at all.
    pub fn writers<'a>(&'a self, root: &'a Path, now: Duration) -> Vec<Writer<'a>> {
        let can_write =
            |call: &Call| call.may_write_anywhere() || !call.targets.is_empty() || !call.writes.is_empty();
        let writer = |running: &'a Running| {
            let is_recent = !running.is_detached() && now.saturating_sub(running.since) < RECENT_CALL;
            Writer {
                suspect: Suspect::new(&running.call, root, is_recent),
                is_in_background: running.is_detached(),
            }
        };
        self.at_work().filter(|running| can_write(&running.call)).map(writer).collect()
    }

    fn at_work(&self) -> impl Iterator<Item = &Running> {
        self.running.iter().filter(|running| self.has_active_jobs() || !running.is_detached())
    }
}
