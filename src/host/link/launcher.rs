//! Starts the agent: at first as the user typed it, and later to go on with the run.

use std::ffi::OsString;
use std::fs;
use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::agents::{Adapter, AgentRef, Catalog, CommandLine, Environment, Gate, Origin, PreparedCommand};
use crate::config::Dirs;
use crate::engine::Start;
use crate::facts::{Conversation, Restart};
use crate::host::keeper::Orders;
use crate::host::opening::Services;
use crate::host::{Spec, gate, wall_clock};
use crate::journal::{RunDir, SideFile};
use crate::os::{Durability, keeper};
use crate::state::{State, handoff};
use crate::text::{Language, masked_command};

/// Holds the path of the handoff, for a command that takes no prompt from us.
const HANDOFF_VARIABLE: &str = "SUPERVISE_HANDOFF";

/// A command exactly as it was given. It is kept beside the journal, whose copy is masked.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentCommand {
    pub agent: String,
    /// The text of the agent's profile, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    pub command: Vec<OsString>,
    /// The command was given for a resume, so any prompt in it has not been sent yet.
    #[serde(default)]
    pub is_unused: bool,
}

impl SideFile for AgentCommand {
    const NAME: &str = "command.json";
    const DURABILITY: Durability = Durability::Synced;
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
        Self::read(dir).with_context(|| {
            let path = dir.path.join(Self::NAME);
            tr!("cannot read the run's command from %{path}; give one after `--`", path = path.display())
        })
    }

    pub fn agent(&self) -> Result<AgentRef> {
        Catalog::restore(&self.agent, self.profile.as_deref())?
            .with_context(|| tr!("this version does not know the agent `%{agent}`", agent = self.agent))
    }

    pub fn masked(&self) -> Vec<String> {
        let words: Vec<_> = self.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        masked_command(&words)
    }
}

pub struct Restarted {
    pub agent: AgentRef,
    pub restart: Restart,
    /// A prompt that the command line could not carry, and that must be typed.
    pub unsent_prompt: Option<String>,
}

pub struct Launcher {
    agent_command: AgentCommand,
    dir: RunDir,
    gate: Gate,
    keeper: Orders,
    is_foreground: bool,
}

impl Launcher {
    pub fn new(spec: &Spec, services: &Services) -> Result<Self> {
        let socket = services.server.path();
        Ok(Self {
            agent_command: spec.agent_command.clone(),
            dir: spec.dir(),
            gate: gate::to(socket, spec.driver.is_some())?,
            keeper: services.keeper.orders()?,
            is_foreground: spec.terminal.is_none(),
        })
    }

    pub fn start(&self) -> Result<Box<dyn Adapter>> {
        self.launch(self.agent_command.agent()?.command_line(&self.agent_command.command), None, false)
    }

    /// Starts the agent in its existing conversation if possible, and otherwise in a new one with the handoff.
    pub fn restart(&mut self, start: &Start, state: &State) -> Result<(Box<dyn Adapter>, Restarted)> {
        if start.is_fallback {
            let command: Vec<OsString> = state.budget.recovery.fallback.iter().map(Into::into).collect();
            self.agent_command =
                AgentCommand::of(&Catalog(&Dirs::from_env()?).started_by(&command)?, command, true);
        }
        let agent = self.agent_command.agent()?;
        let can_resume = agent.features().can_resume;
        let keeps_conversation = can_resume
            && start.conversation == Conversation::Existing
            && agent.name() == state.launch.agent
            && !state.history.is_context_full
            && state.task.number > 0;
        let session = if keeps_conversation { state.session.as_deref() } else { None };
        let handoff_path = write_handoff(&self.dir, state)?;
        let mut paragraphs = Vec::from_iter(start.note.clone());
        if session.is_none() {
            paragraphs.push(Language::English.write(|| handoff(state)));
        }
        let mut command = agent.command_line(&self.agent_command.command);
        if state.root != state.launch.root && state.root.is_dir() {
            command = agent.reuse_worktree(command, &state.root);
        }
        // An agent whose output is not a terminal has no prompt.
        let interactive =
            agent.inspect(&command)?.interactive && (!self.is_foreground || stdout().is_terminal());
        let mut unsent_prompt = None;
        if can_resume && command.takes_flags && (self.agent_command.is_unused || state.first_prompt.is_some())
        {
            match &state.first_prompt {
                Some(first_prompt) if !self.agent_command.is_unused => {
                    command = command.without_prompt(first_prompt);
                }
                _ => paragraphs.extend(command.take_prompt().filter(|own| !own.trim().is_empty())),
            }
            let prompt = Some(paragraphs.join("\n\n")).filter(|prompt| !prompt.is_empty());
            if !agent.takes_prompt(&command) {
                unsent_prompt = prompt.clone();
            }
            command = agent.resume_command(command, session, prompt.as_deref());
        } else {
            // The agent died before it read its prompt, or we know no way to give it a prompt.
            command = command.with_placeholder_filled(&paragraphs.join("\n\n"));
        }
        self.agent_command.write(&self.dir)?;
        let closes_stdin = self.is_foreground && !interactive && can_resume && state.first_prompt.is_some();
        let adapter = self.launch(command, Some(handoff_path), closes_stdin)?;
        let restart = Restart {
            agent: agent.name().to_owned(),
            command: self.agent_command.masked(),
            interactive,
            enforcement: agent.enforcement(),
            conversation: if session.is_some() { Conversation::Existing } else { Conversation::New },
        };
        Ok((adapter, Restarted { agent, restart, unsent_prompt }))
    }

    fn launch(
        &self,
        command: CommandLine,
        handoff: Option<PathBuf>,
        closes_stdin: bool,
    ) -> Result<Box<dyn Adapter>> {
        let agent = self.agent_command.agent()?;
        let mut adapter = agent.adapter(Origin {
            since: wall_clock(),
            folder: agent.inspect(&command)?.folder_from(&std::env::current_dir()?),
            environment: Environment::ours(),
            command: command.clone().with_flags([]),
            ..Origin::default()
        });
        let PreparedCommand { command, mut env } = adapter.prepare(command, &self.gate, &self.dir.path)?;
        env.extend(handoff.map(|path| (HANDOFF_VARIABLE.into(), path.into())));
        self.keeper.start_agent(keeper::Start {
            command,
            env,
            stays_in_job: self.is_foreground,
            closes_stdin,
        })?;
        Ok(adapter)
    }
}

pub fn write_handoff(dir: &RunDir, state: &State) -> Result<PathBuf> {
    let path = dir.path.join("handoff.md");
    fs::write(&path, Language::English.write(|| handoff(state)))
        .with_context(|| tr!("cannot write %{path}", path = path.display()))?;
    Ok(path)
}
