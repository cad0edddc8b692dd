//! Starts a run of a plan on this machine, and follows the run's journal until its host exits.
//!
//! A run has a host of its own, so it stays under its budget if the scheduler dies.

use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, bail};
use itertools::Itertools;
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use super::prompt::{Prompt, has_placeholder};
use crate::agents::Catalog;
use crate::config::{Dirs, Notifications, Override, Prices};
use crate::facts::{Budget, Ending, Outcome, PartOf};
use crate::host::protocol::Control;
use crate::host::{AgentCommand, AgentSource, Beginning, PlanCeiling, Spec, client};
use crate::journal::RunDir;
use crate::os::command::read_end;
use crate::state::{Status, StoredRun};
use crate::text::{MESSAGE_BYTES, redact_and_clip};

const EXIT_POLL: Duration = Duration::from_millis(3);
const JOURNAL_POLL: Duration = Duration::from_millis(50);

/// What all of a plan's runs share.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Runner {
    pub dirs: Dirs,
    pub prices: Prices,
    pub notifications: Notifications,
    /// Whether a pause waits for a person.
    pub is_attended: bool,
    /// The ceiling that parallel runs share. Only the scheduler adds up their time and files, so they stop if it dies.
    pub shared_ceiling: Option<PlanCeiling>,
}

/// A run whose host may or may not be our child.
pub struct Running {
    dir: RunDir,
    host: Option<Child>,
}

impl Runner {
    /// Fills in the prompt. For a known agent whose command has no placeholder, the prompt is the last argument.
    pub fn agent_command(&self, command: &[String], prompt: &Prompt) -> Result<AgentCommand> {
        let agent = Catalog(&self.dirs).started_by(&command.iter().map(Into::into).collect::<Vec<_>>())?;
        let last =
            (agent.features().can_resume && !has_placeholder(command)).then(|| prompt.whole.clone().into());
        Ok(AgentCommand::of(&agent, prompt.fill(command).into_iter().chain(last).collect(), false))
    }

    pub fn start(
        &self,
        dir: RunDir,
        command: AgentCommand,
        budget: Budget,
        folder: &Path,
        part_of: PartOf,
    ) -> Result<Running> {
        let folder = folder.canonicalize()?;
        let beginning = Beginning::New {
            interactive: false,
            root: folder.clone(),
            folder: folder.clone(),
            budget: Box::new(budget),
            agent: AgentSource::Launch,
        };
        self.host(dir, command, beginning, &folder, part_of)
    }

    /// Follows a run that is still alive, or resumes a run that was interrupted.
    pub fn resume(&self, run: &StoredRun, overrides: Vec<Override>, part_of: PartOf) -> Result<Running> {
        if run.status.is_live() {
            return Ok(Running::adopted(run.dir.clone()));
        }
        let beginning = Beginning::Resume { overrides, is_confirmed: true, rechecks: false };
        self.host(run.dir.clone(), AgentCommand::load(&run.dir)?, beginning, &run.state.launch.cwd, part_of)
    }

    fn host(
        &self,
        dir: RunDir,
        command: AgentCommand,
        beginning: Beginning,
        folder: &Path,
        part_of: PartOf,
    ) -> Result<Running> {
        let spec = Spec {
            state: self.dirs.state.clone(),
            run: dir.id.clone(),
            agent_command: command,
            beginning,
            prices: self.prices.clone(),
            summary: None,
            notifications: self.notifications.clone(),
            driver: None,
            warnings: Vec::new(),
            terminal: None,
            part_of: Some(part_of),
            is_attended: self.is_attended,
            plan_ceiling: self.shared_ceiling.clone(),
            ends_with: self.shared_ceiling.is_some().then(std::process::id),
        };
        Ok(Running { host: Some(client::start_in_background(&spec, folder)?), dir })
    }
}

impl Running {
    pub fn adopted(dir: RunDir) -> Self {
        Self { dir, host: None }
    }

    /// Calls `should_continue` as the journal grows. Once it returns false, the run is interrupted.
    pub fn follow(mut self, mut should_continue: impl FnMut(&StoredRun) -> bool) -> Result<StoredRun> {
        let mut run = None::<StoredRun>;
        let mut read_at = Instant::now();
        while self.is_alive()? {
            thread::sleep(EXIT_POLL);
            if read_at.elapsed() < JOURNAL_POLL {
                continue;
            }
            read_at = Instant::now();
            run = run.or_else(|| StoredRun::open(self.dir.clone()).ok());
            if let Some(run) = &mut run {
                run.refresh()?;
                if run.status.is_live() && !should_continue(run) {
                    interrupt(run);
                }
            }
        }
        match StoredRun::open(self.dir.clone()) {
            Ok(run) => Ok(run),
            Err(_) => bail!(tr!("its run could not start. %{errors}", errors = log_tail(self.dir.errors()))),
        }
    }

    /// Returns once `is_reached` is true, or the host has exited.
    pub fn wait_until(&mut self, is_reached: impl Fn() -> bool) -> Result<()> {
        while self.is_alive()? && !is_reached() {
            thread::sleep(EXIT_POLL);
        }
        Ok(())
    }

    pub fn wait(mut self) {
        let _ = self.host.as_mut().map(Child::wait);
    }

    fn is_alive(&mut self) -> Result<bool> {
        let Some(host) = &mut self.host else { return Ok(self.dir.is_alive()) };
        Ok(host.try_wait()?.is_none())
    }
}

/// Stops a run in such a way that resuming the plan resumes the run.
pub fn interrupt(run: &StoredRun) {
    // An error means that the run is already ending.
    let _ = client::control(&run.state.launch.socket, Control::Signalled(Signal::TERM.as_raw()));
}

/// Whether the run was ended by a signal or a crash, so that its end says nothing about its task.
pub fn was_interrupted(run: &StoredRun) -> bool {
    // Slurm, or a worker that shuts down, signals the agent too, and the agent may be the first to end.
    let is_signalled = |ending: &Ending| {
        ending.exit_code.is_signal() && (ending.outcome == Outcome::Stopped || run.state.worker().is_some())
    };
    run.status == Status::Lost || run.state.ending.as_ref().is_some_and(is_signalled)
}

/// The agent's last message, or for a command whose messages we cannot see, the end of its output.
pub fn last_message(run: &StoredRun) -> String {
    run.state.last_message.clone().unwrap_or_else(|| log_tail(run.dir.output()))
}

/// The end of a log, without our own messages.
pub fn log_tail(log: PathBuf) -> String {
    let text = fs::File::open(log).and_then(read_end).unwrap_or_default();
    let text = text.lines().filter(|line| !line.starts_with("supervise: ")).join("\n");
    redact_and_clip(&text, MESSAGE_BYTES)
}
