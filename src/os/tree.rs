//! Acts on all of an agent's processes at once, whatever their groups and sessions.

use std::cell::LazyCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::table::{self, ThreadState};
use super::{Identity, Listing, orphans, platform};
use crate::facts::hash;

/// Appears in the command line of a hook, and of the shell that runs it.
const GATE_MARK: &str = " gate ";
const POLL_INTERVAL: Duration = Duration::from_millis(2);
pub(super) const FREEZE_TIMEOUT: Duration = Duration::from_secs(2);
/// A parent that waits behind its stopped `vfork` child never reaches the stopped state itself.
const UNINTERRUPTIBLE_TIMEOUT: Duration = Duration::from_millis(100);
/// How long an agent gets to write its log and end its commands.
const AGENT_GRACE: Duration = Duration::from_millis(1500);
/// How long the agent's commands get to end. In this time, `git` removes its lock.
const COMMAND_GRACE: Duration = Duration::from_millis(300);
pub(super) const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// A background process, with its CPU time in nanoseconds if that can be read.
pub type Job = (Pid, Option<u64>);

/// The descendants of one process.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tree {
    root: Option<Pid>,
    /// Set if the root is a member too. Such a root is not our child, so another process may get its pid.
    root_birth: Option<u64>,
    /// The root is a keeper that cannot adopt orphans, so they must be looked for.
    has_lost_orphans: bool,
    /// Recognises the command of a descendant that other programs use too. Such a process is no member.
    is_shared: Option<fn(&[OsString]) -> bool>,
    /// Recognises the command of an agent. If it is set, the agents that jobs have started are no members.
    is_agent: Option<fn(&[OsString]) -> bool>,
    /// A member whose command line has one of these texts is a part of the agent, even in a session of its own.
    helpers: &'static [String],
}

impl Tree {
    pub fn under(root: Pid) -> Self {
        Self { root: Some(root), ..Self::default() }
    }

    /// The processes of a keeper that we have started, or that we are.
    pub fn of_keeper(keeper: Pid) -> Self {
        Self { has_lost_orphans: !platform::is_adopting_orphans(), ..Self::under(keeper) }
    }

    pub(super) fn including(root: Pid, birth: &str) -> Self {
        Self { root_birth: Some(hash(birth)), ..Self::under(root) }
    }

    pub fn excluding(self, is_shared: fn(&[OsString]) -> bool) -> Self {
        Self { is_shared: Some(is_shared), ..self }
    }

    pub fn without_nested_agents(self, is_agent: fn(&[OsString]) -> bool) -> Self {
        Self { is_agent: Some(is_agent), ..self }
    }

    pub fn with_helpers(self, helpers: &[String]) -> Self {
        // A tree is copied freely. A host sets its helpers once for each start of its agent, so little is leaked.
        Self { helpers: helpers.to_vec().leak(), ..self }
    }

    fn is_helper(&self, pid: Pid) -> bool {
        let command = LazyCell::new(|| table::command_line(pid));
        self.helpers.iter().any(|text| !text.is_empty() && command.contains(text))
    }

    pub fn listing(&self, is_our_agent: impl Fn(&[OsString]) -> bool) -> Listing {
        Listing::of(self.members(), is_our_agent, |pid| self.is_helper(pid))
    }

    /// The living members, parents first.
    pub fn members(&self) -> Vec<Pid> {
        let mut members = self.walk();
        if let Some(is_agent) = self.is_agent {
            let listing = Listing::of(members.clone(), is_agent, |pid| self.is_helper(pid));
            members.retain(|pid| !listing.is_within_nested_agent(*pid, is_agent));
        }
        members
    }

    fn walk(&self) -> Vec<Pid> {
        let Some(root) = self.root else { return Vec::new() };
        let is_shared = |pid| self.is_shared.is_some_and(|is_shared| is_shared(&platform::arguments(pid)));
        match self.root_birth {
            None => {
                let mut members = table::descendants(root, is_shared);
                if self.has_lost_orphans {
                    orphans::add_to(&mut members, root);
                }
                members
            }
            Some(birth) if table::living(root).is_some_and(|status| hash(status.birth) == birth) => {
                [vec![root], table::descendants(root, is_shared)].concat()
            }
            Some(_) => Vec::new(),
        }
    }

    /// The processes that the agent's commands have left running.
    ///
    /// Agents give each command a session, and keep their helpers in the agent's session. Hooks are left out.
    pub fn jobs(&self) -> Vec<Job> {
        let members = self.members();
        let Some(agent) = members.first().and_then(|agent| platform::status(*agent)) else {
            return Vec::new();
        };
        let is_job = |pid: &&Pid| {
            let is_apart = platform::status(**pid)
                .is_some_and(|own| own.session != agent.session || own.parent == agent.parent);
            is_apart && !table::command_line(**pid).contains(GATE_MARK) && !self.is_helper(**pid)
        };
        members[1..].iter().filter(is_job).map(|pid| (*pid, platform::cpu_time(*pid))).collect()
    }

    pub fn end_jobs(&self) {
        for job in self.jobs().into_iter().filter_map(|(pid, _)| Identity::of(pid)) {
            job.end();
        }
    }

