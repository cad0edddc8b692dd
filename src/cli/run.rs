//! `supervise [OPTIONS] -- COMMAND...`. All that can be refused is refused before the agent starts.

use std::ffi::{OsStr, OsString};
use std::io::{IsTerminal, stdout};
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use super::error::Hinted;
use super::{ask, open};
use crate::agents::Agent;
use crate::config::{Budget, Counter, Dirs, Override, Prices, Settings, load_budget};
use crate::engine::some_of;
use crate::evidence::plain_text;
use crate::host::{self, Beginning, Given, Spec};
use crate::journal::{Enforcement, RunDir};
use crate::report::{StoredRun, explaining_delay, farewell, tell};
use crate::terminal::{self, SavedTerminal};
use crate::{ui, workspace};

#[derive(Default, clap::Args)]
pub struct BudgetChoice {
    /// A preset or a file [default: ./supervise.toml, else yours, else `default`]
    #[arg(short, long, value_name = "NAME|FILE")]
    pub budget: Option<String>,
    /// Override one key of the budget, as in limits.steps=20
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<Override>,
}

impl BudgetChoice {
    pub fn load(&self, dirs: &Dirs, root: &Path) -> Result<Budget> {
        Ok(load_budget(dirs, root, self.budget.as_deref(), &self.set, &mut ask_to_agree)?)
    }
}

#[derive(Default, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub budget: BudgetChoice,
    /// The task's goal [default: the first prompt]
    #[arg(long, value_name = "TEXT")]
    pub goal: Option<String>,
    /// The shell command that proves the goal reached. We run it when the agent finishes
    #[arg(long, value_name = "CMD")]
    pub done_when: Option<String>,
    /// codex, claude or other, when it cannot be told from COMMAND
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Default, clap::Args)]
pub struct Output {
    /// No dashboard: the agent keeps stdin, stdout and stderr
    #[arg(long)]
    foreground: bool,
    /// Write the JSON summary there on exit
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// dark, light, high-contrast, or a theme of your own
    #[arg(long, value_name = "NAME|FILE")]
    theme: Option<String>,
}

impl Output {
    pub fn has_dashboard(&self) -> bool {
        !self.foreground && open::has_terminal()
    }

    /// Pins the paths to the current folder, for a command that leaves it.
    pub fn anchored(self) -> Result<Self> {
        let anchor = |theme: String| {
            fs::canonicalize(&theme)
                .ok()
                .filter(|path| path.is_file())
                .map_or(theme, |path| path.display().to_string())
        };
        Ok(Self {
            summary: self.summary.map(path::absolute).transpose()?,
            theme: self.theme.map(anchor),
            ..self
        })
    }
}

pub fn run(dirs: &Dirs, options: Options, command: Vec<OsString>) -> Result<u8> {
    if command.is_empty() {
        return Err(
            Hinted::new("no command was given", "put it after `--`, as in `supervise -- codex`").into()
        );
    }
    let agent = agent_for(options.agent.as_deref(), &command)?;
    let invocation = agent.inspect(&command)?;
    let cwd = env::current_dir().context("cannot read the current folder")?;
    let root = workspace::find_root(&cwd.join(invocation.folder.unwrap_or_default()));
    let mut budget = options.budget.load(dirs, &root)?;
    budget.task.goal = options.goal.or(budget.task.goal);
    budget.task.done_when =
        options.done_when.or(budget.task.done_when).filter(|command| !command.trim().is_empty());
    if agent.enforcement != Enforcement::Gate
        && budget.limits.get(Counter::Cost).or(budget.ceiling.get(Counter::Cost)).is_some()
    {
        let hint = "name the agent with --agent, or add --set limits.cost=off --set ceiling.cost=off";
        return Err(
            Hinted::new("the budget limits cost, which cannot be counted for this command", hint).into()
        );
    }
    // With its output in a pipe, an agent has no prompt at which to wait.
    let beginning = Beginning::New {
        interactive: invocation.interactive && stdout().is_terminal(),
        root,
        budget: Box::new(budget),
    };
    host(
        dirs,
        None,
        Given { agent: agent.name.to_owned(), command, is_unused: false },
        beginning,
        &options.output,
    )
}

pub fn agent_for(name: Option<&str>, command: &[OsString]) -> Result<&'static Agent, Hinted> {
    let Some(name) = name else { return Ok(Agent::started_by(command)) };
    Agent::named(name).ok_or_else(|| {
        Hinted::new(
            format!("`{name}` is no known agent"),
            format!("use one of: {}", Agent::names().join(", ")),
        )
    })
}

/// Runs a host for the run in `dir`, or for a new one, and returns our exit code.
pub fn host(
    dirs: &Dirs,
    dir: Option<RunDir>,
    given: Given,
    beginning: Beginning,
    output: &Output,
) -> Result<u8> {
    let prices = Prices::load(dirs)?;
    let settings = Settings::load(dirs)?;
    let preferences = open::preferences(dirs, &settings, output.theme.as_deref())?;
    let summary = output.summary.as_deref().map(writable).transpose()?;
    check_runnable(&given.command[0])?;
    mention_live_runs(dirs);
    super::prune::mention_if_due(dirs);

    let terminal =
        output.has_dashboard().then(|| ui::agent_size().map(|size| (size, terminal::probe()))).transpose()?;
    let dir = dir.map_or_else(|| RunDir::create(&dirs.state), Ok)?;
    let spec = Spec {
        state: dirs.state.clone(),
        run: dir.id.clone(),
        given,
        beginning,
        prices,
        summary,
        notify_command: settings.notify_command,
        terminal,
    };
    let Some((_, capabilities)) = terminal else {
        let saved = SavedTerminal::save();
        let outcome = host::run(spec, || {});
        saved.inspect(SavedTerminal::restore);
        let exit_code = outcome?;
        // Only now, or it would vanish with the agent's alternate screen.
        tell(&farewell(&StoredRun::open(dir)?.state));
        return Ok(exit_code);
    };
    explaining_delay(&env::current_dir()?, || host::client::start_detached(&spec))?;
    open::attend(StoredRun::open(dir)?, preferences, capabilities)
}

fn ask_to_agree(path: &Path, content: &str) -> Option<bool> {
    ask(&format!(
        "{} is new or has changed:\n\n{}\n\nUse it as the budget?",
        plain_text(&path.to_string_lossy()),
        content.trim_end()
    ))
}

/// Finds out now, and not after an hour's run. An earlier run's summary is emptied, so that none is stale.
fn writable(summary: &Path) -> Result<PathBuf> {
    if !summary.exists() || summary.is_file() || summary.is_dir() {
        fs::File::create(summary)
            .with_context(|| format!("cannot write the summary to {}", summary.display()))?;
    }
    Ok(path::absolute(summary)?)
}

fn check_runnable(program: &OsStr) -> Result<(), Hinted> {
    if which::which(program).is_ok() {
        return Ok(());
    }
    let name = program.display();
    Err(if program.to_string_lossy().contains('/') && Path::new(program).exists() {
        Hinted::new(format!("`{name}` cannot be run"), "it must be a file with permission to execute")
            .exiting(126)
    } else {
        Hinted::new(
            format!("`{name}` was not found"),
            "check its spelling and your PATH; a shell alias does not count",
        )
        .exiting(127)
    })
}

fn mention_live_runs(dirs: &Dirs) {
    let runs = RunDir::all(&dirs.state).unwrap_or_default();
    let live = some_of(runs.iter().filter(|run| run.is_alive()).map(|run| &run.id), 5);
    if !live.is_empty() {
        tell(&format!("supervise: also live: {live} (see `supervise list`)"));
    }
}
