//! Moves the [`Hold`] from a reason to an open form.

use std::time::Duration;

use super::agent::WaitingHook;
use super::detectors::Finding;
use super::hold::{Held, Hold, Holding, Pausing, SelfReportRequest};
use super::life::Life;
use super::limits::Next;
use super::{Effect, Engine, Output, limits, notes, policy, quota};
use crate::facts::budget::Unit;
use crate::facts::{
    Activity, Call, Cause, Checkpoint, Counter, Decision, Enforcement, HookPoint, Pause, Reason, Record,
    Reply, Signal, ThreadId, WarningKind,
};
use crate::state::checkpoint;
use crate::text::{Message, excerpt, list_first, redact_and_clip, sentences};

/// How long it may take to interrupt an agent and type a note.
const TYPING_TIME: Duration = Duration::from_secs(4);
const MAX_LISTED_JOBS: usize = 20;

impl Engine {
    /// Every reason to pause that holds whatever the agent does next.
    pub(super) fn standing_reasons(&self) -> Vec<Reason> {
        self.reasons_before(Next::Nothing)
    }

    pub(super) fn reasons_before(&self, next: Next) -> Vec<Reason> {
        let mut reasons = limits::crossed(self.state(), &self.agent.calls, next);
        reasons.extend(self.other_runs.crossed(&self.run, next));
        reasons.extend(quota::reached_levels(&self.run));
        limits::merge(&mut reasons, self.pending_pause_reasons.clone());
        if let Next::Call(call) = next
            && self.allowed_call.as_ref() != Some(&call.id)
        {
            limits::merge(&mut reasons, limits::needing_approval(self.state(), call));
        }
        reasons
    }

    /// Adds the reason for a periodic checkpoint that opens the form. A silent checkpoint is saved if `may_save`.
    pub(super) fn check_periodic_checkpoint(&mut self, reasons: &mut Vec<Reason>, may_save: bool) {
        let Some(every) = policy::due_checkpoint(self.state()) else { return };
        if self.state().budget.checkpoint.pause {
            let message = msg!("Checkpoint: this budget asks every %{every} steps.", every);
            reasons.push(Reason::new(Cause::Checkpoint, message));
        } else if may_save {
            self.run.save_checkpoint();
        }
    }

    /// `thread` is the thread that can be asked for a self-report.
    pub(super) fn begin_pause(
        &mut self,
        reasons: Vec<Reason>,
        thread: Option<&ThreadId>,
        call: Option<&Call>,
    ) {
        let state = self.state();
        let mut pausing = Pausing { reasons, call: call.cloned(), request: None, holding: None };
        // A person who asks for a pause wants it now, unless their budget says to ask the agent first.
        let by_default = !pausing.is_manual() && policy::form_will_open(state, &pausing.reasons);
        let features = self.agent.features;
        let can_hold_turn_end =
            !(features.has_no_turn_end_hook || (features.ends_turn_before_hook && state.outlives_stop()));
        let can_go_on =
            !features.cannot_continue_turn || state.has_keyboard() || self.can_restart_with_note();
        if state.budget.checkpoint.ask_agent.unwrap_or(by_default)
            && state.is_gated()
            && !self.agent.can_spend_unheld()
            && !forbids_asking(&pausing.reasons)
            && !self.may_use_own_prompt(&pausing.reasons)
            && can_hold_turn_end
            && can_go_on
        {
            pausing.request = thread.map(SelfReportRequest::to);
        }
        self.hold = Hold::Pausing(Box::new(pausing));
    }

    pub(super) fn pause_by_request(&mut self) {
        let reason = Reason::new(Cause::Manual, msg!("A person asked for a pause."));
        match &mut self.hold {
            Hold::Free => self.begin_pause(vec![reason], Some(&ThreadId::MAIN), None),
            Hold::Pausing(pausing) => {
                limits::merge(&mut pausing.reasons, [reason]);
                if let Some(request) = &mut pausing.request {
                    request.is_over = true;
                }
            }
            Hold::Held(held) if self.run.state().wait().is_some() => {
                held.is_left_to_person = true;
                self.run.record(Record::WaitCancelled);
            }
            Hold::Held(_) => {}
        }
    }

    /// An agent that stays at its prompt after the usage limit gets its pause now. Any other gets one at its exit.
    pub(super) fn pause_at_usage_limit(&mut self) {
        let Some(reason) = quota::usage_limit_reason(&self.run) else { return };
        if !self.state().launch.interactive || !matches!(self.life, Life::Up) {
            return;
        }
        match &mut self.hold {
            Hold::Free => self.begin_pause(vec![reason], None, None),
            Hold::Pausing(pausing) => limits::merge(&mut pausing.reasons, [reason]),
            Hold::Held(_) => {}
        }
    }

