//! The command line: a file for each command. Results go to stdout, and all else to stderr.

mod budgets;
mod control;
mod correct;
mod demo;
mod doctor;
mod error;
mod inspect;
mod open;
mod prune;
mod replay;
mod report;
mod resume;
mod rollback;
mod run;
mod select;
mod stats;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::config::Dirs;
use crate::{agents, host};

const EXAMPLES: &str = "\
Examples:
  supervise demo                                   See a pause, with no agent or account
  supervise -- codex                               Work as usual, under the default budget
  supervise -b bugfix -- claude -p 'Fix add()'     Choose a preset
  supervise --set limits.steps=20 -- codex exec …  Change one key";

/// Run a coding agent under a budget, and pause it at a checkpoint when it crosses one
#[derive(Parser)]
#[command(
    name = "supervise",
    version,
    after_help = EXAMPLES,
    override_usage = "supervise [OPTIONS] -- COMMAND...\n       supervise SUBCOMMAND",
    subcommand_value_name = "SUBCOMMAND",
    args_conflicts_with_subcommands = true
)]
struct Cli {
    #[command(flatten)]
    options: run::Options,
    /// The agent and its arguments, as you would run it
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(subcommand)]
    subcommand: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Return to a run's dashboard
    Open(open::Arguments),
    /// List runs, those that need a person first
    List(inspect::ListArguments),
    /// Show a run's counters, pauses and checkpoint
    Show(inspect::ShowArguments),
    /// Hold a run, and open its form
    Pause(select::Choice),
    /// Let a paused run go on, with a higher limit
    Continue(control::ContinueArguments),
    /// Send a paused run a note, in place of its held call
    Replan(control::ReplanArguments),
    /// End a run's agent and all that it started
    Stop(select::Choice),
    /// Restore the files that the agent changed, or undo that
    Rollback(rollback::Arguments),
    /// Check what has changed since a run broke off, and go on with it
    Resume(resume::Arguments),
    /// Print what a person or another agent needs to go on from a run
    Handoff(select::Choice),
    /// Correct a run's ledger, and so its count of retries
    Correct(correct::Arguments),
    /// Tell a run in ten lines, or as an HTML page
    Report(report::Arguments),
    /// Show how effective recent runs were, and how they recovered
    Stats(stats::Arguments),
    /// Remove old runs and their snapshots
    Prune(prune::Arguments),
    /// Show which agents are here, and how each would be held
    Doctor,
    /// Show what a budget would have done to past runs
    Replay(replay::ReplayArguments),
    /// Write a budget that would have left most of your past runs alone
    Calibrate(replay::CalibrateArguments),
    /// List the budgets, or print one
    Budgets(budgets::Arguments),
    /// Watch a built-in agent get stuck on a scratch repository, and replan it
    Demo(demo::Arguments),
    #[command(hide = true)]
    Host,
    #[command(hide = true)]
    DemoAgent,
}

pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    ExitCode::from(match Cli::try_parse_from(&arguments) {
        Ok(cli) => execute(cli, arguments.len() == 1).unwrap_or_else(|error| error::report(&error)),
        Err(error) => error::report_usage(&error, &arguments),
    })
}

fn execute(cli: Cli, is_bare: bool) -> Result<u8> {
    let dirs = Dirs::from_env()?;
    match cli.subcommand {
        None if is_bare => inspect::list(&dirs, &inspect::ListArguments::default()),
        None => run::run(&dirs, cli.options, cli.command),
        Some(Command::Open(arguments)) => open::open(&dirs, &arguments),
        Some(Command::List(arguments)) => inspect::list(&dirs, &arguments),
        Some(Command::Show(arguments)) => inspect::show(&dirs, &arguments),
        Some(Command::Pause(choice)) => control::pause(&dirs, &choice),
        Some(Command::Continue(arguments)) => control::go_on(&dirs, arguments),
        Some(Command::Replan(arguments)) => control::replan(&dirs, arguments),
        Some(Command::Stop(choice)) => control::stop(&dirs, &choice),
        Some(Command::Rollback(arguments)) => rollback::rollback(&dirs, &arguments),
        Some(Command::Resume(arguments)) => resume::resume(&dirs, arguments),
        Some(Command::Handoff(choice)) => resume::handoff(&dirs, &choice),
        Some(Command::Correct(arguments)) => correct::correct(&dirs, &arguments),
        Some(Command::Report(arguments)) => report::report(&dirs, &arguments),
        Some(Command::Stats(arguments)) => stats::stats(&dirs, &arguments),
        Some(Command::Prune(arguments)) => prune::prune(&dirs, &arguments),
        Some(Command::Doctor) => doctor::doctor(),
        Some(Command::Replay(arguments)) => replay::replay(&dirs, &arguments),
        Some(Command::Calibrate(arguments)) => replay::calibrate(&dirs, &arguments),
        Some(Command::Budgets(arguments)) => budgets::budgets(&dirs, &arguments),
        Some(Command::Demo(arguments)) => demo::demo(&dirs, arguments),
        Some(Command::Host) => host::client::serve_detached(),
        Some(Command::DemoAgent) => agents::demo::act().map(|()| 0),
    }
}

/// Writes a command's result.
fn print(text: impl std::fmt::Display) -> Result<u8> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}

/// `None` when there is nobody to ask.
fn ask(question: &str) -> Option<bool> {
    (io::stdin().is_terminal() && io::stderr().is_terminal()).then_some(())?;
    write!(io::stderr(), "{question} [y/N] ").ok()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).ok()?;
    Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
