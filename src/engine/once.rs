//! After a break, a side effect that has happened does not happen again unless a person allows it.

use super::notes;
use crate::facts::{Call, Cause, Reason, SideEffect, Similarity, Step};
use crate::state::side_effects::PastEffect;
use crate::state::{Fate, State};
use crate::text::{Message, one_line, redact_and_clip, sentences};

const MAX_EFFECTS: usize = 20;
const COMMAND_BYTES: usize = 1_000;

/// A command of a call, and the effect from before the break that the command may repeat.
struct Repeat<'a> {
    effect: &'a SideEffect,
    past: &'a PastEffect,
    /// Why we cannot tell whether the command should run. `None` if it would only repeat a success.
    doubt: Option<Message>,
}

/// Sets the call's side effects, which are its commands that match `commands.once`.
pub fn mark_side_effects(state: &State, call: &mut Call) {
    let patterns = state.budget.commands.once.regexes();
    let matches = |step: &&Step| {
        let plain = step.words.join(" ");
        step.forms.iter().chain([&plain]).any(|form| patterns.iter().any(|pattern| pattern.is_match(form)))
    };
    let effect = |step: &Step| SideEffect {
        command: redact_and_clip(step.forms.first().map_or("", String::as_str), COMMAND_BYTES),
        words: redact_and_clip(&step.words.join(" "), COMMAND_BYTES)
            .split_whitespace()
            .map(str::to_owned)
            .collect(),
        place: step.script.clone().or_else(|| step.folder.clone()),
        shares_success: step.shares_success,
        shares_failure: step.shares_failure,
    };
    call.side_effects = call.steps.iter().filter(matches).take(MAX_EFFECTS).map(effect).collect();
}

/// If the call would only repeat a success: that earlier command, and the note that gives the agent its result.
pub fn certain_repeat(state: &State, call: &Call) -> Option<(String, String)> {
    let past = repeats(state, call).find(|repeat| repeat.doubt.is_none())?.past;
    let Fate::Succeeded(output) = &past.fate else { return None };
    Some((past.effect.command.clone(), notes::not_run_again(&past.effect.command, past.step, output)))
}

/// The reason to ask the person about a repeat.
pub fn doubtful_repeat(state: &State, call: &Call) -> Option<Reason> {
    let (Repeat { effect, past, .. }, doubt) =
        repeats(state, call).find_map(|repeat| repeat.doubt.clone().map(|doubt| (repeat, doubt)))?;
    let fate = match past.fate {
        Fate::Succeeded(_) => msg!("already succeeded at step %{step}", step = past.step),
        Fate::Running => msg!("was running at step %{step} when the run was interrupted", step = past.step),
        Fate::Unknown => msg!("ran at step %{step}", step = past.step),
    };
    let mut message = msg!(
        "Confirm: `%{command}` %{fate}, and %{doubt}.",
        command = one_line(&past.effect.command, 200),
        fate,
        doubt
    );
    if effect.command != past.effect.command {
        message = sentences([
            message,
            msg!("It would now run as `%{command}`.", command = one_line(&effect.command, 200)),
        ]);
    }
    Some(Reason::new(Cause::Confirm, message))
}

fn repeats<'a>(state: &'a State, call: &'a Call) -> impl Iterator<Item = Repeat<'a>> {
    call.side_effects.iter().filter_map(move |effect| {
        let (past, similarity) = state.history.side_effects.most_like(effect, state.branch.as_deref())?;
        let is_other_call = past.key != call.key;
        let commits_first = is_other_call && call.steps.iter().any(|step| step.is_git("commit"));
        // A push sends a commit, so after a new commit the same command has another effect.
        if effect.is_push() && (past.has_new_commit || commits_first) {
            return None;
        }
        let has_changed = !effect.is_push()
            && (past.has_new_work || commits_first || (is_other_call && !call.writes.is_empty()));
        let doubt = match past.fate {
            Fate::Running | Fate::Unknown => Some(msg!("may have taken effect")),
            Fate::Succeeded(_) if similarity == Similarity::Unsure => Some(msg!("this call may do the same")),
            Fate::Succeeded(_) if has_changed => {
                Some(msg!("the agent has changed files since, so a second run may or may not be wanted"))
            }
            Fate::Succeeded(_) if past.was_refused => Some(msg!("the agent insists on running it again")),
            Fate::Succeeded(_) => None,
        };
        Some(Repeat { effect, past, doubt })
    })
}