    /// Every hook waits, except the hooks of the thread that is being asked for its self-report.
    pub(super) fn reply_while_pausing(&mut self, hook: &WaitingHook) -> Option<Reply> {
        // The hook before the request will hold the agent, and this reply can tell the person why.
        let is_free_of_cost =
            matches!(hook.point, HookPoint::Prompt(_)) && !self.agent.starts_request(&hook.point);
        if is_free_of_cost && self.state().launch.driver.is_some() {
            return Some(Reply::Pass);
        }
        // Some agents start no call of a response until all its hooks are answered. If this hook waited, the
        // admitted calls would never run, and the pause would wait for them for ever.
        let blocks_admitted_calls = self.agent.features.starts_calls_together
            && matches!(hook.point, HookPoint::BeforeCall(_))
            && self.agent.calls.has_active_calls(&hook.thread);
        let awaits_calls = self.agent.calls.has_unfinished(self.run.now()) && !blocks_admitted_calls;
        if awaits_calls || self.agent.awaits_log(hook, &self.run) {
            return None;
        }
        self.ask_for_self_report(hook)
            .or_else(|| blocks_admitted_calls.then(|| Reply::Refuse(notes::held_back())))
    }

    fn ask_for_self_report(&mut self, hook: &WaitingHook) -> Option<Reply> {
        if forbids_asking(&self.standing_reasons()) {
            return None;
        }
        let can_continue_turn = self.can_continue_turn(hook);
        let Hold::Pausing(pausing) = &mut self.hold else { return None };
        let reply = pausing.ask_through(hook, self.run.state(), &self.agent, can_continue_turn)?;
        if let Some(request) = pausing.request.as_mut().filter(|request| request.since.is_none()) {
            request.since = Some(self.run.now());
            self.run.record(Record::SelfReportRequested { reasons: pausing.reasons.clone() });
        }
        Some(reply)
    }

    /// Starts the pauses that no hook will start, and holds the agent once there is nothing left to wait for.
    pub(super) fn check_between_hooks(&mut self) {
        if self.verification.is_running() {
            if self.verification.is_overdue(&self.run) && self.standing_reasons().iter().any(is_about_time) {
                self.run.act(Effect::CancelVerification);
            }
            return;
        }
        // A response may arrive before the agent has read the note that we are typing. A new pause for that
        // response would stop the typing, and the agent would never get the note.
        let is_typing = self.agent.typing_since.is_some_and(|since| self.run.since(since) < TYPING_TIME);
        if self.hold.is_held() || (self.hold.is_free() && is_typing) {
            return;
        }
        let standing = self.standing_reasons();
        let is_gated = self.state().is_gated();
        if self.hold.is_free()
            && self.state().is_working()
            && !self.agent.is_taken_over
            && (!self.state().is_held_by_hooks() || is_urgent(&standing) || self.agent.has_nested_agents)
        {
            let mut reasons = standing.clone();
            if !is_gated {
                self.check_periodic_checkpoint(&mut reasons, true);
            }
            if !reasons.is_empty() {
                self.begin_pause(reasons, None, None);
            }
        }
        self.hold_when_ready(&standing);
    }

    fn hold_when_ready(&mut self, standing: &[Reason]) {
        let Hold::Pausing(pausing) = &mut self.hold else { return };
        let state = self.run.state();
        let calls = &self.agent.calls;
        // A nested agent spends until it is frozen, and the call that started it may last for hours.
        let cannot_wait = is_urgent(standing) || self.agent.has_nested_agents;
        let awaits_self_report = pausing.request.as_ref().is_some_and(|request| {
            request.is_open(self.run.now())
                && !forbids_asking(standing)
                && !cannot_wait
                && self.agent.threads.get(&request.thread).is_some_and(|thread| thread.is_busy)
        });
        let awaits_calls =
            state.is_gated() && !pausing.is_manual() && !cannot_wait && calls.has_unfinished(self.run.now());
        if pausing.holding.is_some() || awaits_self_report || awaits_calls {
            return;
        }
        // The gate cannot stop a command that is already running.
        let must_stop_commands = self.agent.has_nested_agents
            || (is_urgent(standing) && (calls.commands().next().is_some() || calls.has_jobs()));
        // At the usage limit the service holds the agent, and the person may want to type.
        let is_refused = pausing.reasons.iter().all(|reason| reason.cause == Cause::UsageLimit);
        let freeze = (!state.is_gated() || must_stop_commands)
            && !is_refused
            && state.hold_without_hooks() != Enforcement::Watch;
        pausing.holding = Some(Holding { freezes: freeze, was_working: state.is_working() });
        self.run.act(Effect::Hold { freeze });
    }

