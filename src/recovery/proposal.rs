//! Works out which files a rollback would restore, and to what.
//!
//! A rollback reverts recorded changes one by one, and does not compare two trees, so the person's work is kept.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::Result;

use super::Target;
use super::only_copies::{self, ContentFlow, PathOutcome};
use super::parts::{Part, TaskShare};
use super::path_history::{PathHistory, WriteFilter};
use super::restore_points::{Moment, PathWrite, RestorePoints, WriteSource, WritesByPath};
use crate::facts::{BlobId, Origin, Place, Restoration, Reversal, Rollback, repository_name};
use crate::state::State;
use crate::text::{Message, list_first, path_text};
use crate::workspace::{StoredSnapshots, staged_contents};

/// Why the person should check a file before it is restored. A preview lists the files in this order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// The file changed while a command ran, and nothing shows that the command changed it.
    Author,
    /// Someone else has changed the same lines. The text says who.
    Conflict(String),
    /// The file has the only copy of a content that was moved here. The inner value is the doubt that it had before.
    OnlyCopy(Box<Doubt>),
    NoCopy,
    /// Someone else has changed other lines, which stay.
    Shared(String),
    None,
}

/// How much of a file a rollback reverts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Nothing,
    /// The changes that are known to be the agent's.
    Agents,
    /// The doubtful changes too.
    Doubtful,
    /// Every change since the first one that is the agent's or doubtful, whoever made the later ones.
    Whole,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ProposedFile {
    pub path: String,
    pub doubt: Doubt,
    pub extent: Extent,
    is_hidden: bool,
    /// What each extent would do, where that is possible and changes the file.
    options: BTreeMap<Extent, Restoration>,
}

impl ProposedFile {
    pub fn restoration(&self) -> Option<&Restoration> {
        self.options.range(..=self.extent).next_back().map(|(_, restoration)| restoration)
    }

    pub fn verb(&self) -> &'static str {
        self.restoration().map_or(tr!("keep"), Restoration::verb)
    }

    pub fn remark(&self) -> String {
        let is_whole = self.extent == Extent::Whole && self.options.contains_key(&Extent::Whole);
        match &self.doubt {
            Doubt::Conflict(who) | Doubt::Shared(who) if is_whole => {
                tr!("%{who} changed it too, and that is reverted as well", who)
            }
            Doubt::Author if self.extent == Extent::Agents && self.restoration().is_some() => {
                tr!("only the agent's part; the rest may be yours").to_owned()
            }
            Doubt::Author => tr!("may be yours: it changed while a command ran").to_owned(),
            Doubt::Conflict(who) => tr!("%{who} changed it too", who),
            Doubt::Shared(who) => tr!("only the agent's lines; %{who} changed others", who),
            Doubt::OnlyCopy(_) => tr!("it is the only copy of a file that was moved here").to_owned(),
            Doubt::NoCopy => tr!("we have no copy of it").to_owned(),
            Doubt::None => String::new(),
        }
    }

    fn outcome(&self) -> PathOutcome {
        let is_partial = matches!(self.doubt, Doubt::Conflict(_)) && self.extent < Extent::Whole;
        if self.restoration().is_some() && !is_partial { PathOutcome::Restored } else { PathOutcome::Left }
    }

    /// Whether a wider extent would revert more.
    pub fn can_take_more(&self) -> bool {
        self.options.keys().any(|extent| *extent > self.extent)
    }

    /// Selects the next extent that gives another content. After the last one, selects [`Extent::Nothing`].
    pub fn toggle(&mut self) {
        let is_shared = matches!(self.doubt, Doubt::Shared(_));
        let is_next = |extent: &Extent| *extent > self.extent && !(is_shared && *extent == Extent::Whole);
        self.extent = self.options.keys().copied().find(is_next).unwrap_or(Extent::Nothing);
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    /// The rollback's target, as in "step 4".
    pub target: Message,
    /// The doubtful files come first.
    pub files: Vec<ProposedFile>,
    /// A folder is restored with its files, and cannot be chosen by itself. The flag is set if the agent is known
    /// to have changed the folder.
    pub folders: Vec<(Restoration, bool)>,
    /// What else the person should know, a sentence each.
    pub notes: Vec<String>,
    pub(super) template: Rollback,
    flows: Vec<ContentFlow>,
    shares: BTreeMap<u32, TaskShare>,
}

