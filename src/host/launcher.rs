//! Starts the agent: at first as the user typed it, and later to go on with the run.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::protocol::line;
use super::supervisor::wall_clock;
use crate::agents::{Adapter, AgentRef, Catalog, CommandLine, Environment, Gate, Origin};
use crate::config::Dirs;
use crate::engine::Start;
use crate::facts::{Conversation, Restart};
use crate::journal::RunDir;
use crate::os::keeper::{self, Order};
use crate::os::{Durability, Stopped, write_atomically};
use crate::state::{State, handoff};
use crate::text::masked_command;

/// For a command that takes no prompt from us: the path of the handoff.
const HANDOFF_VARIABLE: &str = "SUPERVISE_HANDOFF";

/// A command exactly as it was given. It is kept beside the journal, whose copy is masked.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentCommand {
    pub agent: String,
    /// The text of the agent's profile, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    pub command: Vec<OsString>,
    /// Whether it was given for a resume, so that its prompt, if any, has yet to be sent.
    #[serde(default)]
    pub is_unused: bool,
}

impl AgentCommand {
    pub fn of(agent: &AgentRef, command: Vec<OsString>, is_unused: bool) -> Self {
        Self {
            agent: agent.name().to_owned(),
            profile: agent.profile().map(str::to_owned),
            command,
            is_unused,
        }
    }

    pub fn load(dir: &RunDir) -> Result<Self> {
        let path = dir.path.join("command.json");
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| {
            format!("cannot read the run's command from {}; give one after `--`", path.display())
        })
    }

    fn save(&self, dir: &RunDir) -> Result<()> {
        Ok(write_atomically(&dir.path.join("command.json"), &line(self), Durability::Synced)?)
    }

    pub fn kind(&self) -> Result<AgentRef> {
        Catalog::restore(&self.agent, self.profile.as_deref())?
            .with_context(|| format!("this version does not know the agent `{}`", self.agent))
    }

    pub fn masked(&self) -> Vec<String> {
        masked_command(
            &self.command.iter().map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>(),
        )
    }
}

pub struct Restarted {
    pub adapter: Box<dyn Adapter>,
    pub restart: Restart,
    /// A prompt that the command could not carry, and that must be typed.
    pub unsent: Option<String>,
}

pub struct Launcher {
    pub given: AgentCommand,
    pub dir: RunDir,
    pub gate: Gate,
    pub keeper: UnixStream,
    pub is_foreground: bool,
    /// Whether the agent's output is a terminal, without which it has no prompt.
    pub has_terminal: bool,
}

impl Launcher {
    pub fn store_command(&self) -> Result<()> {
        self.given.save(&self.dir).context("cannot store the run's command")
    }

    pub fn start(&mut self) -> Result<Box<dyn Adapter>> {
        self.order(self.given.kind()?.command_line(&self.given.command), None, false)
    }

    pub fn start_again(&mut self, start: &Start, state: &State) -> Result<Restarted> {
        if start.is_fallback {
            let command: Vec<OsString> = state.budget.recovery.fallback.iter().map(Into::into).collect();
            self.given = AgentCommand::of(&Catalog(&Dirs::from_env()?).started_by(&command)?, command, true);
        }
        let agent = self.given.kind()?;
        let can_resume = agent.features().can_resume;
        let is_own = start.conversation == Conversation::Existing
            && agent.name() == state.launch.agent
            && !state.history.is_context_full;
        let session = state.session.as_deref().filter(|_| is_own && state.tasks_started > 0 && can_resume);
        let handoff_path = self.write_handoff(state)?;
        let mut prompt = start
            .note
            .clone()
            .into_iter()
            .chain(session.is_none().then(|| handoff(state)))
            .collect::<Vec<_>>();
        let mut command = agent.command_line(&self.given.command);
        let interactive = agent.inspect(&command)?.interactive && self.has_terminal;
        let mut unsent = None;
        if can_resume && command.takes_flags && (self.given.is_unused || state.first_prompt.is_some()) {
            match state.first_prompt.as_ref().filter(|_| !self.given.is_unused) {
                Some(first_prompt) => command = command.without_prompt(first_prompt),
                None => prompt.extend(command.take_prompt().filter(|own| !own.trim().is_empty())),
            }
            let prompt = Some(prompt.join("\n\n")).filter(|prompt| !prompt.is_empty());
            unsent = prompt.clone().filter(|_| !agent.takes_prompt(&command));
            command = agent.converse(command, session, prompt.as_deref());
        } else {
            // It died before it had read its prompt, or it takes none that we know of.
            command = command.with_placeholder_filled(&prompt.join("\n\n"));
        }
        self.store_command()?;
        let adapter = self.order(
            command,
            Some(handoff_path),
            !interactive && can_resume && state.first_prompt.is_some(),
        )?;
        let restart = Restart {
            agent: agent.name().to_owned(),
            command: self.given.masked(),
            interactive,
            enforcement: agent.enforcement(),
            conversation: if session.is_some() { Conversation::Existing } else { Conversation::New },
        };
        Ok(Restarted { adapter, restart, unsent })
    }

    /// Tells the keeper what to thaw if we die.
    pub fn guard(&mut self, stopped: Option<Stopped>) {
        // The loss of the keeper is an event of its own.
        let _ = self.keeper.write_all(&line(&Order::Guard(stopped)));
    }

    pub fn write_handoff(&self, state: &State) -> Result<PathBuf> {
        let path = self.dir.path.join("handoff.md");
        fs::write(&path, handoff(state)).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    fn order(
        &mut self,
        command: CommandLine,
        handoff: Option<PathBuf>,
        closes_stdin: bool,
    ) -> Result<Box<dyn Adapter>> {
        let agent = self.given.kind()?;
        let mut adapter = agent.adapter(Origin {
            since: wall_clock(),
            folder: agent.inspect(&command)?.folder_from(&std::env::current_dir()?),
            environment: Environment::ours(),
            command: command.clone().with_flags([]),
            ..Origin::default()
        });
        let mut prepared = adapter.prepare(command, &self.gate, &self.dir.path)?;
        prepared.env.extend(handoff.map(|path| (HANDOFF_VARIABLE.into(), path.into())));
        let start = keeper::Start {
            command: prepared.command,
            env: prepared.env,
            stays_in_job: self.is_foreground,
            closes_stdin: closes_stdin && self.is_foreground,
        };
        self.keeper.write_all(&line(&Order::Start(start))).context("the keeper has gone")?;
        Ok(adapter)
    }
}
