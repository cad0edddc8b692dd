//! The display of a plan in the foreground: a line for each event, and in a terminal, one for each task at work.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use crate::plan::report::{announcement, rows, tally};
use crate::plan::{StoredPlan, TaskStanding};
use crate::report::{RunStanding, tell};
use crate::text::one_line;

const INTERVAL: Duration = Duration::from_millis(10);
const INTERVALS_PER_REFRESH: u32 = 10;
const TASKS_SHOWN: usize = 8;

/// Returns once `has_ended`, and all has been told.
pub fn display(plan: &mut StoredPlan, has_ended: impl Fn() -> bool) -> Result<()> {
    let style = ProgressStyle::with_template("{bar:24} {prefix}  {elapsed}{msg}")?;
    let bar = ProgressBar::new(0).with_style(style);
    let mut told_pauses = HashSet::new();
    loop {
        let is_last = has_ended();
        let mut news: Vec<String> = plan.refresh()?.iter().filter_map(announcement).collect();
        let rows = rows(plan);
        for (row, run) in rows.iter().filter_map(|row| Some((row, row.run.as_ref()?))) {
            if run.standing == RunStanding::Paused && told_pauses.insert((run.id.clone(), run.doing.clone()))
            {
                news.push(format!(
                    "supervise: {}: paused. {} `supervise open {}` has its form.",
                    row.outline.id, run.doing, run.id
                ));
            }
        }
        bar.suspend(|| news.iter().for_each(|line| tell(line)));
        if is_last {
            bar.finish_and_clear();
            return Ok(());
        }
        let busy = rows
            .iter()
            .filter(|row| matches!(row.standing, TaskStanding::Active(_)))
            .take(TASKS_SHOWN)
            .map(|row| {
                let gauge = row.run.as_ref().and_then(|run| run.tightest_gauge());
                let gauge =
                    gauge.map(|gauge| format!("{} {}", gauge.name(), gauge.figures())).unwrap_or_default();
                format!(
                    "\n  {}",
                    one_line(&format!("{}: {} {gauge} {}", row.outline.id, row.label, row.doing), 76)
                )
            });
        bar.set_length(rows.len() as u64);
        bar.set_position(rows.iter().filter(|row| row.standing == TaskStanding::Merged).count() as u64);
        bar.set_prefix(tally(&rows));
        bar.set_message(busy.collect::<String>());
        (0..INTERVALS_PER_REFRESH).take_while(|_| !has_ended()).for_each(|_| thread::sleep(INTERVAL));
    }
}
