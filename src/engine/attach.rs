//! Joining an agent that is already at work: its history is shown, and nothing of it is charged.

use std::collections::{BTreeMap, HashSet};

use super::{Engine, Output, notes};
use crate::facts::{Counter, Enforcement, Observation, Record, ThreadId, WarningKind};
use crate::text::{MESSAGE_BYTES, excerpt, plural, redact_and_clip};

const CALLS_SHOWN: usize = 30;

impl Engine {
    pub fn join(&mut self, history: Vec<Observation>) -> Output {
        let (mut prompts, mut calls, mut ids, mut tokens) =
            (Vec::new(), Vec::new(), HashSet::new(), BTreeMap::new());
        let mut is_busy = !self.state.launch.interactive;
        for seen in history {
            match seen {
                Observation::Prompt(prompt) => {
                    is_busy = true;
                    prompts
                        .extend((prompt.from_person && !notes::is_ours(&prompt.text)).then_some(prompt.text));
                }
                Observation::Call(call) if ids.insert(call.id.clone()) => {
                    calls.push(format!("{:6}{}", call.verb(), excerpt(&call.title(), 200)));
                }
                Observation::Usage(spending) => {
                    _ = tokens.insert(spending.response, spending.usage.charged());
                }
                Observation::TurnEnded(thread) if thread.as_ref().is_none_or(ThreadId::is_main) => {
                    is_busy = false;
                }
                Observation::Interrupted => is_busy = false,
                Observation::LogFound
                | Observation::SessionLogged(_)
                | Observation::ContextWindow(_)
                | Observation::PermissionAsked
                | Observation::PermissionAnswered => self.observe(seen),
                _ => {}
            }
        }
        // The first may be in its command, from which a resume must take it. The last is its goal.
        let first = prompts.first().filter(|_| prompts.len() > 1);
        for prompt in first.into_iter().chain(prompts.last()) {
            self.record(Record::TaskStarted { prompt: redact_and_clip(prompt, MESSAGE_BYTES) });
        }
        let tokens = Counter::Tokens.format(tokens.into_values().fold(0, u64::saturating_add));
        let summary =
            format!("attached; not counted: {}, {tokens} tokens", plural(calls.len() as u64, "call"));
        let latest_calls = calls.split_off(calls.len().saturating_sub(CALLS_SHOWN));
        self.record(Record::HistoryFound { summary, latest_calls });
        if is_busy && !self.features.hides_calls && !self.state.counted.contains(&Counter::Steps) {
            let message = "The agent's log has not been found. Until it is, only files and time are limited; --log names it.";
            self.warn(WarningKind::Uncounted, message.to_owned());
        }
        self.thread(&ThreadId::MAIN).is_busy = is_busy;
        self.settle()
    }

    pub(super) fn lose_hold(&mut self, why: &str) {
        self.held.iter_mut().for_each(|held| held.is_frozen = false);
        let was_gated = self.state.enforcement == Enforcement::Gate;
        self.record(Record::EnforcementChanged { enforcement: Enforcement::Watch });
        if was_gated {
            self.record(Record::EnforcementChanged { enforcement: Enforcement::Gate });
            return self.warn(WarningKind::Enforcement, format!("{why} A command that is running goes on."));
        }
        self.warn(
            WarningKind::Enforcement,
            format!("{why} The agent is only watched, and works on past any limit."),
        );
    }
}
