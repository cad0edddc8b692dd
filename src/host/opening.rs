//! Builds the parts of a host, for a new run or from the journal of a run that is resumed.

use std::env;
use std::path::Path;
use std::sync::mpsc::Sender;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rustix::fs::FileType;

use super::collector::InputCollector;
use super::console::Console;
use super::keeper::Keeper;
use super::link::{AgentLink, AttachedAgent, HookedAgent, LaunchedAgent};
use super::server::Server;
use super::supervisor::Event;
use super::{AgentSource, Beginning, Spec, wall_clock};
use crate::config::{Dirs, Override, with_users_caps};
use crate::engine::{Engine, Now, Output, Resuming};
use crate::facts::{Budget, FORMAT, Launch, Record, Resumption};
use crate::journal::{RunDir, RunLock, Writer, unmask_commands};
use crate::recovery::{Leftovers, Reopened, catch_up, reopen_workspace, revalidate};
use crate::state::State;
use crate::text::{Message, list_first, sentences};
use crate::workspace::Workspace;

/// The parts that the socket's thread owns.
pub struct Services {
    pub console: Console,
    pub keeper: Keeper,
    pub server: Server,
    /// The last field, so that the lock is released after the socket has been removed.
    _lock: RunLock,
}

impl Services {
    async fn start(spec: &Spec, lock: RunLock, server: Server, events: &Sender<Event>) -> Result<Self> {
        let screen = spec.terminal.filter(|_| matches!(spec.agent_source(), AgentSource::Launch));
        let (console, pts) = Console::start(screen, events.clone())?;
        let keeper = Keeper::start(&server, pts, events.clone()).await?;
        Ok(Self { console, keeper, server, _lock: lock })
    }
}

/// The parts that the supervisor owns.
pub struct Opening {
    pub engine: Engine,
    /// The engine's first output, which is not in the journal yet.
    pub output: Output,
    pub journal: Writer,
    pub collector: InputCollector,
    pub link: Box<dyn AgentLink>,
}

pub async fn open(spec: &Spec, events: &Sender<Event>) -> Result<(Services, Opening)> {
    match &spec.beginning {
        Beginning::New { interactive, root, folder, budget, .. } => {
            open_new(spec, events, *interactive, root, folder, budget).await
        }
        Beginning::Resume { overrides, is_confirmed, rechecks } => {
            reopen(spec, events, overrides, *is_confirmed, *rechecks).await
        }
    }
}

async fn open_new(
    spec: &Spec,
    events: &Sender<Event>,
    interactive: bool,
    root: &Path,
    folder: &Path,
    budget: &Budget,
) -> Result<(Services, Opening)> {
    let dir = spec.dir();
    let lock = dir.lock()?;
    let server = Server::bind(&dir)?;
    let agent = spec.agent_command.agent()?;
    let collector =
        InputCollector::open(spec, root, |settings| Workspace::open(root, &dir.snapshots(), settings))?;
    let services = Services::start(spec, lock, server, events).await?;
    let mut features = agent.features();
    let mut launch = Launch {
        format: FORMAT,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        run: spec.run.clone(),
        agent: agent.name().to_owned(),
        command: spec.agent_command.masked(),
        cwd: env::current_dir()?,
        root: root.to_owned(),
        socket: services.server.path().to_owned(),
        interactive,
        foreground: !spec.is_attended,
        part_of: spec.part_of.clone(),
        has_piped_input: false,
        driver: spec.driver,
        enforcement: agent.enforcement(),
        attached: None,
        budget: budget.clone(),
    };
    let link: Box<dyn AgentLink> = match spec.agent_source() {
        AgentSource::Launch => {
            launch.has_piped_input = spec.terminal.is_none()
                && spec.part_of.is_none()
                && spec.driver.is_none()
                && is_stdin_a_pipe();
            Box::new(LaunchedAgent::new(spec, &services)?)
        }
        AgentSource::Attach(target) => {
            let attached = AttachedAgent::new(spec, target, folder, &services)?;
            attached.describe_in(&mut launch);
            features = agent.features_when_attached();
            features.hides_tokens |= target.hides_tokens();
            Box::new(attached)
        }
        AgentSource::Hook(conversation) => {
            let hooked = HookedAgent::new(spec, conversation, folder, &services)?;
            hooked.describe_in(&mut launch);
            Box::new(hooked)
        }
    };
    let (engine, output) = Engine::start(launch, features, spec.engine_settings(), now());
    Ok((services, Opening { engine, output, journal: Writer::create(&dir.journal())?, collector, link }))
}

