//! `supervise resume` and `supervise handoff`.

use std::env;
use std::ffi::OsString;

use anyhow::{Context, Result, bail};

use super::error::Hinted;
use super::options::Output;
use super::select::RunChoice;
use super::{print, run};
use crate::config::{Dirs, Override};
use crate::facts::ExitCode;
use crate::host::{AgentCommand, Beginning};
use crate::plan::PlanDir;
use crate::recovery::ensure_is_here;
use crate::state;

#[derive(Default, clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    choice: RunChoice,
    /// Resume without the form, and print what has changed to stderr
    #[arg(short, long)]
    yes: bool,
    /// First run the agent's latest test again, if its result is stale
    #[arg(long)]
    recheck: bool,
    /// Set a key of the budget to a new value, as in limits.tokens=250k
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,
    /// The agent's name or profile, if the command does not show which agent it is
    #[arg(long, value_name = "NAME|FILE", requires = "command")]
    agent: Option<String>,
    #[command(flatten)]
    output: Output,
    /// Another agent, which starts from the handoff, or the same agent with other flags
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn resume(dirs: &Dirs, arguments: Arguments) -> Result<ExitCode> {
    let run = arguments.choice.latest(dirs)?;
    ensure_is_here(&run)?;
    let id = &run.dir.id;
    let cwd = &run.state.launch.cwd;
    if run.status.is_live() {
        let hint = tr!("return to it with `supervise open %{id}`", id);
        bail!(Hinted::new(tr!("run %{id} is still alive", id), hint));
    }
    let agent_command = match arguments.command.as_slice() {
        [] => AgentCommand::load(&run.dir)?,
        command => {
            let agent = run::agent_for(dirs, arguments.agent.as_deref(), command)?;
            AgentCommand::of(&agent, command.to_vec(), true)
        }
    };
    let agent = agent_command.agent()?;
    agent.inspect(&agent.command_line(&agent_command.command))?;
    let output = arguments.output.with_absolute_paths()?;
    if !arguments.yes && !output.has_dashboard() {
        let message = tr!("with no dashboard, there is no form on which to confirm a resume");
        bail!(Hinted::new(message, format!("supervise resume {id} --yes")));
    }
    env::set_current_dir(cwd).with_context(|| {
        tr!("run %{id} was started in %{cwd}; move that folder back there first", id, cwd = cwd.display())
    })?;
    let beginning = Beginning::Resume {
        overrides: arguments.set,
        is_confirmed: arguments.yes,
        rechecks: arguments.recheck,
    };
    run::host(dirs, Some(run.dir.clone()), agent_command, beginning, &output)
}

/// Resumes a run or a plan as the command would, with no options.
pub fn resume_from_list(dirs: &Dirs, id: &str) -> Result<()> {
    let folder = env::current_dir();
    let resumed = if id.starts_with(PlanDir::PREFIX) {
        super::plan::resume_by_id(dirs, id)
    } else {
        resume(dirs, Arguments { choice: RunChoice::of(Some(id.to_owned())), ..Arguments::default() })
    };
    // A resume enters the run's folder. The list can do without its own folder, which may be gone.
    let _ = folder.and_then(env::set_current_dir);
    resumed.map(drop)
}

pub fn handoff(dirs: &Dirs, choice: &RunChoice) -> Result<ExitCode> {
    print(state::handoff(&choice.latest(dirs)?.state).trim_end())
}
