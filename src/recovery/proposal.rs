//! Works out which files a rollback would restore, and to what.
//!
//! It takes back recorded changes one by one, and does not compare two trees, so the person's work is left alone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::Result;

use super::Target;
use super::only_copies::{self, Outcome, Passage};
use super::trail::{Mark, RestorePoints, Source, Write};
use crate::facts::{BlobId, Origin, Place, Restoration, Reverted, Rollback, repository_name};
use crate::state::State;
use crate::text::list_first;
use crate::workspace::{StoredSnapshots, staged_contents};

/// Why a file's restoring needs a second look. A preview lists them in this order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// It changed while a command ran, and nothing shows that the command changed it.
    Author,
    /// Someone else has changed the same lines. The text says who.
    Conflict(String),
    /// It holds what a file that is not restored had. Within is its doubt without that.
    OnlyCopy(Box<Doubt>),
    NoCopy,
    /// Someone else has changed other lines, which stay.
    Shared(String),
    None,
}

/// How much of a file a rollback takes back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Nothing,
    /// The changes that are known to be the agent's.
    Agents,
    /// The doubtful ones too.
    Doubtful,
    /// Every change since the first of those, whoever made it.
    Whole,
}

#[derive(Debug, Clone, PartialEq)]
pub struct File {
    pub path: String,
    pub doubt: Doubt,
    pub extent: Extent,
    /// What each extent would do, where that is possible and changes the file.
    ways: BTreeMap<Extent, Restoration>,
}

impl File {
    pub fn restoration(&self) -> Option<&Restoration> {
        self.ways.range(..=self.extent).next_back().map(|(_, restoration)| restoration)
    }

    pub fn verb(&self) -> &'static str {
        self.restoration().map_or("keep", Restoration::verb)
    }

    pub fn remark(&self) -> String {
        let is_whole = self.extent == Extent::Whole && self.ways.contains_key(&Extent::Whole);
        match &self.doubt {
            Doubt::Conflict(who) | Doubt::Shared(who) if is_whole => {
                format!("{who} changed it too, and that goes as well")
            }
            Doubt::Author if self.extent == Extent::Agents && self.restoration().is_some() => {
                "only the agent's part; the rest may be yours".to_owned()
            }
            Doubt::Author => "may be yours: it changed while a command ran".to_owned(),
            Doubt::Conflict(who) => format!("{who} changed it too"),
            Doubt::Shared(who) => format!("only the agent's lines; {who} changed others"),
            Doubt::OnlyCopy(_) => "it is the only copy of a file that was moved here".to_owned(),
            Doubt::NoCopy => "we hold no copy of it".to_owned(),
            Doubt::None => String::new(),
        }
    }

    fn outcome(&self) -> Outcome {
        let is_partial = matches!(self.doubt, Doubt::Conflict(_)) && self.extent < Extent::Whole;
        if self.restoration().is_some() && !is_partial { Outcome::Restored } else { Outcome::Left }
    }

    /// Whether a wider extent would take back more.
    pub fn can_take_more(&self) -> bool {
        self.ways.keys().any(|extent| *extent > self.extent)
    }

    /// Steps to the next extent that does something else, and after the last to none.
    pub fn toggle(&mut self) {
        let is_shared = matches!(self.doubt, Doubt::Shared(_));
        let next = self
            .ways
            .keys()
            .find(|extent| **extent > self.extent && !(is_shared && **extent == Extent::Whole));
        self.extent = next.copied().unwrap_or(Extent::Nothing);
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    /// Where it goes back to, as in "step 4".
    pub target: String,
    /// The doubtful ones come first.
    pub files: Vec<File>,
    /// Folders follow their files, and are not chosen one by one. Each comes with whether it is known to be the agent's.
    pub folders: Vec<(Restoration, bool)>,
    /// What else the person should know, a sentence each.
    pub notes: Vec<String>,
    pub(super) template: Rollback,
    passages: Vec<Passage>,
}