async fn reopen(
    spec: &Spec,
    events: &Sender<Event>,
    overrides: &[Override],
    is_confirmed: bool,
    rechecks: bool,
) -> Result<(Services, Opening)> {
    let dir = &spec.dir();
    let reopened = Reopened::of(dir)?;
    let state = &reopened.state;
    ensure!(
        !reopened.has_gap,
        tr!(
            "the journal %{journal} is damaged, so the run's counts cannot be trusted; `supervise handoff %{run}` gives what is left, \
         and `supervise rollback` still restores its files",
            journal = dir.journal().display(),
            run = dir.id
        )
    );
    let leftovers = handle_leftovers(dir, state)?;
    let server = Server::bind(dir)?;
    let mut collector =
        InputCollector::open(spec, &state.root, |settings| reopen_workspace(dir, state, settings))?;
    let mut caught_up = catch_up(dir, &reopened, &mut collector.files.workspace)?;
    let Reopened { mut state, journal, lock, .. } = reopened;
    unmask_commands(&mut state.budget, &dir.journal())?;
    let revalidation = revalidate(&state, &caught_up);
    caught_up.extend(revalidation.new_versions);
    // On a worker, the caps are those of the plan's own machine.
    if state.worker().is_none() {
        let budget = with_users_caps(&Dirs::from_env()?, &state.budget)?;
        if budget != state.budget {
            caught_up.push(Record::BudgetChanged { budget: Box::new(budget) });
        }
    }
    if state.tree.is_none() {
        caught_up.push(collector.files.baseline());
    }
    let resumption = Resumption {
        socket: server.path().to_owned(),
        foreground: !spec.is_attended,
        part_of: spec.part_of.clone(),
        findings: revalidation.findings.into_iter().chain(leftovers).collect(),
        voids_evidence: revalidation.voids_evidence,
    };
    let resuming = Resuming { caught_up, resumption, overrides: overrides.to_vec(), is_confirmed, rechecks };
    let (engine, output) = Engine::resume(state, spec.engine_settings(), now(), resuming)?;
    let services = Services::start(spec, lock, server, events).await?;
    let link = Box::new(LaunchedAgent::new(spec, &services)?);
    Ok((services, Opening { engine, output, journal, collector, link }))
}

/// Ends the processes that should have died with the run's last host. Returns a finding that lists any leftovers.
fn handle_leftovers(dir: &RunDir, state: &State) -> Result<Option<Message>> {
    let leftovers = Leftovers::of(dir);
    if leftovers.has_agent
        && let Some(pid) = state.launch.attached.and_then(|attached| attached.pid)
    {
        bail!(tr!(
            "the run's agent is still running; end it first, or put it under a budget with `supervise attach %{pid}`",
            pid
        ));
    }
    let listed = list_first(leftovers.descriptions(), 3);
    if listed.is_empty() {
        return Ok(None);
    }
    let mut finding = msg!("Still running: %{listed}.", listed);
    if state.ending.is_none() && state.launch.attached.is_none() {
        leftovers.end();
        finding = sentences([finding, msg!("That has been ended.")]);
    }
    Ok(Some(finding.redacted()))
}

fn now() -> Now {
    Now { wall: wall_clock(), steady: Duration::ZERO }
}

fn is_stdin_a_pipe() -> bool {
    let kind = rustix::fs::fstat(rustix::stdio::stdin()).map(|stat| FileType::from_raw_mode(stat.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket))
}