impl Proposal {
    pub fn rollback(&self) -> Rollback {
        let mut restorations: Vec<Restoration> =
            self.files.iter().filter_map(ProposedFile::restoration).cloned().collect();
        let folders_of = |files: &mut dyn Iterator<Item = &ProposedFile>| -> HashSet<String> {
            files
                .flat_map(|file| file.path.match_indices('/').map(|(end, _)| file.path[..=end].to_owned()))
                .collect()
        };
        let listed = folders_of(&mut self.files.iter());
        let chosen = folders_of(&mut self.files.iter().filter(|file| file.restoration().is_some()));
        let is_wanted = |(folder, is_agents): &&(Restoration, bool)| {
            let is_mode_change = folder.from.is_some() && folder.to.is_some();
            if is_mode_change || !listed.contains(&folder.path) {
                *is_agents
            } else {
                chosen.contains(&folder.path)
            }
        };
        restorations.extend(self.folders.iter().filter(is_wanted).map(|(folder, _)| folder.clone()));
        let is_left = |file: &ProposedFile| {
            file.extent == Extent::Nothing && file.options.contains_key(&Extent::Agents)
        };
        let is_partial = self.template.undoes.is_some() && self.files.iter().any(is_left);
        let mut tasks = self.template.tasks.clone();
        if is_partial {
            tasks.iter_mut().for_each(|(_, reversal)| *reversal = Reversal::Partial);
        }
        tasks.extend(self.shares.iter().filter_map(|(task, share)| Some((*task, self.reversal(share)?))));
        Rollback { restorations, is_partial, tasks, ..self.template.clone() }
    }

    /// `None` if the rollback reverts nothing of the task.
    fn reversal(&self, share: &TaskShare) -> Option<Reversal> {
        let mut files = self.files.iter().filter(|file| share.paths.contains(&file.path));
        files.clone().find_map(ProposedFile::restoration)?;
        let is_whole = share.is_whole && files.all(|file| file.outcome() == PathOutcome::Restored);
        Some(if is_whole { Reversal::Whole } else { Reversal::Partial })
    }

    /// Leaves every other file as it is, and out of the preview.
    pub fn restrict_to(&mut self, paths: &[&String]) {
        for file in self.files.iter_mut().filter(|file| !paths.contains(&&file.path)) {
            (file.extent, file.is_hidden) = (Extent::Nothing, true);
        }
        for (_, is_chosen) in &mut self.folders {
            *is_chosen = false;
        }
        self.files.sort_by_key(|file| file.is_hidden);
        self.keep_only_copies();
    }

    /// The files to show. They come first in `files`.
    pub fn shown_files(&self) -> &[ProposedFile] {
        &self.files[..self.files.partition_point(|file| !file.is_hidden)]
    }

    /// Reverts one hunk of one file, in place of all that was proposed. `restoration` is `None` at a conflict.
    pub(super) fn narrow_to_hunk(&mut self, path: &str, restoration: Option<Restoration>, target: Message) {
        let doubt =
            if restoration.is_some() { Doubt::None } else { Doubt::Conflict(tr!("a later edit").to_owned()) };
        let is_done = restoration.as_ref().is_some_and(|it| it.from == it.to);
        let options = restoration.map(|it| (Extent::Agents, it)).into_iter().collect();
        let file =
            ProposedFile { path: path.to_owned(), doubt, extent: Extent::Agents, options, is_hidden: false };
        self.files = if is_done { Vec::new() } else { vec![file] };
        self.folders.clear();
        self.shares.values_mut().for_each(|share| share.is_whole = false);
        self.template.target.clone_from(&target);
        self.target = target;
    }

