//! Finds the agent that a person means among the processes that are running.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::agents::{self, AgentRef, Catalog};
use crate::cli::choose;
use crate::cli::error::Hinted;
use crate::config::Dirs;
use crate::host::claim::{self, Subject};
use crate::os::{self, Identity, Pid, Process, keeper};
use crate::text::{mask_secrets, one_line};

fn list_hint() -> &'static str {
    tr!("`supervise attach` alone lists your running agents")
}

pub struct RunningAgent {
    pub agent: AgentRef,
    /// The agent's own process, below any launcher, such as npm's script.
    pub identity: Identity,
    /// The command of the outermost launcher.
    pub command: Vec<OsString>,
    pub cwd: PathBuf,
    pub started_at: u64,
    pub has_terminal: bool,
}

pub struct Finder {
    processes: Vec<Process>,
    kinds: Vec<AgentRef>,
    named: Option<AgentRef>,
    claims_folder: PathBuf,
}

pub fn already_supervised(what: &str, run: Option<&str>) -> Hinted {
    let hint = run.map_or(tr!("`supervise list` shows its run").to_owned(), |run| {
        tr!("`supervise open %{run}` returns to it", run)
    });
    Hinted::new(tr!("%{what} is supervised already", what), hint)
}

fn masked_command_line(command: &[OsString]) -> String {
    mask_secrets(&command.join(" ".as_ref()).to_string_lossy()).into_owned()
}

impl Finder {
    pub fn new(dirs: &Dirs, named: Option<AgentRef>) -> Result<Self> {
        let kinds = named.clone().map_or_else(|| Catalog(dirs).all(), |named| Ok(vec![named]))?;
        Ok(Self { processes: Process::all(), kinds, named, claims_folder: dirs.state.join(claim::FOLDER) })
    }

    pub fn agent_at(&self, pid: i32) -> Result<RunningAgent> {
        let refusal = |message: &str, hint: &str| {
            Err(Hinted::new(tr!("process %{pid} %{message}", pid, message), hint).into())
        };
        let Some(process) = self.processes.iter().find(|process| process.identity.pid() == pid) else {
            return Err(Hinted::new(tr!("there is no process %{pid}", pid), list_hint()).into());
        };
        if !process.is_same_user {
            return refusal(tr!("is another user's"), list_hint());
        }
        if agents::is_daemon(&process.command) {
            return refusal(
                tr!("is a daemon that other work shares"),
                tr!("attach to the interface that you type in"),
            );
        }
        let Some(agent) = self.kind_of(process).or_else(|| self.named.clone()) else {
            let hint = tr!(
                "%{list_hint}; --agent names a profile, and `--agent other` limits only files and time",
                list_hint = list_hint()
            );
            return refusal(
                &tr!(
                    "is no agent that we know: %{masked_command_line}",
                    masked_command_line = one_line(&masked_command_line(&process.command), 80)
                ),
                &hint,
            );
        };
        let (outermost, innermost) = self.ends_of_chain(process);
        if let Some(run) = self.supervisor_of(innermost) {
            return Err(already_supervised(&tr!("process %{pid}", pid), run.as_deref()).into());
        }
        if self.is_our_ancestor(innermost) {
            return refusal(
                tr!("started this command, which it would hold with it"),
                tr!("attach from another terminal"),
            );
        }
        let Some(cwd) = outermost.folder.clone().filter(|folder| folder.is_dir()) else {
            return refusal(tr!("works in a folder that has gone, or that we may not see"), list_hint());
        };
        Ok(RunningAgent {
            agent,
            identity: innermost.identity.clone(),
            command: outermost.command.clone(),
            cwd,
            started_at: outermost.started_at,
            has_terminal: os::descriptor(innermost.pid, 0)
                .is_none_or(|input| input.starts_with("/dev") && input != Path::new("/dev/null")),
        })
    }

    /// The one agent that has this file open for writing.
    pub fn writer_of(&self, log: &Path) -> Result<Option<RunningAgent>> {
        let mut writers =
            self.agents().filter(|process| os::files_being_written(process.pid).any(|path| path == log));
        match (writers.next(), writers.next()) {
            (Some(only), None) => self.agent_at(only.identity.pid()).map(Some),
            _ => Ok(None),
        }
    }

