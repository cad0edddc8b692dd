//! Journals what the agent does, as its hooks and its log report it: prompts, calls, results and usage.

use super::agent::HookContact;
use super::detectors::{FinishedCall, Pass, judge_pass};
use super::life::Life;
use super::verification::Purpose;
use super::{Engine, limits, notes, once, outcome, quota};
use crate::evidence::{Reading, Verdict, claim_in, is_invalid, issues_in, read_result, theory_in};
use crate::facts::budget::Needs;
use crate::facts::{
    Action, Amounts, Call, CallId, CallResult, Certainty, Charge, Check, CheckKind, Counter, Driver, Effect,
    Enforcement, Failure, Finality, LedgerPosition, Observation, Prompt, Record, ResponseUsage, ThreadId,
    Usage, UsageLimit, WHOLE_WINDOW, WarningKind, Waste, WindowUse,
};
use crate::text::{MESSAGE_BYTES, OUTPUT_BYTES, redact_and_clip};

const MAX_JOURNALED_TARGETS: usize = 20;
const SUBJECT_BYTES: usize = 1_000;

impl Engine {
    pub(super) fn observe(&mut self, observation: Observation) {
        match observation {
            Observation::SessionStarted(session) => {
                self.on_hook_contact(HookContact::Handshake);
                self.run.record(Record::SessionStarted { session });
            }
            Observation::SessionLogged(session) => self.on_session_logged(session),
            Observation::LogFound => {
                self.find_counters(needs_calls);
                self.find_counters(|counter| matches!(counter, Counter::Requests | Counter::Tokens));
            }
            Observation::Prompt(prompt) if self.agent.hook_contact == HookContact::None => {
                self.on_prompt(&ThreadId::MAIN, &prompt);
            }
            // A hook has reported this prompt already.
            Observation::Prompt(_) => {}
            Observation::UnhookedPrompt(prompt) => self.on_prompt(&ThreadId::MAIN, &prompt),
            Observation::Call(call) if call.thread.is_nested() => self.on_logged_call(*call),
            Observation::Call(call) => {
                self.expect_hooks(HookContact::Handshake);
                self.on_logged_call(*call);
            }
            Observation::Result(result) => self.on_result(&result),
            Observation::Usage(response) if response.thread.is_nested() => self.charge(response),
            Observation::Usage(response) => {
                self.expect_hooks(HookContact::Handshake);
                self.charge(response);
            }
            Observation::Model(model) => self.pricing.model = model,
            Observation::Quota(windows) => {
                let findings =
                    self.quota.on_reading(&self.run, windows, self.other_runs.tokens_of_same_agent);
                self.act_on(findings);
            }
            Observation::UsageLimit(limit) => self.on_usage_limit(limit),
            Observation::ContextWindow(tokens) => {
                let findings = self.detectors.context.on_window(self.run.state(), tokens);
                self.act_on(findings);
            }
            Observation::TotalCost(cost) => self.run.record(Record::CostReported { cost }),
            Observation::Said { thread, text } => self.on_message(&thread, &text),
            Observation::TurnEnded(thread) => {
                if thread.as_ref().is_none_or(ThreadId::is_main) {
                    self.judge_finished_turn();
                    if self.state().has_keyboard()
                        && let Some(note) = self.agent.take_missed_note()
                    {
                        self.submit(&note);
                    }
                }
                self.end_turn(thread.as_ref());
            }
            Observation::Interrupted => self.dismiss_hooks(),
            Observation::PermissionAsked => self.agent.calls.is_asking_permission = true,
            Observation::PermissionAnswered => {
                self.agent.calls.on_permission_answered(self.run.now());
                self.on_prompt_answered();
            }
            Observation::TurnFailed => self.run.record(Record::TurnFailed),
            Observation::Unreadable => self.run.record(Record::LinesSkipped { count: 1 }),
        }
    }

    /// No hook reports the end of the turn that the service has refused.
    fn on_usage_limit(&mut self, limit: UsageLimit) {
        let limit = quota::completed(self.state(), limit);
        if self.state().quota.usage_limit != Some(limit) {
            self.run.record(Record::UsageLimitReached(limit));
        }
        // A refusal may come with no figure, and the earlier figure would then contradict it.
        let full =
            limit.window.map(|window| WindowUse { window, used: WHOLE_WINDOW, resets_at: limit.resets_at });
        if let Some(full) = full.filter(|full| self.state().quota.latest(full.window) != Some(*full)) {
            self.run.record(Record::QuotaSeen { windows: vec![full], charged: 0 });
        }
        self.end_turn(Some(&ThreadId::MAIN));
        self.pause_at_usage_limit();
    }

