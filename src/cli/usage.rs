//! `supervise usage`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use jiff::tz::TimeZone;

use super::options::period;
use super::{print, print_json};
use crate::config::{Dirs, load_budget};
use crate::facts::{ExitCode, Window};
use crate::journal::{Reader, RunDir};
use crate::plan::{Entry, PlanDir, PlanRecord};
use crate::report::{Days, Row, UsageReport, clock, rows_of};

#[derive(clap::Args)]
pub struct Arguments {
    /// Cover the last DAYS days, today included
    #[arg(long, value_name = "DAYS", default_value_t = 7, value_parser = period)]
    since: u32,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

pub fn usage(dirs: &Dirs, arguments: &Arguments) -> Result<ExitCode> {
    // The person's own caps apply under every budget, and the budget `default` adds none.
    let caps = load_budget(dirs, &dirs.config, Some("default"), &[], &mut |_, _| None)?.daily;
    let now = clock::now();
    let days = Days::new(arguments.since, now, TimeZone::system());
    // An older journal has no spending in the period, and no figure of a window that still lasts.
    let week_ago = now.saturating_sub(Window::Weekly.length().as_millis() as u64);
    let earliest = UNIX_EPOCH + Duration::from_millis(days.start().min(week_ago));
    let mut runs = RunDir::all(&dirs.state)?;
    runs.retain(|run| {
        fs::metadata(run.journal()).and_then(|file| file.modified()).is_ok_and(|at| at >= earliest)
    });

    let mut plan_roots = HashMap::new();
    let project_of = |row: &Row| {
        let plan_root = plan_of(row).and_then(|plan| {
            plan_roots.entry(plan.to_owned()).or_insert_with(|| root_of_plan(&dirs.state, plan)).clone()
        });
        plan_root.unwrap_or_else(|| row.launch_root.clone())
    };
    let report = UsageReport::new(&rows_of(runs), days, caps, project_of);
    if arguments.json { print_json(&report.json()) } else { print(report.text()) }
}

/// A run that a person has resumed alone no longer names its plan, but its worktree is in the plan's folder.
fn plan_of(row: &Row) -> Option<&str> {
    let named = row.spending.part_of.as_ref().and_then(|part| part.plan.as_deref());
    let mut folders = row.launch_root.iter().rev().filter_map(|name| name.to_str());
    named.or_else(|| folders.find(|name| name.starts_with(PlanDir::PREFIX)))
}

/// Reads only the first entry, since a plan's journal has no digest.
fn root_of_plan(state: &Path, plan: &str) -> Option<PathBuf> {
    let first: Entry = Reader::open(&PlanDir::named(state, plan).journal()).ok()?.next_as().ok()??;
    let PlanRecord::PlanStarted(start) = first.record else { return None };
    Some(start.root)
}