    pub fn has_doubtful_files(&self) -> bool {
        self.shown_files().iter().any(|file| file.doubt == Doubt::Author)
    }

    /// Includes the doubtful changes in the rollback, or excludes them again.
    pub fn choose_doubtful(&mut self, is_chosen: bool) {
        for file in self.files.iter_mut().filter(|file| !file.is_hidden) {
            if let Doubt::OnlyCopy(other) = &file.doubt {
                file.doubt = *other.clone();
                file.extent = Extent::Agents;
            }
            if file.doubt == Doubt::Author {
                file.extent = if is_chosen { Extent::Doubtful } else { Extent::Agents };
            }
        }
        self.keep_only_copies();
    }

    /// Keeps each file that would be reverted while the file that it was moved from is not brought back.
    pub fn keep_only_copies(&mut self) {
        let outcomes: HashMap<&str, PathOutcome> =
            self.files.iter().map(|file| (file.path.as_str(), file.outcome())).collect();
        let kept = only_copies::find(&self.flows, |name| {
            outcomes.get(name).copied().unwrap_or(PathOutcome::Unlisted)
        });
        for file in self.files.iter_mut().filter(|file| kept.contains(&file.path)) {
            // A deleted file has no content to lose, and a file that the person has named is the person's choice.
            if file.extent < Extent::Whole && file.restoration().is_some_and(|option| option.from.is_some()) {
                file.doubt = Doubt::OnlyCopy(Box::new(file.doubt.clone()));
                file.extent = Extent::Nothing;
            }
        }
    }

    pub(super) fn of_restore(target: Message, restorations: Vec<Restoration>) -> Self {
        let mut files = Vec::new();
        let mut folders = Vec::new();
        for restoration in restorations {
            let path = restoration.path.clone();
            if restoration.is_folder() {
                folders.push((restoration, true));
            } else if is_stored(&restoration) {
                let options = [(Extent::Whole, restoration)].into();
                files.push(ProposedFile {
                    path,
                    doubt: Doubt::None,
                    extent: Extent::Whole,
                    options,
                    is_hidden: false,
                });
            } else {
                files.push(ProposedFile {
                    path,
                    doubt: Doubt::NoCopy,
                    extent: Extent::Whole,
                    options: BTreeMap::new(),
                    is_hidden: false,
                });
            }
        }
        let template = Rollback { target: target.clone(), is_restore: true, ..Rollback::default() };
        Self {
            target,
            files,
            folders,
            notes: Vec::new(),
            template,
            flows: Vec::new(),
            shares: BTreeMap::new(),
        }
    }
}