impl Proposal {
    pub fn rollback(&self) -> Rollback {
        let mut restorations: Vec<Restoration> =
            self.files.iter().filter_map(File::restoration).cloned().collect();
        let folders_of = |files: &mut dyn Iterator<Item = &File>| -> HashSet<String> {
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
        let is_partial = self
            .files
            .iter()
            .any(|file| file.extent == Extent::Nothing && file.ways.contains_key(&Extent::Agents));
        Rollback {
            restorations,
            is_partial: is_partial && self.template.undoes.is_some(),
            ..self.template.clone()
        }
    }

    pub fn has_doubtful_files(&self) -> bool {
        self.files.iter().any(|file| file.doubt == Doubt::Author)
    }

    /// Takes the doubtful changes back too, or leaves them again.
    pub fn choose_doubtful(&mut self, is_chosen: bool) {
        for file in &mut self.files {
            if let Doubt::OnlyCopy(other) = &file.doubt {
                (file.doubt, file.extent) = (*other.clone(), Extent::Agents);
            }
            if file.doubt == Doubt::Author {
                file.extent = if is_chosen { Extent::Doubtful } else { Extent::Agents };
            }
        }
        self.keep_only_copies();
    }

    /// Keeps each file that would be reverted while the file that it was moved from is not brought back.
    pub fn keep_only_copies(&mut self) {
        let outcomes: HashMap<&str, Outcome> =
            self.files.iter().map(|file| (file.path.as_str(), file.outcome())).collect();
        let kept = only_copies::find(&self.passages, |name| {
            outcomes.get(name).copied().unwrap_or(Outcome::Unlisted)
        });
        for file in self.files.iter_mut().filter(|file| kept.contains(&file.path)) {
            // A file that has gone holds nothing, and a file that the person has named is their choice.
            if file.extent < Extent::Whole && file.restoration().is_some_and(|way| way.from.is_some()) {
                (file.doubt, file.extent) = (Doubt::OnlyCopy(Box::new(file.doubt.clone())), Extent::Nothing);
            }
        }
    }

    pub(super) fn of_restore(target: String, files: Vec<(Restoration, bool)>) -> Self {
        let (folders, files): (Vec<_>, Vec<_>) = files.into_iter().partition(|(it, _)| it.is_folder());
        let file = |(restoration, _): (Restoration, bool)| {
            let is_kept = restoration.to.as_ref().is_none_or(BlobId::is_captured);
            let doubt = if is_kept { Doubt::None } else { Doubt::NoCopy };
            let path = restoration.path.clone();
            File {
                path,
                doubt,
                extent: Extent::Whole,
                ways: is_kept.then_some((Extent::Whole, restoration)).into_iter().collect(),
            }
        };
        let template = Rollback { target: target.clone(), is_restore: true, ..Rollback::default() };
        let files = files.into_iter().map(file).collect();
        Self { target, files, folders, notes: Vec::new(), template, passages: Vec::new() }
    }
}

impl RestorePoints {
    pub fn propose(&self, target: Target, state: &State) -> Result<Proposal> {
        let mark = self.find(target, state)?;
        let undo = (target == Target::Undo).then(|| self.next_to_undo()).transpose()?;
        let is_agents = |write: &Write| match (&write.source, &undo) {
            (Source::Rollback(index), Some((undone, ..))) => index == undone,
            (_, Some(_)) => false,
            (Source::Rollback(index), None) => !self.operations[*index].is_restore,
            // Temporary files are not worth a line, unless one has gone.
            (source, None) => {
                *source == Source::Agent && (write.place != Place::Scratch || write.after.is_none())
            }
        };
        let is_doubtful = |write: &Write| {
            undo.is_none() && write.source == Source::Doubtful && write.place != Place::Scratch
        };
        let snapshots = StoredSnapshots::open(&self.store).ok();
        let is_gone = |path: &str| {
            state
                .folders
                .iter()
                .any(|it| it.is_checkout && Path::new(path).starts_with(&it.path) && !it.path.exists())
        };
        let (mut files, mut folders, mut passages) = (Vec::new(), Vec::new(), Vec::new());
        let by_path = self.writes_since(&mark);
        for (path, writes) in by_path.iter().filter(|(path, _)| !is_gone(path)) {
            let history = History { name: self.name_of(path), writes, snapshots: snapshots.as_ref() };
            if !path.ends_with('/') {
                passages
                    .push(Passage::of(history.name.clone(), writes, |it| is_agents(it) || is_doubtful(it)));
            }
            let Some(mut file) = history.propose(&is_agents, &is_doubtful) else { continue };
            if path.ends_with('/') {
                let known = file.ways.remove(&Extent::Agents).map(|folder| (folder, true));
                folders.extend(known.or_else(|| Some((file.ways.remove(&Extent::Doubtful)?, false))));
            } else {
                files.push(file);
            }
        }
        let (label, undoes) = match undo {
            Some((_, _, true)) => ("before the last undo".to_owned(), None),
            Some((index, ..)) if self.operations[index].is_restore => {
                ("before the last restore".to_owned(), Some(index))
            }
            _ => (target.to_string(), undo.as_ref().map(|(index, ..)| *index)),
        };
        let template = Rollback { target: label.clone(), undoes, ..Rollback::default() };
        let mut proposal = Proposal { target: label, files, folders, notes: Vec::new(), template, passages };
        proposal.keep_only_copies();
        proposal.files.sort_by(|left, right| left.doubt.cmp(&right.doubt));
        if target != Target::Undo {
            proposal.notes = self.notes(&proposal, &mark, &by_path);
        }
        Ok(proposal)
    }

