//! `supervise list` and `supervise show`.

use anyhow::Result;

use super::print;
use super::select::{Choice, load};
use crate::config::Dirs;
use crate::journal::{Activity, RunDir};
use crate::report::{self, Status};

#[derive(Default, clap::Args)]
pub struct ListArguments {
    /// Print an array of JSON summaries
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ShowArguments {
    #[command(flatten)]
    choice: Choice,
    /// Print the JSON summary
    #[arg(long)]
    json: bool,
}

pub fn list(dirs: &Dirs, arguments: &ListArguments) -> Result<u8> {
    let mut runs = load(RunDir::all(&dirs.state)?);
    runs.sort_by_key(|run| match (run.status, run.state.activity) {
        (Status::Paused, _) | (Status::Running, Activity::AskingPermission) => 0,
        (Status::Running, _) => 1,
        _ => 2,
    });
    if arguments.json {
        let summaries: serde_json::Value =
            runs.iter().map(|run| report::summary(&run.state, run.status)).collect();
        return print(format_args!("{summaries:#}"));
    }
    if runs.is_empty() {
        report::tell("No runs yet. Start one with `supervise -- codex`, or try `supervise demo`.");
        return Ok(0);
    }
    print(report::listing(&runs))
}

pub fn show(dirs: &Dirs, arguments: &ShowArguments) -> Result<u8> {
    let run = arguments.choice.latest(dirs)?;
    if arguments.json {
        print(format_args!("{:#}", report::summary(&run.state, run.status)))
    } else {
        print(report::account(&run))
    }
}
