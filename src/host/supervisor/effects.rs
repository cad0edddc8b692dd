//! Carries out what the engine has decided.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Supervisor;
use crate::engine::{Effect, Input, Start};
use crate::host::console::Keystroke;
use crate::host::senses::Look;
use crate::host::verifier::Verifier;
use crate::process::Identity;

/// An interface takes keys that come faster than this for one paste.
const KEYSTROKE_GAP: Duration = Duration::from_millis(300);
/// Ctrl-E and Ctrl-U, so that a half-typed line is not sent with our note. Ctrl-Y brings it back.
const SET_DRAFT_ASIDE: &str = "\x05\x15";

impl Supervisor {
    pub(super) fn cause(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Reply(id, reply) => {
                if let Some((payload, hook)) = self.hooks.remove(&id) {
                    let _ = hook.send(payload.output_for(&reply));
                }
            }
            Effect::Hold { freeze } => {
                self.is_frozen = freeze;
                let has_failed = freeze && !self.processes.freeze();
                let message =
                    "Some of the agent's processes would not stop, and may still be running.".to_owned();
                let mut inputs = self.senses.look(Look::Everything, &self.engine, &self.processes);
                inputs.extend(has_failed.then_some(Input::Warning { kind: "enforcement", message }));
                inputs.push(Input::Held);
                self.feed(inputs)?;
            }
            Effect::Thaw => {
                self.is_frozen = false;
                self.processes.thaw();
            }
            Effect::Interrupt => self.keystrokes.push_back(Keystroke::Escape),
            Effect::Submit(text) => {
                // Models trust a paste less than typing, so the first words are typed.
                let (lead_in, rest) = text.split_at(text.find('.').map_or(0, |end| end + 1));
                self.keystrokes.extend([
                    Keystroke::Typed(SET_DRAFT_ASIDE.to_owned()),
                    Keystroke::Typed(lead_in.to_owned()),
                    Keystroke::Pasted(rest.to_owned()),
                    Keystroke::Typed("\r".to_owned()),
                ]);
            }
            Effect::Verify(command) => {
                let state = self.engine.state();
                // Where the person gave it, unless the agent works elsewhere.
                let is_here = state.root == state.launch.root && state.launch.cwd.starts_with(&state.root);
                let folder = if is_here { &state.launch.cwd } else { &state.root };
                self.verifier = Some(Verifier::start(command, folder.clone(), self.events.clone()));
            }
            Effect::Start(start) => self.start_again(&start)?,
            Effect::EndCommands => self.end_commands(),
            Effect::CancelVerification => self.verifier = None,
            Effect::Terminate => {
                self.verifier = None;
                self.processes.terminate(self.agent);
                self.finish(0)?;
            }
        }
        Ok(())
    }

    pub(super) fn end_commands(&mut self) {
        self.verifier = None;
        self.processes.jobs().into_iter().filter_map(|(pid, _)| Identity::of(pid)).for_each(|job| job.end());
    }

    fn start_again(&mut self, start: &Start) -> Result<()> {
        self.processes.terminate(None);
        self.hooks.clear();
        let (adapter, restart) = self.launcher.start_again(start, self.engine.state())?;
        self.senses.listen_through(adapter);
        let output = self.engine.restart(restart, self.launcher.given.kind()?.abilities);
        self.carry_out(output)
    }

    pub(super) fn press_next_key(&mut self) {
        let is_ready = |key: &mut Keystroke| matches!(key, Keystroke::Escape) || self.senses.accepts_text();
        if Instant::now() >= self.next_keystroke
            && let Some(key) = self.keystrokes.pop_front_if(is_ready)
        {
            self.console.press(key);
            self.next_keystroke = Instant::now() + KEYSTROKE_GAP;
        }
    }
}
