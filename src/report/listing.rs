//! The plain table of `supervise list`, and the warning about runs that share a working tree.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use textwrap::core::display_width;

use super::{Gauge, Row, RunStanding, clock, latest_quota, window_in_words};
use crate::facts::Counter;
use crate::text::{list_first, one_line, plain_text};

pub const NO_RUNS: &str = "No runs yet. Start one with `supervise -- codex`, or try `supervise demo`.";

const HEADER: [&str; 10] =
    ["RUN", "STATE", "AGENT", "STEPS", "FILES", "TIME", "SPEND", "STARTED", "FOLDER", "GOAL"];

/// A table of runs, in the order given.
pub fn listing(rows: &[Row]) -> String {
    let table: Vec<_> = [HEADER.map(str::to_owned)].into_iter().chain(rows.iter().map(cells)).collect();
    let widths: [usize; HEADER.len()] = std::array::from_fn(|column| {
        table.iter().map(|cells| display_width(&cells[column])).max().unwrap_or(0)
    });
    let line = |cells: &[String; HEADER.len()]| {
        let pad =
            |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width + 2 - display_width(cell));
        cells.iter().zip(widths).map(pad).join("").trim_end().to_owned()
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
        lines.extend(current.map(|status| format!("Quota of {agent}: {}", window_in_words(status, now))));
    }
    lines
}

fn cells(row: &Row) -> [String; HEADER.len()] {
    let figures = |counter| row.gauge(counter).map_or("-".to_owned(), Gauge::figures);
    [
        row.id.clone(),
        row.standing.key().to_owned(),
        row.agent.clone(),
        figures(Counter::Steps),
        figures(Counter::Files),
        figures(Counter::Time),
        row.spend().unwrap_or("-".to_owned()),
        row.started(),
        one_line(&row.folder(), 20),
        one_line(&row.goal, 50),
    ]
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
        format!(
            "Runs {} share a working tree, so their changes mix: {}. Give each its own, with `git worktree add`.",
            list_first(&self.runs, 4),
            self.root.display()
        )
    }
}
