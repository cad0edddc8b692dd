//! The command line: a file for each command. Results go to stdout, and all else to stderr.

mod acp;
mod attach;
mod budgets;
mod completions;
mod console;
mod control;
mod conversation;
mod correct;
mod demo;
mod doctor;
mod enable;
mod error;
pub mod help;
mod hooks;
mod inspect;
mod notify;
mod open;
mod options;
mod parse_error;
mod plan;
mod prune;
mod reference;
mod replay;
mod report;
mod restore;
mod restoring;
mod resume;
mod review;
mod rollback;
mod run;
mod select;
mod separator;
mod stats;
#[cfg(test)]
mod tests;
mod trust;
mod usage;

use std::ffi::OsString;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::console::{ask, choose, print, print_json};
use crate::agents;
use crate::config::{Dirs, Settings};
use crate::facts::ExitCode;
use crate::host;
use crate::host::client::{LANGUAGE_VARIABLE, serve_detached};
use crate::plan::remote::worker;
use crate::plan::scheduler;
use crate::text::Language;

/// Run a coding agent under a budget, and pause it at a checkpoint when it crosses a limit
#[derive(Parser)]
#[command(
    name = "supervise",
    version,
    override_usage = "supervise [OPTIONS] AGENT [ARGUMENT]...\n       supervise [OPTIONS] -- COMMAND...\n       supervise SUBCOMMAND",
    subcommand_value_name = "SUBCOMMAND",
    args_conflicts_with_subcommands = true
)]
struct Cli {
    #[command(flatten)]
    options: options::Options,
    /// The agent and its arguments, as you would run it
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(subcommand)]
    subcommand: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Give every conversation of Codex and Claude Code a run, with nothing typed
    Enable(enable::EnableArguments),
    /// Take out of the agents' settings what `enable` put there
    Disable(enable::DisableArguments),
    /// Supervise an agent in an editor that speaks the Agent Client Protocol
    Acp(acp::Arguments),
    /// Set up notifications on your phone, or test them
    #[command(subcommand, subcommand_value_name = "SUBCOMMAND")]
    Notify(notify::Action),
    /// Read this project's supervise.toml, and agree to use it
    Trust,
    /// Put an agent that is already running under a budget
    Attach(attach::Arguments),
    /// Take the budget off an attached agent, and leave it running
    Release(select::RunChoice),
    /// Return to the dashboard of a run or a plan
    Open(open::Arguments),
    /// List runs, starting with the runs that need you
    List(inspect::ListArguments),
    /// Show a run's counters, pauses and checkpoint
    Show(inspect::ShowArguments),
    /// Pause a run, and open its checkpoint form
    Pause(select::RunChoice),
    /// Continue a paused run, with a higher limit
    Continue(control::ContinueArguments),
    /// Ask a paused agent for a new plan, with your note
    Replan(control::ReplanArguments),
    /// Stop a run or a plan, and keep the files as they are
    Stop(control::PauseChoice),
    /// Look through a run's changes, and revert any of them
    Review(review::ReviewArguments),
    /// Print a run's changes as a patch for `git apply`
    Diff(review::DiffArguments),
    /// Take back the agent's changes, or undo that
    Rollback(rollback::Arguments),
    /// Bring back a lost file, branch or stash
    Restore(restore::Arguments),
    /// Go on with a run that has ended, in the same conversation
    Resume(resume::Arguments),
    /// Print a summary from which another agent can take over
    Handoff(select::RunChoice),
    /// Split a large job into tasks, run them side by side and merge them
    #[command(subcommand, subcommand_value_name = "SUBCOMMAND")]
    Plan(plan::Command),
    /// Correct a run's list of failures, and so its count of retries
    Correct(correct::Arguments),
    /// Say what a run got done, as text or as an HTML page
    Report(report::Arguments),
    /// Show what your runs have spent, and how much quota is left
    Usage(usage::Arguments),
    /// Show how effective recent runs were, and how they recovered
    Stats(stats::Arguments),
    /// Remove old runs with their snapshots, and old plans whose tasks are all merged
    Prune(prune::Arguments),
    /// Show which agents are installed, and how each would be paused
    Doctor,
    /// Add hooks to an agent's settings, so that `attach` pauses it in time
    #[command(subcommand, subcommand_value_name = "SUBCOMMAND")]
    Hooks(hooks::Action),
    /// Show what a budget would have done to past runs
    Replay(replay::ReplayArguments),
    /// Write a budget that would not have paused most of your past runs
    Calibrate(replay::CalibrateArguments),
    /// List the budgets, or print one
    Budgets(budgets::Arguments),
    /// Try a pause with a built-in agent. It needs no account
    Demo(demo::Arguments),
    /// Print the script that completes these commands in a shell
    Completions(completions::Arguments),
    /// Print the man page, in roff
    Man,
    /// Print the JSON schema of a kind of TOML file, for an editor
    Schema(reference::SchemaArguments),
}

