//! A plan's progress in the foreground: a line for each event, and in a terminal, a line for each active task.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use crate::plan::StoredPlan;
use crate::plan::report::{active_rows, announcement, tally};
use crate::report::{RunStanding, print_message};
use crate::text::one_line;

const INTERVAL: Duration = Duration::from_millis(10);
const INTERVALS_PER_REFRESH: u32 = 10;
const TASKS_SHOWN: usize = 8;

/// Returns once `has_ended` is true and every event has been printed.
pub fn display(plan: &mut StoredPlan, has_ended: impl Fn() -> bool) -> Result<()> {
    let style = ProgressStyle::with_template("{bar:24} {prefix}  {elapsed}{msg}")?;
    let bar = ProgressBar::new(0).with_style(style);
    let mut announced_pauses = HashSet::new();
    loop {
        let is_last = has_ended();
        let mut lines: Vec<String> = plan.refresh()?.iter().filter_map(announcement).collect();
        let rows = active_rows(plan);
        for (row, run) in rows.iter().filter_map(|row| Some((row, row.run.as_ref()?))) {
            let pause = (run.id.clone(), run.doing.to_string());
            if row.waits_for_reset() && announced_pauses.insert(pause.clone()) {
                lines.push(tr!(
                    "supervise: %{id}: waiting. %{doing}",
                    id = row.outline.id,
                    doing = run.doing
                ));
            }
            if run.standing == RunStanding::Paused && announced_pauses.insert(pause) {
                let form = tr!("`supervise open %{id}` has its form.", id = run.id);
                lines.push(tr!(
                    "supervise: %{id}: paused. %{doing} %{form}",
                    id = row.outline.id,
                    doing = run.doing,
                    form
                ));
            }
        }
        if !lines.is_empty() {
            bar.suspend(|| print_message(&lines.join("\n")));
        }
        if is_last {
            bar.finish_and_clear();
            return Ok(());
        }
        let busy = rows.iter().take(TASKS_SHOWN).map(|row| {
            let gauge = row.run.as_ref().and_then(|run| run.gauge_nearest_limit());
            let gauge =
                gauge.map(|it| format!("{} {}", it.counter.short_label(), it.figures())).unwrap_or_default();
            let line = format!("{}: {} {gauge} {}", row.outline.id, row.label, row.doing);
            format!("\n  {}", one_line(&line, 76))
        });
        bar.set_length(plan.state.tasks.len() as u64);
        bar.set_position(plan.state.queue.merged.len() as u64);
        bar.set_prefix(tally(plan));
        bar.set_message(busy.collect::<String>());
        for _ in (0..INTERVALS_PER_REFRESH).take_while(|_| !has_ended()) {
            thread::sleep(INTERVAL);
        }
    }
}
