//! `supervise attach`. Until the host runs, nothing is signalled, so a refusal leaves the agent as it was.

mod running;

use std::env;
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};

use self::running::{Finder, RunningAgent};
use super::error::Hinted;
use super::options::Options;
use super::{choose, run};
use crate::agents::{Session, Stream};
use crate::config::{Dirs, Settings};
use crate::facts::ExitCode;
use crate::host::claim::{self, Subject};
use crate::host::{AgentCommand, AgentSource, Beginning, Target};
use crate::text::one_line;
use crate::workspace;

#[derive(clap::Args)]
pub struct Arguments {
    /// The agent's process [default: choose among your running agents]
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
    pid: Option<i32>,
    /// The agent's log, or a file that its JSON output goes to
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// The id of the agent's session, where its process does not tell
    #[arg(long, value_name = "ID", conflicts_with = "log")]
    session: Option<String>,
    #[command(flatten)]
    options: Options,
}

pub fn attach(dirs: &Dirs, arguments: Arguments) -> Result<ExitCode> {
    let Arguments { pid, log, session, options } = arguments;
    let log = log.map(readable_path).transpose()?;
    let (writer, stream) = log.as_deref().and_then(Stream::recognise).unzip();
    let named = options.agent.as_deref().map(|name| run::agent_named(dirs, name)).transpose()?;
    let finder = Finder::new(dirs, named.clone())?;
    let running = match (pid, &log) {
        (Some(pid), _) => Some(finder.agent_at(pid)?),
        (None, Some(log)) => finder.writer_of(log)?,
        (None, None) => Some(finder.ask_which()?),
    };
    let agent = match (&running, named, writer) {
        (Some(running), ..) => running.agent.clone(),
        (None, Some(named), _) => named,
        (None, None, Some(writer)) => run::agent_named(dirs, writer)?,
        (None, None, None) => {
            let hint = tr!("name its agent with --agent; for a log of your own, see docs/profiles.md");
            return Err(
                Hinted::new(tr!("that file is no log that we know, or has nothing in it yet"), hint).into()
            );
        }
    };
    if let Some(holder) =
        log.as_deref().and_then(|log| Subject::Log(log).holder(&dirs.state.join(claim::FOLDER)))
    {
        return Err(running::already_supervised(tr!("that log"), Some(&holder.run)).into());
    }

    let command =
        running.as_ref().map_or_else(|| vec![agent.name().into()], |running| running.command.clone());
    let invocation = agent.inspect(&agent.command_line(&command))?;
    let cwd = running.as_ref().map_or_else(env::current_dir, |running| Ok(running.cwd.clone()))?;
    let folder = invocation.folder_from(&cwd);
    let root = workspace::find_root(&folder);
    let agent_command = AgentCommand::of(&agent, command, false);
    let mut target = Target {
        process: running.as_ref().map(|running| running.identity.clone()),
        started_at: running.as_ref().map_or(0, |running| running.started_at),
        session: log.clone().map(|log| Session { log, ..Session::default() }),
        stream: stream.flatten(),
        log,
        may_trace: Settings::load(dirs)?.ptrace,
    };
    if let Some(running) = &running
        && target.session.is_none()
        && let Some(possible) =
            agent.possible_sessions(&target.origin(&agent_command, &folder)?, &target.tree())
    {
        target.session =
            choose_session(possible, session.as_deref(), running, finder.has_neighbour(running))?;
    }
    let budget = options.load_budget(
        dirs,
        &root,
        agent.features_when_attached().hides_tokens || target.hides_tokens(),
    )?;

    let output = options.output.with_absolute_paths()?;
    env::set_current_dir(&cwd)
        .with_context(|| tr!("cannot enter the agent's folder %{cwd}", cwd = cwd.display()))?;
    let interactive = invocation.interactive
        && running.as_ref().is_none_or(|running| running.has_terminal)
        && target.stream.is_none();
    let beginning = Beginning::New {
        interactive,
        root,
        folder,
        budget: Box::new(budget),
        agent: AgentSource::Attach(Box::new(target)),
    };
    run::host(dirs, None, agent_command, beginning, &output)
}

fn readable_path(log: PathBuf) -> Result<PathBuf> {
    let cannot_read = || tr!("cannot read the log %{log}", log = log.display());
    let path = log.canonicalize().with_context(cannot_read)?;
    if !path.is_file() {
        let hint = tr!("give a regular file; send an agent's output to one with `>`");
        return Err(Hinted::new(cannot_read(), hint).into());
    }
    File::open(&path).with_context(cannot_read)?;
    Ok(path)
}

/// `None` if the agent has no session yet, and the next session in its folder can only be its own.
fn choose_session(
    mut possible: Vec<Session>,
    wanted: Option<&str>,
    running: &RunningAgent,
    has_neighbour: bool,
) -> Result<Option<Session>> {
    let pid = running.identity.pid();
    let lines: Vec<String> = possible
        .iter()
        .map(|session| format!("{}  {}", session.id, one_line(&session.subject, 60)))
        .collect();
    let ambiguous = |message: String| {
        let hint = format!("supervise attach {pid} --session ID");
        Hinted::new(format!("{message}:\n  {}", lines.join("\n  ")), hint)
    };
    let index = match (wanted, possible.len()) {
        (Some(id), _) => possible.iter().position(|session| session.id == id).ok_or_else(|| {
            ambiguous(tr!("`%{id}` is none of the sessions that process %{pid} could be in", id, pid))
        })?,
        (None, 0) if has_neighbour => {
            let message = tr!(
                "another %{name} works in the same folder, and process %{pid} has no session yet",
                name = running.agent.name(),
                pid
            );
            return Err(Hinted::new(message, tr!("attach once it has its first prompt")).into());
        }
        (None, 0) => return Ok(None),
        (None, 1) if !has_neighbour => 0,
        (None, _) => choose(&tr!("Which session is process %{pid} in?", pid), &lines)
            .ok_or_else(|| ambiguous(tr!("process %{pid} could be in any of these sessions", pid)))?,
    };
    Ok(Some(possible.swap_remove(index)))
}
