//! Freezes an agent that is a job of a shell, in such a way that the shell does not notice.
//!
//! A shell that sees its foreground job stop takes the terminal back, and runs the next keystrokes as commands.
//! So we stop the agent with ptrace where that is permitted. Otherwise we stop each shell that would notice before
//! the agent, and continue those shells after the agent. That cannot work directly under tmux, which continues a
//! pane's process when it stops.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};

use super::{Identity, Tree, platform, table};

/// Programs that continue a stopped child, or stop along with it.
const INTERFERING_PARENTS: [&str; 5] = ["tmux", "screen", "script", "sudo", "su"];

/// The processes to continue if we die. The keeper gets this list before anything is stopped.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stopped {
    agent: Identity,
    /// Innermost first.
    shells: Vec<Identity>,
}

impl Stopped {
    pub fn thaw(&self) {
        self.agent.tree().unwrap_or_default().thaw();
        for shell in &self.shells {
            shell.signal(Signal::CONT);
        }
    }
}

pub struct Freezer {
    agent: Identity,
    tree: Tree,
    uses_ptrace: bool,
    frozen: Option<(Option<Tracer>, Stopped)>,
}

impl Freezer {
    /// `None` if there is no safe way to freeze the agent. Sends no signal.
    pub fn of(agent: &Identity, tree: Tree, may_trace: bool) -> Option<Self> {
        let pid = agent.living()?;
        let uses_ptrace = may_trace && Tracer::is_permitted(pid);
        let is_safe = uses_ptrace || shells_that_would_notice(pid).is_some();
        is_safe.then(|| Self { agent: agent.clone(), tree, uses_ptrace, frozen: None })
    }

    /// Returns whether every thread was seen to stop. A later call stops any thread that has woken.
    pub fn freeze(&mut self, tell_keeper: impl FnOnce(Option<Stopped>)) -> bool {
        let Some(pid) = self.agent.living() else { return true };
        if self.frozen.is_none() {
            // The person has stopped the agent, which must not run on in the background when we thaw.
            if table::is_stopped(pid) {
                return true;
            }
            let uses_ptrace = self.uses_ptrace && Tracer::is_permitted(pid);
            let shells = if uses_ptrace { Some(Vec::new()) } else { shells_that_would_notice(pid) };
            let Some(shells) = shells else { return false };
            let stopped = Stopped { agent: self.agent.clone(), shells };
            tell_keeper(Some(stopped.clone()));
            self.frozen = Some((uses_ptrace.then(Tracer::start), stopped));
        }
        let Some((tracer, stopped)) = &self.frozen else { return false };
        stopped.shells.iter().rev().all(Identity::stop)
            && self.tree.freeze_by(|member| {
                // A command under a debugger cannot be traced twice. A signal is safe for any process but the
                // agent, since only the agent's parent is the person's shell.
                if !tracer.as_ref().is_some_and(|tracer| tracer.stop(member) || member == pid) {
                    let _ = rustix::process::kill_process(member, Signal::STOP);
                }
            })
    }

    pub fn thaw(&mut self, tell_keeper: impl FnOnce(Option<Stopped>)) {
        if let Some((tracer, stopped)) = self.frozen.take() {
            drop(tracer);
            stopped.thaw();
            tell_keeper(None);
        }
    }
}

impl Drop for Freezer {
    fn drop(&mut self) {
        self.thaw(|_| {});
    }
}

/// `None` if a parent would notice and we cannot prevent that.
fn shells_that_would_notice(agent: Pid) -> Option<Vec<Identity>> {
    let mut shells = Vec::new();
    let mut child = platform::status(agent)?;
    // Only a foreground job has a terminal to lose.
    let is_in_foreground = child.is_in_foreground;
    while let Some((pid, parent)) = child.parent.and_then(|pid| Some((pid, platform::status(pid)?))) {
        if INTERFERING_PARENTS.contains(&parent.name.to_lowercase().split([':', ' ']).next()?) {
            return None;
        }
        if parent.session != child.session || parent.group == child.group || !is_in_foreground {
            break;
        }
        rustix::process::test_kill_process(pid).ok()?;
        shells.push(Identity::of(pid)?);
        child = parent;
    }
    Some(shells)
}

/// A thread that stops processes as a debugger does. The kernel continues them when the thread ends, which
/// happens when this value is dropped or we die.
struct Tracer {
    /// `None` ends the thread.
    requests: Sender<Option<Pid>>,
    results: Receiver<bool>,
    thread: Option<JoinHandle<()>>,
}

impl Tracer {
    fn is_permitted(pid: Pid) -> bool {
        thread::spawn(move || platform::trace(pid)).join().unwrap_or(false)
    }

    fn start() -> Self {
        let (requests, inbox) = mpsc::channel();
        let (outbox, results) = mpsc::channel();
        let thread = thread::spawn(move || {
            while let Ok(Some(pid)) = inbox.recv() {
                let _ = outbox.send(platform::trace_and_stop(pid));
            }
        });
        Self { requests, results, thread: Some(thread) }
    }

    fn stop(&self, pid: Pid) -> bool {
        self.requests.send(Some(pid)).is_ok() && self.results.recv() == Ok(true)
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        let _ = self.requests.send(None);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
