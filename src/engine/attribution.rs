//! Decides who made each change. `evidence::authorship` says what one call shows about one change.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::agent::{AgentProcess, HookContact};
use super::calls::{Calls, Writer};
use super::detectors::{Finding, LossDetector};
use super::limits;
use crate::evidence::authorship::Basis;
use crate::evidence::{Suspect, written_according_to};
use crate::facts::{
    Action, Author, Call, Change, Clues, Effect, Origin, Place, Record, Seen, Strictness, is_lockfile,
};
use crate::state::State;
use crate::text::mask_secrets;

const MAX_UNEXPLAINED: usize = 5_000;

/// What is remembered from one snapshot to the next.
#[derive(Default)]
pub struct Attribution {
    /// Changes that may still be shown to be the agent's, by a call's output or by a call that is logged late.
    unexplained: Vec<Unexplained>,
    /// What edit tools have written since the agent's last hook. The person's format hooks run in that time.
    just_edited: HashSet<String>,
    /// Files that were changing before the agent could act, such as a server's log.
    changing_before_start: Seen,
    /// The id of each running call, joined with each path that was written while the call ran.
    written_by_call: Seen,
}

struct Unexplained {
    /// The restore point that follows the change.
    point: u64,
    change: Change,
    is_counted: bool,
}

/// What is going on at the moment of a snapshot.
pub struct Circumstances<'a> {
    pub state: &'a State,
    pub agent: &'a AgentProcess,
    pub losses: &'a LossDetector,
    pub writers: Vec<Writer<'a>>,
    /// The command that we are running ourselves.
    pub verification: Option<&'a Call>,
    pub is_at_work: bool,
    pub is_frozen: bool,
}

/// The changes of one snapshot, by author.
#[derive(Default)]
pub struct Attributed {
    groups: BTreeMap<Author, Group>,
    /// Some change could come from a call that we have not seen.
    pub may_be_missed_call: bool,
}

#[derive(Default)]
pub struct Group {
    pub changes: Vec<Change>,
    pub folders: Vec<Change>,
}

impl Attributed {
    pub fn changes(&self) -> impl Iterator<Item = (Author, &Change)> {
        self.groups.iter().flat_map(|(author, group)| group.changes.iter().map(|change| (*author, change)))
    }

    /// The person's changes are journaled first, so that the restore point before the agent's changes has them.
    pub fn persons_first(mut self) -> impl Iterator<Item = (Author, Group)> {
        self.groups.remove_entry(&Author::Person).into_iter().chain(self.groups)
    }
}

impl Attribution {
    pub fn on_hook(&mut self) {
        self.just_edited.clear();
    }

    pub fn forget_unexplained(&mut self) {
        self.unexplained.clear();
    }

    /// `is_starting` says that the agent has not reached its first call.
    pub fn attribute(
        &self,
        mut now: Circumstances,
        changes: Vec<Change>,
        folders: Vec<Change>,
        is_starting: bool,
    ) -> Attributed {
        if let Some(call) = now.verification {
            now.writers.push(Writer {
                suspect: Suspect::new(call, &now.state.root, false),
                is_in_background: false,
            });
        }
        let mut attributed = Attributed::default();
        for mut change in changes {
            for hunk in &mut change.hunks {
                for text in [&mut hunk.old_text, &mut hunk.new_text, &mut hunk.context] {
                    *text = mask_secrets(text).into_owned();
                }
            }
            let was_growing = change.removed == 0 && self.changing_before_start.contains(&change.path);
            let predates_agent = is_starting || (now.agent.telemetry.has_seen_no_call() && was_growing);
            let author = self.author_of(&mut change, &now, predates_agent);
            let is_surely_persons =
                author == Author::Person && (predates_agent || now.agent.calls.is_asking_permission);
            attributed.may_be_missed_call |=
                change.place == Place::Project && change.origin.is_none() && !is_surely_persons;
            change.is_incidental = change.place == Place::Ignored && author != Author::Agent;
            change.wipes_uncommitted &= author != Author::Person || change.origin == Some(Origin::Git);
            attributed.groups.entry(author).or_default().changes.push(change);
        }
        for mut folder in folders {
            let author = self.author_of(&mut folder, &now, is_starting);
            attributed.groups.entry(author).or_default().folders.push(folder);
        }
        // A snapshot without changes still makes a restore point.
        if attributed.groups.is_empty() {
            attributed.groups.insert(Author::Person, Group::default());
        }
        attributed
    }

