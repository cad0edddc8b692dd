//! Notices a limit that is shown but cannot be counted, which is what an update of the agent can cause.

use std::time::Duration;

use super::changes::HANDSHAKE_TIME;
use super::observe::Hooks;
use super::{Engine, Stop};
use crate::facts::{Counter, Signal, ThreadId, WarningKind};
use crate::text::plural;

const CHANGES_WHILE_BLIND: u32 = 3;
/// An agent that has been understood gets more, since the person may be the one who is editing.
const CHANGES_AFTER_A_CALL: u32 = 6;
/// One response may make many calls before its usage is logged, but hardly this many.
const CALLS_WITHOUT_USAGE: u32 = 12;
/// Fewer may have started before an attached agent's first hook.
const COMMANDS_WITHOUT_HOOK: u32 = 3;
/// How long a busy processor vouches for the agent being at work.
const EXERTION_LASTS: Duration = Duration::from_secs(2);

/// What has been understood since the agent, or its task, started.
#[derive(Default)]
pub struct Sight {
    calls: u32,
    responses: u32,
    /// Commands that have run without a hook, since the last that had one.
    ungated_commands: u32,
    unexplained_changes: u32,
    /// The responses and the skipped lines, at the latest change.
    seen_at_change: (u32, u64),
    exerted_at: Option<Duration>,
    has_doubted_usage: bool,
    skipped_at_start: u64,
}

impl Sight {
    pub fn note_call(&mut self) {
        (self.calls, self.unexplained_changes) = (self.calls + 1, 0);
    }

    pub fn has_seen_no_call(&self) -> bool {
        self.calls == 0
    }

    /// Whether the agent has made no call, and its log has shown no response and nothing that we cannot read.
    pub fn has_seen_nothing(&self, skipped_lines: u64) -> bool {
        self.calls == 0 && self.responses == 0 && skipped_lines == self.skipped_at_start
    }

    pub fn starting(skipped_lines: u64) -> Self {
        Self { skipped_at_start: skipped_lines, ..Self::default() }
    }

    pub fn note_gated_call(&mut self) {
        self.ungated_commands = 0;
    }

    pub fn note_response(&mut self) {
        self.responses += 1;
    }
}

impl Engine {
    pub(super) fn warn_of_what_is_hidden(&mut self) {
        let hidden = Counter::ALL.into_iter().filter(|counter| !self.features.shows(*counter));
        let hidden: Vec<&str> = hidden.map(Counter::label).collect();
        if self.features.hides_calls && self.features.hides_tokens {
            let message = "This command is no known agent, so only its files and time are counted: not its steps, \
                retries, test rounds, tool calls or tokens.";
            self.warn(WarningKind::Uncounted, message.to_owned());
        } else if !hidden.is_empty() {
            let message = format!(
                "This agent's log does not show these, so they are not limited: {}.",
                hidden.join(", ")
            );
            self.warn(WarningKind::Uncounted, message);
        }
    }

    /// A command has run that no hook told of. Hooks can be switched off in mid-run.
    pub(super) fn doubt_hooks(&mut self) {
        self.sight.ungated_commands += 1;
        if self.sight.ungated_commands >= COMMANDS_WITHOUT_HOOK {
            self.hooks = self.hooks.min(Hooks::ShookHands);
        }
        self.expect_hooks(Hooks::GatedACall);
    }

    pub(super) fn note_pulse(&mut self, is_strong: bool) {
        if is_strong && self.now.steady >= HANDSHAKE_TIME {
            self.sight.exerted_at = Some(self.now.steady);
        }
    }

    /// Call it at each change of the tree.
    pub(super) fn watch_for_blindness(&mut self) {
        let now = (self.sight.responses, self.state.skipped_lines);
        let before = std::mem::replace(&mut self.sight.seen_at_change, now);
        // With neither hooks nor a log, an interactive agent at work would pass for an idle one.
        let is_exerting =
            !self.is_at_work() && self.sight.exerted_at.is_some_and(|at| self.since(at) < EXERTION_LASTS);
        let is_unhooked = self.hooks == Hooks::Unheard;
        // A log may list a command only when it ends, so changes count only as the log moves on.
        let is_unexplained = match (self.sight.calls, is_unhooked) {
            (0, false) => self.is_at_work(),
            (0, true) if now.0 == 0 => self.is_at_work() || now.1 > 0 || is_exerting,
            (_, true) => (now != before && self.writing_calls().next().is_none()) || is_exerting,
            (_, false) => false,
        };
        if self.features.hides_calls || self.held.is_some() || !is_unexplained {
            return;
        }
        self.sight.unexplained_changes += 1;
        let patience = if self.sight.calls == 0 { CHANGES_WHILE_BLIND } else { CHANGES_AFTER_A_CALL };
        if self.sight.unexplained_changes == patience {
            self.expect_hooks(Hooks::GatedACall);
            self.thread(&ThreadId::MAIN).is_busy = true;
            self.raise_blind(
                &format!("files have changed {patience} times, but none of the agent's calls was understood"),
                "Only files and time are limited.",
            );
        }
    }

    /// By its second call, the agent's log should have told of a response.
    pub(super) fn expect_usage(&mut self) {
        let limits_cost = self.state.is_limited(Counter::Cost);
        let matters = !self.features.hides_tokens && (limits_cost || self.state.is_limited(Counter::Tokens));
        if !matters || self.sight.responses > 0 || self.sight.calls < 2 {
            return;
        }
        if self.state.counted.contains(&Counter::Tokens) {
            if self.sight.calls >= CALLS_WITHOUT_USAGE
                && !std::mem::replace(&mut self.sight.has_doubted_usage, true)
            {
                self.raise_blind(
                    &format!(
                        "the agent has made {} calls, but its log has shown no tokens",
                        self.sight.calls
                    ),
                    "Tokens and cost are not limited.",
                );
            }
        } else if limits_cost {
            let message = "The budget limits cost, but the agent writes no log from which to count it.";
            self.stop_by_request(Stop::for_failure(message));
        } else {
            self.warn(
                WarningKind::Uncounted,
                "The agent writes no log, so its tokens are neither counted nor limited.".to_owned(),
            );
        }
    }

    fn raise_blind(&mut self, finding: &str, consequence: &str) {
        let skipped = plural(self.state.skipped_lines, "line");
        let message = format!(
            "Blind: {finding} ({skipped} of its log skipped). {consequence} A new version of the agent may be the cause."
        );
        self.raise(Signal::Blind, message);
    }
}
