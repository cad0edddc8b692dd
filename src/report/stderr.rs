//! Our own messages, which go to stderr.

use std::io::{IsTerminal, Write, stderr};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use super::{width_of_terminal, wrapped};
use crate::facts::push_bounded;
use crate::terminal::Passthrough;
use crate::text::plain_text;

const NOTICEABLE_DELAY: Duration = Duration::from_secs(1);

/// The messages that wait for the agent to leave the terminal. `None` while messages are printed at once.
static HELD: Mutex<Option<Vec<String>>> = Mutex::new(None);
const HELD_MESSAGES: usize = 100;

/// An agent is about to draw on our terminal. Text from us would stay in the middle of its screen.
pub fn hold_messages() {
    if stderr().is_terminal() {
        held().get_or_insert_default();
    }
}

/// Prints the messages that have waited.
pub fn release_messages() {
    let messages = held().take();
    messages.into_iter().flatten().for_each(|message| print_message(&message));
}

/// Calls the person without writing on the screen, if messages are being held: by the bell and by a notification.
pub fn ring(text: &str) {
    if held().is_some() {
        let requests = [
            Passthrough::Bell,
            Passthrough::Title(text.to_owned()),
            Passthrough::Notification(text.to_owned()),
        ];
        let _ = stderr().write_all(&requests.map(|request| request.to_bytes()).concat());
    }
}

fn held() -> MutexGuard<'static, Option<Vec<String>>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Prints one of our own messages on stderr.
pub fn print_message(text: &str) {
    if let Some(messages) = &mut *held() {
        return push_bounded(messages, text.to_owned(), HELD_MESSAGES);
    }
    let text = format!("{}\n", wrapped(&plain_text(text), width_of_terminal(stderr())));
    // The agent may have the terminal in raw mode.
    let text = if stderr().is_terminal() { text.replace('\n', "\r\n") } else { text };
    // If stderr is closed, the error cannot be reported either.
    let _ = stderr().write_all(text.as_bytes());
}

/// Runs `work`, which takes the first snapshot of `root`, and says so if that is slow.
pub fn with_slow_snapshot_notice<T>(root: &Path, work: impl FnOnce() -> T) -> T {
    let (done, waiting) = mpsc::channel::<()>();
    let message = tr!("supervise: taking a first snapshot of %{root}…", root = root.display());
    thread::spawn(move || {
        if waiting.recv_timeout(NOTICEABLE_DELAY) == Err(RecvTimeoutError::Timeout) {
            print_message(&message);
        }
    });
    let outcome = work();
    drop(done);
    outcome
}
