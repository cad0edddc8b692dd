//! Finds what has changed since a run's checkpoint: HEAD, files, lockfiles and tool versions.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::proposal::short_commit;
use super::tools;
use crate::evidence::is_known_tool;
use crate::facts::{Author, Place, Record, is_lockfile};
use crate::state::{Fate, State};
use crate::text::{Message, list_first, one_line};

/// A tool that takes longer to print its version is assumed to be unchanged.
const TOOL_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Revalidation {
    /// A sentence for each thing that has changed.
    pub findings: Vec<Message>,
    pub voids_evidence: bool,
    pub new_versions: Vec<Record>,
}

/// `caught_up` is what `catch_up` found, and is not yet in `state`.
pub fn revalidate(state: &State, caught_up: &[Record]) -> Revalidation {
    let mut findings = Vec::new();
    let mut lockfiles = Vec::new();
    let mut has_changed = false;
    for record in caught_up {
        match record {
            Record::HeadMoved { commit, .. } => findings.push(msg!(
                "HEAD has moved from %{head} to %{commit}.",
                head = short_commit(state.history.head.as_ref()),
                commit = short_commit(commit.as_ref())
            )),
            Record::TreeChanged { author, changes, .. }
                if changes.iter().any(|it| it.place != Place::Scratch) =>
            {
                let paths =
                    || changes.iter().filter(|it| it.place != Place::Scratch).map(|it| it.path.as_str());
                let who = match author {
                    Author::Person => msg!("Changed since the run stopped, not by the agent"),
                    Author::Rollback => {
                        msg!("Restored by a rollback that was cut short, and is now finished")
                    }
                    Author::Agent | Author::Doubtful => {
                        msg!("Written as the run was killed, and perhaps only in part")
                    }
                };
                findings.push(msg!("%{who}: %{paths}.", who, paths = list_first(paths(), 6)));
                lockfiles.extend(paths().filter(|path| is_lockfile(path)));
                has_changed |= changes.iter().any(|change| change.place == Place::Project);
            }
            _ => {}
        }
    }
    if !lockfiles.is_empty() {
        findings.push(msg!(
            "Dependencies may differ: %{lockfiles} changed.",
            lockfiles = list_first(&lockfiles, 3)
        ));
    }
    let changed_tools = changed_tools(state);
    for (name, version) in &changed_tools {
        findings.push(msg!(
            "%{name} was %{name2}, and is now %{version}.",
            name,
            name2 = state.history.tools[name],
            version
        ));
    }
    let voids_evidence = changed_tools.iter().any(|(name, _)| is_known_tool(name));
    for past in
        state.history.side_effects.iter().filter(|past| past.fate == Fate::Running && !past.has_new_work)
    {
        findings.push(msg!(
            "Nobody knows whether `%{command}` took effect.",
            command = one_line(&past.effect.command, 100)
        ));
    }
    if let Some(seen) = state.proof.latest_test_or_check()
        && (has_changed || voids_evidence || seen.tree != state.tree)
    {
        findings.push(msg!(
            "Files or tools have changed since the last check (%{result}), so it should be run again.",
            result = seen.result()
        ));
    }
    let new_versions =
        changed_tools.into_iter().map(|(name, version)| Record::ToolSeen { name, version }).collect();
    Revalidation { findings, voids_evidence, new_versions }
}

fn changed_tools(state: &State) -> Vec<(String, String)> {
    let (sender, versions) = mpsc::channel();
    for (name, earlier) in state.history.tools.clone() {
        let sender = sender.clone();
        thread::spawn(move || {
            let version = tools::version_like(&name, &earlier);
            sender.send((name, version))
        });
    }
    drop(sender);
    let deadline = Instant::now() + TOOL_TIMEOUT;
    let answers =
        std::iter::from_fn(|| versions.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok());
    answers.filter(|(name, version)| state.history.tools[name] != *version).collect()
}
