//! `supervise [OPTIONS] -- COMMAND...`. All input is checked before the agent starts.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{IsTerminal, stdout};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::error::Hinted;
use super::open;
use super::options::{Options, Output};
use crate::agents::{AgentRef, Catalog};
use crate::config::{Dirs, Prices, Settings};
use crate::facts::ExitCode;
use crate::host::{self, AgentCommand, Beginning, Spec};
use crate::journal::RunDir;
use crate::report::{end_summary, print_message, release_messages, with_slow_snapshot_notice};
use crate::state::StoredRun;
use crate::terminal::{self, SavedTerminal};
use crate::text::list_first;
use crate::ui;
use crate::workspace;

pub fn run(dirs: &Dirs, options: Options, command: Vec<OsString>) -> Result<ExitCode> {
    if command.is_empty() {
        bail!(Hinted::new(
            tr!("no command was given"),
            tr!("name an agent, as in `supervise codex`, or put any command after `--`")
        ));
    }
    let agent = agent_for(dirs, options.agent.as_deref(), &command)?;
    let invocation = agent.inspect(&agent.command_line(&command))?;
    let folder = invocation.folder_from(&env::current_dir().context(tr!("cannot read the current folder"))?);
    let root = workspace::find_root(&folder);
    let budget = Box::new(options.load_budget(dirs, &root, agent.features().hides_tokens)?);
    // With its output in a pipe, an agent has no prompt at which to wait.
    let interactive = invocation.interactive && stdout().is_terminal();
    let beginning = Beginning::New { interactive, root, folder, budget, target: None };
    host(dirs, None, AgentCommand::of(&agent, command, false), beginning, &options.output)
}

pub fn agent_for(dirs: &Dirs, name: Option<&str>, command: &[OsString]) -> Result<AgentRef> {
    name.map_or_else(|| Ok(Catalog(dirs).started_by(command)?), |name| agent_named(dirs, name))
}

pub fn agent_named(dirs: &Dirs, name: &str) -> Result<AgentRef> {
    let Some(agent) = Catalog(dirs).named(name)? else {
        let hint =
            tr!("give the path of a profile, or one of: %{names}", names = Catalog(dirs).names().join(", "));
        bail!(Hinted::new(tr!("`%{name}` is no known agent", name), hint));
    };
    Ok(agent)
}

/// Runs a host for the run in `dir`, or for a new run, and returns our exit code.
pub fn host(
    dirs: &Dirs,
    dir: Option<RunDir>,
    agent_command: AgentCommand,
    beginning: Beginning,
    output: &Output,
) -> Result<ExitCode> {
    let prices = Prices::load(dirs)?;
    let settings = Settings::load(dirs)?;
    let preferences = open::preferences(dirs, &settings, output.theme.as_deref())?;
    let summary = output.writable_summary()?;
    if !matches!(beginning, Beginning::New { target: Some(_), .. }) {
        check_runnable(&agent_command.command[0])?;
    }
    mention_live_runs(dirs);
    super::prune::mention_if_due(dirs);

    let terminal =
        if output.has_dashboard() { Some((ui::agent_size(&preferences)?, terminal::probe())) } else { None };
    let dir = dir.map_or_else(|| RunDir::create(&dirs.state), Ok)?;
    let spec = Spec {
        state: dirs.state.clone(),
        run: dir.id.clone(),
        agent_command,
        beginning,
        prices,
        summary,
        notify_command: settings.notify_command,
        terminal,
        part_of: None,
        plan_ceiling: None,
        is_attended: terminal.is_some(),
        ends_with: None,
    };
    let Some((_, capabilities)) = terminal else {
        let saved = SavedTerminal::save();
        let outcome = host::run(spec, || {});
        if let Some(saved) = saved {
            saved.restore();
        }
        release_messages();
        let exit_code = outcome?;
        // Printed earlier, the summary would vanish with the agent's alternate screen.
        print_message(&end_summary(&StoredRun::open(dir)?.state));
        return Ok(exit_code);
    };
    with_slow_snapshot_notice(&env::current_dir()?, || {
        host::client::start_detached("host", &spec, &dir.host_log())
    })?;
    open::show_dashboard(StoredRun::open(dir)?, preferences, capabilities)
}

pub fn check_runnable(program: &OsStr) -> Result<(), Hinted> {
    if which::which(program).is_ok() {
        return Ok(());
    }
    let name = program.display();
    if program.to_string_lossy().contains('/') && Path::new(program).exists() {
        let hint = tr!("it must be a file with permission to execute");
        return Err(Hinted::new(tr!("`%{name}` cannot be run", name), hint).exiting(ExitCode::CANNOT_RUN));
    }
    let hint = tr!("check its spelling and your PATH; a shell alias does not count");
    Err(Hinted::new(tr!("`%{name}` was not found", name), hint).exiting(ExitCode::NOT_FOUND))
}

fn mention_live_runs(dirs: &Dirs) {
    let runs = RunDir::all(&dirs.state).unwrap_or_default();
    let live = list_first(runs.iter().filter(|run| run.is_alive()).map(|run| &run.id), 5);
    if !live.is_empty() {
        print_message(&tr!("supervise: also live: %{live} (see `supervise list`)", live));
    }
}
