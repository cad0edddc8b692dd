//! A plan's JSON summary. Scripts depend on it: add fields, and never rename or remove one.

use serde_json::{Value, json};

use super::{TaskRow, is_cost_estimated, rows, standing};
use crate::plan::{StoredPlan, TaskStanding, TaskStatus};
use crate::report::RunStanding;
use crate::report::clock::rfc_3339;
use crate::report::json::{SCHEMA, amounts, exported};
use crate::text::{Language, path_text};

pub fn summary(plan: &StoredPlan) -> Value {
    Language::English.write(|| fields(plan))
}

fn fields(plan: &StoredPlan) -> Value {
    let state = &plan.state;
    let ending = plan.state.ending.as_ref();
    let rows = rows(plan);
    let task = |row: &TaskRow| {
        let outline = row.outline;
        let progress = row.progress;
        let (commit, files, reason) = match (&progress.status, row.standing) {
            (TaskStatus::Merged { commit, files }, _) => (Some(commit), &files[..], None),
            (TaskStatus::Asking(reason) | TaskStatus::Failed(reason), _) => (None, &[][..], Some(reason)),
            (_, TaskStanding::Blocked(_) | TaskStanding::Skipped) => (None, &[][..], Some(&row.doing)),
            _ => (None, &[][..], None),
        };
        let worktree = Some(plan.dir.worktree(&outline.id)).filter(|folder| folder.exists());
        json!({
            "id": outline.id,
            "state": row.standing.key(),
            "stage": matches!(row.standing, TaskStanding::Active(_) | TaskStanding::Asking).then_some(progress.stage),
            "needs": outline.needs,
            "optional": outline.optional,
            "reason": reason,
            "failed_attempts": progress.failed_attempts,
            "on_fallback": progress.is_on_fallback,
            "runs": progress.runs.iter().map(|(run, stage)| json!({ "run": run, "stage": stage, "worker": progress.workers.get(run) })).collect::<Vec<_>>(),
            "commit": commit,
            "files": files,
            "branch": worktree.as_ref().map(|_| plan.dir.branch(&outline.id)),
            "worktree": worktree.map(|folder| path_text::escape(&folder)),
        })
    };
    let waiting_for = match standing(plan, &rows) {
        RunStanding::Paused => Some("decision"),
        RunStanding::Waiting => Some("reset"),
        _ => None,
    };
    exported(json!({
        "schema": SCHEMA,
        "plan": plan.dir.id,
        "goal": state.goal,
        "file": state.file,
        "root": path_text::escape(&state.start.root),
        "branch": state.start.branch,
        "started_at": rfc_3339(state.started_at),
        "state": if ending.is_some() { "ended" } else if plan.is_live { "running" } else { "lost" },
        "waiting_for": waiting_for,
        "outcome": ending.map(|ending| ending.outcome),
        "exit_code": ending.map(|ending| ending.exit_code),
        "total": amounts(|counter| state.total(counter)),
        "ceiling": amounts(|counter| state.ceiling.get(counter)),
        "cost_is_estimate": is_cost_estimated(plan),
        "tasks": rows.iter().map(task).collect::<Vec<_>>(),
    }))
}
