//! The prompts for a plan's agents. A task's prompt has the goal, the task and its needs, but no other task.

use std::ffi::OsString;

use itertools::Itertools;
use regex::Captures;
use serde::{Deserialize, Serialize};

use super::state::TaskStatus;
use super::{PlanState, commit_message};
use crate::text::{clip, list_first, redact_and_clip};

const HANDOFF_BYTES: usize = 600;
const FILES_IN_HANDOFF: usize = 12;
/// Linux takes at most 128 KiB in one argument.
const DIFF_BYTES: usize = 48_000;

/// The values of the two placeholders in an agent's command.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Prompt {
    /// `{task}`.
    pub own: String,
    /// `{prompt}`.
    pub whole: String,
}

impl Prompt {
    pub fn plain(text: String) -> Self {
        Self { own: text.clone(), whole: text }
    }

    /// Replaces the placeholders in one pass, so that a placeholder inside a prompt stays as it is.
    pub fn fill(&self, command: &[String]) -> Vec<OsString> {
        let value =
            |found: &Captures| if &found[1] == "task" { self.own.clone() } else { self.whole.clone() };
        let fill = |word: &String| pattern!(r"\{(prompt|task)\}").replace_all(word, value).into_owned();
        command.iter().map(|word| fill(word).into()).collect()
    }
}

pub fn has_placeholder(command: &[String]) -> bool {
    command.iter().any(|word| word.contains("{prompt}") || word.contains("{task}"))
}

fn compose(goal: &str, own: &str, sections: impl IntoIterator<Item = Option<String>>) -> Prompt {
    let opening =
        [format!("Goal of the whole plan: {goal}"), format!("Your task, which is one part of it:\n{own}")];
    let whole = opening.into_iter().chain(sections.into_iter().flatten()).join("\n\n");
    Prompt { own: own.to_owned(), whole }
}

pub fn work(goal: &str, own: &str, needs: &[String], feedback: Option<&str>, state: &PlanState) -> Prompt {
    let handoffs = needs.iter().map(|need| handoff(need, state)).join("\n");
    let done = (!needs.is_empty()).then(|| format!("Done already, and in your working tree:\n{handoffs}"));
    let failed = feedback
        .map(|feedback| format!("Your last attempt is in the working tree. What went wrong:\n{feedback}"));
    compose(goal, own, [done, failed, Some(commit_message::REQUEST.to_owned())])
}

fn handoff(task: &str, state: &PlanState) -> String {
    let progress = state.of(task);
    let files = match &progress.status {
        TaskStatus::Merged { files, .. } if !files.is_empty() => {
            format!("Changed {}.", list_first(files, FILES_IN_HANDOFF))
        }
        _ => "Changed no file.".to_owned(),
    };
    let message = clip(commit_message::split(&progress.message).0, HANDOFF_BYTES).replace('\n', " ");
    format!("- {task}: {files} {message}").trim_end().to_owned()
}

pub fn review(goal: &str, own: &str, diff: &str, exchange: Option<(&str, &str)>) -> Prompt {
    let exchange = exchange.map(|(objection, answer)| {
        format!("You objected earlier:\n{objection}\n\nThe author answers:\n{answer}\n\n")
    });
    Prompt::plain(format!(
        "Review a change, and edit nothing. Its checks pass.\n\nGoal of the whole plan: {goal}\n\nThe task:\n{own}\n\n\
         The change, which is in the working tree:\n{}\n\n{}\
         Object only to what makes it wrong or incomplete for the task, and say where. \
         End with one line: `VERDICT: approve` or `VERDICT: reject`.",
        redact_and_clip(diff, DIFF_BYTES),
        exchange.unwrap_or_default(),
    ))
}

/// Whether a review approves. `None` if the review has no verdict.
pub fn verdict(review: &str) -> Option<bool> {
    let last = pattern!(r"(?im)^\W*verdict\W+(approve|reject)\w*\W*$").captures_iter(review).last()?;
    Some(last[1].eq_ignore_ascii_case("approve"))
}

pub fn answer(goal: &str, own: &str, objection: &str) -> Prompt {
    let request = format!(
        "Your work is in the working tree, and its checks pass. A reviewer objects:\n{objection}\n\n\
         Reviewers are often wrong. Fix what is right in this, and for the rest, say in your last message why it is not."
    );
    compose(goal, own, [Some(request)])
}

pub fn resolve(goal: &str, own: &str, files: &[String], others: &[String]) -> Prompt {
    Prompt::plain(format!(
        "Resolve the merge conflicts in these files: {}. Keep what both sides meant to do, remove every conflict marker, \
         and change nothing else. Do not commit or abort the merge.\n\nGoal of the whole plan: {goal}\n\n\
         One side, HEAD, did this:\n{own}\n\nThe other side did this:\n{}",
        list_first(files, 50),
        others.join("\n"),
    ))
}
