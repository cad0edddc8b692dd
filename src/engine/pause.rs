//! From a reason to an open form: admitted calls finish, the agent is asked, and then it is held.

use std::time::Duration;

use super::gate::Waiting;
use super::{Effect, Engine, limits, notes};
use crate::facts::{
    Activity, Call, Cause, Checkpoint, Counter, Decision, Enforcement, HookPoint, Pause, Reason, Record,
    Reply, Signal, ThreadId,
};
use crate::state::checkpoint;
use crate::text::excerpt;

/// The responses that an agent gets in which to give its account.
const RESPONSES_FOR_ACCOUNT: u8 = 2;
const ACCOUNT_TIMEOUT: Duration = Duration::from_secs(120);
/// How long it may take to interrupt an agent and type a note.
const STEERING_TIME: Duration = Duration::from_secs(4);

/// A pause that is due and not yet open.
pub struct Pausing {
    reasons: Vec<Reason>,
    call: Option<Call>,
    asking: Option<Asking>,
    /// Set once `Effect::Hold` is out: whether it freezes.
    hold: Option<bool>,
    was_working: bool,
}

struct Asking {
    thread: ThreadId,
    since: Option<Duration>,
    responses: u8,
    /// The request has been put to the model.
    is_put: bool,
    is_over: bool,
    account: Option<String>,
}

/// How the agent is being held at an open pause.
#[derive(Default)]
pub struct Held {
    pub call: Option<Call>,
    /// The thread that was told to stop and give its account.
    pub asked: Option<ThreadId>,
    /// Frozen, or with its turn ended through its control socket.
    pub is_frozen: bool,
    /// We ended a turn, which a decision to go on must start again.
    pub was_interrupted: bool,
    pub since: Duration,
}

impl Engine {
    pub(super) fn begin_pause(
        &mut self,
        reasons: Vec<Reason>,
        thread: Option<&ThreadId>,
        call: Option<&Call>,
    ) {
        let is_manual = reasons.iter().any(|reason| reason.cause == Cause::Manual);
        // Someone who asks for a pause wants it now, unless their budget says to ask first.
        let by_default = !is_manual && self.form_will_open(&reasons);
        let asks = self.state.budget.checkpoint.ask_agent.unwrap_or(by_default)
            && self.state.enforcement == Enforcement::Gate
            && !forbids_asking(&reasons);
        let asking = thread.filter(|_| asks).map(|thread| Asking {
            thread: thread.clone(),
            since: None,
            responses: 0,
            is_put: false,
            is_over: false,
            account: None,
        });
        self.pausing = Some(Pausing { reasons, call: call.cloned(), asking, hold: None, was_working: false });
    }

    pub(super) fn pause_by_request(&mut self) {
        let reason = Reason::new(Cause::Manual, "A person asked for a pause.");
        match &mut self.pausing {
            Some(pausing) => {
                limits::merge(&mut pausing.reasons, [reason]);
                if let Some(asking) = &mut pausing.asking {
                    asking.is_over = true;
                }
            }
            None if self.held.is_none() => self.begin_pause(vec![reason], Some(&ThreadId::MAIN), None),
            None => {}
        }
    }

    /// Every hook waits, but for those of the thread that is being asked for its account.
    pub(super) fn reply_while_pausing(&mut self, waiting: &Waiting) -> Option<Reply> {
        // To hold this call would be to hold those that we have admitted, and that the pause waits for.
        let blocks_siblings = self.features.starts_calls_together
            && matches!(waiting.point, HookPoint::BeforeCall(_))
            && self.has_active_calls(&waiting.thread);
        if (self.has_unfinished_calls() && !blocks_siblings) || self.awaits_log(waiting) {
            return None;
        }
        self.ask_for_account(waiting).or_else(|| blocks_siblings.then(|| Reply::Refuse(notes::held_back())))
    }

