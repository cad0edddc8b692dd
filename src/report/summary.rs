//! The JSON summary. Scripts depend on it: add fields, and never rename or remove one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::clock::{now, rfc_3339};
use super::json::{SCHEMA, amounts, exported, write_json};
use super::quota::window_json;
use crate::facts::{Activity, Counter, Decided, Pause, Source, Triaged, Waste};
use crate::state::{Attempt, Hypothesis, State, Status, TaskSummary};
use crate::text::path_text;

/// What the run needs before it can continue.
pub(super) fn waiting_for(state: &State, status: Status) -> Option<&'static str> {
    match (status, state.activity) {
        (Status::Paused, _) if state.wait().is_some() => Some("reset"),
        (Status::Paused, _) => Some("decision"),
        (Status::Running, Activity::Idle) => Some("prompt"),
        (Status::Running, Activity::AskingPermission) => Some("permission"),
        _ => None,
    }
}

pub fn summary(state: &State, status: Status) -> Value {
    let counted = |counter: Counter, amount: u64| state.knows(counter).then_some(amount);
    let tokens = |amount: u64| counted(Counter::Tokens, amount);
    let fields = || state.checkpoint.iter().flatten();
    let ending = state.ending.as_ref();
    let timeline = &state.timeline;
    let wasted = |waste: Waste| (waste, timeline.waste.get(&waste).copied().unwrap_or(0));
    let durations = if state.knows(Counter::Time) { timeline.step_durations() } else { None };
    exported(json!({
        "schema": SCHEMA,
        "run": state.launch.run,
        "agent": state.launch.agent,
        "budget": state.budget.name,
        "state": status.key(),
        "waiting_for": waiting_for(state, status),
        "waiting_until": state.wait().filter(|_| status.is_live()).and_then(|wait| rfc_3339(wait.until)),
        "outcome": ending.map(|ending| ending.outcome),
        "exit_code": ending.map(|ending| ending.exit_code),
        "enforcement": state.enforcement,
        "root": path_text::escape(&state.root),
        "started_at": rfc_3339(state.started_at),
        "plan": state.launch.part_of.as_ref().and_then(|part| part.plan.as_ref()),
        "task": state.launch.part_of.as_ref().map(|part| &part.task),
        "worker": state.worker(),
        "used": amounts(|counter| counted(counter, state.used(counter))),
        "total": amounts(|counter| counted(counter, state.total(counter))),
        "limits": amounts(|counter| state.limits.get(counter)),
        "ceiling": amounts(|counter| state.ceiling.get(counter)),
        "tokens": { "input": tokens(state.spending.usage.input), "cached": tokens(state.spending.usage.cached), "output": tokens(state.spending.usage.output) },
        "cost_is_estimate": state.knows(Counter::Cost) && state.spending.is_cost_estimated,
        "quota": state.quota.statuses().map(|status| window_json(status, now())).collect::<Vec<_>>(),
        "effective_rate": timeline.effective_rate(),
        "actions": counted(Counter::ToolCalls, timeline.actions),
        "waste": state.knows(Counter::ToolCalls).then(|| BTreeMap::from(Waste::ALL.map(wasted))),
        "tool_success_rate": timeline.success_rate(),
        "step_seconds": durations.map(|(median, longest)| json!({ "median": Counter::Time.to_json(median), "max": Counter::Time.to_json(longest) })),
        "evidence": evidence(state),
        "ledger": state.ledger.hypotheses.iter().map(hypothesis).collect::<Vec<_>>(),
        "goal": state.task.goal,
        "tasks": state.tasks().map(task).collect::<Vec<_>>(),
        "prompts": state.prompts.iter().map(|prompt| json!({ "intent": prompt.intent, "tool_call": prompt.tool_calls })).collect::<Vec<_>>(),
        "complaints": state.ledger.complaints.iter().map(|it| json!({ "task": it.task, "step": it.step, "text": it.text })).collect::<Vec<_>>(),
        "issues": state.task.issues,
        "follow_ups": state.follow_ups().map(|(item, relevance)| Triaged { item: item.clone(), relevance }).collect::<Vec<_>>(),
        "files": state.run.files.iter().map(|(path, _)| path).collect::<Vec<_>>(),
        "warnings": state.warnings.iter().map(|warning| json!({ "kind": warning.kind, "message": warning.message.english() })).collect::<Vec<_>>(),
        "checkpoint": state.checkpoint.as_ref().map(|_| fields().map(|(name, field)| (name, field.text.english())).collect::<BTreeMap<_, _>>()),
        "claimed_fields": fields().filter(|(_, field)| field.source == Source::Agent).map(|(name, _)| name).collect::<Vec<_>>(),
        "pauses": state.pauses.iter().map(|(pause, decided)| self::pause(pause, decided.as_ref())).collect::<Vec<_>>(),
        "phase": state.knows(Counter::Steps).then_some(state.history.phase),
        "breaks": state.history.breaks.len(),
        "reruns": counted(Counter::Steps, state.history.reruns),
        "skipped_lines": state.skipped_lines,
        "left_running": ending.map_or(&[][..], |ending| &ending.left_running),
    }))
}

pub fn write_summary(state: &State, path: &Path) -> Result<()> {
    write_json(&summary(state, Status::of(state, true)), path)
}

fn task(task: TaskSummary) -> Value {
    json!({
        "number": task.number,
        "goal": task.goal,
        "steps": task.steps,
        "files": task.files,
        "passed": task.last_check.map(|check| check.has_passed),
        "reverted": task.reversal,
        "agent_said": task.closing_words,
    })
}

fn pause(pause: &Pause, decided: Option<&Decided>) -> Value {
    json!({
        "reasons": pause.cause_keys(),
        "messages": pause.reasons.iter().map(|reason| reason.message.english()).collect::<Vec<_>>(),
        "step": pause.step,
        "tool_call": pause.tool_call,
        "decision": decided.map(|decided| decided.decision),
        "automatic": decided.map(|decided| decided.automatic),
        "note": decided.map(|decided| &decided.text).filter(|text| !text.is_empty()),
    })
}

fn evidence(state: &State) -> Vec<Value> {
    let proof = &state.proof;
    let tree = state.tree.as_ref();
    let seen = proof.results.iter().map(|seen| {
        json!({ "source": "seen", "text": seen.check.label, "passed": seen.has_passed, "step": seen.step, "status": seen.support(tree) })
    });
    let claimed = proof.claim.iter().map(|claim| {
        json!({ "source": "agent", "text": claim, "passed": true, "step": null, "status": proof.support_for_claim(tree) })
    });
    seen.chain(claimed).collect()
}

fn hypothesis(hypothesis: &Hypothesis) -> Value {
    let attempt = |attempt: &Attempt| {
        json!({
            "step": attempt.step,
            "theory": attempt.theory,
            "files": attempt.edits.iter().map(|edit| &edit.path).collect::<BTreeSet<_>>(),
            "error": attempt.failure.headline,
            "investigation": attempt.is_investigation,
        })
    };
    json!({
        "number": hypothesis.number,
        "status": hypothesis.standing,
        "check": hypothesis.check.label,
        "tests": hypothesis.latest().failure.tests,
        "retries": hypothesis.retries,
        "attempts": hypothesis.attempts.iter().map(attempt).collect::<Vec<_>>(),
    })
}
