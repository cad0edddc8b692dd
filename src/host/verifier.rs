//! Runs the budget's `done_when` command, away from the loop that answers the gate.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};

use super::supervisor::Event;
use crate::facts::ExitCode;
use crate::os::command::run;

/// Dropping this value kills the command and its descendants.
pub struct Verifier {
    is_cancelled: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Verifier {
    pub fn start(command: String, folder: PathBuf, events: Sender<Event>) -> Self {
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let flag = is_cancelled.clone();
        let thread = thread::spawn(move || {
            let (output, exit_code) = run(&command, &folder, &[], || flag.load(Ordering::Relaxed))
                .unwrap_or_else(|error| {
                    (format!("cannot run it: {error}"), Some(ExitCode::CANNOT_RUN.0.into()))
                });
            let _ = events.send(Event::Verified { output, exit_code });
        });
        Self { is_cancelled, thread: Some(thread) }
    }
}

impl Drop for Verifier {
    fn drop(&mut self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
