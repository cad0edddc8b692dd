//! A call's life, from its admission to its result.

use std::time::Duration;

use super::{Engine, Jobs, limits};
use crate::evidence::Suspect;
use crate::facts::{
    Action, Call, CallId, CallResult, Certainty, Effect, Enforcement, Finality, Record, ThreadId, WarningKind,
};
use crate::text::redact_and_clip;

/// An edit that does not apply never reports back, so one that takes longer than this has failed.
const QUICK_CALL: Duration = Duration::from_secs(2);
/// How long the log gets to say more about a call than its hook did.
const RESULT_WAIT: Duration = Duration::from_millis(250);
/// A person has hardly saved a file in the time since a call that began this long ago.
const RECENT_CALL: Duration = Duration::from_secs(3);
const MAX_JOURNALED_TARGETS: usize = 20;
const MAX_DETACHED: usize = 64;
const SUBJECT_BYTES: usize = 1_000;

pub struct Running {
    pub call: Call,
    since: Duration,
    phase: Phase,
    /// No hook admitted it.
    is_late: bool,
}

enum Phase {
    Active,
    /// The agent has gone on without its result.
    Detached,
    Provisional {
        result: CallResult,
        since: Duration,
    },
}

impl Engine {
    pub(super) fn admit(&mut self, call: Call) {
        // The log has charged it already, just before an attached agent's first hook.
        if self.running.iter().any(|running| running.call.id == call.id && running.is_late) {
            return;
        }
        if self.state.enforcement == Enforcement::Gate && self.foreground_calls().next().is_none() {
            self.attribution.forget_unexplained();
        }
        self.sight.note_call();
        self.know(&call.id);
        if call.leaves_job {
            self.jobs = Jobs::Active;
        }
        if call.opens_shell() {
            self.warn(WarningKind::Uncounted, "The agent has opened a shell. What it types there is not counted, but for its files and time.".to_owned());
        }
        let steps = self.state.steps_for(&call);
        self.record(Record::CallAdmitted { call: for_journal(&call), steps });
        let is_late = self.state.enforcement != Enforcement::Gate;
        self.running.push(Running { call, since: self.now.steady, phase: Phase::Active, is_late });
    }

    pub(super) fn refuse(&mut self, call: &Call) {
        self.know(&call.id);
        self.thread(&call.thread).has_refusals = true;
        self.record(Record::CallRefused { call: for_journal(call) });
    }

    fn know(&mut self, id: &CallId) {
        self.announced.remove(id);
        self.known.insert(&id.0);
    }

    /// The log may tell of a call before its hook does, so under a gate only its result charges it.
    pub(super) fn announce(&mut self, call: Call) {
        if self.known.contains(&call.id.0) {
            return;
        }
        if self.state.enforcement == Enforcement::Gate {
            self.announced.insert(call.id.clone(), call);
        } else {
            self.thread(&call.thread).is_busy = true;
            self.admit_late(call);
        }
    }

    /// Charges a call that no hook could hold.
    fn admit_late(&mut self, mut call: Call) {
        self.mark_side_effects(&mut call);
        self.due.extend(limits::unconfirmed_command(&self.state, &call));
        self.claim_for_late_call(&call);
        self.admit(call);
        self.expect_usage();
    }

    pub(super) fn take_result(&mut self, result: CallResult) {
        // Whatever a stop kills is logged as failed. That is no evidence.
        if self.stop.is_some() || self.has_hung || self.parting_note.is_some() {
            return;
        }
        if let Some(call) = self.announced.remove(&result.id) {
            if result.finality == Finality::Interrupted || self.thread(&call.thread).has_refusals {
                return self.know(&call.id);
            }
            if call.is_shell && result.exit_code.is_some() {
                self.doubt_hooks();
            }
            self.admit_late(call);
        }
        let Some(index) = self.running.iter().position(|running| running.call.id == result.id) else {
            return;
        };
        self.is_asking_permission = false;
        match result.finality {
            Finality::Provisional => {
                self.running[index].phase = Phase::Provisional { result, since: self.now.steady }
            }
            Finality::Backgrounded => self.detach(|running| running.call.id == result.id),
            Finality::Substitute if !matches!(self.running[index].phase, Phase::Active) => {}
            Finality::Final | Finality::Substitute | Finality::Interrupted => {
                let running = self.running.remove(index);
                self.finish(&running.call, &result);
            }
        }
    }

    pub(super) fn overtake(&mut self) {
        self.detach(|running| matches!(running.phase, Phase::Active));
    }

    /// Keeps calls that the agent has gone on from, whose results may yet come.
    fn detach(&mut self, is_left: impl Fn(&Running) -> bool) {
        for running in self.running.iter_mut().filter(|running| is_left(running)) {
            running.phase = Phase::Detached;
            self.jobs = Jobs::Active;
        }
        let is_detached = |running: &Running| matches!(running.phase, Phase::Detached);
        let excess =
            self.running.iter().filter(|running| is_detached(running)).count().saturating_sub(MAX_DETACHED);
        self.running.extract_if(.., |running| is_detached(running)).take(excess).for_each(drop);
    }

