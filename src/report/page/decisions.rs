//! Every decision of a run, with its reason: pauses and their answers, corrections, rollbacks and resumes.

use itertools::Itertools;

use super::markup::{card, local_time};
use crate::facts::{Conversation, Correction, Decided, Entry, Limits, Record};
use crate::report::changed_limits;
use crate::state::State;

/// `before` is the run as it was before `entry`.
pub fn html(entry: &Entry, before: &State) -> Option<String> {
    let (title, mut rows) = match &entry.record {
        Record::Paused(pause) => {
            let why = pause.reasons.iter().map(|reason| ("Why", reason.message.clone()));
            let rows = why.chain([("Held", pause.held.clone())]).collect();
            (format!("Pause {} at step {}", pause.number, pause.step), rows)
        }
        Record::Decided(decided) => {
            (format!("Pause {} {}", decided.pause, decided.describe()), answer(decided, before))
        }
        Record::WaitStarted(wait) => {
            let who = if wait.automatic { "the unattended policy" } else { "a person" };
            (format!("A wait for the reset, chosen by {who}"), vec![("Until", local_time(wait.until))])
        }
        Record::WaitCancelled => ("The wait was ended by a person".to_owned(), Vec::new()),
        Record::Corrected { hypothesis, correction } => {
            let verdict = match correction {
                Correction::NotARetry => "its last try was no retry",
                Correction::RuledOut => "ruled out",
                Correction::Solved => "solved",
                Correction::Open => "open",
            };
            (format!("H{hypothesis} corrected by a person"), vec![("Verdict", verdict.to_owned())])
        }
        Record::HandedBack => {
            ("Handed back to the agent".to_owned(), vec![("Why", "done_when did not hold.".to_owned())])
        }
        Record::RollbackStarted(rollback) => (
            format!("Rolled back to {}", rollback.target),
            vec![("Files", rollback.files().count().to_string())],
        ),
        Record::AgentBroke { message } => ("The agent broke off".to_owned(), vec![("Why", message.clone())]),
        Record::RepeatRefused { command } => {
            ("A repeat was refused".to_owned(), vec![("Why", format!("`{command}` had already succeeded."))])
        }
        Record::Resumed(resumption) => {
            ("Resumed".to_owned(), resumption.findings.iter().map(|found| ("Found", found.clone())).collect())
        }
        Record::AgentRestarted(restart) => {
            let conversation = match restart.conversation {
                Conversation::Existing => "its own",
                Conversation::New => "a new one, from the handoff",
            };
            (format!("Started {} again", restart.agent), vec![("Conversation", conversation.to_owned())])
        }
        Record::RunEnded(ending) => {
            (format!("Ended: {}", ending.outcome.label()), vec![("Why", ending.message.clone())])
        }
        _ => return None,
    };
    rows.push(("When", local_time(entry.at)));
    Some(card(&title, rows))
}

fn answer(decided: &Decided, before: &State) -> Vec<(&'static str, String)> {
    let reason = match decided.text.as_str() {
        "" if decided.automatic => "Nobody answered, so the budget's [unattended] settings applied.",
        "" => "None was given.",
        given => given,
    };
    let mut rows = vec![
        ("Reason", reason.to_owned()),
        ("Limits", changes(&before.limits, &decided.limits)),
        ("Ceiling", changes(&before.ceiling, &decided.ceiling)),
    ];
    rows.extend(decided.edits.iter().map(|(name, text)| (name.label(), text.clone())));
    let sorted = decided.triaged.iter();
    rows.extend(
        sorted.map(|triaged| ("Sorted", format!("{} ({})", triaged.item.text(), triaged.relevance.label()))),
    );
    rows.retain(|(_, text)| !text.is_empty());
    rows
}

fn changes(old: &Limits, new: &Limits) -> String {
    changed_limits(old, new)
        .map(|(counter, old, new)| format!("{} {old} → {new}", counter.label()))
        .join(", ")
}
