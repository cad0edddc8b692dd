//! Freezes an agent that is some shell's job, without costing that shell its terminal.
//!
//! A shell that sees its foreground job stop takes the terminal back, and runs the next keystrokes as commands.
//! So we trace the agent where we may. Otherwise we stop each shell that would notice, before the agent, and
//! continue it after. tmux undoes the stop of a pane's own process, so there that is no way.

use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};

use super::trace::Tracer;
use super::{Identity, Tree, table};

/// These continue a child that stops, or stop along with it.
const WATCHFUL_PARENTS: [&str; 5] = ["tmux", "screen", "script", "sudo", "su"];

/// What must be undone if we die. It is given to the keeper before anything is stopped.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stopped {
    agent: Identity,
    /// Innermost first.
    shells: Vec<Identity>,
}

impl Stopped {
    pub fn thaw(&self) {
        self.agent.tree().iter().for_each(Tree::thaw);
        self.shells.iter().for_each(|shell| shell.signal(Signal::CONT));
    }
}

pub struct Freezer {
    agent: Identity,
    tree: Tree,
    traces: bool,
    frozen: Option<(Option<Tracer>, Stopped)>,
}

impl Freezer {
    /// `None` if no way to freeze it is safe. It sends no signal.
    pub fn of(agent: &Identity, tree: Tree, may_trace: bool) -> Option<Self> {
        let pid = agent.living()?;
        let traces = may_trace && Tracer::is_permitted(pid);
        (traces || shells_that_would_notice(pid).is_some()).then(|| Self {
            agent: agent.clone(),
            tree,
            traces,
            frozen: None,
        })
    }

    /// Returns whether every thread is seen to have stopped. Called again, it stops whatever has woken.
    pub fn freeze(&mut self, mut announce: impl FnMut(Option<Stopped>)) -> bool {
        let Some(pid) = self.agent.living() else { return true };
        if self.frozen.is_none() {
            // The person has stopped it, and it must not run on in the background when we thaw.
            if table::is_stopped(pid) {
                return true;
            }
            let traces = self.traces && Tracer::is_permitted(pid);
            let shells = if traces { Some(Vec::new()) } else { shells_that_would_notice(pid) };
            let Some(shells) = shells else { return false };
            let stopped = Stopped { agent: self.agent.clone(), shells };
            announce(Some(stopped.clone()));
            self.frozen = Some((traces.then(Tracer::start), stopped));
        }
        let Some((tracer, stopped)) = &self.frozen else { return false };
        stopped.shells.iter().rev().all(Identity::stop)
            && self.tree.freeze_by(|member| {
                // A command that is being debugged cannot be traced twice. Its parent is no shell of the person's.
                if !tracer.as_ref().is_some_and(|tracer| tracer.stop(member) || member == pid) {
                    let _ = rustix::process::kill_process(member, Signal::STOP);
                }
            })
    }

    pub fn thaw(&mut self, mut announce: impl FnMut(Option<Stopped>)) {
        if let Some((tracer, stopped)) = self.frozen.take() {
            drop(tracer);
            stopped.thaw();
            announce(None);
        }
    }
}

impl Drop for Freezer {
    fn drop(&mut self) {
        self.thaw(|_| {});
    }
}

/// `None` if one of them cannot be kept from noticing.
fn shells_that_would_notice(agent: Pid) -> Option<Vec<Identity>> {
    let (mut shells, mut child) = (Vec::new(), table::family(agent)?);
    // Only a foreground job has a terminal to lose.
    let is_in_front = child.foreground == Some(child.group);
    loop {
        let Some((pid, parent)) = child.parent.and_then(|pid| Some((pid, table::family(pid)?))) else {
            return Some(shells);
        };
        if WATCHFUL_PARENTS
            .contains(&table::name(pid).to_lowercase().split([':', ' ']).next().unwrap_or_default())
        {
            return None;
        }
        if parent.session != child.session || parent.group == child.group || !is_in_front {
            return Some(shells);
        }
        rustix::process::test_kill_process(pid).ok()?;
        shells.push(Identity::of(pid)?);
        child = parent;
    }
}
