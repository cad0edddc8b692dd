//! What differs for an agent that is not our child: how it is held, ended, let go and seen to exit.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Supervisor;
use crate::engine::{Exit, Input};
use crate::facts::{Activity, Enforcement};
use crate::host::senses::Look;
use crate::os::{self, Identity};
use crate::terminal::plain_modes;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);

impl Supervisor {
    pub(super) fn join(&mut self) -> Result<()> {
        self.launcher.guard(None);
        let history = self.senses.history(&self.engine, &self.processes);
        let output = self.engine.join(history);
        self.carry_out(output)?;
        let weakness = self.attachment.as_ref().and_then(|attachment| attachment.weakness);
        self.feed(weakness.map(|why| Input::HoldLost(why.to_owned())))
    }

    /// Returns why it could not be held.
    pub(super) fn hold_attached(&mut self) -> Option<Input> {
        let failure = match (self.attachment.as_mut()?.freezer.as_mut(), self.senses.remote()) {
            (Some(freezer), _) => {
                let is_frozen = freezer.freeze(|stopped| self.launcher.guard(stopped));
                (!is_frozen).then(|| "The freeze did not hold.".to_owned())
            }
            (None, Some(remote)) => {
                remote.interrupt().err().map(|error| format!("Its turn could not be interrupted: {error}."))
            }
            (None, None) => Some("Its control socket has gone.".to_owned()),
        };
        self.keyboard.rest(Instant::now());
        failure.inspect(|_| self.thaw()).map(Input::HoldLost)
    }

    pub(super) fn keep_up_with_attached(&mut self) -> Result<()> {
        let (Some(attachment), state) = (&mut self.attachment, self.engine.state()) else { return Ok(()) };
        state.session.iter().for_each(|session| attachment.claim_session(session));
        if state.ending.is_some() || self.attachment_checked_at.elapsed() < CHECK_INTERVAL {
            return Ok(());
        }
        self.attachment_checked_at = Instant::now();
        let is_at_work = state.activity == Activity::Working;
        match attachment.process.as_ref().map(Identity::living) {
            // A turn on the daemon outlives its interface.
            Some(None) if attachment.is_on_daemon && state.is_working() => Ok(()),
            Some(None) if state.verifying.is_none() => self.finish(0),
            Some(Some(_))
                if self.is_frozen && (is_at_work || attachment.enforcement == Enforcement::Freeze) =>
            {
                let failure = self.hold_attached();
                self.feed(failure)
            }
            Some(Some(pid)) if !attachment.is_on_daemon && !self.is_frozen => {
                self.feed([Input::Suspended(os::is_stopped(pid))])
            }
            _ => Ok(()),
        }
    }

    pub(super) fn end_attached(&mut self) -> Result<()> {
        let Some(attachment) = &self.attachment else { return Ok(()) };
        if attachment.is_on_daemon || attachment.process.is_none() {
            // Its interface is the person's, and does nothing by itself.
            self.senses.remote().map(|remote| remote.interrupt().and_then(|()| remote.end_commands()));
            return self.release();
        }
        if self.engine.state().launch.interactive {
            // Not every agent does this when it is ended, and afterwards it would hide the shell's prompt.
            attachment.write_to_terminal(&plain_modes());
        }
        let tree = attachment.tree;
        tree.terminate_with_root(|| self.thaw());
        self.finish(0)
    }

    pub(super) fn release(&mut self) -> Result<()> {
        self.thaw();
        self.hooks.clear();
        let lives_on = self
            .attachment
            .as_ref()
            .is_some_and(|attachment| attachment.process.as_ref().is_none_or(Identity::is_alive));
        let mut inputs = self.senses.look(Look::Last, &self.engine, &self.processes);
        inputs.push(Input::AgentExited(Exit { lives_on, ..Exit::default() }));
        self.feed(inputs)
    }
}
