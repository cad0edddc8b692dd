//! What we know about one process of the agent: its threads, its waiting hooks and its running calls.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::HookId;
use super::calls::Calls;
use super::detectors::TelemetryCheck;
use super::hook_timeout::TimeoutState;
use super::notes::Note;
use super::question::OwnPrompt;
use super::recorder::Recorder;
use crate::facts::{AgentFeatures, Call, Counter, HookPoint, ThreadId};

/// How long a headless agent may take to start before its silence means anything.
pub const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
/// How long a call waits for its response's usage, when tokens or cost are near their limit.
const USAGE_WAIT: Duration = Duration::from_millis(500);
/// Other runs may be waiting for a reservation, so a request that hangs must not keep one.
const LONGEST_RESERVATION: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct AgentProcess {
    pub features: AgentFeatures,
    /// On the working clock.
    pub started_at: Duration,
    pub hook_contact: HookContact,
    pub telemetry: TelemetryCheck,
    pub threads: BTreeMap<ThreadId, Thread>,
    pub waiting: Vec<WaitingHook>,
    pub timeout: TimeoutState,
    /// How long each hook has waited while the engine got no input.
    pub unseen_waits: HashMap<HookId, Duration>,
    /// A hook has outlasted the agent's timeout after the work was done, so an exit with an error means nothing.
    pub has_failed_at_timeout: bool,
    pub calls: Calls,
    /// See [`Input::JobsListed`](super::Input::JobsListed).
    pub listed_jobs: Vec<String>,
    pub has_nested_agents: bool,
    pub is_near_shared_cap: bool,
    /// The session that the log has named, until it is journaled.
    pub logged_session: Option<String>,
    /// The agent was told to go on with a conversation, and has not yet shown that it found that conversation.
    pub may_lack_conversation: bool,
    /// A person has interrupted the latest turn.
    pub was_interrupted: bool,
    /// Stopped by Ctrl-Z.
    pub is_suspended: bool,
    /// A person has taken over or has stopped the turn, so no call runs until their next prompt.
    pub is_taken_over: bool,
    /// The model requests that were allowed since, to let an agent that we cannot interrupt end its turn.
    pub closing_requests: u8,
    pub taken_over_at: Duration,
    pub own_prompt: OwnPrompt,
    /// When we began to type a replan into an agent that no hook holds meanwhile.
    pub typing_since: Option<Duration>,
}

/// How much the agent's hooks have shown that they work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum HookContact {
    #[default]
    None,
    Handshake,
    GatedCall,
}

/// A hook that has no reply yet. The agent's thread cannot go on without one.
#[derive(Debug, Clone)]
pub struct WaitingHook {
    pub id: HookId,
    pub thread: ThreadId,
    pub point: HookPoint,
    pub since: Duration,
    /// The hook ends a turn that no prompt started, so something keeps sending the agent on.
    pub was_made_to_continue: bool,
}

#[derive(Debug, Default)]
pub struct Thread {
    pub is_busy: bool,
    /// We refused a call of the current response, so the agent may cancel the other calls without a hook.
    pub has_refusals: bool,
    pub has_request_hook: bool,
    pub note: Option<Note>,
    /// When a refusal first carried the note.
    pub note_sent_at: Duration,
    /// The latest call, if it was typed into a running command. No hook will hold the next such call.
    pub typed_call: Option<Call>,
    /// A model request has been sent, and its usage is not yet in the log.
    pub awaits_usage: bool,
    pub requested_at: Duration,
    /// The most tokens, and the highest cost, of any one response.
    largest_response: Option<(u64, u64)>,
}

impl Thread {
    pub fn on_usage(&mut self, tokens: u64, cost: u64) {
        self.awaits_usage = false;
        let (most_tokens, highest_cost) = self.largest_response.unwrap_or_default();
        self.largest_response = Some((most_tokens.max(tokens), highest_cost.max(cost)));
    }
}

impl AgentProcess {
    pub fn new(features: AgentFeatures, started_at: Duration) -> Self {
        Self { features, started_at, ..Self::default() }
    }

    /// The process has exited. The rest is kept, since the end of its log may still arrive.
    pub fn drop_unfinished_work(&mut self) {
        self.threads.clear();
        self.waiting.clear();
        self.unseen_waits.clear();
        self.timeout = TimeoutState::Unreached;
        self.calls = Calls::default();
        self.has_nested_agents = false;
    }

