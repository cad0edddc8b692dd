//! The plain table of `supervise list`, and the warning about runs that share a working tree.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;

use super::row::TaskLine;
use super::{Gauge, Row, RunStanding, clock, fit, latest_quota, window_in_words};
use crate::facts::Counter;
use crate::text::{list_first, one_line, pad, plain_text, widest};

pub fn no_runs() -> &'static str {
    tr!("No runs yet. Start one with `supervise codex`, or try `supervise demo`.")
}

const COLUMNS: usize = 10;
/// A narrow terminal has no room for the agent, the files and the start.
const NARROW_COLUMNS: [usize; 7] = [0, 1, 3, 5, 6, 8, 9];
const WIDE: usize = 120;

/// A table of runs, in the order given. A run with several tasks has a line for each.
pub fn listing(rows: &[Row], width: Option<usize>) -> String {
    let header = [
        tr!("RUN"),
        tr!("STATE"),
        tr!("AGENT"),
        tr!("STEPS"),
        tr!("FILES"),
        tr!("TIME"),
        tr!("SPEND"),
        tr!("STARTED"),
        tr!("FOLDER"),
        tr!("GOAL"),
    ];
    let table: Vec<_> = [header.map(str::to_owned)].into_iter().chain(rows.iter().flat_map(lines)).collect();
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| widest(table.iter().map(|cells| &cells[column])));
    let is_shown =
        |column: &usize| width.is_none_or(|width| width >= WIDE) || NARROW_COLUMNS.contains(column);
    let line = |cells: &[String; COLUMNS]| {
        let line =
            (0..COLUMNS).filter(is_shown).map(|column| pad(&cells[column], widths[column] + 2)).join("");
        fit(line.trim_end(), width.unwrap_or(usize::MAX))
    };
    let parts = [table.iter().map(line).join("\n"), remarks(rows).join("\n")];
    plain_text(parts.join("\n\n").trim_end()).into_owned()
}

/// What has no column: when each waiting run goes on, and the latest figures of each agent's quota.
fn remarks(rows: &[Row]) -> Vec<String> {
    let now = clock::now();
    let waiting = rows.iter().filter(|row| row.standing == RunStanding::Waiting);
    let mut lines: Vec<_> = waiting.map(|row| format!("{}: {}", row.id, row.doing)).collect();
    for (agent, windows) in latest_quota(rows) {
        let current = windows.into_iter().filter(|status| !status.reading.has_reset(now));
        lines.extend(current.map(|status| {
            tr!(
                "Quota of %{agent}: %{window_in_words}",
                agent,
                window_in_words = window_in_words(status, now)
            )
        }));
    }
    lines
}

fn lines(row: &Row) -> Vec<[String; COLUMNS]> {
    let figures = |counter| row.total(counter).map_or("-".to_owned(), Gauge::figures);
    let numbered = |task: &TaskLine| format!("{}. {}", task.number, one_line(&task.goal, 47));
    let mut goals = row.tasks.iter().map(numbered);
    let first = [
        row.id.clone(),
        row.standing.label(),
        row.agent.clone(),
        figures(Counter::Steps),
        figures(Counter::Files),
        figures(Counter::Time),
        row.spend().unwrap_or("-".to_owned()),
        row.started(),
        one_line(&row.folder(), 20),
        goals.next().unwrap_or_else(|| one_line(&row.goal, 50)),
    ];
    let only_goal = |goal: String| {
        std::array::from_fn(|column| if column == COLUMNS - 1 { goal.clone() } else { String::new() })
    };
    [first].into_iter().chain(goals.map(only_goal)).collect()
}

/// A working tree with several live runs, whose agents can overwrite each other's edits.
pub struct SharedTree<'a> {
    pub root: &'a Path,
    pub runs: Vec<&'a str>,
}

impl<'a> SharedTree<'a> {
    pub fn among(rows: &'a [Row]) -> Vec<Self> {
        let mut trees = BTreeMap::<&Path, Vec<&str>>::new();
        for row in rows.iter().filter(|row| row.standing.is_live()) {
            trees.entry(&row.root).or_default().push(&row.id);
        }
        trees.into_iter().filter(|(_, runs)| runs.len() > 1).map(|(root, runs)| Self { root, runs }).collect()
    }

    pub fn warning(&self) -> String {
        tr!(
            "Runs %{runs} share a working tree, so their changes mix: %{root}. Give each its own, with `git worktree add`.",
            runs = list_first(&self.runs, 4),
            root = self.root.display()
        )
    }
}
