//! Reports on a plan as plain text, for a terminal or a CI log.

use std::collections::HashSet;

use itertools::Itertools;

use super::{gauges, id_width, rows, standing, tally};
use crate::config::plan::Plan;
use crate::facts::Counter;
use crate::plan::{Entry, Graph, Outline, PlanRecord, Stage, StoredPlan, TaskEvent, TaskStanding};
use crate::report::text::{gauges_in_brief, row};
use crate::state::before_handoff;
use crate::text::{excerpt, list_first, masked, one_line, plural};

const PATH_SHOWN: usize = 30;

/// The graph of a plan that has not run, with its critical path.
pub fn drawing(plan: &Plan) -> String {
    let tasks = Outline::all_in(plan);
    let graph = Graph::of(&tasks);
    let path = graph.critical_path();
    let critical: HashSet<usize> = path.iter().copied().collect();
    let width = tasks.iter().map(|task| task.id.len()).max().unwrap_or(0);
    let describe = |(&task, lanes): (&usize, String)| {
        let Outline { id, needs, optional, .. } = &tasks[task];
        let needs = if needs.is_empty() { String::new() } else { format!("after {}", list_first(needs, 6)) };
        let optional = if *optional { " (optional)" } else { "" };
        format!("{lanes}  {id:width$}  {needs}{optional}").trim_end().to_owned()
    };
    let lanes = graph.drawing(|task| if critical.contains(&task) { '◆' } else { '○' });
    let estimate: Option<u64> = path.iter().map(|&task| tasks[task].estimate).sum();
    format!(
        "{}\n\n{}\n\n◆ The critical path is {} of {}{}, and {} may run at once:\n  {}{}",
        excerpt(&plan.goal, 200),
        graph.order.iter().zip(lanes).map(describe).join("\n"),
        path.len(),
        plural(tasks.len() as u64, "task"),
        estimate.map(|time| format!(" ({})", Counter::Time.format(time))).unwrap_or_default(),
        plan.parallel,
        path.iter().take(PATH_SHOWN).map(|&task| &tasks[task].id).join(" -> "),
        if path.len() > PATH_SHOWN { " -> …" } else { "" },
    )
}

pub fn headline(plan: &StoredPlan) -> String {
    let rows = rows(plan);
    format!("{}: {}, {}", plan.dir.id, standing(plan, &rows).key(), tally(&rows))
}

/// The facts about a plan other than its tasks' rows, each with a label.
pub fn facts(plan: &StoredPlan) -> Vec<(&'static str, String)> {
    let state = &plan.state;
    let id = &plan.dir.id;
    let spent = gauges_in_brief(gauges(plan));
    let runs = plural(state.spent.len() as u64, "run");
    let mut facts = vec![
        ("Goal", state.goal.clone()),
        ("Branch", format!("{} in {}", state.start.branch, state.start.root.display())),
    ];
    facts.extend(state.ending.iter().map(|ending| ("Ended", ending.message.clone())));
    if !spent.is_empty() {
        facts.push(("Spent", format!("{runs}: {spent}")));
    }
    for row in rows(plan) {
        if let Some(text) = row.problem() {
            let label = match row.standing {
                _ if row.needs_a_person() => "Needs you",
                TaskStanding::Skipped => "Skipped",
                _ => "Failed",
            };
            let commands = row.answer_commands(id);
            facts.push((label, format!("{}: {} ({commands})", row.outline.id, excerpt(text, 700))));
        }
    }
    for (task, progress) in &state.progress {
        let worktree = plan.dir.worktree(task);
        if !plan.is_live && worktree.exists() {
            facts.push(("Kept", format!("{}, in {}", plan.dir.branch(task), worktree.display())));
        }
        for branch in &progress.kept_branches {
            facts.push(("Kept", format!("{branch}, with work that was set aside")));
        }
    }
    facts.push(if plan.is_live {
        ("Next", format!("supervise open {id}"))
    } else if state.is_complete() && state.ending.is_some() {
        ("Next", format!("git merge {}", state.start.branch))
    } else {
        ("To go on", format!("supervise plan resume {id}"))
    });
    facts
}

/// The whole output of `supervise plan show`.
pub fn details(plan: &StoredPlan) -> String {
    let rows = rows(plan);
    let width = id_width(&rows);
    let tasks = rows.iter().map(|row| {
        let run = row.progress.runs.last().map_or("", |(run, _)| run);
        let doing = one_line(&row.doing, 60);
        format!("  {}  {:width$}  {:9}  {run:4}  {doing}", row.lanes, row.outline.id, row.label)
    });
    let facts = facts(plan).into_iter().map(|(label, text)| row(label, &text));
    masked(&[headline(plan)].into_iter().chain(tasks).chain([String::new()]).chain(facts).join("\n"))
}

/// What a plan in the foreground says about an entry, if anything.
pub fn announcement(entry: &Entry) -> Option<String> {
    let PlanRecord::Task { task, event } = &entry.record else { return None };
    let message = match event {
        TaskEvent::RunStarted { run } => format!("started run {run}"),
        TaskEvent::Entered { stage: Stage::Review } => "in review".to_owned(),
        TaskEvent::AttemptFailed { feedback } => format!("an attempt failed. {}", before_handoff(feedback)),
        TaskEvent::SetAside { branch } => format!("work that is set aside stays on {branch}"),
        TaskEvent::FellBack => "trying its fallback prompt".to_owned(),
        TaskEvent::Objected { objection } => format!("the reviewer objects: {objection}"),
        TaskEvent::Conflicted(conflict) => format!("conflict in {}", list_first(&conflict.files, 4)),
        TaskEvent::Asked { question } => format!("needs you. {question}"),
        TaskEvent::Merged { files, .. } => format!("merged, with {}", plural(files.len() as u64, "file")),
        TaskEvent::Failed { reason } => format!("failed. {reason}"),
        _ => return None,
    };
    Some(format!("supervise: {task}: {}", excerpt(&message, 200)))
}
