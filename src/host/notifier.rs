//! Runs the user's `notify_command` when a run waits for a decision, and when it ends.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::supervisor::Event;
use crate::facts::WarningKind;
use crate::report;
use crate::state::{State, Status};
use crate::text::Message;

/// A container may stop when we exit, and the command with it. After this time, we exit without waiting.
const WAIT_AT_END: Duration = Duration::from_secs(10);

pub struct Notifier {
    command: Option<String>,
    events: Sender<Event>,
    notified_pause: Option<u32>,
    /// Each channel closes when its command has ended, after any error message.
    running: Vec<Receiver<Message>>,
}

impl Notifier {
    pub fn new(command: Option<String>, events: Sender<Event>) -> Self {
        Self { command, events, notified_pause: None, running: Vec::new() }
    }

    /// A pause that the unattended policy has answered, or that only waits for a reset, needs no notification.
    pub fn notify_of_pause(&mut self, state: &State) {
        let open = state.open_pause().map(|pause| pause.number);
        if open.is_some() && state.wait().is_none() && open != self.notified_pause {
            self.notified_pause = open;
            self.start("pause", state);
        }
    }

    /// The journal is closed by now, so a failure goes to stderr.
    pub fn notify_of_end(&mut self, state: &State) {
        self.running.retain(|command| command.try_recv() == Err(mpsc::TryRecvError::Empty));
        // A plan notifies of its own end, and not of the end of each run.
        if state.launch.part_of.is_none() {
            self.start("end", state);
        }
        let deadline = Instant::now() + WAIT_AT_END;
        for command in &self.running {
            if let Ok(failure) = command.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                report::print_message(&tr!("supervise: warning: %{failure}", failure));
            }
        }
    }

    fn start(&mut self, event: &'static str, state: &State) {
        let Some(command) = self.command.clone() else { return };
        let summary = report::summary(state, Status::of(state, true));
        let events = self.events.clone();
        let (ended, running) = mpsc::channel();
        self.running.push(running);
        thread::spawn(move || {
            if let Some(message) = notify(&command, event, &summary) {
                let _ = ended.send(message.clone());
                let _ = events.send(Event::Warning { kind: WarningKind::Notify, message });
            }
        });
    }
}

/// Runs the command to its end, and returns a message if it fails.
pub fn notify(command: &str, event: &str, summary: &Value) -> Option<Message> {
    let error = run(command, event, summary).err()?;
    Some(msg!("Your notify_command failed at the %{event}: %{error}.", event, error = error.to_string()))
}

fn run(command: &str, event: &str, summary: &Value) -> Result<()> {
    // A file, unlike a pipe, needs no reader and outlives us.
    let mut input = tempfile::tempfile()?;
    writeln!(input, "{}", report::without_free_text(summary))?;
    input.rewind()?;
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).env("SUPERVISE_EVENT", event);
    let status = shell.stdin(input).stdout(Stdio::null()).stderr(Stdio::null()).status()?;
    ensure!(status.success(), "{status}");
    Ok(())
}