    fn author_of(&self, change: &mut Change, now: &Circumstances, predates_agent: bool) -> Author {
        // The call that waits for permission has not started. Of several calls, we cannot tell which one waits.
        let foreground = now.writers.iter().filter(|writer| !writer.is_in_background);
        if now.is_frozen || (now.agent.calls.is_asking_permission && foreground.count() <= 1) {
            return Author::Person;
        }
        // A background command that names a file explains one change to that file, but not a save hours later.
        let has_written_already = |writer: &Writer| {
            writer.is_in_background
                && self.written_by_call.contains(&call_and_path(writer.suspect.call, change))
        };
        let writers = now.writers.iter().filter(|writer| !has_written_already(writer));
        let basis = writers.filter_map(|writer| writer.suspect.basis(change)).max();
        if basis != Some(Basis::Named)
            && change.origin.is_none()
            && now.losses.applies_persons_stash(&now.agent.calls)
        {
            change.origin = Some(Origin::Git);
        }
        match (basis, &change.origin) {
            // Reverting the agent's part would also revert what git has brought in.
            (Some(Basis::Named), Some(Origin::Git)) => Author::Doubtful,
            (Some(Basis::Named), _) => {
                change.origin = None;
                Author::Agent
            }
            (_, Some(_)) => Author::Person,
            (Some(Basis::Inferred), None) => Author::Agent,
            (None, None) => {
                let by_timing = now.author_by_timing(change, predates_agent);
                if self.has_traces_of_agent(change, now, by_timing) { Author::Agent } else { by_timing }
            }
        }
    }

    /// Looks for evidence of the agent, although no call names the file.
    fn has_traces_of_agent(&self, change: &Change, now: &Circumstances, by_timing: Author) -> bool {
        let Clues { is_reformatting, is_generated, was_open, .. } = change.clues;
        let is_by_format_hook =
            now.agent.features.can_add_context_before_request && self.just_edited.contains(&change.path);
        let reformats_agents_edit = is_reformatting
            && now.state.writes.is_agent_last(&change.path)
            && (now.is_at_work || now.verification.is_some());
        let is_by_a_tool = change.after.is_some() && (is_generated || is_lockfile(&change.path));
        let is_by_command = by_timing == Author::Doubtful
            && (is_by_a_tool || now.losses.is_from_agents_stash(&now.agent.calls, &change.path));
        change.place == Place::Project
            && (was_open || is_by_format_hook || reformats_agents_edit || is_by_command)
    }

    /// Call this just before these changes are journaled.
    pub fn remember(
        &mut self,
        state: &State,
        calls: &Calls,
        author: Author,
        changes: &[Change],
        is_starting: bool,
    ) {
        let is_doubtful = author == Author::Doubtful;
        for change in changes.iter().filter(|change| change.origin.is_none()) {
            if author == Author::Agent {
                for call in calls.writing() {
                    self.written_by_call.insert(&call_and_path(call, change));
                }
            } else if (is_doubtful || is_starting) && self.unexplained.len() < MAX_UNEXPLAINED {
                self.unexplained.push(Unexplained {
                    point: state.point + 1,
                    change: change.clone(),
                    is_counted: is_doubtful,
                });
            }
            if is_starting {
                self.changing_before_start.insert(&change.path);
            }
        }
        if author == Author::Agent {
            let edited: HashSet<&String> =
                calls.foreground().filter(|call| !call.is_shell).flat_map(Call::paths).collect();
            self.just_edited.extend(
                changes.iter().map(|change| &change.path).filter(|path| edited.contains(path)).cloned(),
            );
        }
    }

    /// A log may report a call after the call's changes have been seen.
    pub fn claim_for_late_call(&mut self, state: &State, call: &Call) -> Vec<Finding> {
        let suspect = Suspect::new(call, &state.root, false);
        self.claim(state, |change| suspect.basis(change).is_some())
    }

