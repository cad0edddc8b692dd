//! All that is particular to one agent: how it is launched or found, and what its hooks and logs mean.
//!
//! Nothing outside this module names an agent. Hooks and logs go in, and neutral observations come out.
//!
//! `tools` says what a call or a result means. Each agent's folder builds its live adapter on that, and `past`
//! reads whole logs with the help of both. Nothing depends the other way.

mod amount;
mod approval;
mod catalog;
mod checkup;
mod claude;
mod codex;
mod command_line;
mod database;
pub mod demo;
mod gemini;
mod guess;
mod hook;
pub mod installed;
mod json;
mod lines;
mod log;
mod opencode;
mod origin;
mod other;
pub mod past;
mod profiled;
mod resume;
mod tail;
#[cfg(test)]
mod tests;
mod tools;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::Regex;
use serde::{Deserialize, Serialize};

pub use self::catalog::{AgentRef, Catalog, provider};
use self::checkup::Checks;
pub use self::checkup::{Checkup, check_up};
pub use self::codex::is_daemon;
pub use self::command_line::{CommandLine, is_launcher};
pub use self::hook::{Envelope, Hook, Payload};
use self::json::{items, joined_text, number, text};
pub use self::origin::{Environment, Origin, Session};
pub use self::past::Stream;
use crate::facts::{AgentFeatures, Enforcement, Observation, Reply};
use crate::os::{Pid, Tree};

/// Where the agents keep their own state, from the home folder.
pub const STATE_PATHS: [&str; 11] = [
    ".claude",
    ".claude.json",
    ".codex",
    ".gemini",
    ".config/opencode",
    ".local/share/opencode",
    ".aider",
    ".openhands",
    ".hermes",
    ".config/mini-swe-agent",
    ".agents",
];
/// The variables that move that state.
pub const STATE_VARIABLES: [&str; 2] = ["CLAUDE_CONFIG_DIR", "CODEX_HOME"];

/// A kind of agent.
pub trait Agent: Send + Sync {
    /// For `--agent` and the summary.
    fn name(&self) -> &str;

    /// The programs and packages that start it.
    fn programs(&self) -> Vec<&str> {
        Vec::new()
    }

    /// How it is held when we start it.
    fn enforcement(&self) -> Enforcement {
        Enforcement::Gate
    }

    fn features(&self) -> AgentFeatures;

    fn checks(&self) -> Option<Checks> {
        None
    }

    /// Fails if the agent would work where we cannot hold it.
    fn inspect(&self, _command: &CommandLine) -> Result<Invocation> {
        Ok(Invocation::default())
    }

    /// Turns a command with no prompt into one that goes on with a session, or starts one, and sends a prompt.
    /// It is asked only of an agent whose features say that it can resume.
    fn converse(&self, command: CommandLine, _session: Option<&str>, _prompt: Option<&str>) -> CommandLine {
        command
    }

    /// Whether `converse` can send a prompt with this command. If not, the prompt must be typed.
    fn takes_prompt(&self, _command: &CommandLine) -> bool {
        true
    }

    /// The sessions that a running agent could be in. `None` if its process tells which.
    fn possible_sessions(&self, _origin: &Origin, _processes: &Tree) -> Option<Vec<Session>> {
        None
    }

    /// Whether a running agent is only an interface, whose work is done by a daemon.
    fn works_in_daemon(&self, _command: &CommandLine, _processes: &Tree) -> bool {
        false
    }

    /// The folders that its command line lets it write in, beside its own.
    fn added_folders(&self, _command: &CommandLine) -> Vec<PathBuf> {
        Vec::new()
    }

    /// What it keeps for itself in the working tree.
    fn own_files(&self) -> &[String] {
        &[]
    }

    /// The text of its profile, which a run keeps.
    fn profile(&self) -> Option<&str> {
        None
    }

    fn keys(&self) -> Keys {
        Keys::default()
    }

    fn adapter(&self, origin: Origin) -> Box<dyn Adapter>;

    fn command_line(&self, command: &[OsString]) -> CommandLine {
        CommandLine::split(command, &self.programs())
    }
}

/// What a command line says about the run that it starts.
#[derive(Debug, Default, PartialEq)]
pub struct Invocation {
    pub interactive: bool,
    /// Where the agent will work, if not in the current folder.
    pub folder: Option<PathBuf>,
}

impl Invocation {
    pub fn folder_from(&self, cwd: &Path) -> PathBuf {
        let folder = self.folder.as_ref().and_then(|folder| cwd.join(folder).canonicalize().ok());
        folder.unwrap_or_else(|| cwd.to_owned())
    }
}

/// How a person works the agent's prompt.
#[derive(Debug, Clone)]
pub struct Keys {
    /// Pressed one after another, they end a turn.
    pub interrupt: Vec<String>,
    pub submit: String,
    /// Without bracketed paste, a line end would submit, so a note is typed as one line.
    pub takes_paste: bool,
}

pub const ESCAPE: &str = "\x1b";

impl Default for Keys {
    fn default() -> Self {
        Self { interrupt: vec![ESCAPE.to_owned()], submit: "\r".to_owned(), takes_paste: true }
    }
}

/// How a hook reaches the run's host.
pub struct Gate {
    /// A shell command that relays its stdin.
    pub command: String,
    pub socket: PathBuf,
}

/// The user's command, with our hooks added.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Prepared {
    pub command: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
}

/// What an adapter needs to know of its run.
pub struct Context<'a> {
    pub test_runners: &'a [Regex],
    pub processes: &'a Tree,
}

/// Translates for one start of an agent.
pub trait Adapter: Send {
    /// Makes the agent's hooks call the gate, for this run alone. It may write in `scratch`.
    fn prepare(&mut self, command: CommandLine, _gate: &Gate, _scratch: &Path) -> Result<Prepared> {
        Ok(Prepared { command: command.with_flags([]), env: Vec::new() })
    }

    fn read_hook(&mut self, _payload: &Payload, _context: &Context) -> Hook {
        Hook::default()
    }

    /// What the hook prints.
    fn answer(&mut self, payload: &Payload, reply: &Reply) -> String {
        payload.output_for(reply)
    }

    /// What the agent has done since the last call, by its logs and other traces.
    fn poll(&mut self, _context: &Context) -> Vec<Observation> {
        Vec::new()
    }

    /// Whether typed text would reach the agent's prompt, and not a dialog.
    fn accepts_text(&self) -> bool {
        true
    }

    fn remote(&mut self) -> Option<&mut dyn Remote> {
        None
    }

    /// A note that the agent could take only by being started again, now that it has exited.
    fn take_unsent_note(&mut self) -> Option<String> {
        None
    }
}

/// An agent's control socket.
pub trait Remote {
    /// The daemon that serves it, whose children are the agent's commands.
    fn daemon(&self) -> Option<Pid>;

    /// Ends every turn of the agent's that is under way.
    fn interrupt(&mut self) -> Result<()>;

    fn end_commands(&mut self) -> Result<()>;

    fn submit(&mut self, prompt: &str) -> Result<()>;
}
