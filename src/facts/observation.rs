//! What an agent tells us through its hooks and its log, in terms that name no agent.

use std::time::Duration;

use super::budget::Needs;
use super::{Call, CallId, Counter, ThreadId, Usage, UsageLimit, WindowUse};
use crate::text::{Message, Separator};

/// What an agent lets us see and do.
#[derive(Debug, Clone, Copy, Default)]
pub struct AgentFeatures {
    /// The hook before a model request can add text to that request.
    pub can_add_context_before_request: bool,
    pub hooks_end_turns: bool,
    /// The hook before a call can make the agent ask the person, in the agent's own prompt.
    pub hooks_ask_person: bool,
    /// Under the Agent Client Protocol, the agent runs no hook before or after a call.
    pub skips_call_hooks_for_editor: bool,
    /// A client is told that a turn has ended before the hook at that end has its reply.
    pub ends_turn_before_hook: bool,
    /// None of a response's calls starts before the hooks of all of them are answered.
    pub starts_calls_together: bool,
    /// A response's usage is logged only after its calls have run, so no call waits for the usage.
    pub usage_follows_calls: bool,
    /// The agent can be started again in its conversation, with a prompt of ours.
    pub can_resume: bool,
    pub hides_calls: bool,
    pub hides_results: bool,
    pub hides_tokens: bool,
    /// Under a subscription, the agent reports the account's quota.
    pub reports_quota: bool,
    /// A call held for longer than this may never tell the model why it was refused.
    pub refusal_lost_after: Option<Duration>,
    /// The agent waits this long for a hook, and then goes on as if the hook had passed.
    pub longest_hold: Option<Duration>,
    /// After that time, any hook but that of a call ends the turn with an error.
    pub fails_at_timeout: bool,
    /// In some threads or in all, no hook may come between a call's result and the next model request.
    pub may_lack_request_hook: bool,
    /// No thread has such a hook.
    pub has_no_request_hook: bool,
    /// A hook that passes can add no text, so a note must come with a refusal or at the end of a turn.
    pub cannot_inform: bool,
    /// An interrupted agent may still wait for its hooks.
    pub may_keep_hooks_at_interrupt: bool,
    pub has_no_turn_end_hook: bool,
    /// No hook can make a turn go on, so a note at its end must start a new turn.
    pub cannot_continue_turn: bool,
}

/// How long a hook may take if its reply must reach an agent that waits for `longest_hold`.
pub fn longest_safe_hold(longest_hold: Duration) -> Duration {
    longest_hold / 16 * 15
}

impl AgentFeatures {
    /// Whether this counter can be counted.
    pub fn shows(self, counter: Counter) -> bool {
        match counter.needs() {
            Needs::Nothing => true,
            Needs::Calls => !self.hides_calls,
            Needs::CallsAndResults => !self.hides_calls && !self.hides_results,
            Needs::Usage => !self.hides_tokens,
            Needs::Quota => self.reports_quota,
        }
    }

    /// The labels of the counters that cannot be counted.
    ///
    /// Most agents have no subscription, so a missing quota is left out here and has its own message.
    pub fn hidden_counter_labels(self) -> Message {
        let is_hidden = |counter: &Counter| *counter != Counter::Quota && !self.shows(*counter);
        Separator::Comma.join(Counter::ALL.into_iter().filter(is_hidden).map(Counter::label))
    }

    pub fn shown_counter_labels(self) -> Message {
        let is_shown = |counter: &Counter| *counter != Counter::Quota && self.shows(*counter);
        Separator::Comma.join(Counter::ALL.into_iter().filter(is_shown).map(Counter::label))
    }
}

/// A place where the agent waits for our reply.
#[derive(Debug, Clone, PartialEq)]
pub enum HookPoint {
    Prompt(Prompt),
    BeforeCall(Box<Call>),
    BeforeModelRequest,
    TurnEnd { message: String },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    /// We do not object, so the agent's own permission rules apply.
    Pass,
    /// Pass, and tell the model this.
    Inform(String),
    Refuse(String),
    /// Do not end the turn, and go on with this prompt.
    GoOn(String),
    /// Let the turn end. If the agent exits before its next prompt, start it again with this prompt.
    Restart(String),
    /// Let the person decide about this call, and show them this text.
    Ask(Message),
    /// Do not take the person's prompt, and show them this text.
    Reject(Message),
    EndTurn,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Prompt {
    pub text: String,
    /// False for what the agent sends itself: a notification, a scheduled prompt, or its own continuation.
    pub from_person: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CallResult {
    pub id: CallId,
    pub output: String,
    pub exit_code: Option<i32>,
    pub succeeded: Option<bool>,
    pub finality: Finality,
}

impl CallResult {
    /// A final result with no exit code.
    pub fn of(id: CallId, output: String, succeeded: Option<bool>) -> Self {
        Self { id, output, exit_code: None, succeeded, finality: Finality::Final }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finality {
    Final,
    /// A hook gave this result, and the log will soon give more, such as the exit code.
    Provisional,
    /// The call returned, and its command runs on.
    Backgrounded,
    /// Used only if the call has no other result.
    Substitute,
    /// The call was interrupted, so its output is no evidence.
    Interrupted,
    /// The person, or a rule or hook of theirs, refused the call. It did not run, so it is not charged.
    Declined,
}

/// What one response has used so far.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ResponseUsage {
    pub thread: ThreadId,
    pub response: String,
    /// Empty if the log does not say.
    pub model: String,
    pub usage: Usage,
    /// In millionths of a dollar, if the log says.
    pub cost: Option<u64>,
    /// The usage of several responses together, which does not show the size of the context.
    pub is_sum: bool,
    /// The response was served in the provider's fast mode, which costs more.
    pub is_fast: bool,
}

/// Something that happened, as a hook or the log reports it. A second report of the same event is harmless.
#[derive(Debug, Clone, PartialEq)]
pub enum Observation {
    /// The handshake: our hooks are running.
    SessionStarted(String),
    /// The log has named its session. This does not show that our hooks are running.
    SessionLogged(String),
    LogFound,
    Prompt(Prompt),
    /// A prompt for which the agent runs no hook, such as a goal that the person sets.
    UnhookedPrompt(Prompt),
    Call(Box<Call>),
    Result(CallResult),
    Usage(ResponseUsage),
    /// The model that the next requests will go to.
    Model(String),
    /// How many tokens the main thread's context can hold.
    ContextWindow(u64),
    /// What the log says that the whole run has cost, in millionths of a dollar.
    TotalCost(u64),
    /// The account's quota, as it came with the latest response.
    Quota(Vec<WindowUse>),
    /// The service has refused a request, and so the turn has ended.
    UsageLimit(UsageLimit),
    Said {
        thread: ThreadId,
        text: String,
    },
    /// For one thread, or with `None` for all.
    TurnEnded(Option<ThreadId>),
    /// The service has ended the main thread's turn with an error other than the usage limit.
    TurnFailed,
    /// A person has interrupted the turn, and the agent has left its hooks waiting.
    Interrupted,
    PermissionAsked,
    PermissionAnswered,
    Unreadable,
}
