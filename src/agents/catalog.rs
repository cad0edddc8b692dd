//! Every agent that we know: those with an adapter, and those with a profile.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use super::log::LogFormat;
use super::profiled::Profiled;
use super::tools::Toolset;
use super::{ADAPTED, Agent, Environment, INFOS, aider, atif, command_line, demo, other};
use crate::config::{ConfigError, Dirs, Profile};

/// Where the agents with a built-in profile keep their state, from the home folder. `.agents` is shared by many.
const PROFILES_STATE_PATHS: [&str; 10] = [
    ".aider",
    ".openhands",
    ".hermes",
    ".config/mini-swe-agent",
    ".qwen",
    ".kimi-code",
    ".copilot",
    ".pi",
    ".omnigent",
    ".agents",
];

/// Where the agents keep their own state, from the home folder.
pub static STATE_PATHS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    INFOS.iter().flat_map(|info| info.state_paths).copied().chain(PROFILES_STATE_PATHS).collect()
});
/// The variables that move that state.
pub static STATE_VARIABLES: LazyLock<Vec<&str>> =
    LazyLock::new(|| INFOS.iter().filter_map(|info| info.state_variable).collect());

pub type AgentRef = Arc<dyn Agent>;

/// Profiles are read only when no adapter fits, so a broken profile stops only the commands that it could match.
pub struct Catalog<'a>(pub &'a Dirs);

fn built_in(name: &str) -> Option<AgentRef> {
    let ours: [AgentRef; 2] = [Arc::new(demo::Demo), Arc::new(other::Other)];
    ADAPTED
        .iter()
        .chain(&ours)
        .find(|agent| agent.name() == name || agent.programs().contains(&name))
        .cloned()
}

impl Catalog<'_> {
    /// The agent with this name, or with the profile at this path. `None` if there is no such name.
    pub fn named(&self, choice: &str) -> Result<Option<AgentRef>, ConfigError> {
        if let Some(agent) = built_in(choice) {
            return Ok(Some(agent));
        }
        let is_profile =
            choice.contains(['/', '.']) || self.profile_names().iter().any(|name| name == choice);
        is_profile.then(|| self.profiled(choice)).transpose()
    }

    /// The names that a person would give to `--agent`.
    pub fn names(&self) -> Vec<String> {
        let adapted = ADAPTED.iter().map(|agent| agent.name().to_owned());
        adapted.chain(self.profile_names()).chain([other::NAME.to_owned()]).collect()
    }

    pub fn all(&self) -> Result<Vec<AgentRef>, ConfigError> {
        let profiled = self.profile_names().into_iter().map(|name| self.profiled(&name));
        ADAPTED.iter().cloned().map(Ok).chain(profiled).collect()
    }

    /// The agent that a command starts. An unknown command starts `other`.
    pub fn started_by(&self, command: &[OsString]) -> Result<AgentRef, ConfigError> {
        if let Some(agent) = Self::adapted(command) {
            return Ok(agent);
        }
        Ok(Self::among(&self.all()?, command).unwrap_or_else(|| Arc::new(other::Other)))
    }

    /// The agent with an adapter that a command starts.
    pub fn adapted(command: &[OsString]) -> Option<AgentRef> {
        Self::among(&ADAPTED, command)
    }

    /// The agent that a command starts through a bridge to the Agent Client Protocol.
    pub fn bridged(command: &[OsString]) -> Option<AgentRef> {
        ADAPTED.iter().find(|agent| command_line::starts(command, agent.acp_bridges())).cloned()
    }

    /// A command for each agent that speaks that protocol.
    pub fn acp_commands() -> Vec<&'static str> {
        ADAPTED.iter().filter_map(|agent| agent.acp_command()).collect()
    }

    pub fn is_adapted(command: &[OsString]) -> bool {
        Self::adapted(command).is_some()
    }

    pub fn among(agents: &[AgentRef], command: &[OsString]) -> Option<AgentRef> {
        agents.iter().find(|agent| command_line::starts(command, &agent.programs())).cloned()
    }

    /// The agent of a stored run. `None` if this version does not know the agent.
    pub fn restore(name: &str, profile: Option<&str>) -> Result<Option<AgentRef>, ConfigError> {
        profile.map_or(Ok(built_in(name)), |text| Ok(Some(Profiled::agent(Profile::restore(name, text)?))))
    }

    fn profile_names(&self) -> Vec<String> {
        Profile::names(self.0)
    }

    fn profiled(&self, choice: &str) -> Result<AgentRef, ConfigError> {
        Profile::load(self.0, choice).map(Profiled::agent)
    }
}

/// The provider of an agent's models, as OpenTelemetry's conventions name it. The default is the agent's name.
pub fn provider(agent: &str) -> &str {
    INFOS.iter().find(|info| info.name == agent).map_or(agent, |info| info.provider)
}

/// Whether a command is a daemon that all of a user's sessions of some agent depend on.
pub fn is_daemon(command: &[OsString]) -> bool {
    ADAPTED.iter().any(|agent| agent.is_daemon(command))
}

/// The logs of the user's own past sessions, without those of sub-agents.
pub fn users_logs() -> Vec<PathBuf> {
    ADAPTED.iter().flat_map(|agent| agent.past_logs(&Environment::ours())).collect()
}

pub(super) fn log_formats() -> impl Iterator<Item = &'static LogFormat> {
    INFOS.iter().flat_map(|info| info.log_formats).chain(&[atif::FORMAT, aider::FORMAT])
}

pub(super) fn toolsets() -> impl Iterator<Item = &'static Toolset> {
    INFOS.iter().map(|info| &info.tools)
}