    fn ask_for_account(&mut self, waiting: &Waiting) -> Option<Reply> {
        if forbids_asking(&self.standing_reasons()) {
            return None;
        }
        let pausing = self.pausing.as_mut().filter(|pausing| pausing.hold.is_none())?;
        let asking =
            pausing.asking.as_mut().filter(|asking| asking.thread == waiting.thread && !asking.is_over)?;
        let request = notes::account_request(&pausing.reasons);
        let may_respond = asking.responses < RESPONSES_FOR_ACCOUNT;
        let can_add_context_before_request = self.features.can_add_context_before_request;
        let (reply, starts_response) = match waiting.point {
            HookPoint::BeforeCall(_) => (Reply::Refuse(request), false),
            HookPoint::BeforeModelRequest
                if may_respond && can_add_context_before_request && !asking.is_put =>
            {
                (Reply::Inform(request), true)
            }
            HookPoint::BeforeModelRequest if may_respond => (Reply::Pass, true),
            HookPoint::TurnEnd { .. } if may_respond && !asking.is_put => {
                (Reply::GoOn(request), can_add_context_before_request)
            }
            _ => {
                asking.is_over = true;
                return None;
            }
        };
        if let (HookPoint::BeforeCall(call), None) = (&waiting.point, &pausing.call) {
            pausing.call = Some((**call).clone());
        }
        asking.is_put |= reply != Reply::Pass;
        asking.responses += u8::from(starts_response);
        if asking.since.is_none() {
            asking.since = Some(self.now.steady);
            let reasons = pausing.reasons.clone();
            self.record(Record::AccountAsked { reasons });
        }
        Some(reply)
    }

    pub(super) fn hear_account(&mut self, thread: &ThreadId, text: &str) {
        let asking = self.pausing.as_mut().and_then(|pausing| pausing.asking.as_mut());
        if let Some(asking) = asking.filter(|asking| asking.is_put && asking.thread == *thread)
            && (checkpoint::is_account(text)
                || !asking.account.as_deref().is_some_and(checkpoint::is_account))
        {
            asking.account = Some(text.to_owned());
        }
    }

    /// Starts the pauses that no hook will start, and holds the agent once nothing is left to wait for.
    pub(super) fn pause_between_hooks(&mut self) {
        if self.held.is_some() || self.stop.is_some() || self.parting_note.is_some() {
            return;
        }
        // A response that arrived during the freeze can outrun our keys. A new pause would keep the note from it for good.
        if self.pausing.is_none()
            && self.steering_since.is_some_and(|since| self.since(since) < STEERING_TIME)
        {
            return;
        }
        let is_gated = self.state.enforcement == Enforcement::Gate;
        let standing = self.standing_reasons();
        // These cannot wait for a hook, which may never come.
        let is_urgent = standing.iter().any(|reason| {
            reason.cause.counter() == Some(Counter::Time)
                || matches!(reason.cause, Cause::Signal(Signal::Stall | Signal::Blind))
        });
        if self.pausing.is_none()
            && self.state.is_working()
            && !self.is_taken_over
            && (!is_gated || is_urgent)
        {
            let mut reasons = standing.clone();
            if !is_gated {
                reasons.extend(self.periodic_checkpoint(true));
            }
            if !reasons.is_empty() {
                self.begin_pause(reasons, None, None);
            }
        }
        let Some(pausing) = self.pausing.as_ref().filter(|pausing| pausing.hold.is_none()) else { return };
        let is_asking = pausing.asking.as_ref().is_some_and(|asking| {
            !asking.is_over
                && !forbids_asking(&standing)
                && self.threads.get(&asking.thread).is_some_and(|thread| thread.is_busy)
                && asking.since.is_none_or(|since| self.since(since) < ACCOUNT_TIMEOUT)
        });
        let is_manual = pausing.reasons.iter().any(|reason| reason.cause == Cause::Manual);
        let is_draining = is_gated && !is_manual && !is_urgent && self.has_unfinished_calls();
        if is_asking || is_draining {
            return;
        }
        let is_unreachable = is_urgent && (self.running_commands().next().is_some() || self.has_jobs());
        let freeze = (!is_gated || is_unreachable) && self.state.hold_without_hooks() != Enforcement::Watch;
        if let Some(pausing) = &mut self.pausing {
            (pausing.hold, pausing.was_working) = (Some(freeze), self.state.is_working());
        }
        self.act(Effect::Hold { freeze });
    }

