//! What a run does while its journal or a snapshot cannot be written: it holds the agent, says so, and tries again.
//!
//! Nothing may happen that the journal does not know of, so the engine hears nothing meanwhile.

use std::time::{Duration, Instant};

use anyhow::{Error, Result};

use super::{Event, Supervisor};
use crate::facts::{Enforcement, WarningKind};
use crate::report;

const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// How long a run waits that has no dashboard to come back to, as in CI.
const UNATTENDED_PATIENCE: Duration = Duration::from_mins(5);
const WAY_OUT: &str = "the run has ended early; make room on that disk, then `supervise resume`";

type Write = fn(&mut Supervisor) -> Result<()>;

impl Supervisor {
    /// Returns once `write` has worked. An error ends the run, which can be resumed.
    pub(super) fn store(&mut self, write: Write) -> Result<()> {
        write(self).or_else(|refusal| self.wait_for_room(write, refusal))
    }

    fn wait_for_room(&mut self, write: Write, refusal: Error) -> Result<()> {
        let state = self.engine.state();
        if !self.is_running || state.ending.is_some() {
            return Err(refusal);
        }
        let (began, is_foreground) = (Instant::now(), state.launch.foreground);
        let can_hold = state.enforcement != Enforcement::Watch;
        // An attached agent with a gate has no other hold, and needs none.
        let freezes =
            !self.is_frozen && self.attachment.as_ref().is_none_or(|attachment| attachment.freezer.is_some());
        if freezes {
            self.hold();
        }
        let cause = refusal.root_cause();
        let outcome =
            if can_hold { "The agent is held until there is room" } else { "Nothing is being counted" };
        let alert = format!("{outcome}: cannot write to {}: {cause}", self.launcher.dir.path.display());
        if is_foreground {
            report::tell(&alert);
        }
        self.console.alert(Some(alert.clone()));

        let has_room = self.retry(write, &alert, is_foreground.then(|| began + UNATTENDED_PATIENCE));
        self.console.alert(None);
        if !has_room {
            return Err(refusal.context(WAY_OUT));
        }
        if freezes {
            self.thaw();
        }
        if can_hold {
            // The wait is not the agent's time.
            self.started += began.elapsed();
        }
        let message =
            format!("The run waited {} s for room on the disk: {cause}.", began.elapsed().as_secs());
        self.deferred.push_front(Event::Warning { kind: WarningKind::Disk, message });
        Ok(())
    }

    /// Returns whether it worked before the deadline, and before anyone asked for a stop.
    fn retry(&mut self, write: Write, alert: &str, deadline: Option<Instant>) -> bool {
        while write(self).is_err() {
            match self.inbox.recv_timeout(RETRY_INTERVAL) {
                Ok(Event::Signal(_)) => return false,
                Ok(Event::Control(control, _)) if control.ends_run() => return false,
                Ok(Event::Control(_, reply)) => drop(reply.send(Err(alert.to_owned()))),
                Ok(event) => self.deferred.push_back(event),
                Err(_) if deadline.is_some_and(|deadline| Instant::now() >= deadline) => return false,
                Err(_) => {}
            }
        }
        true
    }
}
