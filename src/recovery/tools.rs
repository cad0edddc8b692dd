//! The versions of the tools that a run's test results depend on.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use crate::evidence::is_known_tool;
use crate::facts::Call;

/// The known tools that a check runs by their bare name. `call` may come from a journal, and then has no steps.
pub fn used_by(call: &Call) -> impl Iterator<Item = &str> {
    let commands = if call.check.is_some() { &call.commands[..] } else { &[] };
    commands.iter().filter_map(|command| command.split(' ').next()).filter(|program| is_known_tool(program))
}

/// The version that a known tool prints. For any other program, the size and date of its file. This blocks.
pub fn version(program: &str) -> String {
    let version = if is_known_tool(program) { printed_version(program) } else { size_and_date(program) };
    version.unwrap_or_else(|| "missing".to_owned())
}

fn printed_version(program: &str) -> Option<String> {
    let flag = if program == "go" { "version" } else { "--version" };
    let output = Command::new(program).arg(flag).stdin(Stdio::null()).output().ok()?;
    String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned)
}

fn size_and_date(program: &str) -> Option<String> {
    let file = fs::metadata(which::which(program).ok()?).ok()?;
    let date = jiff::Timestamp::from_second(file.mtime()).unwrap_or_default();
    Some(format!("a file of {} bytes from {date}", file.len()))
}
