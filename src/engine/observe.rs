//! Takes in what hooks and logs report, and notices when the hooks are not running.

use super::blindness::Sight;
use super::{Engine, notes};
use crate::evidence::{claim_in, issues_in, theory_in};
use crate::facts::{Counter, Enforcement, Observation, Prompt, Record, ThreadId, WarningKind};
use crate::text::{MESSAGE_BYTES, redact_and_clip};

const CALL_COUNTERS: [Counter; 4] =
    [Counter::Steps, Counter::Retries, Counter::TestRounds, Counter::ToolCalls];

/// How much we have heard from the agent's hooks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hooks {
    Unheard,
    ShookHands,
    GatedACall,
}

impl Engine {
    pub(super) fn observe(&mut self, observation: Observation) {
        match observation {
            Observation::SessionStarted(session) => {
                self.hear_hooks(Hooks::ShookHands);
                self.record(Record::SessionStarted { session });
            }
            Observation::SessionLogged(session) => {
                // Installed hooks find us by the session, so those of a new one have yet to be heard.
                let is_new = self.state.session.as_ref() != Some(&session);
                if is_new
                    && self.state.launch.attached.is_some()
                    && self.state.enforcement == Enforcement::Gate
                {
                    self.hooks = Hooks::Unheard;
                    self.record(Record::EnforcementChanged { enforcement: self.state.hold_without_hooks() });
                }
                self.logged_session = Some(session);
            }
            Observation::LogFound => {
                self.find_counters(&CALL_COUNTERS);
                self.find_counters(&[Counter::Tokens]);
            }
            Observation::Prompt(prompt) if self.hooks == Hooks::Unheard => {
                self.take_prompt(&ThreadId::MAIN, &prompt);
            }
            // The hook has told of it already.
            Observation::Prompt(_) => {}
            Observation::Call(call) => {
                self.expect_hooks(Hooks::ShookHands);
                self.announce(*call);
            }
            Observation::Result(result) => self.take_result(result),
            Observation::Model(model) => self.expect_model(model),
            Observation::ContextWindow(tokens) => self.set_context_window(tokens),
            Observation::TotalCost(cost) => self.record(Record::CostReported { cost }),
            Observation::Usage(spending) => {
                self.expect_hooks(Hooks::ShookHands);
                self.charge(spending);
            }
            Observation::Said { thread, text } => self.hear(&thread, &text),
            Observation::TurnEnded(thread) => self.end_turn(thread.as_ref()),
            Observation::Interrupted => self.dismiss_hooks(),
            Observation::PermissionAsked => self.is_asking_permission = true,
            Observation::PermissionAnswered => self.note_permission_answered(),
            Observation::Unreadable => self.record(Record::LinesSkipped { count: 1 }),
        }
    }

    pub(super) fn hear_hooks(&mut self, heard: Hooks) {
        if heard > self.hooks {
            self.hooks = heard;
            self.find_counters(&CALL_COUNTERS);
            if self.state.enforcement != Enforcement::Gate {
                self.record(Record::EnforcementChanged { enforcement: Enforcement::Gate });
            }
        }
    }

    /// Under a gate, the hooks name the session.
    pub(super) fn adopt_logged_session(&mut self) {
        if self.state.enforcement != Enforcement::Gate
            && let Some(session) =
                self.logged_session.take().filter(|id| Some(id) != self.state.session.as_ref())
        {
            self.record(Record::SessionStarted { session });
        }
    }

    /// Steps down from the gate if the agent has done something that these hooks would have reported.
    pub(super) fn expect_hooks(&mut self, expected: Hooks) {
        if self.hooks < expected && self.state.enforcement == Enforcement::Gate {
            self.record(Record::EnforcementChanged { enforcement: self.state.hold_without_hooks() });
            self.warn(
                WarningKind::Enforcement,
                "The agent is not running our hooks, so it will be stopped just after it crosses a limit, not held \
                 before. A flag or a setting of the agent's may have switched hooks off."
                    .to_owned(),
            );
        }
    }

    fn find_counters(&mut self, counters: &[Counter]) {
        let counters: Vec<Counter> =
            counters.iter().copied().filter(|counter| self.features.shows(*counter)).collect();
        if !counters.iter().all(|counter| self.state.counted.contains(counter)) {
            self.record(Record::CountersFound { counters });
        }
    }

    pub(super) fn take_prompt(&mut self, thread: &ThreadId, prompt: &Prompt) {
        self.may_lack_conversation = false;
        // What failed before the agent had the note was no try of the new plan.
        if notes::is_ours(&prompt.text) && self.steering_since.take().is_some() {
            self.due.retain(|reason| reason.cause.counter() != Some(Counter::Retries));
        }
        let was_idle = !self.thread(thread).is_busy || self.is_taken_over;
        if prompt.from_person && thread.is_main() && was_idle && !notes::is_ours(&prompt.text) {
            self.is_taken_over = false;
            // While a pause is open, a prompt waits like any other hook, and starts its task afterwards.
            self.next_task = Some(redact_and_clip(&prompt.text, MESSAGE_BYTES));
            if self.held.is_none() && self.pausing.is_none() {
                self.start_next_task();
            }
        }
        self.thread(thread).is_busy = true;
    }

    pub(super) fn start_next_task(&mut self) {
        if let Some(prompt) = self.next_task.take() {
            self.due.clear();
            self.watch.start_task();
            self.sight = Sight::starting(self.state.skipped_lines);
            self.forget_results();
            self.record(Record::TaskStarted { prompt });
        }
    }

    pub(super) fn end_turn(&mut self, only: Option<&ThreadId>) {
        self.is_asking_permission = false;
        if only.is_none_or(ThreadId::is_main) {
            self.warn_of_turns_leftovers();
        }
        let ended: Vec<ThreadId> =
            self.threads.keys().filter(|id| only.is_none_or(|only| only == *id)).cloned().collect();
        for id in ended {
            self.thread(&id).is_busy = false;
            self.close_calls(&id);
            // A sub-agent's thread is made anew if it speaks again.
            if !id.is_main() && self.thread(&id).note.is_none() && self.pausing.is_none() {
                self.threads.remove(&id);
            }
        }
    }

    pub(super) fn hear(&mut self, thread: &ThreadId, text: &str) {
        let text = redact_and_clip(text, MESSAGE_BYTES);
        if text.is_empty() {
            return;
        }
        self.hear_account(thread, &text);
        if thread.is_main() && self.state.last_message.as_ref() != Some(&text) {
            let (theory, claim, issues) = (theory_in(&text), claim_in(&text), issues_in(&text));
            self.record(Record::AgentSaid { text, theory, claim, issues });
        }
    }
}
