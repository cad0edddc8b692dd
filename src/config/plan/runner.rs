//! A plan's `[runner]`: the machines on which its agents work.

use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::config::entry::Entry;
use crate::config::{ConfigError, amount};

const KEYS: [&str; 5] = ["kind", "hosts", "options", "program", "timeout"];
pub const DEFAULT_TIMEOUT: Duration = Duration::from_mins(10);
const MAX_HOSTS: usize = 256;
/// With these, one `sbatch` would not give one job that we can reach.
const UNUSABLE_OPTIONS: [&str; 9] =
    ["--array", "-a", "--wrap", "--wait", "-W", "--clusters", "-M", "--test-only", "--requeue"];

/// The machines of a plan whose agents do not work on the plan's own machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machines {
    pub kind: RunnerKind,
    /// The name or the path of `supervise` on a worker.
    pub program: String,
    /// How long a worker may be out of contact before the person is asked.
    pub timeout: Duration,
}

impl Machines {
    /// Whether a run may have to wait for its machine.
    pub fn has_queue(&self) -> bool {
        matches!(self.kind, RunnerKind::Slurm { .. })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunnerKind {
    Ssh { hosts: Vec<String> },
    Slurm { options: Vec<String> },
}

/// `None` for `kind = "local"`. The other keys may stay then, so that one word moves a plan to this machine.
pub fn read(table: &Entry) -> Result<Option<Machines>, ConfigError> {
    let entries = table
        .table()
        .ok_or_else(|| table.wrong_type(tr!("a table"), tr!("write [runner], and its keys below")))?;
    if let Some(unknown) = entries.iter().find(|entry| !KEYS.contains(&entry.name())) {
        return Err(unknown.unknown(&KEYS));
    }
    let find = |name: &str| entries.iter().find(|entry| entry.name() == name);
    let hosts = find("hosts").map(hosts).transpose()?;
    let options = find("options").map(options).transpose()?;
    let program = find("program").map(Entry::literal).transpose()?.unwrap_or("supervise").to_owned();
    let timeout = find("timeout").map(amount::duration).transpose()?.unwrap_or(DEFAULT_TIMEOUT);
    let Some(kind) = find("kind") else {
        let help = tr!(r#"add kind = "ssh" or kind = "slurm" to [runner]"#);
        return entries
            .first()
            .map_or(Ok(None), |entry| Err(entry.key_error(tr!("[runner] has no kind"), help)));
    };
    let unused = |key: &str, used_by: &str| match find(key) {
        Some(entry) => Err(entry
            .key_error(tr!("`%{key}` is only for kind = %{used_by}", key, used_by), tr!("remove that key"))),
        None => Ok(()),
    };
    let kind = match kind.one_of(&["local", "ssh", "slurm"].map(|name| (name, name)))? {
        "ssh" => {
            unused("options", "\"slurm\"")?;
            let missing = || {
                kind.invalid(tr!("needs hosts"), tr!(r#"add them, as in hosts = ["build-1", "me@build-2"]"#))
            };
            RunnerKind::Ssh { hosts: hosts.filter(|hosts| !hosts.is_empty()).ok_or_else(missing)? }
        }
        "slurm" => {
            unused("hosts", "\"ssh\"")?;
            RunnerKind::Slurm { options: options.unwrap_or_default() }
        }
        _ => return Ok(None),
    };
    Ok(Some(Machines { kind, program, timeout }))
}

fn hosts(entry: &Entry) -> Result<Vec<String>, ConfigError> {
    let entries = entry.list()?;
    if entries.len() > MAX_HOSTS {
        return Err(entry.key_error(
            tr!("there are more than %{max} hosts", max = MAX_HOSTS),
            tr!("use Slurm for so many"),
        ));
    }
    let mut hosts: Vec<String> = Vec::new();
    for entry in &entries {
        let host = entry.text()?.trim();
        // ssh puts a host's name into the shell commands of its own configuration.
        if !pattern!(r"^[\w\[][\w.@:%/\[\]+-]*$").is_match(host) {
            let help =
                tr!("write what you type after `ssh`, as in me@build-1; options belong in ~/.ssh/config");
            return Err(entry.invalid(tr!("is no name of a host"), help));
        }
        if hosts.iter().any(|known| known == host) {
            return Err(
                entry.invalid(tr!("is listed twice"), tr!("raise `parallel` to run more tasks on each host"))
            );
        }
        hosts.push(host.to_owned());
    }
    Ok(hosts)
}

fn options(entry: &Entry) -> Result<Vec<String>, ConfigError> {
    let option = |entry: &Entry| {
        let option = entry.literal()?.trim();
        let name = option.split('=').next().unwrap_or_default();
        if !name.starts_with('-') || name == "--" || name.contains(' ') {
            let help =
                tr!(r#"write each option with its value, as in ["--partition=cpu", "--time=2:00:00"]"#);
            return Err(entry.invalid(tr!("is no option of sbatch"), help));
        }
        let name = if name.starts_with("--") { name } else { name.get(..2).unwrap_or(name) };
        if UNUSABLE_OPTIONS.contains(&name) {
            return Err(entry.invalid(
                tr!("cannot be used, since each run is one job on one node"),
                tr!("remove that option"),
            ));
        }
        Ok(option.to_owned())
    };
    entry.list()?.iter().map(option).try_collect()
}
