//! The host: one process per run, which owns the agent, its terminal, the gate and the journal.
//!
//! Two threads share the work. The `supervisor` decides, and may block on the disk. The other serves the
//! socket and the agent's terminal, so that keys and frames never wait for a snapshot.

pub mod client;
mod console;
pub mod gate;
mod jobs;
mod keeper_link;
pub mod protocol;
mod senses;
mod server;
mod supervisor;
mod verifier;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use rustix::fs::FileType;
use rustix::process::{self, Signal};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

use self::console::Console;
use self::keeper_link::KeeperLink;
use self::senses::Senses;
use self::server::Server;
use self::supervisor::{Event, Supervisor};
use crate::agents::Agent;
use crate::config::{Budget, Prices};
use crate::engine::{Engine, Now};
use crate::evidence::mask_secrets;
use crate::journal::{FORMAT, Launch, RunDir};
use crate::process::{Tree, adopt_orphans, is_ignoring};
use crate::terminal::{Capabilities, Size};

/// All that is needed to start a run. A detached host reads it from its stdin.
#[derive(Debug, Serialize, Deserialize)]
pub struct Spec {
    pub state: PathBuf,
    pub run: String,
    pub agent: String,
    pub command: Vec<OsString>,
    pub interactive: bool,
    pub root: PathBuf,
    pub budget: Budget,
    pub prices: Prices,
    pub summary: Option<PathBuf>,
    /// The dashboard's terminal. Without one, the agent keeps our stdin, stdout and stderr.
    pub terminal: Option<(Size, Capabilities)>,
}

/// Supervises a run to its end, and returns its exit code. `on_start` is called once it can be opened.
pub fn run(spec: Spec, on_start: impl FnOnce()) -> Result<u8> {
    let dir = RunDir::named(&spec.state, &spec.run);
    let _lock = dir.lock()?;
    adopt_orphans();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(serve(spec, &dir, on_start));
    if outcome.is_err() {
        Tree::under(process::getpid()).kill();
        if !dir.journal().exists() {
            let _ = fs::remove_dir_all(&dir.path);
        }
    }
    outcome
}

async fn serve(spec: Spec, dir: &RunDir, on_start: impl FnOnce()) -> Result<u8> {
    let agent = Agent::named(&spec.agent).context("the agent is unknown")?;
    let server = Server::bind(dir)?;
    let adapter = (agent.adapter)(supervisor::wall_clock());
    let prepared =
        adapter.prepare(agent.command_line(&spec.command), &gate::command(server.path())?, &dir.path)?;
    let senses = Senses::open(adapter, &spec, dir)?;

    let (events, inbox) = mpsc::channel();
    forward_signals(&events)?;
    let (console, pts) = Console::start(spec.terminal, events.clone())?;
    let mut keeper = KeeperLink::start(&server, pts).await?;
    let launch = Launch {
        format: FORMAT,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        run: spec.run.clone(),
        agent: agent.name.to_owned(),
        command: spec.command.iter().map(|word| mask_secrets(&word.to_string_lossy()).into_owned()).collect(),
        cwd: env::current_dir()?.to_string_lossy().into_owned().into(),
        root: spec.root.to_string_lossy().into_owned().into(),
        socket: server.path().to_owned(),
        interactive: spec.interactive,
        foreground: spec.terminal.is_none(),
        has_piped_input: spec.terminal.is_none() && is_stdin_a_pipe(),
        enforcement: agent.enforcement,
        budget: spec.budget,
    };
    let started = Engine::start(
        launch,
        agent.abilities,
        spec.prices,
        Now { wall: supervisor::wall_clock(), steady: Duration::ZERO },
    );
    let supervisor = Supervisor::start(
        started,
        dir,
        senses,
        keeper.tree(),
        console.clone(),
        events.clone(),
        spec.summary,
    )?;
    keeper.start_agent(prepared, spec.terminal.is_none(), events.clone()).await?;
    on_start();

    let supervising = tokio::task::spawn_blocking(move || supervisor.run(&inbox));
    let exit_code = tokio::select! {
        ended = supervising => ended.context("the supervisor failed")??,
        never = server.serve(events, console, keeper.tree()) => match never {},
    };
    keeper.release().await;
    Ok(exit_code)
}

fn is_stdin_a_pipe() -> bool {
    let kind = rustix::fs::fstat(rustix::stdio::stdin()).map(|stat| FileType::from_raw_mode(stat.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket))
}

fn forward_signals(events: &mpsc::Sender<Event>) -> Result<()> {
    for received in [Signal::INT, Signal::TERM, Signal::HUP] {
        if received == Signal::HUP && is_ignoring(received) {
            continue;
        }
        let mut arrivals = signal(SignalKind::from_raw(received.as_raw()))?;
        let events = events.clone();
        tokio::spawn(async move {
            while arrivals.recv().await.is_some() && events.send(Event::Signal(received.as_raw())).is_ok() {}
        });
    }
    Ok(())
}
