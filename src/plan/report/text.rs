//! Reports on a plan as plain text, for a terminal or a CI log.

use std::collections::HashSet;

use itertools::Itertools;

use super::{gauges, id_width, rows, standing, tally};
use crate::config::plan::Plan;
use crate::facts::Counter;
use crate::plan::{
    Entry, Graph, Outline, PlanRecord, Stage, StoredPlan, TaskEvent, TaskStanding, uncollected_runs,
};
use crate::report::text::{gauges_in_brief, row};
use crate::state::before_handoff;
use crate::text::{excerpt, list_first, masked, one_line, pad};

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
        let needs = if needs.is_empty() {
            String::new()
        } else {
            tr!("after %{needs}", needs = list_first(needs, 6))
        };
        let optional = if *optional { tr!(" (optional)") } else { "" };
        format!("{lanes}  {id:width$}  {needs}{optional}").trim_end().to_owned()
    };
    let lanes = graph.drawing(|task| if critical.contains(&task) { '◆' } else { '○' });
    let estimate: Option<u64> = path.iter().map(|&task| tasks[task].estimate).sum();
    tr!(
        "%{goal}\n\n%{zip}\n\n◆ The critical path is %{path} of %{tasks}%{estimate}, and %{parallel} may run at once:\n  %{take}%{path_shown}",
        goal = excerpt(&plan.goal, 200),
        zip = graph.order.iter().zip(lanes).map(describe).join("\n"),
        path = path.len(),
        tasks = plural!(tasks.len(), "task"),
        estimate = estimate.map(|time| format!(" ({})", Counter::Time.format(time))).unwrap_or_default(),
        parallel = plan.parallel,
        take = path.iter().take(PATH_SHOWN).map(|&task| &tasks[task].id).join(" -> "),
        path_shown = if path.len() > PATH_SHOWN { " -> …" } else { "" }
    )
}

pub fn headline(plan: &StoredPlan) -> String {
    let rows = rows(plan);
    format!("{}: {}, {}", plan.dir.id, standing(plan, &rows).key(), tally(plan))
}

/// The facts about a plan other than its tasks' rows, each with a label.
pub fn facts(plan: &StoredPlan) -> Vec<(&'static str, String)> {
    let state = &plan.state;
    let id = &plan.dir.id;
    let spent = gauges_in_brief(gauges(plan));
    let runs = plural!(state.spent.run_count(), "run");
    let mut facts = vec![
        (tr!("Goal"), state.goal.clone()),
        (
            tr!("Branch"),
            tr!("%{branch} in %{root}", branch = state.start.branch, root = state.start.root.display()),
        ),
    ];
    facts.extend(state.ending.iter().map(|ending| (tr!("Ended"), ending.message.clone())));
    if !spent.is_empty() {
        facts.push((tr!("Spent"), format!("{runs}: {spent}")));
    }
    for row in rows(plan) {
        if let Some(text) = row.problem() {
            let label = match row.standing {
                _ if row.needs_a_person() => tr!("Needs you"),
                TaskStanding::Skipped => tr!("Skipped"),
                _ => tr!("Failed"),
            };
            let commands = row.answer_commands(id);
            facts.push((label, format!("{}: {} ({commands})", row.outline.id, excerpt(text, 700))));
        }
    }
    for (task, progress) in &state.progress {
        let worktree = plan.dir.worktree(task);
        if !plan.is_live && worktree.exists() {
            facts.push((
                tr!("Kept"),
                tr!(
                    "%{branch}, in %{worktree}",
                    branch = plan.dir.branch(task),
                    worktree = worktree.display()
                ),
            ));
        }
        for branch in &progress.kept_branches {
            facts.push((tr!("Kept"), tr!("%{branch}, with work that was set aside", branch)));
        }
        for checkout in &progress.left_on_workers {
            facts.push((tr!("Kept"), tr!("%{checkout}, with files that git ignores", checkout)));
        }
    }
    let workers = state.progress.values().flat_map(|progress| progress.workers.values()).counts();
    if !workers.is_empty() {
        let runs_on = |(worker, runs): (&String, usize)| format!("{worker} ({})", plural!(runs, "run"));
        facts.push((tr!("Workers"), workers.into_iter().sorted().map(runs_on).join(", ")));
    }
    for (task, run, placement) in
        uncollected_runs(&plan.dir, state).into_iter().filter(|(_, run, _)| !run.is_alive())
    {
        let text = tr!(
            "%{task}: run %{run} may still be at work on %{worker}, and its work has not come back. A resume tries to reach it.",
            task,
            run = run.id,
            worker = placement.route.worker()
        );
        facts.push((tr!("Cut off"), text));
    }
    facts.push(if plan.is_live {
        (tr!("Next"), format!("supervise open {id}"))
    } else if state.is_complete() && state.ending.is_some() {
        (tr!("Next"), format!("git merge {}", state.start.branch))
    } else {
        (tr!("To go on"), format!("supervise plan resume {id}"))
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
        format!("  {}  {:width$}  {}  {run:4}  {doing}", row.lanes, row.outline.id, pad(row.label, 9))
    });
    let facts = facts(plan).into_iter().map(|(label, text)| row(label, &text));
    masked(&[headline(plan)].into_iter().chain(tasks).chain([String::new()]).chain(facts).join("\n"))
}

/// What a plan in the foreground says about an entry, if anything.
pub fn announcement(entry: &Entry) -> Option<String> {
    let PlanRecord::Task { task, event } = &entry.record else { return None };
    let message = match event {
        TaskEvent::RunStarted { run } => tr!("started run %{run}", run),
        TaskEvent::Placed { worker } => tr!("its agent works on %{worker}", worker),
        TaskEvent::Reported { news } => news.clone(),
        TaskEvent::Entered { stage: Stage::Review } => tr!("in review").to_owned(),
        TaskEvent::AttemptFailed { feedback } => {
            tr!("an attempt failed. %{feedback}", feedback = before_handoff(feedback))
        }
        TaskEvent::SetAside { branch } => tr!("work that is set aside stays on %{branch}", branch),
        TaskEvent::FellBack => tr!("trying its fallback prompt").to_owned(),
        TaskEvent::Objected { objection } => tr!("the reviewer objects: %{objection}", objection),
        TaskEvent::Conflicted(conflict) => {
            tr!("conflict in %{files}", files = list_first(&conflict.files, 4))
        }
        TaskEvent::Asked { question } | TaskEvent::Overdue { question } => {
            tr!("needs you. %{question}", question)
        }
        TaskEvent::Merged { files, .. } => tr!("merged, with %{files}", files = plural!(files.len(), "file")),
        TaskEvent::Failed { reason } => tr!("failed. %{reason}", reason),
        _ => return None,
    };
    Some(tr!("supervise: %{task}: %{message}", task, message = excerpt(&message, 200)))
}
