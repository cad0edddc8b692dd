//! After a break, a side effect that has happened does not happen again unless a person says so.

use super::history::SideEffect;
use super::words::{one_line, stored};
use super::{Engine, Reply, notes};
use crate::journal::{Call, Cause, Reason, Record};

impl Engine {
    pub(super) fn mark_side_effects(&self, call: &mut Call) {
        let patterns = self.state.budget.commands.once.regexes();
        let matching =
            call.commands.iter().filter(|command| patterns.iter().any(|pattern| pattern.is_match(command)));
        call.side_effects = matching.map(|command| stored(command, 1_000)).collect();
    }

    /// Gives the agent the recorded result in place of a second run.
    pub(super) fn refuse_repeat(&mut self, call: &Call) -> Option<Reply> {
        let (command, effect) = self.repeated_effect(call).filter(|(_, effect)| !effect.was_refused)?;
        let note = notes::not_run_again(command, effect.step, effect.output.as_ref()?);
        self.record(Record::RepeatRefused { command: command.clone() });
        Some(Reply::Refuse(note))
    }

    /// The reason to put a repeat to the person.
    pub(super) fn doubt_repeat(&self, call: &Call) -> Option<Reason> {
        let (command, effect) = self.repeated_effect(call)?;
        let (command, step) = (one_line(command, 200), effect.step);
        let message = match effect.output {
            None => format!(
                "Confirm: `{command}` was running at step {step} when the run broke off, and may have taken effect."
            ),
            Some(_) if effect.was_refused => format!(
                "Confirm: `{command}` already succeeded at step {step}, and the agent insists on running it again."
            ),
            Some(_) => return None,
        };
        Some(Reason::new(Cause::Confirm, message))
    }

    fn repeated_effect<'a>(&self, call: &'a Call) -> Option<(&'a String, &SideEffect)> {
        let changes_first =
            !call.writes.is_empty() || call.commands.iter().any(|command| command.starts_with("git commit"));
        call.side_effects.iter().filter(|_| self.cleared_call.as_ref() != Some(&call.id)).find_map(
            |command| {
                let effect = self.state.history.side_effects.get(command)?;
                (effect.is_before_break && (effect.key == call.key || !changes_first))
                    .then_some((command, effect))
            },
        )
    }
}
