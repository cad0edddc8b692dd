//! Every agent that we know: those with an adapter, and those with a profile.

use std::ffi::OsString;
use std::sync::Arc;

use super::profiled::Profiled;
use super::{Agent, claude, codex, command_line, demo, gemini, opencode, other};
use crate::config::{ConfigError, Dirs, Profile};

pub type AgentRef = Arc<dyn Agent>;

/// Profiles are read only when no adapter fits, so a broken one stops only the commands that could be its.
pub struct Catalog<'a>(pub &'a Dirs);

fn adapted() -> [AgentRef; 4] {
    [Arc::new(codex::Codex), Arc::new(claude::Claude), Arc::new(gemini::Gemini), Arc::new(opencode::Opencode)]
}

fn built_in(name: &str) -> Option<AgentRef> {
    let ours: [AgentRef; 2] = [Arc::new(demo::Demo), Arc::new(other::Other)];
    adapted().into_iter().chain(ours).find(|agent| agent.name() == name || agent.programs().contains(&name))
}

impl Catalog<'_> {
    /// By its name, or the path of its profile. `None` if there is no such name.
    pub fn named(&self, choice: &str) -> Result<Option<AgentRef>, ConfigError> {
        if let Some(agent) = built_in(choice) {
            return Ok(Some(agent));
        }
        let is_profile =
            choice.contains(['/', '.']) || Profile::names(self.0).iter().any(|name| name == choice);
        is_profile.then(|| Profile::load(self.0, choice).map(Profiled::kind)).transpose()
    }

    /// The names that a person would give to `--agent`.
    pub fn names(&self) -> Vec<String> {
        let adapted = adapted().map(|agent| agent.name().to_owned());
        adapted.into_iter().chain(Profile::names(self.0)).chain([other::Other.name().to_owned()]).collect()
    }

    pub fn all(&self) -> Result<Vec<AgentRef>, ConfigError> {
        let profiled =
            Profile::names(self.0).into_iter().map(|name| Profile::load(self.0, &name).map(Profiled::kind));
        adapted().into_iter().map(Ok).chain(profiled).collect()
    }

    /// The agent that a command starts. Any command is at least `other`.
    pub fn started_by(&self, command: &[OsString]) -> Result<AgentRef, ConfigError> {
        if let Some(agent) = Self::among(&adapted(), command) {
            return Ok(agent);
        }
        Ok(Self::among(&self.all()?, command).unwrap_or_else(|| Arc::new(other::Other)))
    }

    pub fn among(agents: &[AgentRef], command: &[OsString]) -> Option<AgentRef> {
        agents.iter().find(|agent| command_line::starts(command, &agent.programs())).cloned()
    }

    /// The agent of a stored run. `None` if this version does not know it.
    pub fn restore(name: &str, profile: Option<&str>) -> Result<Option<AgentRef>, ConfigError> {
        profile.map_or(Ok(built_in(name)), |text| Ok(Some(Profiled::kind(Profile::restore(name, text)?))))
    }
}

/// Whose API an agent speaks, in the words of OpenTelemetry's conventions. Any other is named for itself.
pub fn provider(agent: &str) -> &str {
    match agent {
        "codex" => "openai",
        "claude" => "anthropic",
        "gemini" => "gcp.gemini",
        other => other,
    }
}