    fn notes(&self, proposal: &Proposal, mark: &Mark, by_path: &BTreeMap<&str, Vec<&Write>>) -> Vec<String> {
        let mut notes: Vec<String> = (self.repository_losses.iter().filter(|it| it.point >= mark.point))
            .filter(|it| self.is_still_lost(it))
            .map(|it| {
                let (name, loss) = (self.name_of_path(&it.top.join(".git")), &it.loss);
                format!("{} has lost {loss}. A rollback leaves git alone: `supervise restore {name}` brings that back.", repository_name(&name))
            })
            .collect();
        if mark.head != self.now.head && self.now.head.is_some() {
            let (from, to) = (short(mark.head.as_ref()), short(self.now.head.as_ref()));
            notes.push(format!("HEAD has moved since then, from {from} to {to}. Commits stay as they are."));
        }
        let written: HashMap<String, &Vec<&Write>> =
            by_path.iter().map(|(path, writes)| (self.name_of(path), writes)).collect();
        let is_agents = |(path, staged): &(String, Option<String>)| {
            let mut writes = written
                .get(path)
                .into_iter()
                .copied()
                .flatten()
                .filter(|write| write.source == Source::Agent);
            writes.any(|write| match (&write.after, staged) {
                (Some(after), Some(id)) => after.has_git_id(id),
                (after, staged) => after.is_none() && staged.is_none(),
            })
        };
        let staged = if by_path.is_empty() { Vec::new() } else { staged_contents(&self.root) };
        let staged = list_first(staged.iter().filter(|file| is_agents(file)).map(|(path, _)| path), 3);
        if !staged.is_empty() {
            notes.push(format!("git's index still holds the agent's changes to {staged}, so `git commit` would commit them. `git restore --staged PATH` takes them out."));
        }
        let has_earlier_changes = self.writes[..mark.writes]
            .iter()
            .any(|write| matches!(write.source, Source::Agent | Source::Doubtful));
        if proposal.files.is_empty() && has_earlier_changes && self.operations.is_empty() {
            notes.push(
                "The agent changed files before that. `--to @1` goes back to the start of the run."
                    .to_owned(),
            );
        }
        notes
    }
}

/// One path's writes since the mark, oldest first.
struct History<'a> {
    name: String,
    writes: &'a [&'a Write],
    snapshots: Option<&'a StoredSnapshots>,
}

type Test<'a> = &'a dyn Fn(&Write) -> bool;

