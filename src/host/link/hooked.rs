//! One conversation of an agent that we did not start, whose first hook has started the run.
//!
//! The hooks hold the agent. A process that has other conversations too is never frozen or ended.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::agent_terminal::{AgentTerminal, NO_WAITING};
use super::keyboard::Unsent;
use super::{AgentLink, Restarted, poll_adapter};
use crate::agents::{Adapter, Environment, Origin, Remote, Session};
use crate::engine::{Exit, Input, Start};
use crate::facts::{Activity, Attached, Driver, Enforcement, Launch, Observation};
use crate::host::claim::{self, Claim, Holder, Role, Subject};
use crate::host::keeper::Orders;
use crate::host::opening::Services;
use crate::host::{Spec, wall_clock};
use crate::os::{self, Freezer, Identity, Tree};
use crate::report;
use crate::state::State;
use crate::text::plain_text;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// No hook says that the person has left a conversation of a server. A later prompt starts a new run.
const MAX_IDLE_TIME: Duration = Duration::from_hours(1);

/// The conversation that a hook has come from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HookedConversation {
    pub session: Session,
    pub process: Identity,
    /// Whether the process has other conversations at the same time.
    pub is_shared: bool,
    /// Whether the hooks come through a relay, which knows our socket, and not by the claim on the session.
    pub is_relayed: bool,
    pub may_trace: bool,
}

impl HookedConversation {
    /// The agent's output files, which may be in the working tree.
    pub fn own_files(&self) -> Vec<PathBuf> {
        self.process.living().into_iter().flat_map(os::output_files).collect()
    }
}

/// Which session the agent's log is about.
#[derive(PartialEq)]
enum LoggedSession {
    /// The log has not named our session yet.
    Earlier,
    Ours,
    Later,
}

pub struct HookedAgent {
    conversation: HookedConversation,
    adapter: Box<dyn Adapter>,
    remote: Option<Box<dyn Remote + Send>>,
    /// Made at the first freeze, which most runs never need.
    freezer: Option<Freezer>,
    keeper: Orders,
    claims_folder: PathBuf,
    holder: Holder,
    _session_claim: Option<Claim>,
    /// Keeps the agents that this agent starts from getting runs of their own.
    process_claim: Option<Claim>,
    logged_session: LoggedSession,
    has_unsent_request: bool,
    checked_at: Instant,
    /// On the wall clock, since a night of sleep counts.
    busy_at: u64,
}

impl HookedAgent {
    pub fn new(
        spec: &Spec,
        conversation: &HookedConversation,
        folder: &Path,
        services: &Services,
    ) -> Result<Self> {
        let agent = spec.agent_command.agent()?;
        let session = &conversation.session;
        let claims_folder = spec.state.join(claim::FOLDER);
        let holder = Holder {
            run: spec.run.clone(),
            socket: services.server.path().to_owned(),
            role: Role::Hooked(conversation.process.pid()),
        };
        let session_claim =
            (!conversation.is_relayed).then(|| Subject::Session(&session.id).claim(&claims_folder, &holder));
        let environment = Environment::ours();
        let keeper = services.keeper.orders()?;
        keeper.thaw_on_our_death(None);
        Ok(Self {
            remote: agent.remote_for(&conversation.process, &session.id, &environment),
            adapter: agent.adapter(Origin {
                since: wall_clock(),
                folder: folder.to_owned(),
                environment,
                session: Some(session.clone()),
                is_hooked: true,
                command: spec.agent_command.command.clone(),
                ..Origin::default()
            }),
            conversation: conversation.clone(),
            freezer: None,
            keeper,
            _session_claim: session_claim.transpose()?,
            process_claim: None,
            claims_folder,
            holder,
            logged_session: LoggedSession::Earlier,
            has_unsent_request: false,
            checked_at: Instant::now(),
            busy_at: wall_clock(),
        })
    }

    pub fn describe_in(&self, launch: &mut Launch) {
        // This is the hold for what hooks cannot stop. The first hook makes the gate the run's hold.
        launch.enforcement =
            if self.conversation.is_shared { Enforcement::Watch } else { Enforcement::Freeze };
        launch.attached = Some(Attached {
            pid: Some(self.conversation.process.pid()),
            is_steerable: self.remote.is_some(),
        });
    }

    fn send(&mut self, request: impl FnOnce(&mut dyn Remote) -> Result<()>) {
        self.has_unsent_request |= self.remote.as_mut().is_none_or(|remote| request(&mut **remote).is_err());
    }
}

impl AgentLink for HookedAgent {
    fn processes(&self) -> Tree {
        if self.conversation.is_shared { Tree::default() } else { self.command_processes() }
    }

    fn command_processes(&self) -> Tree {
        self.conversation.process.tree().unwrap_or_default().excluding(crate::agents::is_daemon)
    }

    /// Only a new process of the server shows that the person has allowed a command.
    fn observed_processes(&self) -> Tree {
        self.command_processes()
    }

