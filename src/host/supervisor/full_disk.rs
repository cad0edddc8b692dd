//! While the journal or a snapshot cannot be written, the run holds the agent, shows an alert, and retries.
//!
//! Nothing may happen that is not in the journal, so the engine gets no input during that time.

use std::time::{Duration, Instant};

use anyhow::{Error, Result};

use super::host_wait::HostWait;
use super::{Event, Supervisor};
use crate::facts::{Enforcement, WarningKind};
use crate::report;

const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// How long a run without a dashboard waits, as in CI.
const UNATTENDED_TIMEOUT: Duration = Duration::from_mins(5);
fn advice() -> &'static str {
    tr!("the run has ended early; make room on that disk, then `supervise resume`")
}

type Write = fn(&mut Supervisor) -> Result<()>;

impl Supervisor {
    /// Returns once `write` has worked. An error ends the run, which can be resumed.
    pub(super) fn store(&mut self, write: Write) -> Result<()> {
        write(self).or_else(|error| self.wait_for_room(write, error))
    }

    fn wait_for_room(&mut self, write: Write, error: Error) -> Result<()> {
        let state = self.engine.state();
        if !self.waits_for_disk || state.ending.is_some() {
            return Err(error);
        }
        let is_foreground = state.launch.foreground;
        let can_hold = state.enforcement != Enforcement::Watch;
        let mut wait = self.begin_wait();
        let began = wait.began;
        let cause = error.root_cause();
        let outcome = if can_hold {
            tr!("The agent is held until there is room")
        } else {
            tr!("Nothing is being counted")
        };
        let alert = tr!(
            "%{outcome}: cannot write to %{path}: %{cause}",
            outcome,
            path = self.side_files.dir.path.display(),
            cause
        );
        if is_foreground {
            report::print_message(&alert);
            report::ring(&alert);
        }
        self.console.alert(Some(alert.clone()));

        let deadline = is_foreground.then(|| began + UNATTENDED_TIMEOUT);
        let has_room = self.retry(write, &alert, deadline, &mut wait);
        self.end_wait(wait, has_room);
        self.console.alert(None);
        if !has_room {
            return Err(error.context(advice()));
        }
        if can_hold {
            // The wait does not count as working time.
            self.started += began.elapsed();
        }
        let message = msg!(
            "The run waited %{elapsed} s for room on the disk: %{cause}.",
            elapsed = began.elapsed().as_secs(),
            cause = cause.to_string()
        );
        self.inbox.deferred.push_front(Event::Warning { kind: WarningKind::Disk, message });
        Ok(())
    }

    /// Returns whether `write` worked before the deadline, and before anyone asked for a stop.
    fn retry(&mut self, write: Write, alert: &str, deadline: Option<Instant>, wait: &mut HostWait) -> bool {
        while write(self).is_err() {
            match self.inbox.receiver.recv_timeout(RETRY_INTERVAL) {
                Ok(Event::Signal(_)) => return false,
                Ok(Event::Control(control, _)) if control.ends_run() => return false,
                Ok(Event::Control(_, reply)) => drop(reply.send(Err(alert.to_owned()))),
                Ok(event) => self.inbox.deferred.push_back(event),
                Err(_) if deadline.is_some_and(|deadline| Instant::now() >= deadline) => return false,
                Err(_) => {}
            }
            self.hold_agent(wait);
        }
        true
    }
}
