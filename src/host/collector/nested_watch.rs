//! Looks for the agents that our agent starts from its shell, among the run's own processes.
//!
//! The search has a thread of its own, since an agent may live for less than a tick, and no hook should wait for it.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use regex::Regex;

use super::nested_agent::{NestedAgent, Surroundings};
use crate::agents::Catalog;
use crate::engine::Input;
use crate::facts::Observation;
use crate::host::wall_clock;
use crate::os::{Identity, Listing, Tree};
use crate::state::State;

/// The time between two searches at the start of a command, and while a nested agent is starting.
const SHORT_INTERVAL: Duration = Duration::from_millis(25);
const LONG_INTERVAL: Duration = Duration::from_millis(100);
const START_OF_COMMAND: Duration = Duration::from_secs(2);
/// A file's clock is coarser than ours, by less than this.
const FILE_CLOCK_MILLIS: u64 = 20;

pub struct NestedWatch {
    shared: Arc<Mutex<Shared>>,
    searcher: Thread,
    /// What the engine was last told by [`Input::HasNestedAgents`].
    has_agents: bool,
}

#[derive(Default)]
struct Shared {
    processes: Tree,
    our_agent: String,
    our_sessions: Vec<String>,
    test_runners: Vec<Regex>,
    /// When the latest command began, while any command is running.
    command_since: Option<Instant>,
    /// A job can outlive its command without the engine's knowledge.
    may_have_jobs: bool,
    /// When the latest search began, in milliseconds since the epoch.
    searched_at: u64,
    latest_end: u64,
    agents: Vec<NestedAgent>,
    unreported: Vec<Observation>,
    warnings: Vec<Input>,
}

impl NestedWatch {
    pub fn start() -> Self {
        let shared = Arc::default();
        let weak = Arc::downgrade(&shared);
        let searcher = thread::spawn(move || keep_searching(&weak)).thread().clone();
        Self { shared, searcher, has_agents: false }
    }

    /// The search goes on while a command is running, and then while any job is left.
    pub fn follow(&self, state: &State, processes: Tree, has_commands: bool) {
        let mut shared = lock(&self.shared);
        shared.processes = processes;
        shared.our_agent.clone_from(&state.launch.agent);
        if let Some(session) = state.session.as_ref().filter(|session| !shared.our_sessions.contains(session))
        {
            shared.our_sessions.push(session.clone());
        }
        if !has_commands {
            shared.command_since = None;
        } else if shared.command_since.is_none() {
            shared.test_runners = state.budget.commands.test.regexes().to_vec();
            shared.command_since = Some(Instant::now());
            shared.may_have_jobs = true;
            self.searcher.unpark();
        }
    }

    /// Searches at once. A pause and the run's end cannot wait for the next search.
    pub fn search_now(&self) {
        if self.is_searching() {
            search(&self.shared);
        }
    }

    pub fn is_searching(&self) -> bool {
        lock(&self.shared).interval().is_some()
    }

    /// What the nested agents have done since the last call: the news about them, and their own observations.
    pub fn read(&mut self) -> (Vec<Input>, Vec<Observation>) {
        let mut shared = lock(&self.shared);
        shared.read_agents(|_| true);
        let mut inputs = mem::take(&mut shared.warnings);
        let has_agents = shared.agents.iter().any(NestedAgent::is_spending);
        if mem::replace(&mut self.has_agents, has_agents) != has_agents {
            inputs.insert(0, Input::HasNestedAgents(has_agents));
        }
        (inputs, mem::take(&mut shared.unreported))
    }
}

impl Drop for NestedWatch {
    fn drop(&mut self) {
        // The thread ends when it finds that the shared state is gone.
        self.shared = Arc::default();
        self.searcher.unpark();
    }
}

impl Shared {
    /// `None` while there is nothing to search for.
    fn interval(&self) -> Option<Duration> {
        let is_early = self.command_since.is_some_and(|since| since.elapsed() < START_OF_COMMAND);
        if is_early || self.agents.iter().any(NestedAgent::is_starting) {
            Some(SHORT_INTERVAL)
        } else {
            (self.command_since.is_some() || self.may_have_jobs).then_some(LONG_INTERVAL)
        }
    }

    fn add_agents(&mut self, listing: &Listing) {
        for member in listing.nested_agents(Catalog::is_adapted) {
            let identity = Identity::of(member.pid);
            if !self.agents.iter().any(|known| Some(&known.identity) == identity.as_ref()) {
                self.agents.extend(NestedAgent::of(member, self.searched_at));
            }
        }
    }

    fn read_agents(&mut self, is_chosen: fn(&NestedAgent) -> bool) {
        for index in 0..self.agents.len() {
            if !is_chosen(&self.agents[index]) {
                continue;
            }
            let living = self.agents.iter().filter(|agent| agent.ended_at.is_none());
            let sessions = living.filter_map(|agent| agent.session.as_ref()).chain(&self.our_sessions);
            let surroundings = Surroundings {
                processes: self.processes,
                taken_sessions: &sessions.cloned().collect::<Vec<_>>(),
                free_since: self.latest_end + FILE_CLOCK_MILLIS,
            };
            let agent = &mut self.agents[index];
            self.unreported.extend(agent.read(&self.test_runners, &surroundings));
            self.warnings.extend(agent.warn_without_log());
            if agent.has_log() {
                self.latest_end = self.latest_end.max(agent.ended_at.unwrap_or(0));
            }
        }
        for index in (0..self.agents.len()).rev() {
            let agent = &self.agents[index];
            if agent.ended_at.is_some() && !self.agents.iter().any(|other| agent.may_read_log_of(other)) {
                self.unreported.extend(self.agents.remove(index).end_of_turn());
            }
        }
    }
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn keep_searching(shared: &Weak<Mutex<Shared>>) {
    while let Some(interval) = shared.upgrade().map(|shared| lock(&shared).interval()) {
        let Some(interval) = interval else {
            thread::park();
            continue;
        };
        // The wait comes first, so that many quick commands share one search.
        thread::sleep(interval);
        if let Some(shared) = shared.upgrade() {
            search(&shared);
        }
    }
}

/// The processes are listed without the lock, which each hook needs.
fn search(shared: &Mutex<Shared>) {
    let began_at = wall_clock();
    let before = lock(shared);
    let (processes, our_agent) = (before.processes, before.our_agent.clone());
    let had_commands = before.command_since.is_some();
    drop(before);
    let listing = list(processes, &our_agent);
    let has_jobs = listing.jobs().next().is_some();
    let mut shared = lock(shared);
    shared.add_agents(&listing);
    shared.read_agents(|agent| !agent.has_log() || !agent.identity.is_alive());
    // A command may start a job as its last act, so one search follows the command's end.
    shared.may_have_jobs =
        has_jobs || had_commands || shared.command_since.is_some() || !shared.agents.is_empty();
    shared.searched_at = began_at;
}

/// The processes of a run whose agent has this name.
pub fn list(processes: Tree, our_agent: &str) -> Listing {
    processes.listing(|command| Catalog::adapted(command).is_some_and(|agent| agent.name() == our_agent))
}
