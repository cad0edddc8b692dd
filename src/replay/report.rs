//! A replayed log, as JSON and as a timeline.

use std::path::Path;

use serde_json::{Value, json};

use super::Replayed;
use crate::facts::Counter;
use crate::report::clock::rfc_3339;
use crate::report::json::exported;
use crate::report::text::{findings_in_brief, row, warnings};
use crate::state::{Status, TimelineItem};
use crate::text::{masked, one_line, pad, path_text};

const TITLE_WIDTH: usize = 70;

pub fn summary(log: &Path, replayed: &Replayed) -> Value {
    let mut summary = crate::report::summary(&replayed.state, Status::Ended);
    // A log says nothing of these.
    for field in ["run", "outcome", "exit_code", "enforcement"] {
        summary[field] = Value::Null;
    }
    let pauses = summary["pauses"].as_array_mut().into_iter().flatten();
    for (pause, calls) in pauses.zip(&replayed.calls_before_pauses) {
        pause["tool_call"] = json!(calls);
        pause["decision"] = Value::Null;
        pause["automatic"] = Value::Null;
    }
    if !replayed.counts(Counter::Time) {
        summary["used"]["time"] = Value::Null;
        summary["total"]["time"] = Value::Null;
        summary["step_seconds"] = Value::Null;
    }
    let root = replayed.log.root.clone().unwrap_or_default();
    summary["agent"] = exported(json!(replayed.log.agent));
    summary["root"] = exported(json!(path_text::escape(&root)));
    summary["started_at"] = json!(rfc_3339(replayed.started_at.unwrap_or(0)));
    summary["log"] = json!(log.to_string_lossy());
    summary["log_format"] = json!(replayed.log.format);
    summary["cut_off"] = json!(replayed.log.is_cut_off);
    if replayed.log.is_cut_off
        && let Some(warnings) = summary["warnings"].as_array_mut()
    {
        warnings.push(
            json!({ "kind": "cut_off", "message": msg!("The log is cut off, so this is only what it has.").english() }),
        );
    }
    summary
}

pub fn timeline(log: &Path, replayed: &Replayed) -> String {
    let state = &replayed.state;
    let mut lines = vec![format!("{} ({}, {})", log.display(), replayed.log.agent, replayed.log.format)];
    if state.timeline.is_partial() {
        lines.push(tr!("     … earlier calls are not shown").to_owned());
    }
    for item in &state.timeline.items {
        match item {
            TimelineItem::Call(made) => {
                let line = format!(
                    "{:>4} {}{} {}",
                    made.step,
                    pad(made.call.verb(), 6),
                    pad(one_line(&made.call.title(), TITLE_WIDTH), TITLE_WIDTH),
                    made.outcome()
                );
                lines.push(line.trim_end().to_owned());
            }
            TimelineItem::Decided(number, _) => {
                let pauses = state.pauses.iter().filter(|(pause, _)| pause.number == *number);
                lines.extend(
                    pauses
                        .flat_map(|(pause, _)| &pause.reasons)
                        .map(|reason| tr!("  ==> would pause. %{message}", message = reason.message)),
                );
            }
            TimelineItem::Prompt(text) => {
                lines.push(format!("     ── {} ──", tr!("you: %{text}", text = one_line(text, 80))));
            }
            TimelineItem::Mark(text) => lines.push(format!("     -- {text}")),
            TimelineItem::Refused(_) => {}
        }
    }
    let verdict = match replayed.calls_before_pauses.first() {
        Some(calls) => tr!(
            "would have paused it %{times}, first after call %{calls}",
            times = plural!(state.pauses.len(), "time"),
            calls
        ),
        None => tr!("would have left it alone").to_owned(),
    };
    let counters = Counter::ALL.into_iter().filter(|counter| replayed.counts(*counter));
    let totals: Vec<String> = counters
        .map(|counter| format!("{} {}", counter.label(), counter.format(state.total(counter))))
        .collect();
    lines.extend([
        row(tr!("Budget"), &format!("{} {verdict}", state.budget.name)),
        row(tr!("Used"), &totals.join(", ")),
    ]);
    let findings = findings_in_brief(state).into_iter().chain(warnings(state));
    let findings = findings.filter(|(label, _)| *label != tr!("Step time") || replayed.counts(Counter::Time));
    lines.extend(findings.map(|(label, text)| row(label, &text)));
    masked(&format!("{}\n", lines.join("\n")))
}
