//! The states of a pause: free, pausing, and held.
//!
//! While pausing, admitted calls finish and the agent is asked for its self-report. Then the host holds the agent,
//! and the form opens.

use std::time::Duration;

use super::agent::{AgentProcess, WaitingHook};
use super::notes;
use crate::facts::{Call, Cause, HookPoint, Reason, Reply, ThreadId};
use crate::state::{State, checkpoint};

/// How many responses the agent may use for its self-report.
const RESPONSES_FOR_SELF_REPORT: u8 = 2;
const SELF_REPORT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Default)]
pub enum Hold {
    #[default]
    Free,
    /// A pause is due, and not yet open.
    Pausing(Box<Pausing>),
    /// A pause is open, until its decision.
    Held(Box<Held>),
}

pub struct Pausing {
    pub reasons: Vec<Reason>,
    /// The first call that the pause has kept from running.
    pub call: Option<Call>,
    pub request: Option<SelfReportRequest>,
    /// Set once `Effect::Hold` has been sent.
    pub holding: Option<Holding>,
}

#[derive(Clone, Copy)]
pub struct Holding {
    pub freezes: bool,
    pub was_working: bool,
}

#[derive(Default)]
pub struct Held {
    pub call: Option<Call>,
    /// The thread that was told to stop and give its self-report.
    pub asked: Option<ThreadId>,
    /// The agent is frozen, or its turn was ended through its control socket.
    pub is_frozen: bool,
    /// We ended a turn, so a decision to go on must start a new one.
    pub was_interrupted: bool,
    pub since: Duration,
    /// `since`, on the wall clock.
    pub opened_at: u64,
    /// The agent was frozen later, in order to stop its background jobs.
    pub has_frozen_jobs: bool,
    /// A person has cancelled a wait, so the unattended policy must not answer for that person.
    pub is_left_to_person: bool,
}

impl Hold {
    pub fn is_free(&self) -> bool {
        matches!(self, Self::Free)
    }

    pub fn is_pausing(&self) -> bool {
        matches!(self, Self::Pausing(_))
    }

    pub fn is_held(&self) -> bool {
        matches!(self, Self::Held(_))
    }

    pub fn is_frozen(&self) -> bool {
        matches!(self, Self::Held(held) if held.is_frozen)
    }

    /// Whether the agent is frozen, from the start of the pause or for the sake of its jobs.
    pub fn has_frozen_anything(&self) -> bool {
        matches!(self, Self::Held(held) if held.is_frozen || held.has_frozen_jobs)
    }

    /// The agent has said something, which may be the self-report that we wait for.
    pub fn on_message(&mut self, thread: &ThreadId, text: &str) {
        let Self::Pausing(pausing) = self else { return };
        let Some(request) = &mut pausing.request else { return };
        let has_better = request.answer.as_deref().is_some_and(checkpoint::is_self_report)
            && !checkpoint::is_self_report(text);
        if request.is_delivered && request.thread == *thread && !has_better {
            request.answer = Some(text.to_owned());
        }
    }
}

impl Pausing {
    pub fn is_manual(&self) -> bool {
        self.reasons.iter().any(|reason| reason.cause == Cause::Manual)
    }

    /// The reply that asks for the self-report, or lets the agent give it. `None` if this hook must wait.
    pub fn ask_through(
        &mut self,
        hook: &WaitingHook,
        state: &State,
        agent: &AgentProcess,
        can_continue_turn: bool,
    ) -> Option<Reply> {
        let request = self.request.as_mut()?;
        if self.holding.is_some() || request.thread != hook.thread || request.is_over {
            return None;
        }
        let text = notes::self_report_request(state, &self.reasons);
        let may_respond = request.responses < RESPONSES_FOR_SELF_REPORT;
        let adds_context = agent.features.can_add_context_before_request;
        let lacks_request_hook = agent.lacks_request_hook(&hook.thread);
        let (reply, starts_response) = match &hook.point {
            // Where no hook comes before a request, each refusal may start a response.
            HookPoint::BeforeCall(call) if may_respond || !lacks_request_hook => {
                self.call.get_or_insert_with(|| (**call).clone());
                (Reply::Refuse(text), lacks_request_hook)
            }
            HookPoint::BeforeModelRequest if may_respond && adds_context && !request.is_delivered => {
                (Reply::Inform(text), true)
            }
            HookPoint::BeforeModelRequest if may_respond => (Reply::Pass, true),
            HookPoint::TurnEnd { .. } if may_respond && can_continue_turn && !request.is_delivered => {
                (Reply::GoOn(text), adds_context || lacks_request_hook)
            }
            _ => {
                request.is_over = true;
                return None;
            }
        };
        request.is_delivered |= reply != Reply::Pass;
        request.responses += u8::from(starts_response);
        Some(reply)
    }
}

/// Our request that the agent says what is done, what remains, and what it would try next.
#[derive(Default)]
pub struct SelfReportRequest {
    pub thread: ThreadId,
    /// When we first replied to a hook in order to get the self-report.
    pub since: Option<Duration>,
    responses: u8,
    /// The model has been given the request.
    pub is_delivered: bool,
    pub is_over: bool,
    pub answer: Option<String>,
}

impl SelfReportRequest {
    pub fn to(thread: &ThreadId) -> Self {
        Self { thread: thread.clone(), ..Self::default() }
    }

    pub fn is_open(&self, now: Duration) -> bool {
        !self.is_over && self.since.is_none_or(|since| now.saturating_sub(since) < SELF_REPORT_TIMEOUT)
    }
}
