//! `only_talk`: a hook, a goal or a timer makes the agent continue again and again, and the agent makes no call.

use super::Finding;
use crate::facts::{Signal, ThreadId};

const RESPONSES_IN_A_ROW: u32 = 10;

#[derive(Default)]
pub struct OnlyTalkDetector {
    /// The main thread's responses since any thread did some work, or a person spoke.
    responses: u32,
}

impl OnlyTalkDetector {
    pub fn reset(&mut self) {
        self.responses = 0;
    }

    pub fn on_response(&mut self, thread: &ThreadId) -> Option<Finding> {
        // The main thread may well answer each sub-agent's report with a few words.
        self.responses = if thread.is_main() { self.responses + 1 } else { 0 };
        if self.responses < RESPONSES_IN_A_ROW {
            return None;
        }
        self.reset();
        let message = msg!(
            "The agent only talks: it has given %{responses_in_a_row} responses in a row with no tool call and no prompt from \
             you. A hook, a goal or a timer keeps prompting it.",
            responses_in_a_row = RESPONSES_IN_A_ROW
        );
        Some(Finding::signal(Signal::OnlyTalk, message))
    }
}