impl RestorePoints {
    pub fn propose(&self, target: Target, state: &State) -> Result<Proposal> {
        let moment = self.find(target, state)?;
        let undo = if target == Target::Undo { Some(self.next_to_undo()?) } else { None };
        // The writes that are reverted without doubt. For an undo, they are the writes of one earlier rollback.
        let part = if let Target::Without(part) = target { part } else { Part::Run };
        let is_agents = |write: &PathWrite| match (&write.source, &undo) {
            (WriteSource::Rollback(index), Some(undo)) => *index == undo.operation,
            (_, Some(_)) => false,
            (WriteSource::Rollback(_), None) => self.is_rollback_within(part, write),
            // A temporary file is listed only if it was deleted.
            (source, None) => {
                *source == WriteSource::Agent
                    && part.holds(write)
                    && (write.place != Place::Scratch || write.after.is_none())
            }
        };
        let is_doubtful = |write: &PathWrite| {
            undo.is_none()
                && part.holds(write)
                && write.source == WriteSource::Doubtful
                && write.place != Place::Scratch
        };
        let snapshots = StoredSnapshots::open(&self.store).ok();
        let removed_checkouts: Vec<_> =
            state.folders.iter().filter(|it| it.is_checkout && !it.path.exists()).collect();
        let is_gone = |path: &str| removed_checkouts.iter().any(|it| Path::new(path).starts_with(&it.path));
        let mut files = Vec::new();
        let mut folders = Vec::new();
        let mut flows = Vec::new();
        let by_path = self.writes_since(&moment);
        for (path, writes) in by_path.iter().filter(|(path, _)| !is_gone(path)) {
            let history = PathHistory { name: self.name_of(path), writes, snapshots: snapshots.as_ref() };
            if !path.ends_with('/') {
                flows.push(ContentFlow::of(history.name.clone(), writes, |it| {
                    is_agents(it) || is_doubtful(it)
                }));
            }
            let Some(mut file) = history.propose(&is_agents, &is_doubtful) else { continue };
            if path.ends_with('/') {
                let known = file.options.remove(&Extent::Agents).map(|folder| (folder, true));
                folders.extend(known.or_else(|| Some((file.options.remove(&Extent::Doubtful)?, false))));
            } else {
                files.push(file);
            }
        }
        let label = match &undo {
            Some(undo) if undo.is_redo => msg!("before the last undo"),
            Some(undo) if self.operations[undo.operation].is_restore => msg!("before the last restore"),
            _ => target.describe(),
        };
        let undone_tasks = undo.iter().flat_map(|undo| {
            let tasks = self.operations[undo.operation].tasks.iter();
            tasks.map(|(task, (before, after))| (*task, if undo.is_redo { *after } else { *before }))
        });
        let tasks = undone_tasks.collect();
        let shares = if undo.is_some() { BTreeMap::new() } else { self.shares_of_tasks(&moment, part) };
        let undoes = undo.filter(|undo| !undo.is_redo).map(|undo| undo.operation);
        let template = Rollback { target: label.clone(), undoes, tasks, ..Rollback::default() };
        let mut proposal =
            Proposal { target: label, files, folders, notes: Vec::new(), template, flows, shares };
        proposal.keep_only_copies();
        proposal.files.sort_by(|left, right| left.doubt.cmp(&right.doubt));
        if target != Target::Undo {
            proposal.notes = self.notes(&proposal, target, &moment, &by_path);
        }
        Ok(proposal)
    }

    fn notes(
        &self,
        proposal: &Proposal,
        target: Target,
        moment: &Moment,
        by_path: &WritesByPath,
    ) -> Vec<String> {
        let mut notes = Vec::new();
        for lost in
            self.repository_losses.iter().filter(|it| it.point >= moment.point && self.is_still_lost(it))
        {
            let name = self.name_of(&path_text::escape(&lost.top.join(".git")));
            notes.push(tr!("%{repository_name} has lost %{loss}. A rollback leaves git alone: `supervise restore %{name}` brings that back.", repository_name = repository_name(&name), loss = lost.loss, name));
        }
        if moment.head != self.now.head && self.now.head.is_some() {
            let from = short_commit(moment.head.as_ref());
            let to = short_commit(self.now.head.as_ref());
            notes.push(tr!(
                "HEAD has moved since then, from %{from} to %{to}. Commits stay as they are.",
                from,
                to
            ));
        }
        let written: HashMap<String, &Vec<&PathWrite>> =
            by_path.iter().map(|(path, writes)| (self.name_of(path), writes)).collect();
        let is_agents = |(path, staged): &(String, Option<String>)| {
            let Some(writes) = written.get(path) else { return false };
            let has_staged_content =
                |write: &PathWrite| write.after.as_ref().map(BlobId::git_id) == staged.as_deref();
            writes.iter().any(|write| write.source == WriteSource::Agent && has_staged_content(write))
        };
        let staged = if by_path.is_empty() { Vec::new() } else { staged_contents(&self.root) };
        let staged = list_first(staged.iter().filter(|file| is_agents(file)).map(|(path, _)| path), 3);
        if !staged.is_empty() {
            notes.push(tr!("git's index still holds the agent's changes to %{staged}, so `git commit` would commit them. `git restore --staged PATH` takes them out.", staged));
        }
        let has_earlier_changes = self.writes[..moment.writes].iter().any(PathWrite::may_be_agents);
        if proposal.files.is_empty()
            && has_earlier_changes
            && self.operations.is_empty()
            && !matches!(target, Target::Without(_))
        {
            let note =
                tr!("The agent changed files before that. `--to @1` goes back to the start of the run.");
            notes.push(note.to_owned());
        }
        notes
    }
}