pub fn main() -> std::process::ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    crate::text::learn_variables(variables);
    let dirs = Dirs::from_env().ok();
    let is_host = arguments.get(1).is_some_and(|word| word == "host");
    let of_starter =
        std::env::var(LANGUAGE_VARIABLE).ok().filter(|_| is_host).and_then(|tag| Language::named(&tag));
    let language = of_starter.or_else(|| dirs.as_ref().and_then(Settings::language_in));
    language.unwrap_or_else(|| Language::of_locale(|name| std::env::var(name).ok())).choose();
    let outcome = run_internal(&arguments).unwrap_or_else(|| {
        let command_line = help::command_line();
        let arguments = separator::with_separator(&command_line, arguments, dirs.as_ref());
        match command_line
            .try_get_matches_from(&arguments)
            .and_then(|matches| Cli::from_arg_matches(&matches))
        {
            Ok(cli) => execute(cli, arguments.len() == 1),
            Err(error) => Ok(parse_error::report(&error, &help::command_line(), &arguments)),
        }
    });
    outcome.unwrap_or_else(|error| error::report(&error)).into()
}

/// Runs a process that only we start. The parser does not know these, so it never offers or suggests one.
fn run_internal(arguments: &[OsString]) -> Option<Result<ExitCode>> {
    let [_, word] = arguments else { return None };
    match word.to_str()? {
        "host" => Some(serve_detached(|spec, on_start| host::run(spec, on_start))),
        "plan-host" => Some(serve_detached(|order, on_start| scheduler::run(order, on_start))),
        host::gate::START_VERB => Some(conversation::start_for_gate()),
        host::notify::SEND_VERB => Some(serve_detached(|orders, _| host::notify::send(orders))),
        worker::VERB => Some(worker::serve_ssh()),
        worker::JOB_VERB => Some(worker::serve_job()),
        worker::JOB_LINK_VERB => Some(worker::link_to_job()),
        "demo-agent" => Some(agents::demo::act().map(|()| ExitCode::SUCCESS)),
        _ => None,
    }
}

fn execute(cli: Cli, is_bare: bool) -> Result<ExitCode> {
    let dirs = Dirs::from_env()?;
    match cli.subcommand {
        None if is_bare => inspect::overview(&dirs),
        None => run::run(&dirs, cli.options, cli.command),
        Some(Command::Enable(arguments)) => enable::enable(&dirs, &arguments),
        Some(Command::Disable(arguments)) => enable::disable(&dirs, &arguments),
        Some(Command::Acp(arguments)) => acp::acp(&dirs, arguments),
        Some(Command::Notify(action)) => notify::notify(&dirs, action),
        Some(Command::Trust) => trust::trust(&dirs),
        Some(Command::Attach(arguments)) => attach::attach(&dirs, arguments),
        Some(Command::Release(choice)) => control::release(&dirs, &choice),
        Some(Command::Hooks(action)) => hooks::hooks(&dirs, &action),
        Some(Command::Open(arguments)) => open::open(&dirs, &arguments),
        Some(Command::List(arguments)) => inspect::list(&dirs, &arguments),
        Some(Command::Show(arguments)) => inspect::show(&dirs, &arguments),
        Some(Command::Pause(choice)) => control::pause(&dirs, &choice),
        Some(Command::Continue(arguments)) => control::continue_run(&dirs, arguments),
        Some(Command::Replan(arguments)) => control::replan(&dirs, arguments),
        Some(Command::Stop(choice)) => control::stop(&dirs, &choice),
        Some(Command::Review(arguments)) => review::review(&dirs, &arguments),
        Some(Command::Diff(arguments)) => review::diff(&dirs, &arguments),
        Some(Command::Restore(arguments)) => restore::restore(&dirs, &arguments),
        Some(Command::Rollback(arguments)) => rollback::rollback(&dirs, &arguments),
        Some(Command::Resume(arguments)) => resume::resume(&dirs, arguments),
        Some(Command::Handoff(choice)) => resume::handoff(&dirs, &choice),
        Some(Command::Correct(arguments)) => correct::correct(&dirs, &arguments),
        Some(Command::Report(arguments)) => report::report(&dirs, &arguments),
        Some(Command::Usage(arguments)) => usage::usage(&dirs, &arguments),
        Some(Command::Stats(arguments)) => stats::stats(&dirs, &arguments),
        Some(Command::Prune(arguments)) => prune::prune(&dirs, &arguments),
        Some(Command::Doctor) => doctor::doctor(&dirs),
        Some(Command::Replay(arguments)) => replay::replay(&dirs, &arguments),
        Some(Command::Calibrate(arguments)) => replay::calibrate(&dirs, &arguments),
        Some(Command::Budgets(arguments)) => budgets::budgets(&dirs, &arguments),
        Some(Command::Demo(arguments)) => demo::demo(&dirs, arguments),
        Some(Command::Plan(command)) => plan::plan(&dirs, command),
        Some(Command::Completions(arguments)) => completions::completions(&Cli::command(), &arguments),
        Some(Command::Man) => reference::man(),
        Some(Command::Schema(arguments)) => reference::schema(&arguments),
    }
}
