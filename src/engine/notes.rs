//! What we say to the agent.

use std::collections::BTreeMap;

use super::words::{count_of, one_line, some_of};
use super::{Answer, State};
use crate::journal::{Call, FieldName, Pause, Reason};

/// Starts all that we say, so that a note which comes back as a prompt is known for ours.
const SIGNATURE: &str = "[supervise]";
const FAILURES_IN_NOTE: usize = 5;

/// Text on its way to one thread.
#[derive(Debug, Clone)]
pub struct Note {
    pub text: String,
    /// No call may run until the model has read it.
    pub refuses_calls: bool,
    /// It went out with a refusal, so the next model request holds it.
    pub is_handed_over: bool,
}

impl Note {
    pub fn informing(text: String) -> Self {
        Self { text, refuses_calls: false, is_handed_over: false }
    }

    pub fn refusing(text: String) -> Self {
        Self { refuses_calls: true, ..Self::informing(text) }
    }

    pub fn is_pending(&self) -> bool {
        !self.is_handed_over
    }
}

pub fn is_ours(prompt: &str) -> bool {
    prompt.contains(SIGNATURE)
}

pub fn account_request(reasons: &[Reason]) -> String {
    format!(
        "{SIGNATURE} This run has reached a checkpoint in its budget. {}\n\
         No tool call will run until the user has decided how to go on. Make none. \
         Reply with these four lines, a sentence or two each, and end your turn:\n\
         Progress: what is done, and how you know\n\
         Remaining: what is still open\n\
         Next: the one thing that you would do next\n\
         Hypothesis: what that step would test, or \"none\"",
        why(reasons)
    )
}

pub fn go_on(was_asked: bool, refused: Option<&Call>, edits: &BTreeMap<FieldName, String>) -> String {
    let mut lines = vec![if was_asked {
        format!("{SIGNATURE} The checkpoint is over and tool calls run again. Go on with the task.")
    } else {
        format!("{SIGNATURE} The user reviewed this run at a checkpoint. Go on with the task.")
    }];
    if let Some(call) = refused {
        lines.push(format!("Repeat the call that was refused: {}", one_line(&call.description(), 200)));
    }
    lines.extend(corrections(edits));
    lines.join("\n")
}

pub fn replan(state: &State, pause: &Pause, answer: &Answer) -> String {
    let mut lines = vec![format!("{SIGNATURE} This run was paused. {}", why(&pause.reasons))];
    lines.push(match answer.text.trim() {
        "" => "Make a new plan before you go on, and do not repeat what has failed.".to_owned(),
        note => format!("The user wants a new plan: {note}"),
    });
    lines.extend(state.task.goal.iter().map(|goal| format!("Goal: {}", one_line(goal, 1_000))));
    for hypothesis in state.ledger.open().rev().take(FAILURES_IN_NOTE) {
        let headline = &hypothesis.latest().failure.headline;
        let times = count_of(hypothesis.retries + 1, "time");
        lines.push(format!("Already failed {times}: {}: {headline}", hypothesis.subject()));
        lines.extend(
            hypothesis.statement().map(|theory| format!("  Your theory was: {}", one_line(theory, 300))),
        );
        let mut tried: Vec<&str> = hypothesis
            .attempts
            .iter()
            .flat_map(|attempt| &attempt.edits)
            .map(|edit| edit.path.as_str())
            .collect();
        tried.sort_unstable();
        tried.dedup();
        if !tried.is_empty() {
            lines.push(format!("  Edits that did not help were made in: {}", some_of(tried, 6)));
        }
    }
    lines.extend(corrections(&answer.edits));
    lines.push(
        "Any call that came back with this message did not run. From your next response on, calls run again."
            .to_owned(),
    );
    lines.join("\n")
}

pub fn taken_over() -> String {
    format!("{SIGNATURE} The user has taken over. Make no more tool calls, and end your turn.")
}

fn why(reasons: &[Reason]) -> String {
    reasons.iter().map(|reason| reason.message.as_str()).collect::<Vec<_>>().join(" ")
}

fn corrections(edits: &BTreeMap<FieldName, String>) -> impl Iterator<Item = String> {
    edits.iter().map(|(name, text)| format!("The user corrected the checkpoint. {}: {text}", name.label()))
}
