//! An agent that was running before we were, and the safest hold that there is on it.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::claim::{self, Claim, Holder, Subject};
use super::launcher::AgentCommand;
use super::pane::Pane;
use crate::agents::{self, Adapter, Environment, Origin, Session, Stream};
use crate::facts::{Attached, Enforcement};
use crate::os::{self, Freezer, Identity, Tree};

/// What `supervise attach` has found.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Target {
    pub process: Option<Identity>,
    /// In milliseconds since the epoch.
    pub started_at: u64,
    pub session: Option<Session>,
    pub stream: Option<Stream>,
    /// The log that the person named.
    pub log: Option<PathBuf>,
    pub may_trace: bool,
}

impl Target {
    pub fn tree(&self) -> Tree {
        self.process.as_ref().and_then(Identity::tree).unwrap_or_default().sparing(agents::is_daemon)
    }

    pub fn origin(&self, given: &AgentCommand, folder: &Path) -> Result<Origin> {
        let (agent, pid) = (given.kind()?, self.process.as_ref().and_then(Identity::living));
        Ok(Origin {
            since: self.started_at,
            folder: folder.to_owned(),
            environment: pid.map_or_else(Environment::ours, |pid| Environment::of(os::environment(pid))),
            session: self.session.clone(),
            is_attached: true,
            is_on_daemon: pid.is_some()
                && agent.works_in_daemon(&agent.command_line(&given.command), &self.tree()),
            command: given.command.clone(),
        })
    }

    /// Where its output goes, and its log: either may lie in the working tree.
    pub fn own_files(&self) -> Vec<PathBuf> {
        let pid = self.process.as_ref().and_then(Identity::living);
        let outputs = [1, 2].into_iter().filter_map(|number| os::descriptor(pid?, number));
        outputs.chain(self.log.clone()).collect()
    }
}

pub struct Attachment {
    pub process: Option<Identity>,
    pub tree: Tree,
    /// Whose descendants are the agent's commands.
    pub workers: Tree,
    pub is_on_daemon: bool,
    pub enforcement: Enforcement,
    /// Why nothing can hold it.
    pub weakness: Option<&'static str>,
    pub freezer: Option<Freezer>,
    pub pane: Option<Pane>,
    claims_folder: PathBuf,
    holder: Holder,
    _claim: Option<Claim>,
    session_claim: Option<(String, Option<Claim>)>,
}

impl Attachment {
    /// Sends no signal.
    pub fn join(
        target: &Target,
        origin: Origin,
        given: &AgentCommand,
        state: &Path,
        holder: Holder,
    ) -> Result<(Self, Box<dyn Adapter>)> {
        let living = |identity: &Identity| {
            identity.living().with_context(|| format!("process {} has ended", identity.pid()))
        };
        let (pid, tree, claims_folder) =
            (target.process.as_ref().map(living).transpose()?, target.tree(), state.join(claim::FOLDER));
        let subject =
            target.process.as_ref().map(Subject::Process).or(target.log.as_deref().map(Subject::Log));
        let claim = subject.map(|subject| subject.claim(&claims_folder, &holder)).transpose()?;

        let (pane, is_on_daemon) =
            (pid.and_then(|pid| Pane::of(pid, &origin.environment)), origin.is_on_daemon);
        let mut adapter = match &target.stream {
            Some(stream) => stream.adapter(&origin.folder),
            None => given.kind()?.adapter(origin),
        };
        let daemon = adapter.remote().and_then(|remote| remote.daemon());
        let freezer = target
            .process
            .as_ref()
            .filter(|_| !is_on_daemon)
            .and_then(|agent| Freezer::of(agent, tree, target.may_trace));
        let (enforcement, weakness) = match (&freezer, daemon, pid) {
            (Some(_), ..) => (Enforcement::Freeze, None),
            (None, Some(_), _) => (Enforcement::Interrupt, None),
            (None, None, None) => {
                (Enforcement::Watch, Some("Only its log was given; with its pid too, it could be held."))
            }
            _ if is_on_daemon => (
                Enforcement::Watch,
                Some("It works in a daemon that other work shares, whose control socket does not answer."),
            ),
            _ => (
                Enforcement::Watch,
                Some(
                    "It cannot be traced, and a signal would cost you its terminal. With `supervise hooks install`, it could be held.",
                ),
            ),
        };
        let attachment = Self {
            process: target.process.clone(),
            tree,
            workers: daemon.map_or(tree, Tree::under),
            is_on_daemon,
            enforcement,
            weakness,
            freezer,
            pane,
            claims_folder,
            holder,
            _claim: claim,
            session_claim: None,
        };
        Ok((attachment, adapter))
    }

    pub fn for_journal(&self, is_interactive: bool) -> Attached {
        Attached {
            pid: self.process.as_ref().map(Identity::pid),
            is_steerable: self.enforcement == Enforcement::Interrupt
                || (is_interactive && self.pane.is_some()),
        }
    }

    /// From now on, hooks that the user has installed lead here.
    pub fn claim_session(&mut self, session: &str) {
        if self.session_claim.as_ref().is_none_or(|(claimed, _)| claimed != session) {
            let claim = Subject::Session(session).claim(&self.claims_folder, &self.holder).ok();
            self.session_claim = Some((session.to_owned(), claim));
        }
    }

    pub fn write_to_terminal(&self, text: &str) {
        let pid = self.process.as_ref().and_then(Identity::living).filter(|pid| os::is_in_foreground(*pid));
        let flags = (OFlags::NOCTTY | OFlags::NONBLOCK).bits().cast_signed();
        let open = |path| File::options().write(true).custom_flags(flags).open(path).ok();
        let terminal =
            pid.and_then(|pid| os::descriptor(pid, 1)).filter(|path| path.starts_with("/dev")).and_then(open);
        // A terminal that has gone needs nothing.
        let _ = terminal
            .filter(std::io::IsTerminal::is_terminal)
            .map(|mut terminal| terminal.write_all(text.as_bytes()));
    }
}
