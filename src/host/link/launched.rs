//! An agent that runs under our keeper, which reports each change of the agent's process.

use std::time::Instant;

use anyhow::Result;

use super::keyboard::{Keyboard, Unsent};
use super::launcher::{Launcher, Restarted};
use super::{AgentLink, LinkEvent};
use crate::agents::Adapter;
use crate::engine::{Exit, Input, Start};
use crate::facts::{Activity, Conversation, ExitCode, WarningKind};
use crate::host::Spec;
use crate::host::console::Console;
use crate::host::opening::Services;
use crate::os::keeper::Report;
use crate::os::{self, Pid, Tree};
use crate::state::State;
use crate::text::{Message, Separator};

pub struct LaunchedAgent {
    launcher: Launcher,
    adapter: Option<Box<dyn Adapter>>,
    processes: Tree,
    pid: Option<Pid>,
    is_frozen: bool,
    console: Console,
    keyboard: Keyboard,
    /// Why this agent has no gate, although its kind has one.
    missing_gate: Option<String>,
}

impl LaunchedAgent {
    pub fn new(spec: &Spec, services: &Services) -> Result<Self> {
        let agent = spec.agent_command.agent()?;
        Ok(Self {
            launcher: Launcher::new(spec, services)?,
            adapter: None,
            processes: services.keeper.tree().with_helpers(agent.helpers()),
            pid: None,
            is_frozen: false,
            console: services.console.clone(),
            keyboard: Keyboard::new(agent.keys()),
            missing_gate: agent.missing_gate(),
        })
    }

    fn on_exit(&mut self, code: u8, state: &State) -> Result<Option<Input>> {
        // If a wrapper script was killed, the agent below it is still running.
        if ExitCode(code).is_signal() {
            self.processes.terminate(None);
        }
        let note = self.adapter.as_mut().and_then(|adapter| adapter.take_unsent_note());
        if code != 0 || note.is_none() {
            return Ok(Some(Input::AgentExited(self.finish(code))));
        }
        // The agent exited before it got its note. The engine is not told of this start, since the turn goes on.
        let start = Start { conversation: Conversation::Existing, is_fallback: false, note };
        self.adapter = Some(self.launcher.restart(&start, state)?.0);
        Ok(None)
    }

    fn finish(&mut self, code: u8) -> Exit {
        // The processes that a frozen agent leaves behind must not stay frozen.
        if self.is_frozen {
            self.thaw();
        }
        self.pid = None;
        let left_running = self.processes.survivors();
        Exit { code, lives_on: false, left_running, last_output: self.console.last_output() }
    }
}

impl AgentLink for LaunchedAgent {
    fn processes(&self) -> Tree {
        self.processes
    }

    fn adapter(&mut self) -> Option<&mut dyn Adapter> {
        Some(self.adapter.as_mut()?.as_mut())
    }

    fn limitation(&self) -> Option<Input> {
        let mut sentences = Vec::from_iter(self.missing_gate.as_deref().map(Message::from));
        if !os::is_adopting_orphans() {
            sentences.push(msg!(
                "On this system, a command that leaves both its parent and its session may not be frozen or ended with the agent."
            ));
        }
        (!sentences.is_empty()).then(|| warning(Separator::Sentence.join(sentences)))
    }

    fn start(&mut self) -> Result<()> {
        self.adapter = Some(self.launcher.start()?);
        Ok(())
    }

    fn restart(&mut self, start: &Start, state: &State) -> Result<Restarted> {
        self.processes.terminate(None);
        self.console.forget_prompt();
        let (adapter, restarted) = self.launcher.restart(start, state)?;
        self.adapter = Some(adapter);
        self.processes = self.processes.with_helpers(restarted.agent.helpers());
        self.keyboard.keys = restarted.agent.keys();
        Ok(restarted)
    }

    fn freeze(&mut self) -> Option<Input> {
        self.is_frozen = true;
        let is_confirmed = self.processes.freeze();
        (!is_confirmed)
            .then(|| warning(msg!("Some of the agent's processes would not stop, and may still be running.")))
    }

    fn can_stop_processes(&self) -> bool {
        !self.is_frozen
    }

    fn thaw(&mut self) {
        self.is_frozen = false;
        self.processes.thaw();
    }

    fn interrupt(&mut self) {
        self.keyboard.interrupt();
    }

    fn submit(&mut self, prompt: &str) {
        self.keyboard.submit(prompt);
    }

    fn send_queued(&mut self) -> Result<(), Unsent> {
        if !self.is_frozen && self.adapter.as_ref().is_some_and(|adapter| adapter.shows_stale_dialog()) {
            self.keyboard.close_dialog(Instant::now());
        }
        let accepts_text = !self.is_frozen
            && !self.console.is_prompt_closed()
            && self.adapter.as_ref().is_some_and(|adapter| adapter.accepts_text());
        self.keyboard.press_next(Instant::now(), accepts_text, |key| {
            self.console.press(key.clone());
            Ok(())
        })
    }

    fn end(&mut self, _state: &State) -> Exit {
        self.release()
    }

    fn can_be_released(&self) -> bool {
        false
    }

    /// Ends the agent, which cannot work without our terminal and our gate.
    fn release(&mut self) -> Exit {
        self.processes.terminate(self.pid);
        self.finish(0)
    }

    fn on_event(&mut self, event: LinkEvent, state: &State) -> Result<Option<Input>> {
        match event {
            LinkEvent::Keeper(Report::Started(pid)) => self.pid = Pid::from_raw(pid),
            // The report of our own freeze may arrive after the thaw.
            LinkEvent::Keeper(Report::Stopped) if !self.is_frozen && self.pid.is_some_and(os::is_stopped) => {
                self.console.announce_suspension();
                return Ok(Some(Input::Suspended(true)));
            }
            LinkEvent::Keeper(Report::Continued) => return Ok(Some(Input::Suspended(false))),
            LinkEvent::Keeper(Report::Exited(pid, code)) if self.pid == Pid::from_raw(pid) => {
                return self.on_exit(code, state);
            }
            // We have adopted the keeper's orphans.
            LinkEvent::KeeperLost => self.processes = Tree::under(rustix::process::getpid()),
            LinkEvent::ViewerReturned if state.activity == Activity::Suspended && !self.is_frozen => {
                self.thaw();
            }
            LinkEvent::Keeper(_) | LinkEvent::ViewerReturned => {}
        }
        Ok(None)
    }
}

fn warning(message: Message) -> Input {
    Input::Warning { kind: WarningKind::Enforcement, message }
}
