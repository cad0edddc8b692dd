//! `blind`: a limit is shown, but we cannot count what it limits. An update of the agent can cause that.

use std::time::Duration;

use super::Finding;
use crate::engine::agent::HANDSHAKE_TIME;
use crate::engine::recorder::Recorder;
use crate::facts::{AgentFeatures, Counter, Signal, WarningKind};
use crate::state::State;
use crate::text::Message;

/// How many unexplained changes show that we miss the agent's calls.
const CHANGES_BEFORE_A_CALL: u32 = 3;
/// After we have understood a call, it is more likely that the person is editing.
const CHANGES_AFTER_A_CALL: u32 = 6;
/// One response may make many calls before its usage is logged, but hardly this many.
const CALLS_WITHOUT_USAGE: u32 = 12;
/// Fewer commands than this may have started before an attached agent's first hook.
const COMMANDS_WITHOUT_HOOK: u32 = 3;
/// For this long after the agent has used the processor heavily, we take it to be at work.
const BUSY_PROCESSOR_TIME: Duration = Duration::from_secs(2);

/// What we have understood since the agent, or its task, started.
#[derive(Default)]
pub struct TelemetryCheck {
    calls: u32,
    responses: u32,
    /// Commands that have run without a hook, since the last command that had a hook.
    ungated_commands: u32,
    unexplained_changes: u32,
    /// The number of responses and of skipped lines at the latest change.
    log_at_change: (u32, u64),
    processor_busy_at: Option<Duration>,
    has_reported_missing_usage: bool,
    skipped_at_start: u64,
}

/// What else we know about the agent when a file changes.
#[derive(Clone, Copy)]
pub struct AgentSigns {
    pub has_hooks: bool,
    pub is_at_work: bool,
    pub has_running_call: bool,
    /// False if this agent never reports calls, or is paused.
    pub can_show_calls: bool,
}

impl TelemetryCheck {
    pub fn new(state: &State) -> Self {
        Self { skipped_at_start: state.skipped_lines, ..Self::default() }
    }

    pub fn has_seen_no_call(&self) -> bool {
        self.calls == 0
    }

    /// Whether the agent has made no call, and its log has shown no response and no unreadable line.
    pub fn has_seen_nothing(&self, state: &State) -> bool {
        self.calls == 0 && self.responses == 0 && state.skipped_lines == self.skipped_at_start
    }

    pub fn on_call(&mut self) {
        self.calls += 1;
        self.unexplained_changes = 0;
    }

    pub fn on_response(&mut self) {
        self.responses += 1;
    }

    pub fn on_gated_call(&mut self) {
        self.ungated_commands = 0;
    }

    /// Returns whether so many commands have had no hook that the hooks must be off.
    pub fn on_ungated_command(&mut self) -> bool {
        self.ungated_commands += 1;
        self.ungated_commands >= COMMANDS_WITHOUT_HOOK
    }

    pub fn on_busy_processor(&mut self, now: Duration) {
        // Any agent is busy while it starts.
        if now >= HANDSHAKE_TIME {
            self.processor_busy_at = Some(now);
        }
    }

    /// Counts a change of files that suggests a call which we have missed.
    pub fn on_change(&mut self, run: &Recorder, signs: AgentSigns) -> Option<Finding> {
        let skipped_lines = run.state().skipped_lines;
        let log = (self.responses, skipped_lines);
        let has_log_grown = std::mem::replace(&mut self.log_at_change, log) != log;
        // With neither hooks nor a log, only the processor tells a working interactive agent from an idle one.
        let works_unseen =
            !signs.is_at_work && self.processor_busy_at.is_some_and(|at| run.since(at) < BUSY_PROCESSOR_TIME);
        let is_unexplained = if signs.has_hooks {
            // Hooks that have reported one call will report the others.
            self.calls == 0 && signs.is_at_work
        } else if self.calls == 0 && self.responses == 0 {
            // We have understood nothing, so any sign of work counts.
            signs.is_at_work || skipped_lines > 0 || works_unseen
        } else {
            // A log may list a command only when the command ends. So a change counts only if the log has grown.
            (has_log_grown && !signs.has_running_call) || works_unseen
        };
        if !signs.can_show_calls || !is_unexplained {
            return None;
        }
        self.unexplained_changes += 1;
        let limit = if self.calls == 0 { CHANGES_BEFORE_A_CALL } else { CHANGES_AFTER_A_CALL };
        (self.unexplained_changes == limit).then(|| {
            let problem = msg!(
                "files have changed %{limit} times, but none of the agent's calls was understood",
                limit
            );
            blind(run.state(), &problem, msg!("Only files and time are limited."))
        })
    }

    /// By the agent's second call, its log should have shown the usage of a response.
    pub fn check_usage(&mut self, state: &State, features: AgentFeatures) -> Option<Finding> {
        let limits_cost = state.is_limited(Counter::Cost);
        let matters = !features.hides_tokens && (limits_cost || state.is_limited(Counter::Tokens));
        if !matters || self.responses > 0 || self.calls < 2 {
            return None;
        }
        if state.counted.contains(&Counter::Tokens) {
            if self.calls < CALLS_WITHOUT_USAGE || self.has_reported_missing_usage {
                return None;
            }
            self.has_reported_missing_usage = true;
            let problem = msg!(
                "the agent has made %{calls} calls, but its log has shown no tokens",
                calls = self.calls
            );
            Some(blind(state, &problem, msg!("Tokens and cost are not limited.")))
        } else if limits_cost {
            let message = msg!("The budget limits cost, but the agent writes no log from which to count it.");
            Some(Finding::CannotGoOn(message.to_owned()))
        } else {
            let message = msg!("The agent writes no log, so its tokens are neither counted nor limited.");
            Some(Finding::Warning(WarningKind::Uncounted, message.to_owned()))
        }
    }
}

/// The warning about the counters that this agent never shows.
pub fn hidden_counters(features: AgentFeatures) -> Option<Finding> {
    let hidden = features.hidden_counter_labels();
    let message = if hidden.is_empty() {
        return None;
    } else if features.hides_calls && features.hides_tokens {
        msg!(
            "This command is no known agent, so only its files and time are counted: not its steps, retries, test \
         rounds, tool calls, requests or tokens."
        )
    } else {
        msg!("This agent does not report these, so they are not limited: %{hidden}.", hidden)
    };
    Some(Finding::Warning(WarningKind::Uncounted, message))
}

fn blind(state: &State, problem: &Message, consequence: Message) -> Finding {
    let skipped = plural!(state.skipped_lines, "line");
    let message = msg!(
        "We cannot follow the agent: %{problem} (%{skipped} of its log skipped). %{consequence} A new version of the agent may be the cause.",
        problem,
        skipped,
        consequence
    );
    Finding::signal(Signal::Blind, message)
}