    /// The host has carried out `Effect::Hold`.
    pub(super) fn open_pause(&mut self) {
        if !self.hold.is_pausing() || self.life.is_ending() {
            return;
        }
        let Hold::Pausing(pausing) = std::mem::take(&mut self.hold) else { return };
        let Pausing { mut reasons, call, request, holding } = *pausing;
        let request = request.filter(|request| request.is_delivered);
        let self_report = request.as_ref().and_then(|request| request.answer.as_deref());
        if request.is_some() && !self_report.is_some_and(checkpoint::has_hypothesis) {
            let step = self.state().total(Counter::Steps);
            let message =
                msg!("Asked after step %{step}, the agent did not say what its next step would test.", step);
            self.act_on([Finding::signal(Signal::NoHypothesis, message)]);
        }
        limits::merge(&mut reasons, self.reasons_before(call.as_ref().map_or(Next::Nothing, Next::Call)));
        self.pending_pause_reasons.clear();
        let checkpoint = checkpoint::fill(self.state(), call.as_ref(), self_report);
        let method = self.state().hold_without_hooks();
        let is_frozen = holding.is_some_and(|holding| holding.freezes) && method != Enforcement::Watch;
        let was_working = holding.is_some_and(|holding| holding.was_working);
        let held = Held {
            call,
            asked: request.map(|request| request.thread),
            is_frozen,
            was_interrupted: is_frozen && was_working && method == Enforcement::Interrupt,
            ..Held::default()
        };
        if is_frozen {
            self.agent.listed_jobs.clear();
        }
        self.wait_for_decision(reasons, checkpoint, self.choices(), self.describe(&held), held);
    }

    /// Opens a pause if a shared cap has no room for the agent's first request. The host starts the agent after it.
    pub fn check_before_launch(&mut self) -> Output {
        let reasons = self.other_runs.crossed(&self.run, Next::Request);
        if !reasons.is_empty() && self.state().launch.attached.is_none() {
            self.pause_without_agent(reasons, vec![Decision::Continue, Decision::Stop]);
        }
        self.settle()
    }

    /// Opens a pause before the agent is started again.
    pub(super) fn pause_before_start(&mut self, reasons: Vec<Reason>) {
        self.pause_without_agent(
            reasons,
            vec![Decision::Continue, Decision::Replan, Decision::Rollback, Decision::Stop],
        );
    }

    fn pause_without_agent(&mut self, reasons: Vec<Reason>, choices: Vec<Decision>) {
        let checkpoint = checkpoint::fill(self.state(), None, None);
        let description = if self.state().quota.usage_limit.is_some() {
            msg!("The agent has exited. It can go on in the same conversation.")
        } else {
            msg!("The agent is not running. It starts if you go on.")
        };
        self.agent.listed_jobs.clear();
        self.wait_for_decision(reasons, checkpoint, choices, description, Held::default());
    }

    fn wait_for_decision(
        &mut self,
        reasons: Vec<Reason>,
        checkpoint: Checkpoint,
        mut choices: Vec<Decision>,
        mut description: Message,
        held: Held,
    ) {
        let jobs = std::mem::take(&mut self.agent.listed_jobs);
        let jobs: Vec<String> =
            jobs.iter().take(MAX_LISTED_JOBS).map(|job| redact_and_clip(job, 200)).collect();
        if !jobs.is_empty() {
            let listed = list_first(jobs.iter().map(|job| format!("`{}`", excerpt(job, 60))), 3);
            description =
                msg!("Still running in the background: %{listed}. %{description}", listed, description);
        }
        let state = self.state();
        let has = |is_cause: fn(Cause) -> bool| reasons.iter().any(|reason| is_cause(reason.cause));
        let is_refused = has(|cause| cause == Cause::UsageLimit);
        if is_refused {
            // The model could read no note, and the agent's turn has ended already.
            choices = vec![Decision::Continue, Decision::Stop];
        }
        let can_go_on_later = !is_refused || self.life.is_down() || state.has_keyboard();
        if can_go_on_later && (is_refused || reasons.iter().any(|reason| reason.resets_at.is_some())) {
            choices.insert(1, Decision::Wait);
        }
        if has(|cause| matches!(cause, Cause::PlanCeiling(_))) {
            // Only the plan's file raises that ceiling.
            choices = vec![Decision::Stop];
        }
        self.run.record(Record::Paused(Pause {
            number: state.pauses.len() as u32 + 1,
            reasons,
            held: description,
            step: state.total(Counter::Steps),
            tool_call: state.total(Counter::ToolCalls),
            checkpoint,
            choices,
            jobs,
        }));
        self.hold = Hold::Held(Box::new(Held { since: self.run.now(), opened_at: self.run.wall(), ..held }));
    }

