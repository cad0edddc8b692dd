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
            let why = pause.reasons.iter().map(|reason| (tr!("Why"), reason.message.to_string()));
            let rows = why.chain([(tr!("Held"), pause.held.to_string())]).collect();
            (tr!("Pause %{number} at step %{step}", number = pause.number, step = pause.step), rows)
        }
        Record::Decided(decided) => (
            tr!("Pause %{pause} %{decided}", pause = decided.pause, decided = decided.describe()),
            answer(decided, before),
        ),
        Record::WaitStarted(wait) => {
            let who = if wait.automatic { tr!("the unattended policy") } else { tr!("a person") };
            (tr!("A wait for the reset, chosen by %{who}", who), vec![(tr!("Until"), local_time(wait.until))])
        }
        Record::WaitCancelled => (tr!("The wait was ended by a person").to_owned(), Vec::new()),
        Record::Corrected { hypothesis, correction } => {
            let verdict = match correction {
                Correction::NotARetry => tr!("its last try was no retry"),
                Correction::RuledOut => tr!("ruled out"),
                Correction::Solved => tr!("solved"),
                Correction::Open => tr!("open"),
            };
            (
                tr!("H%{hypothesis} corrected by a person", hypothesis),
                vec![(tr!("Verdict"), verdict.to_owned())],
            )
        }
        Record::HandedBack => (
            tr!("Sent back to the agent").to_owned(),
            vec![(tr!("Why"), tr!("done_when failed.").to_owned())],
        ),
        Record::RollbackStarted(rollback) => (
            tr!("Rolled back to %{target}", target = rollback.target),
            vec![(tr!("Files"), rollback.files().count().to_string())],
        ),
        Record::AgentBroke { message } => {
            (tr!("The agent was interrupted").to_owned(), vec![(tr!("Why"), message.to_string())])
        }
        Record::RepeatRefused { command } => (
            tr!("A repeat was refused").to_owned(),
            vec![(tr!("Why"), tr!("`%{command}` had already succeeded.", command))],
        ),
        Record::Resumed(resumption) => (
            tr!("Resumed").to_owned(),
            resumption.findings.iter().map(|found| (tr!("Found"), found.to_string())).collect(),
        ),
        Record::AgentRestarted(restart) => {
            let conversation = match restart.conversation {
                Conversation::Existing => tr!("its own"),
                Conversation::New => tr!("a new one, from the handoff"),
            };
            (
                tr!("Started %{agent} again", agent = restart.agent),
                vec![(tr!("Conversation"), conversation.to_owned())],
            )
        }
        Record::RunEnded(ending) => (
            tr!("Ended: %{outcome}", outcome = ending.outcome.label()),
            vec![(tr!("Why"), ending.message.to_string())],
        ),
        _ => return None,
    };
    rows.push((tr!("When"), local_time(entry.at)));
    Some(card(&title, rows))
}

fn answer(decided: &Decided, before: &State) -> Vec<(&'static str, String)> {
    let reason = match decided.text.as_str() {
        "" if decided.automatic => tr!("Nobody answered, so the budget's [unattended] settings applied."),
        "" => tr!("None was given."),
        given => given,
    };
    let mut rows = vec![
        (tr!("Reason"), reason.to_owned()),
        (tr!("Limits"), changes(&before.limits, &decided.limits)),
        (tr!("Ceiling"), changes(&before.ceiling, &decided.ceiling)),
    ];
    rows.extend(decided.edits.iter().map(|(name, text)| (name.label(), text.clone())));
    let sorted = decided.triaged.iter();
    rows.extend(
        sorted.map(|triaged| {
            (tr!("Sorted"), format!("{} ({})", triaged.item.text(), triaged.relevance.label()))
        }),
    );
    rows.retain(|(_, text)| !text.is_empty());
    rows
}

fn changes(old: &Limits, new: &Limits) -> String {
    changed_limits(old, new)
        .map(|(counter, old, new)| format!("{} {old} → {new}", counter.label()))
        .join(", ")
}