    pub fn thread(&mut self, id: &ThreadId) -> &mut Thread {
        self.threads.entry(id.clone()).or_default()
    }

    pub fn is_busy(&self) -> bool {
        self.threads.values().any(|thread| thread.is_busy)
    }

    /// Whether the agent could make calls that no hook holds, while it is asked for a self-report.
    pub fn can_spend_unheld(&self) -> bool {
        self.has_nested_agents || self.threads.values().any(|thread| thread.typed_call.is_some())
    }

    pub fn has_note_for(&self, thread: &ThreadId) -> bool {
        self.threads.get(thread).is_some_and(|thread| thread.note.as_ref().is_some_and(Note::is_pending))
    }

    /// Whether a refusal may lead to a model request that we do not see.
    pub fn lacks_request_hook(&self, thread: &ThreadId) -> bool {
        self.features.may_lack_request_hook && !self.threads.get(thread).is_some_and(|it| it.has_request_hook)
    }

    /// A note that is still unread at the end of a turn, where no hook comes that could carry the note.
    pub fn take_missed_note(&mut self) -> Option<String> {
        let has_no_hook = self.features.has_no_turn_end_hook;
        let main = self.threads.get_mut(&ThreadId::MAIN)?;
        main.note.take_if(|note| has_no_hook && note.is_pending()).map(|note| note.text)
    }

    pub fn has_had_time_to_start(&self, run: &Recorder) -> bool {
        run.worked() >= self.started_at + HANDSHAKE_TIME
    }

    /// Whether letting this hook pass sends a request to the model.
    pub fn starts_request(&self, point: &HookPoint) -> bool {
        match point {
            HookPoint::BeforeModelRequest => true,
            // An agent that cannot add context has a hook before every request, so only that hook starts one.
            HookPoint::Prompt(_) | HookPoint::TurnEnd { .. } => self.features.can_add_context_before_request,
            HookPoint::BeforeCall(_) => false,
        }
    }

    /// The threads that have sent a request whose usage is still to come.
    pub fn unanswered_requests(&self, run: &Recorder) -> impl Iterator<Item = &ThreadId> {
        // A thread that has reached a hook has its response. If no usage has come in time, none will.
        let has_given_up =
            |id: &ThreadId| self.waiting.iter().any(|hook| hook.thread == *id && !self.awaits_log(hook, run));
        let is_unanswered = move |(id, thread): &(&ThreadId, &Thread)| {
            thread.is_busy
                && thread.awaits_usage
                && run.since(thread.requested_at) < LONGEST_RESERVATION
                && !has_given_up(id)
        };
        self.threads.iter().filter(is_unanswered).map(|(id, _)| id)
    }

    /// Whether this hook should wait a moment, because the log may be about to give a reason to hold it.
    pub fn awaits_log(&self, hook: &WaitingHook, run: &Recorder) -> bool {
        let Some(thread) = self.threads.get(&hook.thread) else { return false };
        let state = run.state();
        let is_near_limit = |counter: Counter, largest: Option<u64>| {
            state.standings(counter).any(|(used, limit)| {
                largest.is_none_or(|largest| {
                    used.saturating_add(largest.saturating_mul(2).max(limit / 4)) > limit
                })
            })
        };
        let (most_tokens, highest_cost) = thread.largest_response.unzip();
        // No hook comes before a sub-agent's first request, but a call shows that there was a request.
        let is_first_call =
            thread.largest_response.is_none() && matches!(hook.point, HookPoint::BeforeCall(_));
        let is_last_request = !matches!(hook.point, HookPoint::BeforeCall(_))
            && state.standings(Counter::Requests).any(|(used, limit)| used + 1 >= limit);
        let awaits_usage = (thread.awaits_usage || is_first_call)
            && !self.features.usage_follows_calls
            && run.since(hook.since) < USAGE_WAIT
            && state.counted.contains(&Counter::Tokens)
            && (self.is_near_shared_cap
                || is_last_request
                || is_near_limit(Counter::Tokens, most_tokens)
                || is_near_limit(Counter::Cost, highest_cost));
        awaits_usage || self.calls.has_provisional_results()
    }
}
