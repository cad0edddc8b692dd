//! The host: one process per run, which owns the agent, its terminal, the gate and the journal.
//!
//! Two threads share the work. The `supervisor` decides, and may block on the disk. The other serves the
//! socket and the agent's terminal, so that keys and frames never wait for a snapshot.

mod activity;
pub mod claim;
pub mod client;
mod collector;
mod console;
pub mod enabled;
mod files;
pub mod gate;
mod keeper;
mod lender;
mod link;
pub mod mirror;
pub mod notify;
mod opening;
mod other_runs;
pub mod protocol;
pub mod relay;
mod restorer;
mod server;
mod supervisor;
mod verifier;

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use rustix::process::{self, Signal};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

use self::files::workspace_settings;
use self::notify::Notifier;
use self::supervisor::{Event, Inbox, Supervisor};
use crate::config::{Notifications, Override, Prices};
use crate::engine::Settings;
use crate::facts::{Budget, Driver, ExitCode, PartOf, WarningKind};
use crate::journal::RunDir;
use crate::os::{Tree, adopt_orphans, is_ignoring};
use crate::terminal::{Capabilities, Size};
use crate::text::Message;

pub use self::lender::{Lender, Terms};
pub use self::link::{AgentCommand, HookedConversation, Target};
pub use self::other_runs::PlanCeiling;
pub use self::restorer::{Consent, Restorer};

const PARENT_POLL: Duration = Duration::from_millis(100);

/// All that a host needs. A detached host reads this from its stdin.
#[derive(Debug, Serialize, Deserialize)]
pub struct Spec {
    pub state: PathBuf,
    pub run: String,
    #[serde(rename = "given")]
    pub agent_command: AgentCommand,
    pub beginning: Beginning,
    pub prices: Prices,
    pub summary: Option<PathBuf>,
    pub notifications: Notifications,
    pub driver: Option<Driver>,
    /// What the run warns of at its start.
    pub warnings: Vec<(WarningKind, Message)>,
    /// The dashboard's terminal. Without one, the agent keeps our stdin, stdout and stderr.
    pub terminal: Option<(Size, Capabilities)>,
    pub part_of: Option<PartOf>,
    /// Set if other runs of the plan may be at work beside this run.
    pub plan_ceiling: Option<PlanCeiling>,
    /// Whether a pause waits for a person at a dashboard. If not, the unattended policy applies at once.
    pub is_attended: bool,
    /// The pid of our parent, if the run must stop when that parent ends.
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
        agent: AgentSource,
    },
    Resume {
        overrides: Vec<Override>,
        is_confirmed: bool,
        rechecks: bool,
    },
}

/// Where a new run gets its agent.
#[derive(Debug, Serialize, Deserialize)]
pub enum AgentSource {
    Launch,
    Attach(Box<Target>),
    Hook(Box<HookedConversation>),
}

impl Spec {
    fn dir(&self) -> RunDir {
        RunDir::named(&self.state, &self.run)
    }

    fn engine_settings(&self) -> Settings {
        Settings { prices: self.prices.clone(), zone: TimeZone::system() }
    }

    fn agent_source(&self) -> &AgentSource {
        match &self.beginning {
            Beginning::New { agent, .. } => agent,
            Beginning::Resume { .. } => &AgentSource::Launch,
        }
    }
}

/// Milliseconds since the epoch.
pub fn wall_clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

/// Supervises a run to its end, and returns its exit code. `on_start` is called once a dashboard can connect.
pub fn run(spec: Spec, on_start: impl FnOnce()) -> Result<ExitCode> {
    let dir = spec.dir();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(serve(spec, on_start));
    if outcome.is_err() {
        Tree::under(process::getpid()).kill();
        if !dir.journal().exists() {
            let _ = fs::remove_dir_all(&dir.path);
        }
    }
    outcome
}

async fn serve(spec: Spec, on_start: impl FnOnce()) -> Result<ExitCode> {
    adopt_orphans();
    let inbox = Inbox::new();
    let events = inbox.sender.clone();
    forward_signals(&events)?;
    if let Some(parent) = spec.ends_with {
        tokio::spawn(stop_when_parent_ends(parent, events.clone()));
    }
    let (services, opening) = opening::open(&spec, &events).await?;
    let agent = opening.link.command_processes();
    let console = services.console.clone();
    // A run may end as it starts, and then asks the console, which needs this thread.
    let starting =
        tokio::task::spawn_blocking(move || (Supervisor::start(&spec, opening, console, inbox), spec));
    let (supervisor, spec) = starting.await.context(tr!("the supervisor failed"))?;
    let supervisor = supervisor?;
    let notifier = Notifier::new(spec.notifications, events.clone());
    on_start();
    std::thread::spawn(move || crate::report::measure_if_due(&spec.state));

    let supervising = tokio::task::spawn_blocking(move || supervisor.run(notifier));
    let exit_code = tokio::select! {
        ended = supervising => ended.context(tr!("the supervisor failed"))??,
        never = services.server.serve(events, services.console, agent) => match never {},
    };
    services.keeper.release().await;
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

async fn stop_when_parent_ends(parent: u32, events: mpsc::Sender<Event>) {
    while std::os::unix::process::parent_id() == parent {
        tokio::time::sleep(PARENT_POLL).await;
    }
    let _ = events.send(Event::Signal(Signal::TERM.as_raw()));
}