    fn on_session_logged(&mut self, session: String) {
        let state = self.state();
        // Installed hooks find us by the session. So the hooks of a new session must show again that they work.
        if state.session.as_ref() != Some(&session) && state.launch.attached.is_some() && state.is_gated() {
            self.run.record(Record::EnforcementChanged { enforcement: state.hold_without_hooks() });
            self.agent.hook_contact = HookContact::None;
        }
        self.agent.logged_session = Some(session);
    }

    /// Under the gate, the hooks name the session. Otherwise the log does.
    pub(super) fn adopt_logged_session(&mut self) {
        if !self.state().is_gated()
            && let Some(session) = self.agent.logged_session.take()
            && self.state().session.as_ref() != Some(&session)
        {
            self.run.record(Record::SessionStarted { session });
        }
    }

    pub(super) fn on_hook_contact(&mut self, contact: HookContact) {
        if contact > self.agent.hook_contact {
            self.agent.hook_contact = contact;
            self.find_counters(needs_calls);
            let skips_calls = self.agent.features.skips_call_hooks_for_editor
                && self.state().launch.driver == Some(Driver::Editor)
                && contact < HookContact::GatedCall;
            let enforcement = if skips_calls { Enforcement::Requests } else { Enforcement::Gate };
            if self.state().enforcement != enforcement {
                self.run.record(Record::EnforcementChanged { enforcement });
            }
        }
    }

    /// The agent has done something that working hooks would have reported. If they did not, there is no gate.
    pub(super) fn expect_hooks(&mut self, expected: HookContact) {
        if self.agent.hook_contact < expected && self.state().is_gated() {
            self.run.record(Record::EnforcementChanged { enforcement: self.state().hold_without_hooks() });
            self.run.warn(
                WarningKind::Enforcement,
                msg!("The agent is not running our hooks, so it will be stopped just after it crosses a limit, not held \
                 before. A flag or a setting of the agent's may have switched hooks off."),
            );
        }
    }

    /// Journals that these counters can be counted from now on.
    fn find_counters(&mut self, is_found: fn(Counter) -> bool) {
        let found = Counter::ALL
            .into_iter()
            .filter(|counter| is_found(*counter) && self.agent.features.shows(*counter));
        let counters: Vec<Counter> = found.collect();
        if !counters.iter().all(|counter| self.state().counted.contains(counter)) {
            self.run.record(Record::CountersFound { counters });
        }
    }

    pub(super) fn check_usage_is_logged(&mut self) {
        let finding = self.agent.telemetry.check_usage(self.run.state(), self.agent.features);
        self.act_on(finding);
    }

    pub(super) fn on_prompt(&mut self, thread: &ThreadId, prompt: &Prompt) {
        self.agent.may_lack_conversation = false;
        self.agent.was_interrupted = false;
        let is_our_note = notes::is_ours(&prompt.text);
        // What failed before the agent had the note was not a try of the new plan.
        if is_our_note && self.agent.typing_since.take().is_some() {
            self.pending_pause_reasons.retain(|reason| !limits::is_about_retries(reason));
        }
        let was_idle = !self.agent.thread(thread).is_busy || self.agent.is_taken_over;
        let is_from_person = prompt.from_person && thread.is_main() && !is_our_note;
        if thread.is_main() {
            self.leave_usage_limit(is_from_person);
        }
        if is_from_person {
            self.detectors.only_talk.reset();
            self.agent.thread(thread).typed_call = None;
        }
        if !self.agent.is_busy() {
            self.quota.on_prompt_while_idle(&self.run, is_from_person);
        }
        if is_from_person && was_idle {
            self.agent.is_taken_over = false;
            self.agent.own_prompt.on_prompt_of_person();
            self.allowed_repeat = None;
            self.next_prompt = Some(redact_and_clip(&prompt.text, MESSAGE_BYTES));
            if self.hold.is_free() {
                self.take_next_prompt();
            }
        }
        self.agent.thread(thread).is_busy = true;
    }

    pub(super) fn on_message(&mut self, thread: &ThreadId, text: &str) {
        let text = redact_and_clip(text, MESSAGE_BYTES);
        if text.is_empty() {
            return;
        }
        self.hold.on_message(thread, &text);
        if thread.is_main() && self.state().last_message.as_ref() != Some(&text) {
            self.run.record(Record::AgentSaid {
                theory: theory_in(&text),
                claim: claim_in(&text),
                issues: issues_in(&text),
                text,
            });
        }
    }