    /// A command's output may name the files that the command wrote.
    pub fn claim_by_output(&mut self, state: &State, call: &Call, output: &str) -> Vec<Finding> {
        if self.unexplained.is_empty() || call.action == Action::Read {
            return Vec::new();
        }
        let folders = call.steps.iter().filter_map(|step| step.folder.as_deref().map(Path::new));
        let folders: Vec<&Path> = folders.chain([state.root.as_path()]).collect();
        let names = written_according_to(output);
        let written: HashSet<_> =
            names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name))).collect();
        self.claim(state, |change| {
            change.place == Place::Project && written.contains(&state.root.join(&change.path))
        })
    }

    fn claim(&mut self, state: &State, is_agents: impl Fn(&Change) -> bool) -> Vec<Finding> {
        let claimed: Vec<Unexplained> = self.unexplained.extract_if(.., |it| is_agents(&it.change)).collect();
        if claimed.is_empty() {
            return Vec::new();
        }
        let paths =
            claimed.iter().flat_map(|it| it.change.paths().map(|path| (it.point, path.clone()))).collect();
        let uncounted = claimed.iter().filter(|it| !it.is_counted || it.change.is_incidental);
        let uncounted: Vec<Change> =
            uncounted.map(|it| Change { is_incidental: false, ..without_clues(&it.change) }).collect();
        let mut findings =
            limits::broken_scope_rules(state, uncounted.iter().flat_map(Change::paths), Author::Agent);
        findings.push(Record::ChangesClaimed { paths, uncounted }.into());
        findings
    }
}

impl Circumstances<'_> {
    pub fn is_named(&self, change: &Change) -> bool {
        self.writers.iter().any(|writer| writer.suspect.basis(change) == Some(Basis::Named))
    }

    pub fn strictness_for(&self, change: &Change) -> Option<Strictness> {
        let effects: Vec<Effect> =
            self.writers.iter().flat_map(|writer| writer.suspect.effects_on(change)).collect();
        let has = |wanted: &[Effect]| effects.iter().any(|effect| wanted.contains(effect));
        let may_be_agents = !effects.is_empty() || self.author_by_timing(change, false) == Author::Doubtful;
        let is_gone_or_changed =
            change.before.is_some() && change.renamed_from.is_none() && !change.clues.is_reformatting;
        match change.after {
            _ if !may_be_agents || !is_gone_or_changed || change.place > Place::Ignored => None,
            _ if has(&[Effect::Discard]) => Some(Strictness::AnyLine),
            _ if change.origin.is_some() => None,
            // A file that was moved out of the project is not lost.
            None if has(&[Effect::MoveAway]) => None,
            None => Some(Strictness::AnyLine),
            Some(_) if has(&[Effect::CopyIn, Effect::MoveIn]) => Some(Strictness::AnyLine),
            Some(_) if has(&[Effect::Overwrite]) => Some(Strictness::MostLines),
            Some(_) if has(&[Effect::Edit, Effect::Substitute, Effect::Append, Effect::Touch]) => None,
            Some(_) => (change.place == Place::Project && change.removed > 0).then_some(Strictness::AllLines),
        }
    }

    /// Without evidence, a change is doubtful if a command of the agent may be running, and otherwise the person's.
    fn author_by_timing(&self, change: &Change, predates_agent: bool) -> Author {
        let calls = &self.agent.calls;
        let has_no_hooks = !self.state.is_gated() || self.agent.hook_contact == HookContact::None;
        let may_write = |call: &Call| {
            call.may_write_anywhere() && call.action != Action::Read && self.may_reach(call, change)
        };
        let may_run_command = calls.foreground().any(may_write)
            || (calls.has_active_jobs() && self.agent.is_busy())
            || (has_no_hooks && !predates_agent && self.is_at_work);
        if may_run_command && self.verification.is_none() { Author::Doubtful } else { Author::Person }
    }

    /// A person gives the agent a worktree in order to go on working in their own checkout.
    fn may_reach(&self, call: &Call, change: &Change) -> bool {
        let Some(checkout) = self.state.checkout_of(&self.state.path_of(&change.path)) else { return true };
        let is_there =
            |folder: &String| self.state.checkout_of(Path::new(folder)).is_none_or(|own| own == checkout);
        call.steps.is_empty() || call.steps.iter().any(|step| step.folder.as_ref().is_none_or(is_there))
    }
}

fn call_and_path(call: &Call, change: &Change) -> String {
    format!("{} {}", call.id.0, change.path)
}

pub fn without_clues(change: &Change) -> Change {
    Change { clues: Clues::default(), ..change.clone() }
}
