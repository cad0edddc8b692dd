//! Plans in words, for a terminal or a CI log.

use std::collections::HashSet;

use super::{gauges, rows, standing, tally};
use crate::config::plan::Plan;
use crate::facts::Counter;
use crate::plan::{Entry, Event, Graph, Outline, Record, Stage, StoredPlan};
use crate::report::text::row;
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
        format!("{lanes}  {id:width$}  {needs}{}", if *optional { " (optional)" } else { "" })
            .trim_end()
            .to_owned()
    };
    let lanes = graph.drawing(|task| if critical.contains(&task) { '◆' } else { '○' });
    let lines: Vec<String> = graph.order.iter().zip(lanes).map(describe).collect();
    let estimate: Option<u64> = path.iter().map(|&task| tasks[task].estimate).sum();
    let ids: Vec<&str> = path.iter().take(PATH_SHOWN).map(|&task| tasks[task].id.as_str()).collect();
    format!(
        "{}\n\n{}\n\n◆ The critical path is {} of {}{}, and {} may run at once:\n  {}{}",
        excerpt(&plan.goal, 200),
        lines.join("\n"),
        path.len(),
        plural(tasks.len() as u64, "task"),
        estimate.map(|time| format!(" ({})", Counter::Time.format(time))).unwrap_or_default(),
        plan.parallel,
        ids.join(" -> "),
        if path.len() > PATH_SHOWN { " -> …" } else { "" },
    )
}

pub fn headline(plan: &StoredPlan) -> String {
    let rows = rows(plan);
    format!("{}: {}, {}", plan.dir.id, standing(plan, &rows).key(), tally(&rows))
}

/// What there is to know beyond the tasks' rows, each under a label.
pub fn facts(plan: &StoredPlan) -> Vec<(&'static str, String)> {
    let (state, id) = (&plan.state, &plan.dir.id);
    let spent: Vec<String> =
        gauges(plan).iter().map(|gauge| format!("{} {}", gauge.counter.label(), gauge.figures())).collect();
    let runs = plural(state.spent.len() as u64, "run");
    let mut facts = vec![
        ("Goal", state.goal.clone()),
        ("Branch", format!("{} in {}", state.start.branch, state.start.root.display())),
    ];
    facts.extend(state.ending.iter().map(|ending| ("Ended", ending.message.clone())));
    facts.extend((!spent.is_empty()).then(|| ("Spent", format!("{runs}: {}", spent.join(", ")))));
    for row in rows(plan) {
        if let Some(text) = row.trouble() {
            let label = if row.needs_a_person() {
                "Needs you"
            } else if row.label == "skipped" {
                "Skipped"
            } else {
                "Failed"
            };
            facts.push((label, format!("{}: {} ({})", row.outline.id, excerpt(text, 700), row.ways_on(id))));
        }
    }
    for (task, progress) in &state.progress {
        let worktree = Some(plan.dir.worktree(task)).filter(|folder| !plan.is_live && folder.exists());
        facts.extend(
            worktree.map(|folder| ("Kept", format!("{}, in {}", plan.dir.branch(task), folder.display()))),
        );
        facts.extend(
            progress
                .kept_branches
                .iter()
                .map(|branch| ("Kept", format!("{branch}, with work that was set aside"))),
        );
    }
    match (plan.is_live, state.is_complete() && state.ending.is_some()) {
        (true, _) => facts.push(("Next", format!("supervise open {id}"))),
        (false, true) => facts.push(("Next", format!("git merge {}", state.start.branch))),
        (false, false) => facts.push(("To go on", format!("supervise plan resume {id}"))),
    }
    facts
}

pub fn account(plan: &StoredPlan) -> String {
    let rows = rows(plan);
    let width = rows.iter().map(|row| row.outline.id.len()).max().unwrap_or(0);
    let tasks = rows.iter().map(|row| {
        let run = row.progress.runs.last().map_or("", |(run, _)| run);
        format!(
            "  {}  {:width$}  {:9}  {run:4}  {}",
            row.lanes,
            row.outline.id,
            row.label,
            one_line(&row.doing, 60)
        )
    });
    let facts = facts(plan).into_iter().map(|(label, text)| row(label, &text));
    let lines: Vec<String> =
        [headline(plan)].into_iter().chain(tasks).chain([String::new()]).chain(facts).collect();
    masked(&lines.join("\n"))
}

/// What a plan in the foreground says about an entry, if anything.
pub fn announcement(entry: &Entry) -> Option<String> {
    let Record::Task { task, event } = &entry.record else { return None };
    let news = match event {
        Event::RunStarted { run } => format!("started run {run}"),
        Event::Entered { stage: Stage::Review } => "in review".to_owned(),
        Event::AttemptFailed { feedback } => format!("an attempt failed. {}", before_handoff(feedback)),
        Event::SetAside { branch } => format!("work that is set aside stays on {branch}"),
        Event::FellBack => "trying its fallback prompt".to_owned(),
        Event::Objected { objection } => format!("the reviewer objects: {objection}"),
        Event::Conflicted(conflict) => format!("conflict in {}", list_first(&conflict.files, 4)),
        Event::Asked { question } => format!("needs you. {question}"),
        Event::Merged { files, .. } => format!("merged, with {}", plural(files.len() as u64, "file")),
        Event::Failed { reason } => format!("failed. {reason}"),
        _ => return None,
    };
    Some(format!("supervise: {task}: {}", excerpt(&news, 200)))
}
