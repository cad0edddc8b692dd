//! Runs the budget's `done_when` command, away from the loop that answers the gate.

use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::process::{Signal, kill_process_group};

use super::supervisor::Event;
use crate::process::keeper::STARTER_NAME;
use crate::process::{Pid, Tree};

const KEPT_OUTPUT_BYTES: u64 = 1 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Dropping it kills the command and all that it started.
pub struct Verifier {
    is_cancelled: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Verifier {
    pub fn start(command: String, folder: PathBuf, events: Sender<Event>) -> Self {
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let flag = is_cancelled.clone();
        let thread = thread::spawn(move || {
            let (output, exit_code) = run(&command, folder, &flag)
                .unwrap_or_else(|error| (format!("cannot run it: {error}"), Some(126)));
            let _ = events.send(Event::Verified { output, exit_code });
        });
        Self { is_cancelled, thread: Some(thread) }
    }
}

impl Drop for Verifier {
    fn drop(&mut self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}

fn run(command: &str, folder: PathBuf, is_cancelled: &AtomicBool) -> io::Result<(String, Option<i32>)> {
    // A file, not a pipe, which a server that the command leaves behind would keep open.
    let mut output = tempfile::tempfile()?;
    let mut starter = Command::new(std::env::current_exe()?);
    starter.arg0(STARTER_NAME).args(["sh", "-c", command]).current_dir(folder).process_group(0);
    let mut child =
        starter.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?).spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if is_cancelled.load(Ordering::Relaxed) {
            let pid = Pid::from_child(&child);
            let _ = kill_process_group(pid, Signal::STOP);
            Tree::under(pid).kill();
            let _ = kill_process_group(pid, Signal::KILL);
        }
        thread::sleep(POLL_INTERVAL);
    };
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(KEPT_OUTPUT_BYTES)))?;
    let mut bytes = Vec::new();
    output.take(KEPT_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok((String::from_utf8_lossy(&bytes).into_owned(), status.code()))
}