    /// Warns if the agent has ended its turn by itself, and its work or its words are not supported.
    pub(super) fn judge_finished_turn(&mut self) {
        let is_cut_short =
            self.was_turn_cut_short() || !self.hold.is_free() || self.state().quota.usage_limit.is_some();
        if !is_cut_short {
            self.act_on(outcome::doubt_at_end_of_turn(self.state()));
        }
    }

    /// Ends the turn of one thread, or with `None` of all threads.
    pub(super) fn end_turn(&mut self, only: Option<&ThreadId>) {
        self.agent.calls.is_asking_permission = false;
        if only.is_none_or(ThreadId::is_main) {
            let losses = self.detectors.losses.on_turn_end();
            self.act_on(losses);
        }
        let ended = self.agent.threads.keys().filter(|id| only.is_none_or(|only| only == *id));
        for id in ended.cloned().collect::<Vec<_>>() {
            self.agent.thread(&id).is_busy = false;
            self.close_calls(&id);
            // A sub-agent's thread is made again if that sub-agent goes on.
            if !id.is_main() && self.agent.thread(&id).note.is_none() && !self.hold.is_pausing() {
                self.agent.threads.remove(&id);
            }
        }
    }

    /// Charges a call that will run, or has run.
    pub(super) fn admit(&mut self, call: Call) {
        // This happens just before an attached agent's first hook.
        if self.agent.calls.was_charged_from_log(&call.id) {
            return;
        }
        let is_gated = self.state().is_gated();
        if is_gated && self.agent.calls.foreground().next().is_none() {
            self.attribution.forget_unexplained();
        }
        self.agent.telemetry.on_call();
        self.remember_call(&call.id);
        if let Some(thread) = self.agent.threads.get_mut(&call.thread) {
            thread.typed_call = call.is_typed.then(|| call.clone());
        }
        self.detectors.on_call(&call);
        let steps = self.state().steps_for(&call);
        self.run.record(Record::CallAdmitted { call: for_journal(&call), steps });
        self.agent.calls.start(call, steps, self.run.now(), !is_gated);
    }

    pub(super) fn refuse(&mut self, call: &Call) {
        self.remember_call(&call.id);
        self.agent.thread(&call.thread).has_refusals = true;
        self.run.record(Record::CallRefused { call: for_journal(call) });
    }

    fn remember_call(&mut self, id: &CallId) {
        self.agent.calls.announced.remove(id);
        self.known_calls.insert(&id.0);
    }

    /// The log may report a call before its hook does. So under the gate, a logged call is charged only at its result.
    fn on_logged_call(&mut self, call: Call) {
        if self.known_calls.contains(&call.id.0) {
            return;
        }
        self.take_request();
        if call.thread.is_nested() {
            self.admit_late(call);
        } else if self.state().is_gated() {
            self.detectors.on_call(&call);
            self.agent.calls.announced.insert(call.id.clone(), call);
        } else {
            self.agent.thread(&call.thread).is_busy = true;
            self.admit_late(call);
        }
    }

    /// Charges a call that no hook could hold.
    fn admit_late(&mut self, mut call: Call) {
        once::mark_side_effects(self.state(), &mut call);
        self.pending_pause_reasons.extend(limits::unconfirmed_command(self.run.state(), &call));
        let claims = self.attribution.claim_for_late_call(self.run.state(), &call);
        self.act_on(claims);
        self.admit(call);
        self.check_usage_is_logged();
    }

    fn on_result(&mut self, result: &CallResult) {
        // The calls that we kill are logged as failed, which is no evidence.
        if self.life.is_ending() {
            return;
        }
        self.on_result_of_question(result);
        if let Some(call) = self.agent.calls.announced.remove(&result.id) {
            // The agent has cancelled this call before its hook.
            if matches!(result.finality, Finality::Interrupted | Finality::Declined)
                || (self.agent.thread(&call.thread).has_refusals && !call.is_typed)
            {
                return self.remember_call(&call.id);
            }
            // A command has run without a hook. Hooks can be switched off while the agent runs.
            if call.is_shell && result.exit_code.is_some() {
                if self.agent.telemetry.on_ungated_command() {
                    self.agent.hook_contact = self.agent.hook_contact.min(HookContact::Handshake);
                }
                self.expect_hooks(HookContact::GatedCall);
            }
            self.admit_late(call);
        }
        let steps = self.agent.calls.steps_charged_for(&result.id);
        let Some(call) = self.agent.calls.on_result(result, self.run.now()) else { return };
        if result.finality == Finality::Declined {
            let refund = Amounts::of_call(&call, steps);
            self.run.record(Record::CallDeclined { call_id: call.id, thread: call.thread, refund });
        } else {
            self.finish(&call, result);
        }
    }