impl PathHistory<'_> {
    /// Computes the path's content for each [`Extent`], and compares the results to find the [`Doubt`].
    ///
    /// `None` if a rollback has nothing to do at this path.
    fn propose(&self, is_agents: WriteFilter, is_doubtful: WriteFilter) -> Option<ProposedFile> {
        let first = self.writes.first()?;
        let last = self.writes.last()?;
        let is_either = |write: &PathWrite| is_agents(write) || is_doubtful(write);
        let earliest = self.writes.iter().position(|write| is_either(write))?;
        // Someone else has already put the file back. If the agent did that, it may have destroyed later work.
        if first.before == last.after && !is_either(last) {
            return None;
        }
        // Bringing back a deleted file loses nothing, so a doubtful deletion is reverted by default.
        let is_safe = |write: &PathWrite| {
            is_agents(write) || (is_doubtful(write) && last.after.is_none() && std::ptr::eq(write, *last))
        };
        let agents = self.without(&is_safe);
        let doubtful = self.without(&is_either);
        let whole = self.restoration(self.writes[earliest].before.clone(), Vec::new(), &is_either);
        let is_unchanged =
            |option: &Option<Restoration>| option.as_ref().is_some_and(|option| option.to == option.from);
        // Even where earlier changes conflict, the version that the agent deleted can come back.
        let mut deleted = None;
        if last.after.is_none() && agents.is_none() {
            let last_writes = self.writes.iter().rev().take_while(|write| is_safe(write));
            deleted = last_writes.filter_map(|write| write.before.clone()).last();
        }
        if is_unchanged(&doubtful) || (whole.to == whole.from && deleted.is_none()) {
            return None;
        }
        let last_by_others = self.writes[earliest..].iter().rfind(|write| !is_either(write));
        let who = match last_by_others.map(|write| &write.source) {
            Some(WriteSource::Person(Some(Origin::Git))) => "git".to_owned(),
            Some(WriteSource::Person(Some(Origin::Run(run)))) => tr!("run %{run}", run),
            Some(WriteSource::Agent) => tr!("the agent's later work").to_owned(),
            Some(WriteSource::Rollback(_)) => tr!("a rollback").to_owned(),
            _ => tr!("you").to_owned(),
        };
        let doubt = match (&agents, &doubtful) {
            (_, Some(option)) if !is_stored(option) => Doubt::NoCopy,
            (_, Some(_)) if agents != doubtful => Doubt::Author,
            (Some(option), _) if !option.reverted.is_empty() => Doubt::Shared(who),
            (_, Some(_)) => Doubt::None,
            (_, None) => Doubt::Conflict(who),
        };
        let agents = agents.or_else(|| Some(self.restoration(Some(deleted?), Vec::new(), &is_safe)));
        let mut options: Vec<(Extent, Restoration)> =
            [(Extent::Agents, agents), (Extent::Doubtful, doubtful), (Extent::Whole, Some(whole))]
                .into_iter()
                .filter_map(|(extent, option)| Some((extent, option?)))
                .filter(|(_, option)| option.to != option.from && is_stored(option))
                .collect();
        options.dedup_by(|(_, later), (_, earlier)| later.to == earlier.to);
        Some(ProposedFile {
            path: self.name.clone(),
            doubt,
            extent: Extent::Agents,
            options: BTreeMap::from_iter(options),
            is_hidden: false,
        })
    }
}

/// Whether the snapshots have the content that `restoration` needs.
fn is_stored(restoration: &Restoration) -> bool {
    restoration.to.as_ref().is_none_or(BlobId::is_captured)
}

pub fn short_commit(commit: Option<&String>) -> &str {
    commit.map_or(tr!("no commit"), |commit| commit.get(..8).unwrap_or(commit))
}