    /// The jobs that are part of a server, and the others. A server is a session in which a process listens on a port.
    pub fn servers_and_other_jobs(&self) -> (Vec<Job>, Vec<Job>) {
        let jobs = self.jobs();
        let session = |pid: Pid| platform::status(pid).map(|status| status.session);
        let listening = jobs.iter().filter(|(pid, _)| !platform::listening_ports(*pid).is_empty());
        let serving: Vec<_> = listening.map(|(pid, _)| session(*pid)).collect();
        jobs.into_iter().partition(|(pid, _)| !serving.is_empty() && serving.contains(&session(*pid)))
    }

    /// The wanted files that members have open for writing. Servers are left out, since a person may be using them.
    pub fn files_being_written(&self, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let mut open = Vec::new();
        for pid in self.members() {
            open.extend(
                platform::files_being_written(pid).filter(|file| is_wanted(file)).map(|file| (pid, file)),
            );
        }
        if !open.is_empty() {
            let (servers, _) = self.servers_and_other_jobs();
            open.retain(|(pid, _)| servers.iter().all(|(server, _)| server != pid));
        }
        open.into_iter().map(|(_, file)| file).collect()
    }

    /// The sum of the members' CPU times in nanoseconds, if any can be read.
    pub fn cpu_time(&self) -> Option<u64> {
        self.members().into_iter().filter_map(platform::cpu_time).reduce(u64::saturating_add)
    }

    /// Stops every thread of every member, and returns whether that was confirmed.
    pub fn freeze(&self) -> bool {
        self.freeze_by(|member| signal(&[member], Signal::STOP))
    }

    pub(super) fn freeze_by(&self, stop: impl Fn(Pid)) -> bool {
        let started = Instant::now();
        let mut frozen = Vec::new();
        // A member may fork between the walk and its signal, so walk until a frozen tree shows nothing new.
        wait_until(FREEZE_TIMEOUT, || {
            let members = self.members();
            let is_halted = |state| {
                [ThreadState::Stopped, ThreadState::StoppedByTracer, ThreadState::Ended].contains(&state)
                    || (state == ThreadState::Uninterruptible && started.elapsed() > UNINTERRUPTIBLE_TIMEOUT)
            };
            let is_running = |pid: &Pid| !platform::thread_states(*pid).all(is_halted);
            let running: Vec<Pid> = members.iter().copied().filter(is_running).collect();
            for pid in &running {
                stop(*pid);
            }
            let is_settled = running.is_empty() && members == frozen;
            frozen = if running.is_empty() { members } else { Vec::new() };
            is_settled
        })
    }

    /// Children go first, so that no shell wakes to find its job stopped.
    pub fn thaw(&self) {
        signal(&self.members().into_iter().rev().collect::<Vec<_>>(), Signal::CONT);
    }

    /// Sends SIGTERM to the agent, then to the other members, and kills the members that remain.
    pub fn terminate(&self, agent: Option<Pid>) {
        // The agent goes first: if a hook died before the agent, the agent could make another request.
        if let Some(agent) = agent.filter(|agent| self.members().contains(agent)) {
            signal(&[agent], Signal::TERM);
            self.thaw();
            if !wait_until(AGENT_GRACE, || !self.members().contains(&agent)) {
                return self.kill();
            }
        }
        signal(&self.members(), Signal::TERM);
        self.thaw();
        if !self.empties_within(COMMAND_GRACE) {
            self.kill();
        }
    }

    /// Like `terminate`, for a tree whose root is a member. We will not adopt its orphans, so we list them first.
    pub fn terminate_with_root(&self, thaw: impl FnOnce()) {
        let members: Vec<Identity> = self.members().into_iter().filter_map(Identity::of).collect();
        if let Some(root) = members.first() {
            root.signal(Signal::TERM);
        }
        thaw();
        wait_until(AGENT_GRACE, || self.members().is_empty());
        for member in &members {
            member.signal(Signal::TERM);
        }
        wait_until(COMMAND_GRACE, || !members.iter().any(Identity::is_alive));
        for member in &members {
            member.signal(Signal::KILL);
        }
    }

    /// Ends every member at once, running or frozen.
    pub fn kill(&self) {
        self.freeze();
        wait_until(KILL_TIMEOUT, || {
            let members = self.members();
            signal(&members, Signal::KILL);
            members.is_empty()
        });
    }

    /// The pid and command of each member that remains once the agent's helpers have had time to exit.
    pub fn survivors(&self) -> Vec<String> {
        self.empties_within(COMMAND_GRACE);
        self.members()
            .into_iter()
            .map(|pid| format!("{} {}", pid.as_raw_pid(), table::command_line(pid)))
            .collect()
    }

    fn empties_within(&self, timeout: Duration) -> bool {
        wait_until(timeout, || self.members().is_empty())
    }
}

/// The agent that runs a hook: the process itself or its nearest ancestor, apart from the gate and its shells.
pub fn owner_of_hook(hook: Pid) -> Option<Pid> {
    let is_gate = |pid: Pid| match &platform::arguments(pid)[..] {
        [program, first, ..] => {
            first == GATE_MARK.trim()
                || (program.as_encoded_bytes().ends_with(b"sh") && first.as_encoded_bytes().starts_with(b"-"))
        }
        _ => false,
    };
    [hook].into_iter().chain(table::ancestors(hook)).find(|pid| !is_gate(*pid))
}

fn signal(processes: &[Pid], signal: Signal) {
    for pid in processes {
        // The process may have ended since the walk.
        let _ = kill_process(*pid, signal);
    }
}

pub(super) fn wait_until(timeout: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + timeout;
    while !is_done() {
        if Instant::now() >= deadline {
            return false;
        }
        thread::sleep(POLL_INTERVAL);
    }
    true
}
