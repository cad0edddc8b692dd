//! `supervise` alone, `supervise list` and `supervise show`.

use anyhow::Result;

use super::console::print_text;
use super::open::{has_terminal, preferences};
use super::select::{RunChoice, load};
use super::{print, print_json};
use crate::config::{Dirs, Settings};
use crate::facts::ExitCode;
use crate::journal::RunDir;
use crate::plan::report::PlanIndex;
use crate::report::{self, Row, RunStanding, SharedTree};
use crate::state::StoredRun;
use crate::ui;

#[derive(Default, clap::Args)]
pub struct ListArguments {
    /// Print an array of JSON summaries
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ShowArguments {
    #[command(flatten)]
    choice: RunChoice,
    /// Print the JSON summary
    #[arg(long)]
    json: bool,
}

pub fn overview(dirs: &Dirs) -> Result<ExitCode> {
    if !has_terminal() || std::env::var_os("TERM").is_some_and(|name| name == "dumb") {
        return list(dirs, &ListArguments::default());
    }
    ui::browse(&dirs.state, &preferences(dirs, &Settings::load(dirs)?, None)?, |id| {
        super::resume::resume_from_list(dirs, id)
    })
}

pub fn list(dirs: &Dirs, arguments: &ListArguments) -> Result<ExitCode> {
    let all = RunDir::all(&dirs.state)?;
    let rows = if arguments.json { print_summaries(all)? } else { print_table(dirs, all)? };
    for tree in SharedTree::among(&rows) {
        report::print_message(&tr!("warning: %{warning}", warning = tree.warning()));
    }
    Ok(ExitCode::SUCCESS)
}

fn print_table(dirs: &Dirs, all: Vec<RunDir>) -> Result<Vec<Row>> {
    let mut rows = PlanIndex::default().add_rows(report::rows_of(all), &dirs.state)?;
    rows.sort_by_key(|row| row.standing.rank());
    if rows.is_empty() {
        report::print_message(report::no_runs());
    } else {
        print(report::listing(&rows, report::width_of_terminal(std::io::stdout())))?;
    }
    Ok(rows)
}

/// A summary holds far more than a digest, so this reads every journal.
fn print_summaries(all: Vec<RunDir>) -> Result<Vec<Row>> {
    let mut runs = load(all);
    runs.sort_by_key(|run| RunStanding::of(&run.state, run.status).rank());
    print_json(&runs.iter().map(|run| report::summary(&run.state, run.status)).collect())?;
    Ok(runs.iter().map(StoredRun::row).collect())
}

pub fn show(dirs: &Dirs, arguments: &ShowArguments) -> Result<ExitCode> {
    if let Some(plan) = arguments.choice.plan(dirs)? {
        return super::plan::show(&plan, arguments.json);
    }
    let run = arguments.choice.latest(dirs)?;
    if arguments.json {
        print_json(&report::summary(&run.state, run.status))
    } else {
        print_text(&report::run_details(&run))
    }
}
