//! The host: one process per run, which owns the agent, its terminal, the gate and the journal.
//!
//! Two threads share the work. The `supervisor` decides, and may block on the disk. The other serves the
//! socket and the agent's terminal, so that keys and frames never wait for a snapshot.

mod attachment;
pub mod claim;
pub mod client;
mod console;
mod files;
pub mod gate;
mod jobs;
mod keeper_link;
mod keyboard;
mod launcher;
mod notifier;
mod opening;
mod pane;
pub mod protocol;
mod senses;
mod server;
mod supervisor;
mod verifier;

use std::fs;
use std::io::{IsTerminal, stdout};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{self, Signal};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

pub use self::attachment::Target;
use self::console::Console;
pub use self::files::workspace_settings;
use self::keeper_link::KeeperLink;
pub use self::launcher::AgentCommand;
use self::launcher::Launcher;
use self::notifier::Notifier;
pub use self::notifier::notify;
use self::opening::Opening;
pub use self::supervisor::wall_clock;
use self::supervisor::{Event, Supervisor};
use crate::agents::Gate;
use crate::config::{Override, Prices};
use crate::facts::{Budget, ExitCode, PartOf};
use crate::journal::RunDir;
use crate::os::{Tree, adopt_orphans, is_ignoring};
use crate::terminal::{Capabilities, Size};

const PARENT_POLL: Duration = Duration::from_millis(100);

/// All that a host needs. A detached one reads it from its stdin.
#[derive(Debug, Serialize, Deserialize)]
pub struct Spec {
    pub state: PathBuf,
    pub run: String,
    pub given: AgentCommand,
    pub beginning: Beginning,
    pub prices: Prices,
    pub summary: Option<PathBuf>,
    pub notify_command: Option<String>,
    /// The dashboard's terminal. Without one, the agent keeps our stdin, stdout and stderr.
    pub terminal: Option<(Size, Capabilities)>,
    pub part_of: Option<PartOf>,
    /// Whether a pause waits for a person at a dashboard. If not, the unattended policy applies at once.
    pub is_attended: bool,
    /// The parent without which the run stops, as it would at SIGTERM.
    pub ends_with: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Beginning {
    New {
        interactive: bool,
        #[serde(with = "crate::text::path_text")]
        root: PathBuf,
        /// Where the agent works.
        #[serde(with = "crate::text::path_text")]
        folder: PathBuf,
        budget: Box<Budget>,
        /// An agent to attach to, in place of starting one.
        target: Option<Box<Target>>,
    },
    Resume {
        overrides: Vec<Override>,
        is_confirmed: bool,
        rechecks: bool,
    },
}

impl Spec {
    pub fn target(&self) -> Option<&Target> {
        match &self.beginning {
            Beginning::New { target, .. } => target.as_deref(),
            Beginning::Resume { .. } => None,
        }
    }
}

/// Supervises a run to its end, and returns its exit code. `on_start` is called once it can be opened.
pub fn run(spec: Spec, on_start: impl FnOnce()) -> Result<ExitCode> {
    let dir = RunDir::named(&spec.state, &spec.run);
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

async fn serve(spec: Spec, dir: &RunDir, on_start: impl FnOnce()) -> Result<ExitCode> {
    let (events, inbox) = mpsc::channel();
    forward_signals(&events)?;
    spec.ends_with.map(|parent| tokio::spawn(stop_without(parent, events.clone())));
    // The lock is declared first so that it goes last, after the socket.
    let (_lock, server, opening) = Opening::of(&spec, dir)?;
    let (console, pts) = Console::start(spec.terminal.filter(|_| spec.target().is_none()), events.clone())?;
    let keeper = KeeperLink::start(&server, pts, events.clone()).await?;
    let workers = opening.attachment.as_ref().map_or(keeper.tree(), |attachment| attachment.workers);
    let launcher = Launcher {
        given: spec.given,
        dir: dir.clone(),
        gate: Gate { command: gate::command(server.path())?, socket: server.path().to_owned() },
        keeper: keeper.orders()?,
        is_foreground: spec.terminal.is_none(),
        has_terminal: spec.terminal.is_some() || stdout().is_terminal(),
    };
    let supervisor = Supervisor::start(
        opening,
        launcher,
        keeper.tree(),
        console.clone(),
        (events.clone(), inbox),
        spec.summary,
    )?;
    let notifier = Notifier::new(spec.notify_command, events.clone());
    on_start();
    std::thread::spawn(move || crate::report::measure_if_due(&spec.state));

    let supervising = tokio::task::spawn_blocking(move || supervisor.run(notifier));
    let exit_code = tokio::select! {
        ended = supervising => ended.context("the supervisor failed")??,
        never = server.serve(events, console, workers) => match never {},
    };
    keeper.release().await;
    Ok(exit_code)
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

async fn stop_without(parent: u32, events: mpsc::Sender<Event>) {
    while std::os::unix::process::parent_id() == parent {
        tokio::time::sleep(PARENT_POLL).await;
    }
    let _ = events.send(Event::Signal(Signal::TERM.as_raw()));
}
