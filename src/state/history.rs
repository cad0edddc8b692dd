//! What a run must remember across a break: its side effects, its environment, and the breaks themselves.

use std::collections::{BTreeMap, BTreeSet};

use super::side_effects::SideEffects;
use crate::facts::{Action, Author, Call, Change, CheckKind, Conversation, Entry, Phase, Record, Rollback};
use crate::text::Message;

const KEPT_KEYS: usize = 1_000;

/// An interruption that the run went on from. The times are milliseconds since the epoch.
#[derive(Debug, Clone, PartialEq)]
pub struct Break {
    pub at: u64,
    /// When a person resumed the run, or the retry ladder began to restart the agent.
    pub taken_up_at: u64,
    pub conversation: Option<Conversation>,
    /// When the agent next made a call or used a token.
    pub working_at: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    pub side_effects: SideEffects,
    pub head: Option<String>,
    pub tools: BTreeMap<String, String>,
    pub is_context_full: bool,
    pub phase: Phase,
    /// The step after which each phase first began in this task.
    pub phase_starts: BTreeMap<Phase, u64>,
    pub breaks: Vec<Break>,
    /// How often the retry ladder has restarted the agent since a person last started or resumed the run.
    pub restart_attempts: u32,
    /// How many calls were made before a break and again after it, with no change of files between.
    pub reruns: u64,
    /// The latest rollback, until the agent has made a call since.
    pub rollback: Option<Rollback>,
    pub is_rolling_back: bool,
    pub findings: Vec<Message>,
    /// The paths that the agent has changed since a test last passed.
    pub untested: BTreeSet<String>,
    /// The keys of the calls since the agent's last change.
    keys: BTreeSet<String>,
    /// The keys that `keys` had at the last break.
    keys_before_break: BTreeSet<String>,
    latest_key: String,
    latest_at: u64,
    has_edited: bool,
}

impl History {
    /// `step` is the run's count of steps before this entry.
    pub fn apply(&mut self, entry: &Entry, step: u64) {
        match &entry.record {
            Record::CallAdmitted { call, steps } => {
                self.note_work(entry.at);
                self.note_call(call, step, *steps);
            }
            Record::TokensUsed(_) => self.note_work(entry.at),
            Record::CallFinished { call_id, succeeded, output, .. } => {
                self.side_effects.note_result(call_id, *succeeded, output);
            }
            Record::CallDeclined { call_id, .. } => self.side_effects.note_result(call_id, Some(false), ""),
            Record::CheckFailed { .. } if !self.has_edited => self.enter(Phase::FindCause, step),
            Record::CheckPassed { check, .. } if check.kind == CheckKind::Test => self.untested.clear(),
            Record::TreeChanged { author: Author::Agent | Author::Doubtful, changes, .. }
            | Record::ChangesClaimed { uncounted: changes, .. }
                if changes.iter().any(Change::is_work) =>
            {
                self.untested.extend(
                    changes.iter().filter(|change| change.is_work()).map(|change| change.path.clone()),
                );
                self.has_edited = true;
                self.note_change(false);
            }
            Record::HeadMoved { commit, by_agent } => {
                self.head.clone_from(commit);
                if *by_agent {
                    self.note_change(true);
                }
            }
            Record::RepeatRefused { command } => self.side_effects.note_refusal(command),
            Record::ToolSeen { name, version } => _ = self.tools.insert(name.clone(), version.clone()),
            Record::ContextChanged { is_full } => self.is_context_full = *is_full,
            Record::RollbackStarted(rollback) => {
                self.rollback = Some(rollback.clone());
                self.is_rolling_back = true;
            }
            Record::RollbackFinished => {
                self.is_rolling_back = false;
                self.keys.clear();
            }
            Record::AgentBroke { .. } => {
                self.findings.clear();
                self.restart_attempts += 1;
                self.note_break(entry.at, entry.at);
            }
            Record::Resumed(resumption) => {
                self.restart_attempts = 0;
                self.findings.clone_from(&resumption.findings);
                self.note_break(self.latest_at, entry.at);
            }
            Record::AgentRestarted(restart) => {
                self.is_context_full &= restart.conversation == Conversation::Existing;
                if let Some(latest) = self.breaks.last_mut() {
                    latest.conversation = Some(restart.conversation);
                }
            }
            _ => {}
        }
        if !matches!(
            entry.record,
            Record::TreeChanged { .. }
                | Record::HeadMoved { .. }
                | Record::RollbackStarted(_)
                | Record::RollbackFinished
        ) {
            self.latest_at = entry.at;
        }
    }

    pub(super) fn start_task(&mut self) {
        self.phase = Phase::default();
        self.phase_starts.clear();
        self.has_edited = false;
    }

    fn note_call(&mut self, call: &Call, step: u64, steps: u64) {
        self.rollback = None;
        self.reruns += u64::from(call.is_action() && self.keys_before_break.remove(&call.key));
        if self.keys.len() < KEPT_KEYS {
            self.keys.insert(call.key.clone());
        }
        self.latest_key.clone_from(&call.key);
        self.side_effects.note_call(call, step.saturating_add(steps));
        let is_build = call.check.as_ref().is_some_and(|check| check.kind == CheckKind::Build);
        let delivers = !call.side_effects.is_empty() || call.commits;
        match call.action {
            _ if delivers => self.enter(Phase::Output, step),
            Action::Edit | Action::EditAndTest if !call.writes.is_empty() => self.enter(Phase::Fix, step),
            _ if self.has_edited && (call.is_test_round || is_build) => self.enter(Phase::Integration, step),
            Action::Test if self.has_edited => self.enter(Phase::UnitTest, step),
            _ => {}
        }
    }

    fn enter(&mut self, phase: Phase, step: u64) {
        self.phase = phase;
        self.phase_starts.entry(phase).or_insert(step);
    }

    fn note_change(&mut self, is_commit: bool) {
        self.side_effects.note_work(is_commit);
        self.keys = BTreeSet::from([self.latest_key.clone()]);
        self.keys_before_break.clear();
    }

    fn note_break(&mut self, at: u64, taken_up_at: u64) {
        self.breaks.push(Break { at, taken_up_at, conversation: None, working_at: None });
        self.keys_before_break.clone_from(&self.keys);
        self.side_effects.note_break();
    }

    fn note_work(&mut self, at: u64) {
        if let Some(latest) = self.breaks.last_mut() {
            latest.working_at.get_or_insert(at);
        }
    }
}
