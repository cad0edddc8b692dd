//! Starts a run and follows it to its end. To place tasks on other machines, this is all that would change.
//!
//! A run has a host of its own, so it stays under its budget if the scheduler dies.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use super::prompt::{Prompt, has_placeholder};
use crate::agents::Catalog;
use crate::config::{Dirs, Override, Prices};
use crate::facts::{Budget, Ending, Outcome, PartOf};
use crate::host::protocol::Control;
use crate::host::{AgentCommand, Beginning, Spec, client};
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
    pub notify_command: Option<String>,
    /// Whether a pause waits for a person.
    pub is_attended: bool,
    /// Whether runs side by side draw on one ceiling. Only we add them up, so they stop if we die.
    pub shares_ceiling: bool,
}

/// A run whose host may or may not be our child.
pub struct Running {
    dir: RunDir,
    host: Option<Child>,
}

impl Runner {
    /// A known agent whose command has no place for the prompt gets it last.
    pub fn given(&self, command: &[String], prompt: &Prompt) -> Result<AgentCommand> {
        let agent = Catalog(&self.dirs).started_by(&command.iter().map(Into::into).collect::<Vec<_>>())?;
        let last =
            (agent.features().can_resume && !has_placeholder(command)).then(|| prompt.whole.clone().into());
        Ok(AgentCommand::of(&agent, prompt.fill(command).into_iter().chain(last).collect(), false))
    }

    pub fn start(
        &self,
        dir: RunDir,
        given: AgentCommand,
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
            target: None,
        };
        self.host(dir, given, beginning, &folder, part_of)
    }

    /// Follows a run that is still alive, and resumes one that broke off.
    pub fn take_up(&self, run: &StoredRun, overrides: Vec<Override>, part_of: PartOf) -> Result<Running> {
        if run.status.is_live() {
            return Ok(Running::adopted(run.dir.clone()));
        }
        let beginning = Beginning::Resume { overrides, is_confirmed: true, rechecks: false };
        self.host(run.dir.clone(), AgentCommand::load(&run.dir)?, beginning, &run.state.launch.cwd, part_of)
    }

    fn host(
        &self,
        dir: RunDir,
        given: AgentCommand,
        beginning: Beginning,
        folder: &Path,
        part_of: PartOf,
    ) -> Result<Running> {
        let spec = Spec {
            state: self.dirs.state.clone(),
            run: dir.id.clone(),
            given,
            beginning,
            prices: self.prices.clone(),
            summary: None,
            notify_command: self.notify_command.clone(),
            terminal: None,
            part_of: Some(part_of),
            is_attended: self.is_attended,
            ends_with: self.shares_ceiling.then(std::process::id),
        };
        Ok(Running { host: Some(client::start_in_background(&spec, folder)?), dir })
    }
}

impl Running {
    pub fn adopted(dir: RunDir) -> Self {
        Self { dir, host: None }
    }

    /// `goes_on` sees the run as it grows. Once it says no, the run is stopped so that it can be resumed.
    pub fn follow(mut self, mut goes_on: impl FnMut(&StoredRun) -> bool) -> Result<StoredRun> {
        let (mut run, mut looked_at) = (None::<StoredRun>, Instant::now());
        while self
            .host
            .as_mut()
            .map_or_else(|| Ok(self.dir.is_alive()), |host| host.try_wait().map(|exit| exit.is_none()))?
        {
            thread::sleep(EXIT_POLL);
            if looked_at.elapsed() < JOURNAL_POLL {
                continue;
            }
            looked_at = Instant::now();
            run = run.or_else(|| StoredRun::open(self.dir.clone()).ok());
            if let Some(run) = &mut run {
                run.refresh()?;
                if run.status.is_live() && !goes_on(run) {
                    interrupt(run);
                }
            }
        }
        match StoredRun::open(self.dir.clone()) {
            Ok(run) => Ok(run),
            Err(_) => bail!("its run could not start. {}", end_of(self.dir.errors())),
        }
    }
}

/// Stops a run so that a resume takes it up.
pub fn interrupt(run: &StoredRun) {
    // If it is ending by itself, so much the better.
    let _ = client::control(&run.state.launch.socket, Control::Signalled(Signal::TERM.as_raw()));
}

/// Whether it was cut short from outside, and so says nothing of its task.
pub fn broke_off(run: &StoredRun) -> bool {
    let is_signalled = |ending: &Ending| ending.outcome == Outcome::Stopped && ending.exit_code.is_signal();
    run.status == Status::Lost || run.state.ending.as_ref().is_some_and(is_signalled)
}

/// The agent's last message, or for a command whose messages we cannot see, the end of its output.
pub fn last_words(run: &StoredRun) -> String {
    run.state.last_message.clone().unwrap_or_else(|| end_of(run.dir.output()))
}

/// Without our own remarks.
pub fn end_of(log: PathBuf) -> String {
    let text = fs::File::open(log).and_then(read_end).unwrap_or_default();
    let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with("supervise: ")).collect();
    redact_and_clip(&lines.join("\n"), MESSAGE_BYTES)
}
