//! Tells the person's prompts from those of programs. Hooks show no difference, but a turn's first row does.

use crate::agents::hook::prompt;
use crate::facts::Prompt;

/// A thread's current turn.
#[derive(Default)]
pub struct Turn {
    pub id: String,
    /// A program has started the turn, and its prompt has not been logged yet.
    awaits_programs_prompt: bool,
}

impl Turn {
    /// New kinds of trigger are mostly automations, so an unknown trigger is not the person's.
    pub fn new(id: &str, trigger: Option<&str>) -> Self {
        let is_persons = trigger.is_none_or(|trigger| pattern!(r"^(?:exec|composer)|user").is_match(trigger));
        Self { id: id.to_owned(), awaits_programs_prompt: !is_persons }
    }

    /// Any prompt from now on was typed into the running turn.
    pub fn end_opening(&mut self) {
        self.awaits_programs_prompt = false;
    }

    pub fn prompt(&self, text: &str) -> Prompt {
        let is_tagged =
            pattern!(r"^\s*<(?:codex_internal_context|goal_context|hook_prompt|heartbeat)\b").is_match(text);
        let prompt = prompt(text);
        Prompt { from_person: prompt.from_person && !self.awaits_programs_prompt && !is_tagged, ..prompt }
    }
}

/// The goal that the person has set, if this message in the user's name tells of one. `/goal` runs no hook.
pub fn goal_in(message: &str) -> Option<String> {
    let notice = pattern!(r#"^<codex_internal_context source="user_goal">\nUser set the goal: (".*")\n"#);
    serde_json::from_str(&notice.captures(message)?[1]).ok()
}
