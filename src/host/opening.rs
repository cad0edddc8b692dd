//! How a host comes by its engine and its journal: anew, or from where a run left off.

use std::env;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rustix::fs::FileType;

use super::senses::Senses;
use super::server::Server;
use super::supervisor::wall_clock;
use super::{Beginning, Spec};
use crate::config::{Budget, Override};
use crate::engine::{Engine, Now, Output, Resuming, some_of};
use crate::journal::{FORMAT, Launch, Resumption, RunDir, RunLock, Writer};
use crate::recovery::{Leftovers, Reopened, catch_up, revalidate};

pub struct Opening {
    pub engine: Engine,
    /// Not yet written.
    pub output: Output,
    pub journal: Writer,
    pub senses: Senses,
    pub is_new: bool,
}

impl Opening {
    pub fn of(spec: &Spec, dir: &RunDir) -> Result<(RunLock, Server, Self)> {
        match &spec.beginning {
            Beginning::New { interactive, root, budget } => Self::anew(spec, dir, *interactive, root, budget),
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
        budget: &Budget,
    ) -> Result<(RunLock, Server, Self)> {
        let (lock, server, agent) = (dir.lock()?, Server::bind(dir)?, spec.given.kind()?);
        let senses = Senses::open(spec, root, dir)?;
        let launch = Launch {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            run: spec.run.clone(),
            agent: agent.name.to_owned(),
            command: spec.given.masked(),
            cwd: env::current_dir()?.to_string_lossy().into_owned().into(),
            root: root.to_string_lossy().into_owned().into(),
            socket: server.path().to_owned(),
            interactive,
            foreground: spec.terminal.is_none(),
            has_piped_input: spec.terminal.is_none() && is_stdin_a_pipe(),
            enforcement: agent.enforcement,
            budget: budget.clone(),
        };
        let (engine, output) = Engine::start(launch, agent.abilities, spec.prices.clone(), now());
        Ok((
            lock,
            server,
            Self { engine, output, journal: Writer::create(&dir.journal())?, senses, is_new: true },
        ))
    }

    fn resumed(
        spec: &Spec,
        dir: &RunDir,
        overrides: &[Override],
        is_confirmed: bool,
        rechecks: bool,
    ) -> Result<(RunLock, Server, Self)> {
        let Reopened { state, journal, lock } = Reopened::of(dir)?;
        let leftovers = Leftovers::of(dir);
        let mut leftover_finding = Some(some_of(leftovers.descriptions(), 3))
            .filter(|found| !found.is_empty())
            .map(|found| format!("Still running: {found}."));
        // They were meant to die with the run, and one may be the agent itself.
        if state.ending.is_none() {
            leftovers.end();
            leftover_finding = leftover_finding.map(|finding| format!("{finding} That has been ended."));
        }
        let (server, senses) = (Server::bind(dir)?, Senses::open(spec, &state.root, dir)?);
        let mut caught_up = catch_up(dir, &state, senses.workspace())?;
        let revalidation = revalidate(&state, &caught_up);
        caught_up.extend(revalidation.new_versions);
        caught_up.extend(state.tree.is_none().then(|| senses.baseline()));
        let resumption = Resumption {
            socket: server.path().to_owned(),
            foreground: spec.terminal.is_none(),
            findings: revalidation
                .findings
                .into_iter()
                .chain(leftover_finding.map(|finding| crate::evidence::mask_secrets(&finding).into_owned()))
                .collect(),
            voids_evidence: revalidation.voids_evidence,
        };
        let resuming =
            Resuming { caught_up, resumption, overrides: overrides.to_vec(), is_confirmed, rechecks };
        let (engine, output) = Engine::resume(state, spec.prices.clone(), now(), resuming)?;
        Ok((lock, server, Self { engine, output, journal, senses, is_new: false }))
    }
}

fn now() -> Now {
    Now { wall: wall_clock(), steady: Duration::ZERO }
}

fn is_stdin_a_pipe() -> bool {
    let kind = rustix::fs::fstat(rustix::stdio::stdin()).map(|stat| FileType::from_raw_mode(stat.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket))
}
