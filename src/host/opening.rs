//! How a host comes by its engine and its journal: anew, or from where a run left off.

use std::env;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rustix::fs::FileType;

use super::attachment::Attachment;
use super::claim::Holder;
use super::senses::Senses;
use super::server::Server;
use super::supervisor::wall_clock;
use super::{Beginning, Spec};
use crate::config::Override;
use crate::engine::{Engine, Now, Output, Resuming};
use crate::facts::{Budget, FORMAT, Launch, Resumption};
use crate::journal::{RunDir, RunLock, Writer, unmask_commands};
use crate::recovery::{Leftovers, Reopened, catch_up, reopen_workspace, revalidate};
use crate::text::list_first;
use crate::workspace::Workspace;

pub struct Opening {
    pub engine: Engine,
    /// Not yet written.
    pub output: Output,
    pub journal: Writer,
    pub senses: Senses,
    pub attachment: Option<Attachment>,
    pub is_new: bool,
}

impl Opening {
    pub fn of(spec: &Spec, dir: &RunDir) -> Result<(RunLock, Server, Self)> {
        match &spec.beginning {
            Beginning::New { interactive, root, folder, budget, .. } => {
                Self::anew(spec, dir, *interactive, root, folder, budget)
            }
            Beginning::Resume { overrides, is_confirmed, rechecks } => {
                Self::resumed(spec, dir, overrides, *is_confirmed, *rechecks)
            }
        }
    }

    fn anew(
        spec: &Spec,
        dir: &RunDir,
        interactive: bool,
        root: &Path,
        folder: &Path,
        budget: &Budget,
    ) -> Result<(RunLock, Server, Self)> {
        let (lock, server, agent) = (dir.lock()?, Server::bind(dir)?, spec.given.kind()?);
        let (mut senses, mut features, mut attachment) = (
            Senses::open(spec, root, dir, |settings| Workspace::open(root, &dir.snapshots(), settings))?,
            agent.features(),
            None,
        );
        if let Some(target) = spec.target() {
            let holder = Holder { run: spec.run.clone(), socket: server.path().to_owned() };
            let (joined, adapter) = Attachment::join(
                target,
                target.origin(&spec.given, folder)?,
                &spec.given,
                &spec.state,
                holder,
            )?;
            senses.listen_through(adapter);
            features.hides_tokens |= target.stream.as_ref().is_some_and(|stream| stream.hides_tokens);
            attachment = Some(joined);
        }
        let launch = Launch {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            run: spec.run.clone(),
            agent: agent.name().to_owned(),
            command: spec.given.masked(),
            cwd: env::current_dir()?,
            root: root.to_owned(),
            socket: server.path().to_owned(),
            interactive,
            foreground: !spec.is_attended,
            part_of: spec.part_of.clone(),
            has_piped_input: spec.terminal.is_none()
                && spec.part_of.is_none()
                && attachment.is_none()
                && is_stdin_a_pipe(),
            enforcement: attachment.as_ref().map_or(agent.enforcement(), |attachment| attachment.enforcement),
            attached: attachment.as_ref().map(|attachment| attachment.for_journal(interactive)),
            budget: budget.clone(),
        };
        let (engine, output) = Engine::start(launch, features, spec.prices.clone(), now());
        Ok((
            lock,
            server,
            Self {
                engine,
                output,
                journal: Writer::create(&dir.journal())?,
                senses,
                attachment,
                is_new: true,
            },
        ))
    }

    fn resumed(
        spec: &Spec,
        dir: &RunDir,
        overrides: &[Override],
        is_confirmed: bool,
        rechecks: bool,
    ) -> Result<(RunLock, Server, Self)> {
        let reopened = Reopened::of(dir)?;
        let state = &reopened.state;
        ensure!(
            !reopened.has_gap,
            "the journal {} is damaged, so the run's counts cannot be trusted; `supervise handoff {}` gives what is left, \
             and `supervise rollback` still restores its files",
            dir.journal().display(),
            dir.id
        );
        let leftovers = Leftovers::of(dir);
        if let Some(pid) =
            state.launch.attached.and_then(|attached| attached.pid).filter(|_| leftovers.has_agent)
        {
            bail!(
                "the run's agent is still running; end it first, or put it under a budget with `supervise attach {pid}`"
            );
        }
        let mut leftover_finding = Some(list_first(leftovers.descriptions(), 3))
            .filter(|found| !found.is_empty())
            .map(|found| format!("Still running: {found}."));
        // They were meant to die with the run, and one may be the agent itself.
        if state.ending.is_none() && state.launch.attached.is_none() {
            leftovers.end();
            leftover_finding = leftover_finding.map(|finding| format!("{finding} That has been ended."));
        }
        let server = Server::bind(dir)?;
        let mut senses =
            Senses::open(spec, &state.root, dir, |settings| reopen_workspace(dir, state, settings))?;
        let mut caught_up = catch_up(dir, &reopened, &mut senses.files.workspace)?;
        let Reopened { mut state, journal, lock, .. } = reopened;
        unmask_commands(&mut state.budget, &dir.journal())?;
        let revalidation = revalidate(&state, &caught_up);
        caught_up.extend(revalidation.new_versions);
        caught_up.extend(state.tree.is_none().then(|| senses.files.baseline()));
        let resumption = Resumption {
            socket: server.path().to_owned(),
            foreground: !spec.is_attended,
            part_of: spec.part_of.clone(),
            findings: revalidation
                .findings
                .into_iter()
                .chain(leftover_finding.map(|finding| crate::text::mask_secrets(&finding).into_owned()))
                .collect(),
            voids_evidence: revalidation.voids_evidence,
        };
        let resuming =
            Resuming { caught_up, resumption, overrides: overrides.to_vec(), is_confirmed, rechecks };
        let (engine, output) = Engine::resume(state, spec.prices.clone(), now(), resuming)?;
        Ok((lock, server, Self { engine, output, journal, senses, attachment: None, is_new: false }))
    }
}

fn now() -> Now {
    Now { wall: wall_clock(), steady: Duration::ZERO }
}

fn is_stdin_a_pipe() -> bool {
    let kind = rustix::fs::fstat(rustix::stdio::stdin()).map(|stat| FileType::from_raw_mode(stat.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket))
}
