//! Sorts a person's prompts into tasks.

use super::detectors::TelemetryCheck;
use super::{Engine, Now, Output, Refusal, notes};
use crate::evidence::intent_of;
use crate::facts::{Intent, Record, ThreadId, WarningKind};
use crate::text::{MESSAGE_BYTES, redact_and_clip};

/// One complaint is too weak a sign to act on. After this many, we offer a replan or a rollback.
pub const COMPLAINTS_BEFORE_OFFER: u32 = 3;

impl Engine {
    /// Begins a task now. Without a goal, the person's next request gives the goal.
    pub fn open_task(&mut self, now: Now, goal: &str) -> Result<Output, Refusal> {
        self.run.advance(now);
        if !self.hold.is_free() {
            return Err(Refusal::IsPaused);
        }
        self.forget_what_limits_counted();
        self.run.record(Record::TaskOpened { goal: Some(stored(goal)).filter(|goal| !goal.is_empty()) });
        Ok(self.settle())
    }

    pub fn rename_goal(&mut self, now: Now, goal: &str) -> Result<Output, Refusal> {
        self.run.advance(now);
        let goal = Some(stored(goal)).filter(|goal| !goal.is_empty()).ok_or(Refusal::EmptyGoal)?;
        self.run.record(Record::GoalRenamed { goal });
        Ok(self.settle())
    }

    /// Files were rolled back while the agent was at its prompt. The agent reads about that with its next prompt.
    pub fn tell_of_rollback(&mut self) {
        if let Some(text) = notes::rolled_back(self.run.state()) {
            let note =
                self.agent.thread(&ThreadId::MAIN).note.get_or_insert(notes::Note::informing(String::new()));
            note.text = format!("{}\n{text}", note.text).trim_start().to_owned();
        }
    }

    pub(super) fn take_next_prompt(&mut self) {
        let Some(prompt) = self.next_prompt.take() else { return };
        self.forget_what_limits_counted();
        let state = self.state();
        if state.since_prompt.number == 0 {
            return self.run.record(Record::TaskStarted { prompt });
        }
        let intent = intent_of(&prompt, state.last_message.as_deref());
        self.run.record(Record::Prompted { prompt, intent });
        let task = &self.state().task;
        if intent == Intent::Complaint && task.complaints_in_a_row.is_multiple_of(COMPLAINTS_BEFORE_OFFER) {
            let (count, number) = (task.complaints_in_a_row, task.number);
            let message = msg!(
                "You have said %{count} times in a row that task %{number} is still wrong. Pause the run to replan or to roll back.",
                count,
                number
            );
            self.run.warn(WarningKind::Complaints, message);
        }
    }

    /// The agent begins to work. If it works on a new request, that request is a task from here on.
    pub(super) fn take_request(&mut self) {
        if self.state().open_request.is_some() {
            self.run.record(Record::RequestTaken);
        }
    }

    fn forget_what_limits_counted(&mut self) {
        self.pending_pause_reasons.clear();
        self.detectors.on_prompt();
        self.agent.telemetry = TelemetryCheck::new(self.state());
    }
}

fn stored(goal: &str) -> String {
    redact_and_clip(goal, MESSAGE_BYTES)
}