    pub fn ask_which(&self) -> Result<RunningAgent> {
        let mut free: Vec<RunningAgent> =
            self.agents().filter_map(|process| self.agent_at(process.identity.pid()).ok()).collect();
        let line = |running: &RunningAgent| {
            let arguments = masked_command_line(&running.agent.command_line(&running.command).arguments);
            let pid = running.identity.pid();
            let name = running.agent.name();
            format!("{pid:<7} {name:9} {}  {}", running.cwd.display(), one_line(&arguments, 50))
        };
        let lines: Vec<String> = free.iter().map(line).collect();
        if free.is_empty() {
            let hint = tr!("start one under a budget with `supervise -- codex`, or give a pid with --agent");
            return Err(
                Hinted::new(tr!("you have no running agent that is not supervised already"), hint).into()
            );
        }
        let unchosen = || {
            Hinted::new(
                tr!("no agent was chosen among:\n  %{lines}", lines = lines.join("\n  ")),
                "supervise attach PID",
            )
        };
        Ok(free.swap_remove(choose(tr!("Which agent?"), &lines).ok_or_else(unchosen)?))
    }

    /// Whether another agent of the same kind works in the same folder.
    pub fn has_neighbour(&self, running: &RunningAgent) -> bool {
        self.agents().any(|other| {
            other.identity != running.identity
                && other.folder.as_ref() == Some(&running.cwd)
                && self.kind_of(other).is_some_and(|kind| kind.name() == running.agent.name())
        })
    }

    /// The user's agents, without their launchers.
    fn agents(&self) -> impl Iterator<Item = &Process> {
        let is_agent =
            |process: &&Process| self.kind_of(process).is_some() && self.launched_by(process).is_none();
        self.processes.iter().filter(is_agent)
    }

    fn kind_of(&self, process: &Process) -> Option<AgentRef> {
        if !process.is_same_user || process.is_fork || agents::is_daemon(&process.command) {
            return None;
        }
        Catalog::among(&self.kinds, &process.command)
    }

    /// The child that runs the agent, if this process is only a launcher.
    fn launched_by(&self, launcher: &Process) -> Option<&Process> {
        if !agents::is_launcher(&launcher.command) {
            return None;
        }
        let kind = self.kind_of(launcher)?;
        let is_same = |child: &&Process| self.kind_of(child).is_some_and(|own| own.name() == kind.name());
        self.processes.iter().filter(|process| process.parent == Some(launcher.pid)).find(is_same)
    }

    /// The outermost launcher and the agent's own process, from any process between them.
    fn ends_of_chain<'a>(&'a self, process: &'a Process) -> (&'a Process, &'a Process) {
        let launcher_of = |child: &&'a Process| {
            self.find(child.parent?)
                .filter(|parent| self.launched_by(parent).is_some_and(|launched| launched.pid == child.pid))
        };
        let outermost = std::iter::successors(Some(process), launcher_of).last();
        let innermost = std::iter::successors(Some(process), |launcher| self.launched_by(launcher)).last();
        (outermost.unwrap_or(process), innermost.unwrap_or(process))
    }

    /// The id of the run that supervises the agent. `Some(None)` if a run launched the agent, since that id is unknown.
    fn supervisor_of(&self, agent: &Process) -> Option<Option<String>> {
        let mut lineage =
            [agent].into_iter().chain(os::ancestors(agent.pid).filter_map(|pid| self.find(pid)));
        lineage.find_map(|process| {
            let holder = Subject::Process(&process.identity).holder(&self.claims_folder);
            let is_keeper = process.command.first().is_some_and(|name| name == keeper::NAME);
            holder.map(|holder| Some(holder.run)).or(is_keeper.then_some(None))
        })
    }

    fn is_our_ancestor(&self, agent: &Process) -> bool {
        let us = rustix::process::getpid();
        us == agent.pid || os::ancestors(us).any(|pid| pid == agent.pid)
    }

    fn find(&self, pid: Pid) -> Option<&Process> {
        self.processes.iter().find(|process| process.pid == pid)
    }
}