    /// We can no longer freeze or interrupt an attached agent.
    pub(super) fn on_hold_lost(&mut self, why: &Message) {
        if let Hold::Held(held) = &mut self.hold {
            held.is_frozen = false;
        }
        let was_gated = self.state().is_gated();
        // This record also changes what holds the agent when its hooks do not.
        self.run.record(Record::EnforcementChanged { enforcement: Enforcement::Watch });
        let consequence = if was_gated {
            self.run.record(Record::EnforcementChanged { enforcement: Enforcement::Gate });
            msg!("A command that is running goes on.")
        } else {
            msg!("The agent is only watched, and works on past any limit.")
        };
        self.run.warn(WarningKind::Enforcement, sentences([why, &consequence]));
    }

    fn choices(&self) -> Vec<Decision> {
        let state = self.state();
        let can_end_turn = state.has_keyboard()
            || (state.launch.interactive && state.is_gated() && self.agent.features.hooks_end_turns);
        // Where a stop ends only the turn, the two choices would be the same.
        let can_take_over = can_end_turn && !state.outlives_stop();
        let takes_notes = state.is_held_by_hooks() || state.has_keyboard() || self.can_restart_with_note();
        let can_roll_back = takes_notes && state.enforcement != Enforcement::Watch && state.task.files.count() > 0
// The head cannot preview a rollback, since the snapshots are on the worker.
 && state.worker().is_none();
        let offered = [
            (Decision::Continue, true),
            (Decision::Replan, takes_notes),
            (Decision::Rollback, can_roll_back),
            (Decision::TakeOver, can_take_over),
            (Decision::Stop, true),
        ];
        offered.into_iter().filter_map(|(decision, is_offered)| is_offered.then_some(decision)).collect()
    }

    /// Says what is being held, for the form.
    fn describe(&self, held: &Held) -> Message {
        let state = self.state();
        let brief = |text: &str| excerpt(text, 200);
        let running = self.agent.calls.commands().last().map(|call| brief(&call.subject));
        match (&held.call, running) {
            _ if state.quota.usage_limit.is_some() && !held.is_frozen => {
                msg!("The agent is at its prompt.")
            }
            _ if state.enforcement == Enforcement::Watch => {
                msg!("We cannot pause this agent, so it works on and spends while you decide.")
            }
            _ if held.is_frozen && state.hold_without_hooks() == Enforcement::Interrupt => {
                msg!("The agent's turn is interrupted, and so is any new one until you decide.")
            }
            (_, Some(command)) if held.is_frozen => {
                msg!("The agent is frozen, with its command `%{command}`.", command)
            }
            _ if held.is_frozen => msg!("The agent is frozen, with all that it started."),
            (Some(call), _) => msg!(
                "The next call has not run yet: %{map_text}",
                map_text = call.description().map_text(&brief)
            ),
            (None, Some(command)) => {
                msg!("Nothing new starts. `%{command}` was running, and is left to finish.", command)
            }
            (None, None) if state.activity == Activity::Idle => msg!("The agent is at its prompt."),
            (None, None) if !self.agent.listed_jobs.is_empty() => {
                msg!("The agent makes no request and no call.")
            }
            (None, None) => {
                msg!("Nothing runs and nothing is spent while you decide.")
            }
        }
    }
}

fn is_about_time(reason: &Reason) -> bool {
    reason.cause.counter() == Some(Counter::Time)
}

/// Whether the pause cannot wait for a hook, because no hook may ever come.
fn is_urgent(reasons: &[Reason]) -> bool {
    reasons.iter().any(|reason| {
        is_about_time(reason) || matches!(reason.cause, Cause::Signal(Signal::Stall | Signal::Blind))
    })
}

pub(super) fn forbids_asking(reasons: &[Reason]) -> bool {
    reasons.iter().any(|reason| match reason.cause {
        // A self-report would spend more of the tokens, time or money that have run out.
        Cause::Limit(counter) | Cause::Ceiling(counter) => {
            counter.unit() != Unit::Count || counter == Counter::Requests
        }
        Cause::PlanCeiling(_)
        | Cause::Daily(_)
        | Cause::Quota(_)
        | Cause::UsageLimit
        | Cause::Signal(Signal::OnlyTalk) => true,
        // No answer would come, or we could not read it.
        Cause::Signal(Signal::Stall | Signal::Blind) => true,
        // The question is about one call, and not about the agent's reasoning.
        Cause::Confirm => true,
        _ => false,
    })
}