    fn possible_leftovers(&self) -> Tree {
        Tree::default()
    }

    fn adapter(&mut self) -> Option<&mut dyn Adapter> {
        Some(self.adapter.as_mut())
    }

    fn read_log(&mut self, state: &State) -> Vec<Observation> {
        let processes = self.observed_processes();
        let mut seen = poll_adapter(&mut *self.adapter, processes, state);
        for logged in seen.extract_if(.., |seen| matches!(seen, Observation::SessionLogged(_))) {
            if logged == Observation::SessionLogged(self.conversation.session.id.clone()) {
                self.logged_session = LoggedSession::Ours;
            } else if self.logged_session == LoggedSession::Ours {
                self.logged_session = LoggedSession::Later;
            }
        }
        // The work in the next conversation belongs to the next run.
        if self.logged_session == LoggedSession::Later { Vec::new() } else { seen }
    }

    fn limitation(&self) -> Option<Input> {
        None
    }

    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    fn restart(&mut self, _start: &Start, _state: &State) -> Result<Restarted> {
        bail!(tr!("an attached agent cannot be started again in the same run"))
    }

    fn freeze(&mut self) -> Option<Input> {
        if self.freezer.is_none() && !self.conversation.is_shared {
            self.freezer =
                Freezer::of(&self.conversation.process, self.processes(), self.conversation.may_trace);
        }
        let is_frozen = self
            .freezer
            .as_mut()
            .is_some_and(|it| it.freeze(|stopped| self.keeper.thaw_on_our_death(stopped)));
        if is_frozen {
            return None;
        }
        self.thaw();
        Some(Input::HoldLost(msg!("The agent cannot be frozen here.")))
    }

    fn can_stop_processes(&self) -> bool {
        false
    }

    fn thaw(&mut self) {
        if let Some(freezer) = &mut self.freezer {
            freezer.thaw(|stopped| self.keeper.thaw_on_our_death(stopped));
        }
    }

    fn announce_pause(&self, state: &State) {
        if state.launch.driver == Some(Driver::Terminal) {
            AgentTerminal::of(Some(&self.conversation.process)).ring();
        }
    }

    fn interrupt(&mut self) {
        self.send(|remote| remote.interrupt());
    }

    fn submit(&mut self, prompt: &str) {
        self.send(|remote| remote.submit(prompt));
    }

    fn send_queued(&mut self) -> Result<(), Unsent> {
        if std::mem::take(&mut self.has_unsent_request) { Err(Unsent::Failed) } else { Ok(()) }
    }

    fn end_commands(&mut self) {
        if let Some(remote) = &mut self.remote {
            let _ = remote.end_commands();
        }
        self.processes().end_jobs();
    }

    /// The agent's stderr gets the reason, since a script's log has nothing else of ours.
    fn end(&mut self, state: &State) -> Exit {
        if self.conversation.is_shared {
            return self.release();
        }
        let errors = self.conversation.process.living().and_then(os::error_output);
        let errors =
            errors.and_then(|path| File::options().append(true).custom_flags(NO_WAITING).open(path).ok());
        self.processes().terminate_with_root(|| self.thaw());
        if let Some(mut errors) = errors {
            let _ = writeln!(errors, "{}", plain_text(&report::stop_notice(state)));
        }
        Exit::default()
    }

    fn can_be_released(&self) -> bool {
        true
    }

    fn stay_released(&mut self) -> Result<()> {
        Ok(Subject::Session(&self.conversation.session.id).mark_released(&self.claims_folder)?)
    }

    fn release(&mut self) -> Exit {
        self.thaw();
        Exit { lives_on: self.conversation.process.is_alive(), ..Exit::default() }
    }

    fn poll(&mut self, state: &State) -> Option<Input> {
        let is_idle = state.activity == Activity::Idle && state.open_pause().is_none();
        if !is_idle {
            self.busy_at = wall_clock();
        }
        if self.process_claim.is_none() && !self.conversation.is_shared && !is_idle {
            // The run of the process's earlier conversation may still have the claim.
            let process = Subject::Process(&self.conversation.process);
            if process.holder(&self.claims_folder).is_none() {
                self.process_claim = process.claim(&self.claims_folder, &self.holder).ok();
            }
        }
        if state.ending.is_some() || state.verifying.is_some() || self.checked_at.elapsed() < CHECK_INTERVAL {
            return None;
        }
        self.checked_at = Instant::now();
        let is_forgotten = Duration::from_millis(wall_clock().saturating_sub(self.busy_at)) >= MAX_IDLE_TIME;
        match self.conversation.process.living() {
            Some(pid) if !is_forgotten && self.logged_session != LoggedSession::Later => {
                let is_ours_to_watch = !self.conversation.is_shared && state.open_pause().is_none();
                is_ours_to_watch.then(|| Input::Suspended(os::is_stopped(pid)))
            }
            _ => Some(Input::AgentExited(self.release())),
        }
    }
}
