//! All that is particular to one agent: how it is launched, and what its hooks and logs mean.
//!
//! Nothing outside this module names an agent. Hooks and logs go in, and neutral observations come out.

mod checkup;
mod claude;
mod codex;
mod command_line;
pub mod demo;
mod hook;
mod json;
mod log;
mod other;
pub mod past;
mod resume;
#[cfg(test)]
mod tests;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::Regex;
use serde::{Deserialize, Serialize};

use self::checkup::Checks;
pub use self::checkup::{Checkup, check_up};
pub use self::command_line::CommandLine;
pub use self::hook::{Hook, Payload};
use self::json::{items, joined_text, number, text};
use crate::engine::{Abilities, Observation};
use crate::journal::Enforcement;
use crate::process::Tree;

const KNOWN: [&Agent; 2] = [&codex::AGENT, &claude::AGENT];
const BUILT_IN: [&Agent; 2] = [&demo::AGENT, &other::AGENT];

/// A kind of agent.
pub struct Agent {
    /// For `--agent` and the summary.
    pub name: &'static str,
    /// The programs and packages that start it.
    programs: &'static [&'static str],
    pub enforcement: Enforcement,
    pub abilities: Abilities,
    checks: Option<Checks>,
    inspect: fn(&CommandLine) -> Result<Invocation>,
    /// `None` for a command that takes no prompt that we know of.
    pub converse: Option<Converse>,
    /// Takes the moment, in milliseconds since the epoch, before which a log is history.
    pub adapter: fn(u64) -> Box<dyn Adapter>,
}

/// Turns a command with no prompt into one that goes on with a session, or starts one, and sends a prompt.
pub type Converse = fn(CommandLine, Option<&str>, Option<&str>) -> CommandLine;

/// What a command line says about the run that it starts.
#[derive(Debug, Default, PartialEq)]
pub struct Invocation {
    pub interactive: bool,
    /// Where the agent will work, if not in the current folder.
    pub folder: Option<PathBuf>,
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

/// Translates for one run.
pub trait Adapter: Send {
    /// Makes the agent's hooks run the shell command `gate`, for this run alone. It may write in `scratch`.
    fn prepare(&self, command: CommandLine, gate: &str, scratch: &Path) -> Result<Prepared>;

    fn read_hook(&mut self, payload: &Payload, context: &Context) -> Hook;

    /// What the agent has done since the last call, by its logs and other traces.
    fn poll(&mut self, _context: &Context) -> Vec<Observation> {
        Vec::new()
    }

    /// Whether typed text would reach the agent's prompt, and not a dialog.
    fn accepts_text(&self) -> bool {
        true
    }
}

impl Agent {
    pub fn named(name: &str) -> Option<&'static Agent> {
        KNOWN.into_iter().chain(BUILT_IN).find(|agent| agent.name == name || agent.programs.contains(&name))
    }

    /// The names that a person would give to `--agent`.
    pub fn names() -> Vec<&'static str> {
        KNOWN.into_iter().chain([&other::AGENT]).map(|agent| agent.name).collect()
    }

    /// The agent that a command starts. Any command is at least `other`.
    pub fn started_by(command: &[OsString]) -> &'static Agent {
        KNOWN.into_iter().find(|agent| command_line::starts(command, agent.programs)).unwrap_or(&other::AGENT)
    }

    pub fn command_line(&self, command: &[OsString]) -> CommandLine {
        CommandLine::split(command, self.programs)
    }

    /// Fails if the agent would work where we cannot hold it.
    pub fn inspect(&self, command: &[OsString]) -> Result<Invocation> {
        (self.inspect)(&self.command_line(command))
    }
}

/// An agent's own folder: where `variable` says, or `name` in the user's home.
fn home(variable: &str, name: &str) -> Option<PathBuf> {
    let given = env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from);
    given.or_else(|| Some(env::home_dir()?.join(name)))
}
