//! Carries out what the engine has decided.

use std::time::Instant;

use anyhow::Result;

use super::Supervisor;
use crate::agents::Remote;
use crate::engine::{Effect, Input, Start};
use crate::facts::{Conversation, WarningKind};
use crate::host::console::Keystroke;
use crate::host::keyboard::Unsent;
use crate::host::launcher::Restarted;
use crate::host::senses::Look;
use crate::host::verifier::Verifier;
use crate::os::Identity;

const BELL: &str = "\x07";

impl Supervisor {
    pub(super) fn cause(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Reply(id, reply) => {
                if let Some((payload, hook)) = self.hooks.remove(&id) {
                    let _ = hook.send(self.senses.answer(&payload, &reply));
                }
            }
            Effect::Hold { freeze } => {
                self.is_frozen = freeze;
                let failure = if freeze { self.hold() } else { None };
                // The person may be looking at the agent, and not at us.
                self.attachment.iter().for_each(|attachment| attachment.write_to_terminal(BELL));
                let mut inputs = self.senses.look(Look::Everything, &self.engine, &self.processes);
                inputs.extend(failure.into_iter().chain([Input::Held]));
                self.feed(inputs)?;
            }
            Effect::Thaw => self.thaw(),
            Effect::Interrupt => {
                self.keyboard.interrupt(&self.launcher.given.kind()?.keys());
                self.press_next_key()?;
            }
            Effect::Submit(text) if self.senses.remote().is_some() => self.keyboard.submit_whole(text),
            Effect::Submit(text) => self.keyboard.submit(&text, &self.launcher.given.kind()?.keys()),
            Effect::Verify(command) => {
                let folder = self.engine.state().checking_folder().to_owned();
                self.verifier = Some(Verifier::start(command, folder, self.events.clone()));
            }
            Effect::Start(start) => self.start_again(&start)?,
            Effect::EndCommands => self.end_commands(),
            Effect::CancelVerification => self.verifier = None,
            Effect::Release => {
                self.verifier = None;
                self.release()?;
            }
            Effect::Terminate if self.attachment.is_some() => {
                self.verifier = None;
                self.end_attached()?;
            }
            Effect::Terminate => {
                self.verifier = None;
                self.processes.terminate(self.agent);
                self.finish(0)?;
            }
        }
        Ok(())
    }

    /// Returns what went wrong.
    pub(super) fn hold(&mut self) -> Option<Input> {
        if self.attachment.is_some() {
            return self.hold_attached();
        }
        let message = "Some of the agent's processes would not stop, and may still be running.".to_owned();
        (!self.processes.freeze()).then_some(Input::Warning { kind: WarningKind::Enforcement, message })
    }

    pub(super) fn thaw(&mut self) {
        self.is_frozen = false;
        match &mut self.attachment {
            Some(attachment) => attachment
                .freezer
                .iter_mut()
                .for_each(|freezer| freezer.thaw(|stopped| self.launcher.guard(stopped))),
            None => self.processes.thaw(),
        }
    }

    pub(super) fn end_commands(&mut self) {
        self.verifier = None;
        self.senses.remote().map(Remote::end_commands);
        let jobs = self.processes.jobs().into_iter().filter_map(|(pid, _)| Identity::of(pid));
        jobs.for_each(|job| job.end());
    }

    fn start_again(&mut self, start: &Start) -> Result<()> {
        self.processes.terminate(None);
        self.hooks.clear();
        let Restarted { adapter, restart, unsent } = self.launcher.start_again(start, self.engine.state())?;
        self.senses.listen_through(adapter);
        let output = self.engine.restart(restart, self.launcher.given.kind()?.features());
        self.carry_out(output)?;
        unsent.map_or(Ok(()), |prompt| self.cause(Effect::Submit(prompt)))
    }

    /// To the engine this is no new start, but the same turn going on.
    pub(super) fn go_on_with(&mut self, note: String) -> Result<()> {
        let start = Start { conversation: Conversation::Existing, is_fallback: false, note: Some(note) };
        let restarted = self.launcher.start_again(&start, self.engine.state())?;
        self.senses.listen_through(restarted.adapter);
        Ok(())
    }

    pub(super) fn press_next_key(&mut self) -> Result<()> {
        let accepts_text = !self.is_frozen && self.senses.accepts_text();
        let press = |key: &Keystroke| match (&self.attachment, self.senses.remote(), key) {
            (None, _, key) => {
                self.console.press(key.clone());
                Ok(())
            }
            (_, Some(remote), Keystroke::Pasted(prompt)) => remote.submit(prompt).or(Err(Unsent::Failed)),
            (_, Some(remote), _) => remote.interrupt().or(Err(Unsent::Failed)),
            (Some(attachment), None, key) => attachment.pane.as_ref().ok_or(Unsent::Failed)?.press(key),
        };
        if self.keyboard.press_next(Instant::now(), accepts_text, press).is_ok() {
            return Ok(());
        }
        let message =
            "Your decision could not be put to the agent. Type it at the agent's prompt yourself.".to_owned();
        self.feed([Input::Warning { kind: WarningKind::Enforcement, message }])
    }
}
