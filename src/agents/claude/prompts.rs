//! Tells a person's prompts from those that Claude Code sends itself. The hook for a prompt looks the same for both.
//!
//! Our module reports each prompt's origin just before that hook. Without the module, as in an attached agent, the
//! earlier hooks show which prompts are due.

use std::collections::VecDeque;

use crate::agents::hook::prompt;
use crate::agents::{Payload, items, text};
use crate::facts::{Prompt, hash};

/// Another plugin can drop a prompt, whose origin is then never asked for.
const MAX_ORIGINS: usize = 16;

#[derive(Default)]
pub struct PromptOrigins {
    /// The hash of each prompt that the module has reported, and whether a person sent that prompt.
    reported: VecDeque<(u64, bool)>,
    /// The hash of each scheduled prompt, and when that prompt is due.
    scheduled: Vec<(u64, u64)>,
    /// Claude Code has said that it goes on after a usage limit.
    is_continuing: bool,
}

impl PromptOrigins {
    /// Notes what a hook says about the prompts to come.
    pub fn read_hook(&mut self, payload: &Payload) {
        match payload.event.as_str() {
            "PromptSent" => {
                let origin = text(&payload.fields["origin"]["kind"]);
                let is_from_person = matches!(origin, "composer" | "bridge" | "sdk" | "slack-ping");
                if self.reported.len() == MAX_ORIGINS {
                    self.reported.pop_front();
                }
                self.reported.push_back((hash(payload.text("prompt")), is_from_person));
            }
            "Stop" => {
                let scheduled = items(&payload.fields["session_crons"]).iter();
                self.scheduled = scheduled
                    .map(|task| (hash(text(&task["prompt"])), task["next_fire_at"].as_u64().unwrap_or(0)))
                    .collect();
            }
            "Notification" if payload.text("notification_type") == "quota_auto_resume_fired" => {
                self.is_continuing = true;
            }
            _ => {}
        }
    }

    /// The prompt of a `UserPromptSubmit` hook that runs at the time `now`.
    pub fn prompt_in(&mut self, payload: &Payload, now: u64) -> Prompt {
        let mut prompt = prompt(payload.text("prompt"));
        let text = hash(payload.text("prompt"));
        let is_continuing = std::mem::take(&mut self.is_continuing);
        let same = self.reported.iter().rposition(|(reported, _)| *reported == text);
        // Another plugin may have rewritten the text.
        let reported =
            if let Some(index) = same { self.reported.remove(index) } else { self.reported.pop_back() };
        if let Some((_, is_from_person)) = reported {
            prompt.from_person = is_from_person;
        } else if let Some(source) = payload.fields["source"].as_str() {
            prompt.from_person = matches!(source, "user" | "sdk");
        } else if is_continuing || self.scheduled.iter().any(|(own, due)| *own == text && *due <= now) {
            prompt.from_person = false;
        }
        prompt
    }
}
