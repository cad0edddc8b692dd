//! The JSON summary. Scripts depend on it: add fields, and never rename or remove one.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::Status;
use crate::config::Counter;
use crate::engine::State;
use crate::journal::{Activity, Decided, Pause, Source};

const SCHEMA: u32 = 1;

pub fn summary(state: &State, status: Status) -> Value {
    let counted = |counter: Counter, amount: u64| state.counted.contains(&counter).then_some(amount);
    let waiting_for = match (status, state.activity) {
        (Status::Paused, _) => Some("decision"),
        (Status::Running, Activity::Idle) => Some("prompt"),
        (Status::Running, Activity::AskingPermission) => Some("permission"),
        _ => None,
    };
    let tokens = |amount: u64| counted(Counter::Tokens, amount);
    let fields = || state.checkpoint.iter().flatten();
    let ending = state.ending.as_ref();
    json!({
        "schema": SCHEMA,
        "run": state.launch.run,
        "agent": state.launch.agent,
        "budget": state.budget.name,
        "state": status.key(),
        "waiting_for": waiting_for,
        "outcome": ending.map(|ending| ending.outcome),
        "exit_code": ending.map(|ending| ending.exit_code),
        "enforcement": state.enforcement,
        "root": state.root,
        "started_at": jiff::Timestamp::from_millisecond(state.started_at as i64).ok().map(|at| at.to_string()),
        "used": amounts(|counter| counted(counter, state.used(counter))),
        "total": amounts(|counter| counted(counter, state.total(counter))),
        "limits": amounts(|counter| state.limits.get(counter)),
        "ceiling": amounts(|counter| state.ceiling.get(counter)),
        "tokens": { "input": tokens(state.usage.input), "cached": tokens(state.usage.cached), "output": tokens(state.usage.output) },
        "effective_rate": null,
        "files": state.run.files.iter().map(|(path, _)| path).collect::<Vec<_>>(),
        "warnings": state.warnings.iter().map(|warning| json!({ "kind": warning.kind, "message": warning.message })).collect::<Vec<_>>(),
        "checkpoint": state.checkpoint.as_ref().map(|_| fields().map(|(name, field)| (name, &field.text)).collect::<std::collections::BTreeMap<_, _>>()),
        "claimed_fields": fields().filter(|(_, field)| field.source == Source::Agent).map(|(name, _)| name).collect::<Vec<_>>(),
        "pauses": state.pauses.iter().map(|(pause, decided)| self::pause(pause, decided.as_ref())).collect::<Vec<_>>(),
        "skipped_lines": state.skipped_lines,
        "left_running": ending.map_or(&[][..], |ending| &ending.left_running),
    })
}

pub fn write_summary(state: &State, path: &Path) -> Result<()> {
    let summary = summary(state, Status::of(state, true));
    fs::write(path, format!("{summary:#}\n"))
        .with_context(|| format!("cannot write the summary to {}", path.display()))
}

fn amounts(amount: impl Fn(Counter) -> Option<u64>) -> Map<String, Value> {
    let entry = |counter: Counter| {
        (counter.key().to_owned(), amount(counter).map_or(Value::Null, |amount| counter.to_json(amount)))
    };
    Counter::ALL.into_iter().map(entry).collect()
}

fn pause(pause: &Pause, decided: Option<&Decided>) -> Value {
    let mut reasons: Vec<&str> = pause.reasons.iter().map(|reason| reason.cause.key()).collect();
    reasons.dedup();
    json!({
        "reasons": reasons,
        "messages": pause.reasons.iter().map(|reason| &reason.message).collect::<Vec<_>>(),
        "step": pause.step,
        "tool_call": pause.tool_call,
        "decision": decided.map(|decided| decided.decision),
        "automatic": decided.map(|decided| decided.automatic),
        "note": decided.map(|decided| &decided.text).filter(|text| !text.is_empty()),
    })
}
