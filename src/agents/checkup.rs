//! What can be told of an installed agent without starting a run.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::KNOWN;

const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

/// An agent's part in a checkup.
pub struct Checks {
    /// The version that `tests/agents/install` pins.
    pub tested_version: &'static str,
    /// The setting that switches hooks off for a run in this folder, and its file.
    pub hook_switch: fn(&Path) -> Option<(&'static str, PathBuf)>,
}

pub struct Checkup {
    pub name: &'static str,
    /// `None` if it is not on the `PATH`.
    pub program: Option<PathBuf>,
    pub version: Option<String>,
    pub tested_version: &'static str,
    pub hook_switch: Option<(&'static str, PathBuf)>,
}

pub async fn check_up(folder: &Path) -> Vec<Checkup> {
    let mut checkups = Vec::new();
    for (name, checks) in KNOWN.iter().filter_map(|agent| Some((agent.name, agent.checks.as_ref()?))) {
        let program = which::which(name).ok();
        let version = match &program {
            Some(program) => version(program).await,
            None => None,
        };
        let (tested_version, hook_switch) = (checks.tested_version, (checks.hook_switch)(folder));
        checkups.push(Checkup { name, program, version, tested_version, hook_switch });
    }
    checkups
}

async fn version(program: &Path) -> Option<String> {
    let asking = Command::new(program).arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
    let said = tokio::time::timeout(VERSION_TIMEOUT, asking)
        .await
        .ok()?
        .ok()
        .filter(|said| said.status.success())?;
    let is_version =
        |word: &&str| word.starts_with(|first: char| first.is_ascii_digit()) && word.contains('.');
    String::from_utf8_lossy(&said.stdout).split_whitespace().find(is_version).map(str::to_owned)
}