    pub(super) fn open_pause(&mut self) {
        let Some(Pausing { mut reasons, call, asking, hold, was_working }) = self.pausing.take() else {
            return;
        };
        if self.stop.is_some() {
            return;
        }
        let asking = asking.filter(|asking| asking.since.is_some());
        if asking.as_ref().is_some_and(|asking| {
            asking.is_put && !asking.account.as_deref().is_some_and(checkpoint::has_hypothesis)
        }) {
            let step = self.state.total(Counter::Steps);
            self.raise(Signal::NoHypothesis, format!("No hypothesis: asked after step {step}, the agent did not say what its next step would test."));
        }
        limits::merge(&mut reasons, self.reasons_before(call.as_ref()));
        self.due.clear();
        let account = asking.as_ref().and_then(|asking| asking.account.as_deref());
        let checkpoint = checkpoint::fill(&self.state, call.as_ref(), account);
        let fallback = self.state.hold_without_hooks();
        let is_frozen = hold == Some(true) && fallback != Enforcement::Watch;
        let held = Held {
            call,
            asked: asking.filter(|asking| asking.is_put).map(|asking| asking.thread),
            is_frozen,
            was_interrupted: is_frozen && was_working && fallback == Enforcement::Interrupt,
            since: self.now.steady,
        };
        self.hold_for_decision(reasons, checkpoint, self.choices(), held);
    }

    pub(super) fn hold_for_decision(
        &mut self,
        reasons: Vec<Reason>,
        checkpoint: Checkpoint,
        choices: Vec<Decision>,
        held: Held,
    ) {
        let is_resuming = reasons.iter().any(|reason| reason.cause == Cause::Resume);
        self.record(Record::Paused(Pause {
            number: self.state.pauses.len() as u32 + 1,
            reasons,
            held: if is_resuming {
                "The agent has not been started yet.".to_owned()
            } else {
                self.describe(&held)
            },
            step: self.state.total(Counter::Steps),
            tool_call: self.state.total(Counter::ToolCalls),
            checkpoint,
            choices,
        }));
        self.held = Some(held);
    }

    fn choices(&self) -> Vec<Decision> {
        let launch = &self.state.launch;
        let is_gated = self.state.enforcement == Enforcement::Gate;
        let has_keyboard = self.state.has_keyboard();
        let can_take_over = has_keyboard || (launch.interactive && is_gated && self.features.hooks_end_turns);
        let takes_notes = is_gated || has_keyboard || self.can_start_again();
        let offered = [
            (Decision::Continue, true),
            (Decision::Replan, takes_notes),
            (
                Decision::Rollback,
                takes_notes
                    && self.state.enforcement != Enforcement::Watch
                    && self.state.used(Counter::Files) > 0,
            ),
            (Decision::TakeOver, can_take_over),
            (Decision::Stop, true),
        ];
        offered.into_iter().filter_map(|(decision, is_offered)| is_offered.then_some(decision)).collect()
    }

    fn describe(&self, held: &Held) -> String {
        let brief = |text: &str| excerpt(text, 200);
        let running = self.running_commands().last().map(|call| brief(&call.subject));
        match (&held.call, running) {
            _ if self.state.enforcement == Enforcement::Watch => {
                "Nothing. We cannot hold this agent, so it works on and spends while you decide.".to_owned()
            }
            _ if held.is_frozen && self.state.hold_without_hooks() == Enforcement::Interrupt => {
                "The agent's turn is interrupted, and so is any new one until you decide.".to_owned()
            }
            (_, Some(command)) if held.is_frozen => {
                format!("The agent is frozen, with its command `{command}`.")
            }
            _ if held.is_frozen => "The agent is frozen, with all that it started.".to_owned(),
            (Some(call), _) => {
                let step = self.state.total(Counter::Steps) + self.state.steps_for(call).min(1);
                format!("Step {step}, {}. It has not run.", brief(&call.description()))
            }
            (None, Some(command)) => {
                format!("Nothing new starts. `{command}` was running, and is left to finish.")
            }
            (None, None) if self.state.activity == Activity::Idle => "The agent is at its prompt.".to_owned(),
            (None, None) => {
                "The agent's next move. Nothing runs and nothing is spent while you decide.".to_owned()
            }
        }
    }
}

/// Asking spends what has run out, a stalled agent gives no answer, and a confirmation is about the call, not the agent's thinking.
fn forbids_asking(reasons: &[Reason]) -> bool {
    reasons.iter().any(|reason| {
        matches!(reason.cause, Cause::Confirm | Cause::Signal(Signal::Stall | Signal::Blind))
            || matches!(reason.cause.counter(), Some(Counter::Tokens | Counter::Time | Counter::Cost))
    })
}