impl History<'_> {
    fn propose(&self, is_agents: Test, is_doubtful: Test) -> Option<File> {
        let (first, last) = (self.writes.first()?, self.writes.last()?);
        let is_either = |write: &Write| is_agents(write) || is_doubtful(write);
        let earliest = self.writes.iter().position(|write| is_either(write))?;
        // Someone has put the file back as it was then. If the agent did, it may have wiped out later work.
        if first.before == last.after && !is_either(last) {
            return None;
        }
        // To bring back a deleted file harms nobody.
        let is_safe = |write: &Write| {
            is_agents(write) || (is_doubtful(write) && last.after.is_none() && std::ptr::eq(write, *last))
        };
        let (agents, doubtful) = (self.without(&is_safe), self.without(&is_either));
        let whole = self.restoration(self.writes[earliest].before.clone(), Vec::new(), &is_either);
        let is_unchanged = |way: &Option<Restoration>| way.as_ref().is_some_and(|way| way.to == way.from);
        // Even where earlier changes conflict, the version that the agent deleted can come back.
        let deleted =
            self.writes.iter().rev().take_while(|write| is_safe(write)).filter(|_| last.after.is_none());
        let deleted = deleted.filter_map(|write| write.before.clone()).last().filter(|_| agents.is_none());
        if is_unchanged(&doubtful) || (whole.to == whole.from && deleted.is_none()) {
            return None;
        }
        let who = match self.writes[earliest..]
            .iter()
            .rev()
            .find(|write| !is_either(write))
            .map(|write| &write.source)
        {
            Some(Source::Person(Some(Origin::Git))) => "git".to_owned(),
            Some(Source::Person(Some(Origin::Run(run)))) => format!("run {run}"),
            Some(Source::Agent) => "the agent".to_owned(),
            _ => "you".to_owned(),
        };
        let doubt = match (&agents, &doubtful) {
            (_, Some(way)) if !way.to.as_ref().is_none_or(BlobId::is_captured) => Doubt::NoCopy,
            (_, Some(_)) if agents != doubtful => Doubt::Author,
            (Some(way), _) if !way.reverted.is_empty() => Doubt::Shared(who),
            (_, Some(_)) => Doubt::None,
            (_, None) => Doubt::Conflict(who),
        };
        let agents = agents.or_else(|| Some(self.restoration(Some(deleted?), Vec::new(), &is_safe)));
        let mut ways: Vec<(Extent, Restoration)> =
            [(Extent::Agents, agents), (Extent::Doubtful, doubtful), (Extent::Whole, Some(whole))]
                .into_iter()
                .filter_map(|(extent, way)| Some((extent, way?)))
                .filter(|(_, way)| way.to != way.from && way.to.as_ref().is_none_or(BlobId::is_captured))
                .collect();
        ways.dedup_by(|(_, later), (_, earlier)| later.to == earlier.to);
        Some(File {
            path: self.name.clone(),
            doubt,
            extent: Extent::Agents,
            ways: ways.into_iter().collect(),
        })
    }

    /// The way from the present content to one without some of the writes. `None` if they do not come out cleanly.
    fn without(&self, is_reverted: Test) -> Option<Restoration> {
        let present = &self.writes.last()?.after;
        let (mut content, mut reverted, mut is_merged) = (present.clone(), Vec::new(), false);
        let runs = self.writes.chunk_by(|left, right| is_reverted(left) == is_reverted(right));
        for run in runs.rev().filter(|run| is_reverted(run[0])) {
            let (before, after) = (&run[0].before, &run[run.len() - 1].after);
            if before == after || content == *before {
                continue;
            }
            let change = before.clone().zip(after.clone()).map(|(before, after)| Reverted { before, after });
            is_merged = content != *after;
            if is_merged {
                reverted.push(change?);
                content = Some(self.snapshots?.reverted(present.as_ref()?, &reverted)?);
            } else {
                reverted.extend(change);
                content.clone_from(before);
            }
        }
        Some(self.restoration(content, if is_merged { reverted } else { Vec::new() }, is_reverted))
    }

    fn restoration(&self, to: Option<BlobId>, reverted: Vec<Reverted>, is_reverted: Test) -> Restoration {
        let from = self.writes.last().and_then(|write| write.after.clone());
        let is_through_link = self.writes.iter().any(|write| is_reverted(write))
            && self.writes.iter().all(|write| write.is_through_link);
        Restoration { path: self.name.clone(), from, to, reverted, is_through_link }
    }
}

pub fn short(commit: Option<&String>) -> &str {
    commit.map_or("no commit", |commit| commit.get(..8).unwrap_or(commit))
}
