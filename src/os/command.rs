//! Runs a shell command of the user's, such as `done_when`, so that the command ends with us and can be cancelled.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use rustix::process::{Signal, kill_process_group};

use super::keeper::STARTER_NAME;
use super::{Pid, Tree, running_binary};

const KEPT_OUTPUT_BYTES: u64 = 1 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(3);

/// Returns the end of the command's output, and its exit code unless it was killed.
/// Cancelling also kills the command's descendants.
pub fn run(
    line: &str,
    folder: &Path,
    variables: &[(&str, &OsStr)],
    is_cancelled: impl Fn() -> bool,
) -> io::Result<(String, Option<i32>)> {
    // A file, not a pipe, which a server that the command leaves behind would keep open.
    let output = tempfile::tempfile()?;
    let mut starter = Command::new(running_binary()?);
    starter
        .arg0(STARTER_NAME)
        .args(["sh", "-c", line])
        .envs(variables.iter().copied())
        .current_dir(folder)
        .process_group(0);
    let mut child =
        starter.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?).spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if is_cancelled() {
            let pid = Pid::from_child(&child);
            let _ = kill_process_group(pid, Signal::STOP);
            Tree::under(pid).kill();
            let _ = kill_process_group(pid, Signal::KILL);
        }
        thread::sleep(POLL_INTERVAL);
    };
    Ok((read_end(output)?, status.code()))
}

/// The end of a command's output file.
pub fn read_end(mut output: File) -> io::Result<String> {
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(KEPT_OUTPUT_BYTES)))?;
    let mut bytes = Vec::new();
    output.take(KEPT_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