    pub(super) fn hear_jobs(&mut self, jobs: Jobs) {
        let is_starting =
            |running: &Running| running.call.leaves_job && matches!(running.phase, Phase::Active);
        if !self.running.iter().any(is_starting) {
            self.jobs = jobs;
        }
    }

    /// Makes do with the hook's word on each call that the log has stayed silent about.
    pub(super) fn expire_provisional_results(&mut self) {
        let now = self.now.steady;
        let is_late = |running: &mut Running| matches!(running.phase, Phase::Provisional { since, .. } if now.saturating_sub(since) >= RESULT_WAIT);
        for running in self.running.extract_if(.., is_late).collect::<Vec<_>>() {
            if let Phase::Provisional { result, .. } = &running.phase {
                self.finish(&running.call, result);
            }
        }
    }

    pub(super) fn has_provisional_results(&self) -> bool {
        self.running.iter().any(|running| matches!(running.phase, Phase::Provisional { .. }))
    }

    /// The thread has moved on: its commands now run unwatched, and its other calls have failed.
    pub(super) fn close_calls(&mut self, thread: &ThreadId) {
        if self.is_asking_permission {
            return;
        }
        let is_left =
            |running: &Running| running.call.thread == *thread && matches!(running.phase, Phase::Active);
        let failed: Vec<Running> =
            self.running.extract_if(.., |running| is_left(running) && !running.call.is_shell).collect();
        self.detach(is_left);
        for Running { call, .. } in failed {
            self.record(Record::CallFinished {
                call_id: call.id.clone(),
                succeeded: Some(false),
                exit_code: None,
                output: String::new(),
            });
            if call.action == Action::Edit {
                self.compare_result(
                    &call,
                    &CallResult::of(call.id.clone(), String::new(), Some(false)),
                    None,
                    true,
                );
            }
        }
    }

    /// The calls that may have written since the last snapshot.
    pub(super) fn writing_calls(&self) -> impl Iterator<Item = &Call> {
        let is_live =
            |running: &&Running| self.jobs == Jobs::Active || !matches!(running.phase, Phase::Detached);
        self.running.iter().filter(is_live).map(|running| &running.call)
    }

    /// The calls that the agent waits for.
    pub(super) fn foreground_calls(&self) -> impl Iterator<Item = &Call> {
        self.running
            .iter()
            .filter(|running| !matches!(running.phase, Phase::Detached))
            .map(|running| &running.call)
    }

    /// Those of [`Self::writing_calls`] that can write, each with whether it runs in the background.
    pub(super) fn suspects(&self) -> Vec<(Suspect<'_>, bool)> {
        let suspects = self.running.iter().filter_map(|Running { call, since, phase, .. }| {
            let is_detached = matches!(phase, Phase::Detached);
            let can_write = call.may_write_anywhere() || !call.targets.is_empty() || !call.writes.is_empty();
            let is_recent = !is_detached && self.since(*since) < RECENT_CALL;
            (can_write && (!is_detached || self.jobs == Jobs::Active))
                .then(|| (Suspect::new(call, &self.state.root, is_recent), is_detached))
        });
        suspects.collect()
    }

    /// The call that waited starts now.
    pub(super) fn note_permission_answered(&mut self) {
        if std::mem::take(&mut self.is_asking_permission) {
            let waiting = self.running.iter_mut().filter(|running| matches!(running.phase, Phase::Active));
            waiting.for_each(|running| running.since = self.now.steady);
        }
    }

    /// The commands that may still be running.
    pub(super) fn running_commands(&self) -> impl Iterator<Item = &Call> {
        let live = self.running.iter().filter(|running| match running.phase {
            Phase::Active => true,
            Phase::Detached => self.has_jobs(),
            Phase::Provisional { .. } => false,
        });
        live.map(|running| &running.call).filter(|call| call.is_shell)
    }

    pub(super) fn has_active_calls(&self, thread: &ThreadId) -> bool {
        self.running
            .iter()
            .any(|running| running.call.thread == *thread && matches!(running.phase, Phase::Active))
    }

    /// Whether a pause must wait for an admitted call to finish.
    pub(super) fn has_unfinished_calls(&self) -> bool {
        self.running.iter().any(|running| match (&running.phase, running.call.action) {
            (Phase::Provisional { .. }, _) => true,
            // These may be waiting for a thread that we hold.
            (Phase::Detached, _) | (_, Action::Delegate | Action::Poll) => false,
            _ => {
                running.call.may_write_anywhere()
                    || self.is_asking_permission
                    || self.since(running.since) < QUICK_CALL
            }
        })
    }
}

fn for_journal(call: &Call) -> Box<Call> {
    let mut call = Call { steps: Vec::new(), losses: Vec::new(), ..call.clone() };
    // After a crash, these show which changes were the call's. An edit tool's paths say the same already.
    call.targets.retain(|target| {
        call.is_shell && target.certainty < Certainty::Guess && target.effect != Effect::Generate
    });
    call.targets.truncate(MAX_JOURNALED_TARGETS);
    call.targets.iter_mut().for_each(|target| target.source = None);
    for text in call
        .commands
        .iter_mut()
        .chain([&mut call.subject])
        .chain(call.plan.iter_mut().map(|item| &mut item.text))
    {
        *text = redact_and_clip(text, SUBJECT_BYTES);
    }
    Box::new(call)
}