    /// The thread has gone on, so its calls that have no result will get none.
    pub(super) fn close_calls(&mut self, thread: &ThreadId) {
        for call in self.agent.calls.close_thread(thread) {
            let call_id = call.id.clone();
            self.run.record(Record::CallFinished {
                call_id,
                succeeded: Some(false),
                exit_code: None,
                output: String::new(),
            });
            if call.action == Action::Edit {
                self.check_for_repetition(&FinishedCall {
                    call: &call,
                    output: "",
                    reading: None,
                    is_invalid: true,
                });
            }
        }
    }

    pub(super) fn finish(&mut self, call: &Call, result: &CallResult) {
        let was_interrupted = result.finality == Finality::Interrupted;
        let has_failed = result.succeeded == Some(false);
        let mut findings = self.attribution.claim_by_output(self.run.state(), call, &result.output);
        if !has_failed && !was_interrupted {
            let paths = call.outside.iter().filter(|path| !path.contains(['*', '?', '{']));
            findings.extend(self.detectors.losses.on_outside_writes(self.run.state(), paths));
        }
        self.act_on(findings);
        let reading =
            if was_interrupted { None } else { read_result(call, &result.output, result.exit_code) };
        // The output of a read is the person's own files, which the journal does not need.
        let keeps_output =
            call.check.is_some() || reading.is_some() || !call.side_effects.is_empty() || has_failed;
        self.run.record(Record::CallFinished {
            call_id: call.id.clone(),
            // An interrupted command may or may not have done its work.
            succeeded: if was_interrupted { None } else { result.succeeded },
            exit_code: result.exit_code,
            output: if keeps_output { redact_and_clip(&result.output, OUTPUT_BYTES) } else { String::new() },
        });
        if was_interrupted {
            return;
        }
        let is_invalid = match reading.as_ref().map(|reading| &reading.verdict) {
            _ if !call.is_shell => has_failed,
            Some(Verdict::Failed(Failure { tests, .. })) if !tests.is_empty() => false,
            _ => is_invalid(call.action, &result.output, result.exit_code),
        };
        self.check_for_repetition(&FinishedCall {
            call,
            output: &result.output,
            reading: reading.as_ref(),
            is_invalid,
        });
        if let Some(Reading { check, verdict, is_test_round }) = reading {
            if is_test_round && !call.is_test_round {
                self.run.record(Record::TestRoundSeen { call_id: call.id.clone() });
            }
            self.on_verdict(call.id.clone(), check, verdict, &result.output, is_invalid);
        }
    }

    fn check_for_repetition(&mut self, finished: &FinishedCall) {
        let findings = self.detectors.cycle.on_result(finished, &self.agent.calls);
        self.act_on(findings);
    }

    /// A call that `is_invalid` can be retried like any other call, but its failure is not new evidence.
    fn on_verdict(
        &mut self,
        call_id: CallId,
        check: Check,
        verdict: Verdict,
        output: &str,
        is_invalid: bool,
    ) {
        let state = self.run.state();
        let is_test = check.kind == CheckKind::Test;
        match verdict {
            Verdict::Passed { tests } => {
                let (solves, doubts) = judge_pass(
                    state,
                    &Pass { check: &check, tests, output, is_done_when: call_id == CallId::done_when() },
                );
                let earlier = state.proof.latest_of(&check);
                let is_first_pass =
                    earlier.is_none_or(|earlier| !earlier.has_passed || earlier.tests < tests);
                let is_new_evidence = !solves.is_empty() || (is_test && is_first_pass);
                self.detectors.on_pass(is_new_evidence, is_test);
                self.run.record(Record::CheckPassed { call_id, check, tests, solves, is_new_evidence });
                self.act_on(doubts);
            }
            Verdict::Failed(failure) => {
                let position = state.ledger.place(&failure);
                let is_unseen = self.detectors.known_failures.insert(&failure.fingerprint);
                let is_try = !position.is_investigation;
                let is_new = is_unseen && is_try && position.retries == 0;
                if is_try {
                    let findings = self.detectors.on_failure(state, &check, &failure, is_new);
                    self.act_on(findings);
                }
                if is_try && position.retries > 0 {
                    self.run.record(Record::CallWasted {
                        call_id: call_id.clone(),
                        waste: Waste::InvalidAttempt,
                    });
                }
                let is_new_evidence = is_new && !is_invalid;
                self.run.record(Record::CheckFailed { call_id, check, failure, position, is_new_evidence });
                if is_try {
                    let reasons = limits::exhausted_retries(self.run.state(), position.hypothesis);
                    limits::merge(&mut self.pending_pause_reasons, reasons);
                }
            }
        }
    }

