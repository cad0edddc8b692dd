//! What we can learn about an installed agent without starting a run.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::process::Command;

use super::AgentRef;
use crate::facts::{AgentFeatures, Enforcement};

const VERSION_TIMEOUT: Duration = Duration::from_secs(60);

/// What to check for one agent.
pub struct CheckupSpec {
    /// The version that `tests/agents/install` pins.
    pub tested_version: String,
    /// The setting that switches hooks off for a run in this folder, and its file.
    pub hook_switch: fn(&Path) -> Option<(&'static str, PathBuf)>,
}

pub struct Checkup {
    pub name: String,
    /// `None` if the program is not on the `PATH`.
    pub program: Option<PathBuf>,
    pub version: Option<String>,
    pub tested_version: String,
    pub enforcement: Enforcement,
    pub features: AgentFeatures,
    pub hook_switch: Option<(&'static str, PathBuf)>,
    pub missing_gate: Option<String>,
    /// The events for which the agent says that it would not run our hook. `None` if it does not tell.
    pub missing_hooks: Option<Vec<&'static str>>,
}

/// Runs several agents at once, since some take seconds to answer. With more than one for each core, they could time out.
pub async fn check_up(agents: &[AgentRef], folder: &Path) -> Vec<Checkup> {
    let checked = agents.iter().filter_map(|agent| Some((agent, agent.checks()?)));
    let checkups = checked.map(|(agent, checks)| async move {
        let program = agent.programs().into_iter().find_map(|program| which::which(program).ok());
        let version = match &program {
            Some(program) => version(program, agent.name()).await,
            None => None,
        };
        let missing_hooks = match &program {
            Some(program) if version.is_some() => {
                missing_hooks(agent.clone(), program.clone(), folder.to_owned()).await
            }
            _ => None,
        };
        Checkup {
            missing_hooks,
            name: agent.name().to_owned(),
            program,
            version,
            tested_version: checks.tested_version,
            enforcement: agent.enforcement(),
            missing_gate: agent.missing_gate(),
            features: agent.features(),
            hook_switch: (checks.hook_switch)(folder),
        }
    });
    let cores = thread::available_parallelism().map_or(1, usize::from);
    stream::iter(checkups).buffered(cores).collect().await
}

async fn missing_hooks(agent: AgentRef, program: PathBuf, folder: PathBuf) -> Option<Vec<&'static str>> {
    tokio::task::spawn_blocking(move || agent.missing_hooks(&program, &folder)).await.ok()?
}

async fn version(program: &Path, name: &str) -> Option<String> {
    let output = Command::new(program).arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(VERSION_TIMEOUT, output).await.ok()?.ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    // An agent that rejects the flag may still print its name and version. No other number in its error counts.
    let text = if output.status.success() { &text } else { text.split_once(&format!("{name} version "))?.1 };
    let is_version =
        |word: &&str| word.starts_with(|first: char| first.is_ascii_digit()) && word.contains('.');
    text.split_whitespace()
        .map(|word| word.trim_start_matches('v').trim_end_matches('.'))
        .find(is_version)
        .map(str::to_owned)
}
