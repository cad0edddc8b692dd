//! All that is particular to one agent: how it is launched or found, and what its hooks and logs mean.
//!
//! Nothing outside this module names an agent. Hooks and logs go in, and neutral observations come out.
//!
//! Each agent's folder owns its launch, its hooks, its log formats and its tools. `hook`, `log` and `tools` hold
//! what the agents share.

mod aider;
mod amount;
mod approval;
mod atif;
mod catalog;
mod checkup;
mod command_line;
mod database;
pub mod demo;
mod hook;
pub mod installed;
mod json;
pub mod log;
mod origin;
mod other;
mod profiled;
mod resume;
mod session_finder;
#[cfg(test)]
mod tests;
pub mod tools;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::catalog::{AgentRef, Catalog, STATE_PATHS, STATE_VARIABLES, is_daemon, provider, users_logs};
use self::checkup::CheckupSpec;
pub use self::checkup::{Checkup, check_up};
pub use self::command_line::{CommandLine, is_launcher};
pub use self::hook::{Envelope, Hook, Payload, with_notice};
use self::installed::HookSettings;
use self::json::{items, joined_text, text};
use self::log::LogFormat;
pub use self::log::Stream;
pub use self::origin::{Environment, Origin, Session};
pub use self::profiled::ProfileSettings;
pub use self::profiled::wire;
use self::tools::Toolset;
use crate::facts::{AgentFeatures, Enforcement, Observation, Reply};
use crate::os::{Identity, Pid, Tree};

/// Declares each agent's module, and lists the agent. `cargo fmt` does not see these modules, so `.ci` names them.
macro_rules! agents {
    ($($module:ident::$agent:ident,)*) => {
        $(mod $module;)*

        /// The agents that have an adapter.
        static ADAPTED: LazyLock<Vec<AgentRef>> = LazyLock::new(|| vec![$(Arc::new($module::$agent)),*]);
        const INFOS: &[AgentInfo] = &[$($module::INFO),*];
        /// Apart from the rest, so that the gate's small binary links no adapter.
        const TURN_END_EVENTS: &[&[&str]] = &[$($module::INFO.turn_end_events),*];
    };
}

agents! {
    codex::Codex,
    claude::Claude,
    gemini::Gemini,
    opencode::Opencode,
}

/// The fixed facts about an agent that has an adapter. Its module has them as `INFO`.
struct AgentInfo {
    name: &'static str,
    /// The programs and packages that start the agent.
    programs: &'static [&'static str],
    /// The provider of the agent's models, as OpenTelemetry's conventions name it.
    provider: &'static str,
    /// Where the agent keeps its own state, from the home folder.
    state_paths: &'static [&'static str],
    /// The variable that moves that state.
    state_variable: Option<&'static str>,
    tools: Toolset,
    /// Whether a `cd` in the agent's shell lasts beyond its call.
    keeps_shell_folder: bool,
    /// The formats that replay and `attach --log` recognise.
    log_formats: &'static [LogFormat],
    /// The hook events that end a turn.
    turn_end_events: &'static [&'static str],
}

/// A kind of agent.
pub trait Agent: Send + Sync {
    /// The name in `--agent` and in the summary.
    fn name(&self) -> &str;

    /// The programs and packages that start the agent.
    fn programs(&self) -> Vec<&str> {
        INFOS.iter().filter(|info| info.name == self.name()).flat_map(|info| info.programs).copied().collect()
    }

    /// How the agent is held when we start it.
    fn enforcement(&self) -> Enforcement {
        Enforcement::Gate
    }

    /// Why the agent cannot have its usual gate on this machine, in a sentence for the person.
    fn missing_gate(&self) -> Option<String> {
        None
    }

    fn features(&self) -> AgentFeatures;

    /// The features of an agent that was running before we started.
    fn features_when_attached(&self) -> AgentFeatures {
        self.features()
    }

    /// The logs of the user's past sessions, without those of sub-agents.
    fn past_logs(&self, _environment: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Where `supervise hooks install` puts our hooks, if the agent allows that.
    fn hook_settings(&self) -> Option<HookSettings> {
        None
    }

    /// Where `supervise enable` puts the hook of a profile, if that hook can be in no other place.
    fn profile_settings(&self, _environment: &Environment) -> Option<ProfileSettings> {
        None
    }

    /// Whether a command is a daemon that all of the user's sessions of this agent depend on.
    fn is_daemon(&self, _command: &[OsString]) -> bool {
        false
    }

    /// What `supervise doctor` checks.
    fn checks(&self) -> Option<CheckupSpec> {
        None
    }

    /// Asks the installed agent which of our hooks it would not run in `folder`. `None` if the agent does not tell.
    fn missing_hooks(&self, _program: &Path, _folder: &Path) -> Option<Vec<&'static str>> {
        None
    }

    /// Whether the command asks no model for any work, as one that prints help or logs in.
    fn is_housekeeping(&self, _command: &CommandLine) -> bool {
        false
    }

    /// Who gives the agent its prompts, if a program does that over stdin and stdout.
    fn client_interface(&self, _command: &CommandLine) -> Option<ClientInterface> {
        None
    }

    /// The separate programs that speak the Agent Client Protocol for this agent, and start it.
    fn acp_bridges(&self) -> &[&str] {
        &[]
    }

