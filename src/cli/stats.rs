//! `supervise stats`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;

use super::error::ok_or_warn;
use super::options::days;
use super::{print, print_json};
use crate::agents::demo;
use crate::config::Dirs;
use crate::facts::{ExitCode, Launch};
use crate::journal::RunDir;
use crate::report::Stats;
use crate::state::StoredRun;

#[derive(clap::Args)]
pub struct Arguments {
    /// Count the runs that were active in the last DAYS days
    #[arg(long, value_name = "DAYS", default_value_t = 30, value_parser = period)]
    since: u32,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

fn period(text: &str) -> Result<u32, &'static str> {
    Some(days(text)?).filter(|days| *days > 0).ok_or("give at least 1")
}

pub fn stats(dirs: &Dirs, arguments: &Arguments) -> Result<ExitCode> {
    let window = Duration::from_hours(24) * arguments.since;
    let start = SystemTime::now().duration_since(UNIX_EPOCH)?.saturating_sub(window);
    let mut stats = Stats::default();
    for dir in RunDir::all(&dirs.state)? {
        let Some(run) = ok_or_warn(StoredRun::open(dir)) else { continue };
        if Duration::from_millis(run.state.updated_at) >= start && !is_demo(&run.state.launch) {
            ok_or_warn(stats.add(&run));
        }
    }
    if arguments.json { print_json(&stats.json(arguments.since)) } else { print(stats.text(arguments.since)) }
}

/// A user's own script may use the demo's hooks, so the agent's name alone is not enough.
fn is_demo(launch: &Launch) -> bool {
    launch.agent == demo::NAME && launch.command.get(1).is_some_and(|word| word == "demo-agent")
}
