//! After a break, a side effect that has happened does not happen again unless a person says so.

use super::{Engine, notes};
use crate::facts::{Call, Cause, Reason, Record, Reply, SideEffect, Similarity, Step};
use crate::state::Fate;
use crate::state::side_effects::PastEffect;
use crate::text::{one_line, redact_and_clip};

const MAX_EFFECTS: usize = 20;

/// A command of a call, and the effect from before the break that it may repeat.
struct Repeat<'a> {
    effect: &'a SideEffect,
    past: &'a PastEffect,
    /// Why we cannot tell whether it should run. `None` if it is a plain repeat of a success.
    doubt: Option<&'static str>,
}

impl Engine {
    pub(super) fn mark_side_effects(&self, call: &mut Call) {
        let patterns = self.state.budget.commands.once.regexes();
        let matches = |step: &&Step| {
            let plain = step.words.join(" ");
            step.forms
                .iter()
                .chain([&plain])
                .any(|form| patterns.iter().any(|pattern| pattern.is_match(form)))
        };
        let effect = |step: &Step| SideEffect {
            command: redact_and_clip(step.forms.first().map_or("", String::as_str), 1_000),
            words: redact_and_clip(&step.words.join(" "), 1_000)
                .split_whitespace()
                .map(str::to_owned)
                .collect(),
            place: step.script.clone().or_else(|| step.folder.clone()),
            shares_success: step.shares_success,
            shares_failure: step.shares_failure,
        };
        call.side_effects = call.steps.iter().filter(matches).take(MAX_EFFECTS).map(effect).collect();
    }

    /// Gives the agent the recorded result in place of a second run.
    pub(super) fn refuse_repeat(&mut self, call: &Call) -> Option<Reply> {
        let repeat = self.repeats(call).find(|repeat| repeat.doubt.is_none())?;
        let Fate::Succeeded(output) = &repeat.past.fate else { return None };
        let command = repeat.past.effect.command.clone();
        let note = notes::not_run_again(&command, repeat.past.step, output);
        self.record(Record::RepeatRefused { command });
        Some(Reply::Refuse(note))
    }

    /// The reason to put a repeat to the person.
    pub(super) fn doubt_repeat(&self, call: &Call) -> Option<Reason> {
        let Repeat { effect, past, doubt } = self.repeats(call).find(|repeat| repeat.doubt.is_some())?;
        let (command, step, doubt) = (one_line(&past.effect.command, 200), past.step, doubt?);
        let fate = match past.fate {
            Fate::Succeeded(_) => format!("already succeeded at step {step}"),
            Fate::Running => format!("was running at step {step} when the run broke off"),
            Fate::Unknown => format!("ran at step {step}"),
        };
        let now = match effect.command == past.effect.command {
            true => String::new(),
            false => format!(" It would now run as `{}`.", one_line(&effect.command, 200)),
        };
        Some(Reason::new(Cause::Confirm, format!("Confirm: `{command}` {fate}, and {doubt}.{now}")))
    }

    fn repeats<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = Repeat<'a>> {
        let is_cleared = self.cleared_call.as_ref() == Some(&call.id);
        let effects = if is_cleared { &[][..] } else { &call.side_effects };
        effects.iter().filter_map(move |effect| {
            let (past, similarity) =
                self.state.history.side_effects.most_like(effect, self.state.branch.as_deref())?;
            let is_other_call = past.key != call.key;
            let commits_first = is_other_call && call.steps.iter().any(|step| step.is_git("commit"));
            // What a push does is to send a commit, so a new commit makes it another effect.
            if effect.is_push() && (past.has_new_commit || commits_first) {
                return None;
            }
            let has_changed = !effect.is_push()
                && (past.has_new_work || commits_first || (is_other_call && !call.writes.is_empty()));
            let doubt = match past.fate {
                Fate::Running | Fate::Unknown => Some("may have taken effect"),
                Fate::Succeeded(_) if similarity == Similarity::Unsure => Some("this call may do the same"),
                Fate::Succeeded(_) if has_changed => {
                    Some("the agent has changed files since, so a second run may or may not be wanted")
                }
                Fate::Succeeded(_) if past.was_refused => Some("the agent insists on running it again"),
                Fate::Succeeded(_) => None,
            };
            Some(Repeat { effect, past, doubt })
        })
    }
}
