//! The versions of the tools that a run's evidence rests on.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use crate::facts::Call;

/// Programs that are safe to ask for their version.
const ASKED: &str =
    "python python3 pytest uv node npm deno bun cargo rustc go java ruby php dotnet gcc clang make cmake";

/// Those that a check runs by their bare name.
pub fn used_by(call: &Call) -> impl Iterator<Item = &str> {
    let programs =
        call.commands.iter().filter(|_| call.check.is_some()).filter_map(|command| command.split(' ').next());
    programs.filter(|program| is_asked(program))
}

/// What a tool says of itself, or for any other program, its file's size and date. It blocks.
pub fn version(program: &str) -> String {
    if is_asked(program) {
        let said = Command::new(program)
            .arg(if program == "go" { "version" } else { "--version" })
            .stdin(Stdio::null())
            .output();
        let first_line = said
            .ok()
            .and_then(|said| String::from_utf8_lossy(&said.stdout).lines().next().map(str::to_owned));
        return first_line.unwrap_or_else(|| "missing".to_owned());
    }
    let file = which::which(program).ok().and_then(|path| fs::metadata(path).ok());
    let date = |file: &fs::Metadata| jiff::Timestamp::from_second(file.mtime()).unwrap_or_default();
    file.map_or_else(
        || "missing".to_owned(),
        |file| format!("a file of {} bytes from {}", file.len(), date(&file)),
    )
}

pub fn is_asked(program: &str) -> bool {
    ASKED.split(' ').any(|known| known == program)
}
