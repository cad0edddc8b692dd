//! Holds an agent that gives up on a hook after a fixed time, and then goes on as if the hook had passed.
//!
//! A freeze alone would not keep a call from running: the agent's timer has expired by the thaw, and may fire before
//! the agent reads our reply. So each waiting call is refused first, and the agent is frozen once it has read that.

use std::time::Duration;

use itertools::Itertools;

use super::agent::WaitingHook;
use super::life::EndReason;
use super::{Effect, Engine, HookId, notes};
use crate::facts::{HookPoint, Record, Reply, WarningKind, longest_safe_hold};

/// How long an agent gets to read a refusal before it is frozen.
pub const READING_TIME: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum TimeoutState {
    /// Hooks alone hold the agent.
    #[default]
    Unreached,
    /// The waiting calls were refused at this time.
    Refused(Duration),
    Frozen,
}

fn is_call(hook: &WaitingHook) -> bool {
    matches!(hook.point, HookPoint::BeforeCall(_))
}

impl Engine {
    /// Whether the agent waits only a fixed time for a hook.
    pub fn has_hook_timeout(&self) -> bool {
        self.agent.features.longest_hold.is_some()
    }

    /// Adds time that a hook has waited while the engine got no input. The engine may not know the hook yet.
    pub fn add_unseen_wait(&mut self, hook: HookId, wait: Duration) {
        *self.agent.unseen_waits.entry(hook).or_default() += wait;
    }

    fn age_of(&self, hook: &WaitingHook) -> Duration {
        self.run.since(hook.since) + self.agent.unseen_waits.get(&hook.id).copied().unwrap_or_default()
    }

    /// Whether the agent may give up on this hook before it reads a reply.
    fn has_expired(&self, hook: &WaitingHook) -> bool {
        self.agent
            .features
            .longest_hold
            .is_some_and(|longest| self.age_of(hook) >= longest_safe_hold(longest))
    }

    /// Whether a reply to this hook can make the turn go on.
    pub(super) fn can_continue_turn(&self, hook: &WaitingHook) -> bool {
        !self.agent.features.cannot_continue_turn && !self.has_expired(hook)
    }

    /// Starts a new turn where the reply can no longer make this turn go on. Returns the reply to send.
    pub(super) fn fit_to_hook(&mut self, hook: &WaitingHook, reply: Reply) -> Reply {
        let has_failed = self.agent.features.fails_at_timeout && self.has_expired(hook) && !is_call(hook);
        match reply {
            Reply::GoOn(_) if !hook.thread.is_main() && !self.can_continue_turn(hook) => Reply::Pass,
            reply if has_failed && hook.thread.is_main() && !self.agent.is_taken_over => {
                self.replace_failed_turn(hook, reply);
                Reply::Pass
            }
            Reply::GoOn(note) if !self.can_continue_turn(hook) => self.begin_next_turn(note),
            reply => reply,
        }
    }

    fn replace_failed_turn(&mut self, hook: &WaitingHook, reply: Reply) {
        let unread = self.agent.thread(&hook.thread).note.take().map(|note| note.text);
        let prompt = match (&hook.point, reply) {
            (_, Reply::GoOn(note)) => note,
            (HookPoint::TurnEnd { .. }, _) => {
                self.agent.has_failed_at_timeout = true;
                return;
            }
            (HookPoint::Prompt(prompt), _) => unread.into_iter().chain([prompt.text.clone()]).join("\n\n"),
            _ => unread.unwrap_or_else(notes::after_timeout),
        };
        if !self.state().has_keyboard() && self.can_restart_with_note() {
            self.end_agent(EndReason::RestartWithNote(prompt));
        } else {
            self.end_turn(Some(&hook.thread));
            self.begin_next_turn(prompt);
        }
    }

    /// Gives the note to the agent as its next prompt.
    fn begin_next_turn(&mut self, note: String) -> Reply {
        if self.state().has_keyboard() {
            self.submit(&note);
        } else if !self.can_restart_with_note() {
            let message = msg!("The agent has ended its turn, and we have no way to make it go on.");
            self.run.warn(WarningKind::Enforcement, message);
            return Reply::Pass;
        }
        // An agent that seemed to have a prompt may exit all the same.
        if self.agent.features.can_resume { Reply::Restart(note) } else { Reply::Pass }
    }

    fn is_near_timeout(&self, hook: &WaitingHook) -> bool {
        self.agent.features.longest_hold.is_some_and(|longest| self.age_of(hook) >= longest / 4 * 3)
    }

    pub(super) fn hold_past_timeout(&mut self) {
        if !self.has_hook_timeout() {
            return;
        }
        // After a take-over each call is refused at once, and the person needs the agent's prompt.
        let must_hold = self.hold.is_held() || (!self.agent.waiting.is_empty() && !self.agent.is_taken_over);
        let is_due = self.agent.waiting.iter().any(|hook| self.is_near_timeout(hook));
        let has_calls = self.agent.waiting.iter().any(is_call);
        match self.agent.timeout {
            TimeoutState::Frozen if must_hold => {}
            TimeoutState::Frozen => {
                self.agent.timeout = TimeoutState::Unreached;
                self.run.act(Effect::Thaw);
            }
            _ if !must_hold => self.agent.timeout = TimeoutState::Unreached,
            _ if is_due && has_calls => self.refuse_waiting_calls(),
            TimeoutState::Refused(at) if self.run.since(at) < READING_TIME => {}
            // The agent has made a new call, whose hook holds it again.
            TimeoutState::Refused(_) if has_calls && !self.hold.has_frozen_anything() => {
                self.agent.timeout = TimeoutState::Unreached;
            }
            TimeoutState::Refused(_) => self.freeze_at_timeout(),
            TimeoutState::Unreached if is_due => self.freeze_at_timeout(),
            TimeoutState::Unreached => {}
        }
    }

    fn refuse_waiting_calls(&mut self) {
        if self.hold.has_frozen_anything() {
            self.run.act(Effect::Thaw);
        }
        let calls: Vec<WaitingHook> = self.agent.waiting.extract_if(.., |hook| is_call(hook)).collect();
        for hook in calls {
            self.send_reply(&hook, Reply::Refuse(notes::held_back()));
        }
        self.agent.timeout = TimeoutState::Refused(self.run.now());
    }

    fn freeze_at_timeout(&mut self) {
        // A pause opens only when these calls have finished.
        if !self.hold.is_held() && self.agent.calls.has_unfinished(self.run.now()) {
            return;
        }
        let state = self.state();
        if state.open_pause().is_some_and(|pause| !pause.jobs.is_empty()) && !state.are_jobs_frozen {
            self.run.record(Record::JobsFrozen);
        }
        // A call that came in the meantime must not wait in a frozen agent until the timeout.
        let has_calls = self.agent.waiting.iter().any(is_call);
        self.agent.timeout = if has_calls { TimeoutState::Unreached } else { TimeoutState::Frozen };
        self.run.act(Effect::Freeze);
    }
}
