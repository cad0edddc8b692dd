//! `supervise resume` and `supervise handoff`.

use std::env;
use std::ffi::OsString;

use anyhow::{Context, Result};

use super::error::Hinted;
use super::options::Output;
use super::select::Choice;
use super::{print, run};
use crate::config::{Dirs, Override};
use crate::facts::ExitCode;
use crate::host::{AgentCommand, Beginning};
use crate::state;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    choice: Choice,
    /// Go on without the form; what has changed goes to stderr
    #[arg(short, long)]
    yes: bool,
    /// First run the agent's latest test again, if its result no longer holds
    #[arg(long)]
    recheck: bool,
    /// Give a key a new value outright, as in limits.tokens=250k
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,
    /// The agent or its profile, when it cannot be told from the command
    #[arg(long, value_name = "NAME|FILE", requires = "command")]
    agent: Option<String>,
    #[command(flatten)]
    output: Output,
    /// Another agent, which starts from the handoff, or the same with other flags
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn resume(dirs: &Dirs, arguments: Arguments) -> Result<ExitCode> {
    let run = arguments.choice.latest(dirs)?;
    let (id, cwd) = (&run.dir.id, &run.state.launch.cwd);
    if run.status.is_live() {
        return Err(Hinted::new(
            format!("run {id} is still alive"),
            format!("return to it with `supervise open {id}`"),
        )
        .into());
    }
    let given = match arguments.command.as_slice() {
        [] => AgentCommand::load(&run.dir)?,
        command => AgentCommand::of(
            &run::agent_for(dirs, arguments.agent.as_deref(), command)?,
            command.to_vec(),
            true,
        ),
    };
    let agent = given.kind()?;
    agent.inspect(&agent.command_line(&given.command))?;
    let output = arguments.output.anchored()?;
    if !arguments.yes && !output.has_dashboard() {
        return Err(Hinted::new(
            "with no dashboard, there is no form on which to confirm a resume",
            format!("supervise resume {id} --yes"),
        )
        .into());
    }
    env::set_current_dir(cwd).with_context(|| {
        format!("run {id} was started in {}; move that folder back there first", cwd.display())
    })?;
    let beginning = Beginning::Resume {
        overrides: arguments.set,
        is_confirmed: arguments.yes,
        rechecks: arguments.recheck,
    };
    run::host(dirs, Some(run.dir.clone()), given, beginning, &output)
}

pub fn handoff(dirs: &Dirs, choice: &Choice) -> Result<ExitCode> {
    print(state::handoff(&choice.latest(dirs)?.state).trim_end())
}
