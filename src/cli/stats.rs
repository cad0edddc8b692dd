//! `supervise stats`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;

use super::error::ok_or_warn;
use super::options::period;
use super::{print, print_json};
use crate::config::Dirs;
use crate::facts::ExitCode;
use crate::journal::RunDir;
use crate::report::{Stats, is_demo};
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