    /// The usual command that speaks that protocol.
    fn acp_command(&self) -> Option<&str> {
        self.acp_bridges().first().copied()
    }

    /// Fails if the agent would work where we cannot hold it.
    fn inspect(&self, _command: &CommandLine) -> Result<Invocation> {
        Ok(Invocation::default())
    }

    /// Turns a command with no prompt into one that goes on with a session, or starts one, and sends a prompt.
    /// Only an agent whose features say that it can resume needs this method.
    fn resume_command(
        &self,
        command: CommandLine,
        _session: Option<&str>,
        _prompt: Option<&str>,
    ) -> CommandLine {
        command
    }

    /// Turns a command that makes a new worktree into one that works in the `worktree` that it made before.
    fn reuse_worktree(&self, command: CommandLine, _worktree: &Path) -> CommandLine {
        command
    }

    /// Whether `resume_command` can send a prompt with this command. If not, the prompt must be typed.
    fn takes_prompt(&self, _command: &CommandLine) -> bool {
        true
    }

    /// The sessions that a running agent could be in. `None` if the agent's process shows the session.
    fn possible_sessions(&self, _origin: &Origin, _processes: &Tree) -> Option<Vec<Session>> {
        None
    }

    /// Whether a running agent is only an interface, whose work is done by a daemon.
    fn works_in_daemon(&self, _command: &CommandLine, _processes: &Tree) -> bool {
        false
    }

    /// The control socket for one conversation of a server, if that server has such a socket.
    fn remote_for(
        &self,
        _server: &Identity,
        _session: &str,
        _environment: &Environment,
    ) -> Option<Box<dyn Remote + Send>> {
        None
    }

    /// The request with which the client of a [`ClientInterface::Server`] ends a conversation's turn.
    fn interruption(&self, _session: &str, _request_id: &str) -> Option<Value> {
        None
    }

    /// The folders that the command line lets the agent write in, beside its working folder.
    fn added_folders(&self, _command: &CommandLine) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The files that the agent keeps for itself in the working tree.
    fn own_files(&self) -> &[String] {
        &[]
    }

    /// Texts in the command lines of the agent's own processes that would otherwise look like its commands.
    fn helpers(&self) -> &[String] {
        &[]
    }

    /// The text of the agent's profile, which a run stores.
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

/// How a program, such as an editor, drives an agent's process.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ClientInterface {
    /// The process has one conversation at a time.
    Single {
        /// Whether the client can put a question to a person.
        has_person: bool,
    },
    /// The process has many conversations, in the agent's own protocol.
    Server {
        /// Whether the client's messages go over stdin and stdout.
        uses_stdio: bool,
    },
    /// The process speaks the Agent Client Protocol.
    Acp,
}

/// The keys that control the agent's prompt.
#[derive(Debug, Clone)]
pub struct Keys {
    /// The keys that end a turn, when pressed one after another.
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
    /// The command for a second hook, which only prints notices. Set if the person has no dashboard of ours.
    pub notice_command: Option<String>,
    pub socket: PathBuf,
}

/// The user's command, with our hooks added.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PreparedCommand {
    pub command: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
}

/// What an adapter needs to know of its run.
pub struct Context<'a> {
    pub test_runners: &'a [Regex],
    pub processes: &'a Tree,
}

/// Translates between one process of an agent and the engine.
pub trait Adapter: Send {
    /// Makes the agent's hooks call the gate, for this run alone. The adapter may write files in `scratch`.
    fn prepare(&mut self, command: CommandLine, _gate: &Gate, _scratch: &Path) -> Result<PreparedCommand> {
        Ok(PreparedCommand { command: command.with_flags([]), env: Vec::new() })
    }

    /// Like `prepare`, for one of the agent's [`Agent::acp_bridges`]. No flag of ours would reach the agent.
    fn prepare_bridge(
        &mut self,
        command: &[OsString],
        gate: &Gate,
        scratch: &Path,
    ) -> Result<PreparedCommand> {
        self.prepare(
            CommandLine { launcher: command.to_vec(), arguments: Vec::new(), takes_flags: false },
            gate,
            scratch,
        )
    }

    fn read_hook(&mut self, _payload: &Payload, _context: &Context) -> Hook {
        Hook::default()
    }

    /// Whether the hook comes before a call. This changes no state, and is asked only of an agent whose hooks time out.
    fn is_before_call(&self, _payload: &Payload) -> bool {
        false
    }

    /// What the hook prints.
    fn answer(&mut self, payload: &Payload, reply: &Reply) -> String {
        payload.output_for(reply)
    }

    /// What the agent has done since the last call, according to its logs and status files.
    fn poll(&mut self, _context: &Context) -> Vec<Observation> {
        Vec::new()
    }

    /// Whether typed text would reach the agent's prompt, and not a dialog.
    fn accepts_text(&self) -> bool {
        true
    }

    /// Whether the open dialog no longer needs an answer once we have text to type. Escape closes such a dialog.
    fn shows_stale_dialog(&self) -> bool {
        false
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
    /// The daemon that serves the agent, whose children are the agent's commands.
    fn daemon(&self) -> Option<Pid>;

    /// Ends all of the agent's current turns.
    fn interrupt(&mut self) -> Result<()>;

    fn end_commands(&mut self) -> Result<()>;

    fn submit(&mut self, prompt: &str) -> Result<()>;
}
