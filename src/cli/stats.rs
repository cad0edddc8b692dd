//! `supervise stats`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;

use super::options::days;
use super::print;
use crate::agents::demo;
use crate::config::Dirs;
use crate::facts::{ExitCode, Launch};
use crate::journal::RunDir;
use crate::report::{Stats, tell};
use crate::state::StoredRun;

#[derive(clap::Args)]
pub struct Arguments {
    /// Count the runs that were active in this many days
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
        let counted = StoredRun::open(dir).and_then(|run| {
            let is_recent = Duration::from_millis(run.state.updated_at) >= start;
            if is_recent && !is_demo(&run.state.launch) { stats.add(&run) } else { Ok(()) }
        });
        if let Err(error) = counted {
            tell(&format!("warning: {error:#}"));
        }
    }
    if arguments.json {
        print(format_args!("{:#}", stats.json(arguments.since)))
    } else {
        print(stats.text(arguments.since))
    }
}

/// A script of the user's own may speak the demo's hooks, so the adapter alone does not tell.
fn is_demo(launch: &Launch) -> bool {
    launch.agent == demo::NAME && launch.command.get(1).is_some_and(|word| word == "demo-agent")
}
