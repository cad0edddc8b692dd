//! Acts on all of an agent's processes at once, whatever their groups and sessions.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::{Identity, table};
use crate::facts::hash;

/// In the command line of a hook, and of the shell that runs it.
const GATE_MARK: &str = " gate ";
const POLL_INTERVAL: Duration = Duration::from_millis(2);
pub(super) const FREEZE_TIMEOUT: Duration = Duration::from_secs(2);
/// A parent that waits behind its stopped `vfork` child never reaches the stopped state itself.
const UNINTERRUPTIBLE_TIMEOUT: Duration = Duration::from_millis(100);
/// How long an agent gets to write its log and end its commands.
const AGENT_GRACE: Duration = Duration::from_millis(1500);
/// How long its commands get, in which `git` removes its lock.
const COMMAND_GRACE: Duration = Duration::from_millis(300);
pub(super) const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// A process, with its nanoseconds on a core if those can be read.
type Job = (Pid, Option<u64>);

/// The descendants of one process.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tree {
    root: Option<Pid>,
    /// Set if the root is a member too. It is not our child, so its id may pass to another process.
    birth: Option<u64>,
    /// Tells by its command a descendant that is not the agent's alone.
    is_shared: Option<fn(&[OsString]) -> bool>,
}

impl Tree {
    pub fn under(root: Pid) -> Self {
        Self { root: Some(root), ..Self::default() }
    }

    pub(super) fn of(root: Pid, birth: &str) -> Self {
        Self { birth: Some(hash(birth)), ..Self::under(root) }
    }

    pub fn sparing(self, is_shared: fn(&[OsString]) -> bool) -> Self {
        Self { is_shared: Some(is_shared), ..self }
    }

    /// The living members, parents first.
    pub fn members(&self) -> Vec<Pid> {
        let Some(root) = self.root else { return Vec::new() };
        let descendants = || {
            table::descendants(root, |pid| {
                self.is_shared.is_some_and(|is_shared| is_shared(&table::arguments(pid)))
            })
        };
        match self.birth {
            None => descendants(),
            Some(birth) if table::birth(root).map(hash) == Some(birth) && table::is_alive(root) => {
                [root].into_iter().chain(descendants()).collect()
            }
            Some(_) => Vec::new(),
        }
    }

    /// What the agent's commands have left running.
    ///
    /// Agents give each command a session, and keep their own helpers in theirs. Hooks are left out.
    pub fn jobs(&self) -> Vec<Job> {
        let members = self.members();
        let Some(agent) = members.first().and_then(|agent| table::family(*agent)) else { return Vec::new() };
        let is_job = |pid: &&Pid| {
            let is_apart = table::family(**pid)
                .is_some_and(|own| own.session != agent.session || own.parent == agent.parent);
            is_apart && !table::command_line(**pid).contains(GATE_MARK)
        };
        members[1..].iter().filter(is_job).map(|pid| (*pid, table::run_time(*pid))).collect()
    }

    /// The jobs that are part of a server, and the others. A server is a session in which a process listens on a port.
    pub fn servers_and_other_jobs(&self) -> (Vec<Job>, Vec<Job>) {
        let jobs = self.jobs();
        let session = |pid: Pid| table::family(pid).map(|family| family.session);
        let listening = jobs.iter().filter(|(pid, _)| !table::listening_ports(*pid).is_empty());
        let serving: Vec<_> = listening.map(|(pid, _)| session(*pid)).collect();
        jobs.into_iter().partition(|(pid, _)| !serving.is_empty() && serving.contains(&session(*pid)))
    }

    /// The wanted files that members have open for writing. A server's are left out, since a person may be using it.
    pub fn files_being_written(&self, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let open = self
            .members()
            .into_iter()
            .flat_map(|pid| table::files_being_written(pid).map(move |file| (pid, file)));
        let open: Vec<(Pid, PathBuf)> = open.filter(|(_, file)| is_wanted(file)).collect();
        let servers = if open.is_empty() { Vec::new() } else { self.servers_and_other_jobs().0 };
        open.into_iter()
            .filter(|(pid, _)| servers.iter().all(|(server, _)| server != pid))
            .map(|(_, file)| file)
            .collect()
    }

    /// The nanoseconds that the members have spent on a core, where that can be read.
    pub fn run_time(&self) -> Option<u64> {
        self.members().into_iter().filter_map(table::run_time).reduce(u64::saturating_add)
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
            let is_still = |state: &char| {
                "TtZX".contains(*state) || (*state == 'D' && started.elapsed() > UNINTERRUPTIBLE_TIMEOUT)
            };
            let moving: Vec<Pid> =
                members.iter().copied().filter(|pid| !table::states(*pid).iter().all(is_still)).collect();
            moving.iter().copied().for_each(&stop);
            let is_settled = moving.is_empty() && members == frozen;
            frozen = if moving.is_empty() { members } else { Vec::new() };
            is_settled
        })
    }

    /// Children go first, so that no shell wakes to find its job stopped.
    pub fn thaw(&self) {
        signal(&self.members().into_iter().rev().collect::<Vec<_>>(), Signal::CONT);
    }

    /// Asks the agent to end, then whatever it left, and kills the rest.
    pub fn terminate(&self, agent: Option<Pid>) {
        // The agent goes first: a hook that died before it would let it make another request.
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

    /// The same for a tree whose root is a member. Its orphans will not be ours, so they are listed first.
    pub fn terminate_with_root(&self, thaw: impl FnOnce()) {
        let members: Vec<Identity> = self.members().into_iter().filter_map(Identity::of).collect();
        members.iter().take(1).for_each(|root| root.signal(Signal::TERM));
        thaw();
        wait_until(AGENT_GRACE, || self.members().is_empty());
        members.iter().for_each(|member| member.signal(Signal::TERM));
        wait_until(COMMAND_GRACE, || !members.iter().any(Identity::is_alive));
        members.iter().for_each(|member| member.signal(Signal::KILL));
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

    /// The members that outlast the helpers which follow an agent out, each as its id and command.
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

fn signal(processes: &[Pid], signal: Signal) {
    for pid in processes {
        // It may have ended since the walk.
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
