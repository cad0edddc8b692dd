//! A replayed log, as JSON and as a timeline.

use std::path::Path;

use serde_json::{Value, json};

use super::Replayed;
use crate::report::text::{findings, row, totals};
use crate::state::{Status, TimelineItem};
use crate::text::{masked, one_line, plural};

const TITLE_WIDTH: usize = 70;

pub fn summary(log: &Path, replayed: &Replayed) -> Value {
    let mut summary = crate::report::summary(&replayed.state, Status::Ended);
    // A log says nothing of these.
    for field in ["run", "outcome", "exit_code", "enforcement"] {
        summary[field] = Value::Null;
    }
    for pause in summary["pauses"].as_array_mut().into_iter().flatten() {
        (pause["decision"], pause["automatic"]) = (Value::Null, Value::Null);
    }
    summary["log"] = json!(log.to_string_lossy());
    summary["log_format"] = json!(replayed.format);
    summary["cut_off"] = json!(replayed.is_cut_off);
    if let Some(warnings) = summary["warnings"].as_array_mut().filter(|_| replayed.is_cut_off) {
        warnings.push(
            json!({ "kind": "cut_off", "message": "The log is cut off, so this is only what it has." }),
        );
    }
    summary
}

pub fn account(log: &Path, replayed: &Replayed) -> String {
    let state = &replayed.state;
    let mut lines = vec![format!("{} ({}, {})", log.display(), state.launch.agent, replayed.format)];
    if state.timeline.is_partial() {
        lines.push("     … earlier calls are not shown".to_owned());
    }
    for moment in &state.timeline.moments {
        match moment {
            TimelineItem::Call(made) => {
                let line = format!(
                    "{:>4} {:6}{:TITLE_WIDTH$} {}",
                    made.step,
                    made.call.verb(),
                    one_line(&made.call.title(), TITLE_WIDTH),
                    made.outcome()
                );
                lines.push(line.trim_end().to_owned());
            }
            TimelineItem::Decided(number, _) => {
                let pauses = state.pauses.iter().filter(|(pause, _)| pause.number == *number);
                lines.extend(
                    pauses
                        .flat_map(|(pause, _)| &pause.reasons)
                        .map(|reason| format!("  ==> would pause. {}", reason.message)),
                );
            }
            TimelineItem::Mark(text) => lines.push(format!("     -- {text}")),
            TimelineItem::Refused(_) => {}
        }
    }
    let verdict = match state.pauses.first() {
        Some((first, _)) => format!(
            "would have paused it {}, first after call {}",
            plural(state.pauses.len() as u64, "time"),
            first.tool_call
        ),
        None => "would have left it alone".to_owned(),
    };
    lines.extend([row("Budget", &format!("{} {verdict}", state.budget.name)), totals(state)]);
    lines.extend(findings(state));
    masked(&format!("{}\n", lines.join("\n")))
}
