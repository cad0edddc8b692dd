//! The versions of the tools that a run's test results depend on.

use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use crate::evidence::is_known_tool;
use crate::facts::Call;

const MISSING: &str = "missing";
const FILE_PREFIX: &str = "a file of";

/// The known tools that a check runs by their bare name. `call` may come from a journal, and then has no steps.
pub fn used_by(call: &Call) -> impl Iterator<Item = &str> {
    let commands = if call.check.is_some() { &call.commands[..] } else { &[] };
    commands.iter().filter_map(|command| command.split(' ').next()).filter(|program| is_known_tool(program))
}

/// The version that a known tool prints. For any other program, the size and date of its file. This blocks.
///
/// A script is not started, since it may do anything beside the agent's work. An upgrade rewrites its file.
pub fn version(program: &str) -> String {
    or_missing(if is_known_tool(program) && !is_script(program) {
        printed_version(program)
    } else {
        size_and_date(program)
    })
}

/// The present version of a program, in the same form as the `earlier` one.
pub fn version_like(program: &str, earlier: &str) -> String {
    match earlier {
        MISSING => version(program),
        _ if earlier.starts_with(FILE_PREFIX) || !is_known_tool(program) => {
            or_missing(size_and_date(program))
        }
        _ => or_missing(printed_version(program)),
    }
}

fn or_missing(version: Option<String>) -> String {
    version.unwrap_or_else(|| MISSING.to_owned())
}

fn is_script(program: &str) -> bool {
    let mut start = [0; 2];
    let file = which::which(program).ok().and_then(|path| fs::File::open(path).ok());
    file.is_some_and(|mut file| file.read_exact(&mut start).is_ok() && start == *b"#!")
}

fn printed_version(program: &str) -> Option<String> {
    let flag = if program == "go" { "version" } else { "--version" };
    let output = Command::new(program).arg(flag).stdin(Stdio::null()).output().ok()?;
    String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned)
}

fn size_and_date(program: &str) -> Option<String> {
    let file = fs::metadata(which::which(program).ok()?).ok()?;
    let date = jiff::Timestamp::from_second(file.mtime()).unwrap_or_default();
    Some(format!("{FILE_PREFIX} {} bytes from {date}", file.len()))
}
