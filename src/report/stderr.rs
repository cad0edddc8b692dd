//! Our own messages, which go to stderr.

use std::io::{IsTerminal, Write, stderr};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::text::plain_text;

const NOTICEABLE_DELAY: Duration = Duration::from_secs(1);

/// Prints one of our own messages on stderr.
pub fn print_message(text: &str) {
    let text = format!("{}\n", plain_text(text));
    // The agent may have the terminal in raw mode.
    let text = if stderr().is_terminal() { text.replace('\n', "\r\n") } else { text };
    // If stderr is closed, the error cannot be reported either.
    let _ = stderr().write_all(text.as_bytes());
}

/// Runs `work`, which takes the first snapshot of `root`, and says so if that is slow.
pub fn with_slow_snapshot_notice<T>(root: &Path, work: impl FnOnce() -> T) -> T {
    let (done, waiting) = mpsc::channel::<()>();
    let message = format!("supervise: taking a first snapshot of {}…", root.display());
    thread::spawn(move || {
        if waiting.recv_timeout(NOTICEABLE_DELAY) == Err(RecvTimeoutError::Timeout) {
            print_message(&message);
        }
    });
    let outcome = work();
    drop(done);
    outcome
}