    pub(super) fn on_verified(&mut self, output: &str, exit_code: Option<i32>) {
        let Some((purpose, check, verdict)) = self.verification.finish(&mut self.run, output, exit_code)
        else {
            return;
        };
        let call_id = if purpose == Purpose::Recheck { CallId::recheck() } else { CallId::done_when() };
        match verdict {
            // The agent did not make this try, so the failure adds no retry.
            Verdict::Failed(failure) if purpose == Purpose::Recheck => {
                let ledger = &self.state().ledger;
                let hypothesis = ledger.place(&failure).hypothesis;
                let retries = ledger.get(hypothesis).map_or(0, |known| known.retries);
                let position = LedgerPosition { hypothesis, retries, is_investigation: true };
                self.run.record(Record::CheckFailed {
                    call_id,
                    check,
                    failure,
                    position,
                    is_new_evidence: false,
                });
            }
            verdict => self.on_verdict(call_id, check, verdict, output, false),
        }
        if let Life::Exited(exit) = &self.life {
            self.end_run(None, &exit.clone());
        }
    }

    fn charge(&mut self, mut response: ResponseUsage) {
        // Log lines of one response repeat its usage, or update it.
        let before = self.state().spending.usage_of(&response.response);
        response.usage = response.usage.combine(before.unwrap_or_default(), u64::max);
        if before == Some(response.usage) {
            return;
        }
        if response.usage == Usage::default() {
            return self.agent.thread(&response.thread).on_usage(0, 0);
        }
        let charge = self.pricing.charge_for(response);
        let Charge { thread, usage, is_sum, .. } = charge.clone();
        // A script may report nothing but its tokens. A headless agent's first response shows that its turn has begun.
        if self.agent.threads.is_empty() && !self.state().launch.interactive {
            self.agent.thread(&ThreadId::MAIN).is_busy = true;
        }
        self.agent.thread(&thread).on_usage(usage.charged(), charge.cost.unwrap_or(0));
        let mut findings = Vec::new();
        if thread.is_main() && !is_sum {
            findings =
                self.detectors.context.on_size(self.run.state(), usage.input.saturating_add(usage.output));
        }
        self.run.record(Record::TokensUsed(charge));
        // A compaction or a title is a request too, but it is no step of any conversation.
        let is_in_conversation = thread.is_main() || thread.is_nested() || self.agent.thread(&thread).is_busy;
        if before.is_none() && is_in_conversation {
            self.agent.telemetry.on_response();
            findings.extend(self.quota.on_response(&self.run));
            if !is_sum && !self.agent.features.hides_calls {
                findings.extend(self.detectors.on_response(&thread, usage.input));
            }
        }
        self.act_on(findings);
    }
}

fn needs_calls(counter: Counter) -> bool {
    matches!(counter.needs(), Needs::Calls | Needs::CallsAndResults)
}

/// The live state must equal the state that is read back, so this clears what the journal does not store.
fn for_journal(original: &Call) -> Box<Call> {
    let mut call =
        Call { steps: Vec::new(), losses: Vec::new(), stashes: false, sleeps: false, ..original.clone() };
    // After a crash, the targets show which changes were the call's. An edit tool's paths show that already.
    call.targets.retain(|target| {
        call.is_shell && target.certainty < Certainty::Guess && target.effect != Effect::Generate
    });
    call.targets.truncate(MAX_JOURNALED_TARGETS);
    for target in &mut call.targets {
        target.source = None;
    }
    let plan = call.plan.iter_mut().map(|item| &mut item.text);
    for text in call.commands.iter_mut().chain([&mut call.subject]).chain(plan) {
        *text = redact_and_clip(text, SUBJECT_BYTES);
    }
    call.is_subject_altered = call.subject != original.subject.trim();
    Box::new(call)
}
