//! Tells apart the members of a tree: the agent with its helpers, its jobs, and the agents that its jobs have started.
//!
//! Agents give each command a session, and keep their helpers in the agent's session.

use std::collections::HashMap;
use std::ffi::OsString;
use std::iter;

use super::{Pid, platform};

pub struct Member {
    pub pid: Pid,
    pub command: Vec<OsString>,
    parent: Option<Pid>,
    session: i32,
    /// The process has not called `exec`, so its command is still its parent's.
    is_fork: bool,
    is_helper: bool,
}

/// The members of a tree at one moment, parents first.
pub struct Listing {
    members: Vec<Member>,
    positions: HashMap<Pid, usize>,
    /// The position of the agent, which may be below a wrapper.
    agent: usize,
}

impl Listing {
    /// Where `is_our_agent` recognises no command, the first process is taken for the agent.
    pub(super) fn of(
        pids: Vec<Pid>,
        is_our_agent: impl Fn(&[OsString]) -> bool,
        is_helper: impl Fn(Pid) -> bool,
    ) -> Self {
        let member = |pid| {
            // The status is read before the command, so a fork's command is never mistaken for its own.
            let status = platform::status(pid)?;
            let command = platform::arguments(pid);
            Some(Member {
                pid,
                command,
                parent: status.parent,
                session: status.session,
                is_fork: status.is_fork,
                is_helper: is_helper(pid),
            })
        };
        let members: Vec<Member> = pids.into_iter().filter_map(member).collect();
        let positions = members.iter().enumerate().map(|(position, member)| (member.pid, position)).collect();
        let mut listing = Self { members, positions, agent: 0 };
        let is_agent = |member: &Member| {
            is_our_agent(&member.command)
                && listing.lineage(member.pid).any(|it| it.pid == listing.members[0].pid)
        };
        listing.agent = listing.members.iter().position(is_agent).unwrap_or(0);
        listing
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn children(&self, parent: &Member) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.parent == Some(parent.pid))
    }

    /// The member with this pid, and then its ancestors in the tree.
    fn lineage(&self, pid: Pid) -> impl Iterator<Item = &Member> {
        let find = |pid| self.positions.get(&pid).map(|position| &self.members[*position]);
        // Pids that were used again during the walk could form a ring.
        iter::successors(find(pid), move |member| find(member.parent?)).take(self.members.len())
    }

    /// Whether a command or a hook has started this member.
    fn is_apart(&self, member: &Member) -> bool {
        let [first, agent] = [&self.members[0], &self.members[self.agent]];
        let is_orphan = member.parent == first.parent && member.pid != first.pid;
        let is_elsewhere = member.session != first.session && member.session != agent.session;
        (is_orphan || is_elsewhere) && !member.is_helper
    }

    /// The top process of each job and of each running command.
    pub fn jobs(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| {
            let parent = self.lineage(member.pid).nth(1);
            self.is_apart(member) && parent.is_none_or(|parent| !self.is_apart(parent) && !is_hook(member))
        })
    }

    /// The outermost process of each agent that a job has started, at any depth.
    pub fn nested_agents(&self, is_agent: fn(&[OsString]) -> bool) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| self.is_nested_agent(member, is_agent))
    }

    /// Whether this process is a nested agent, or a descendant of one.
    pub fn is_within_nested_agent(&self, pid: Pid, is_agent: fn(&[OsString]) -> bool) -> bool {
        self.lineage(pid).any(|member| self.is_nested_agent(member, is_agent))
    }

    fn is_nested_agent(&self, member: &Member, is_agent: fn(&[OsString]) -> bool) -> bool {
        let runs_agent = |member: &Member| !member.is_fork && is_agent(&member.command);
        // An agent below another agent in one session is that agent's own program, or its helper.
        let mut above = self.lineage(member.pid).skip(1).take_while(|above| above.session == member.session);
        self.is_apart(member) && runs_agent(member) && !above.any(runs_agent)
    }
}

/// The agent talks to a hook or a server through both stdin and stdout. A command has a file or a terminal on one.
fn is_hook(child_of_agent: &Member) -> bool {
    [0, 1].into_iter().all(|number| platform::descriptor(child_of_agent.pid, number).is_none())
}
