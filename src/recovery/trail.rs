//! Every change that a run has seen, in order and with its author, and the moments that can be gone back to.
//!
//! It is read from the journal. Paths are absolute here, since the agent may move from one checkout to another.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Target;
use crate::facts::{
    Author, BlobId, CallId, Change, Check, CheckKind, Counter, Entry, Origin, Phase, Place, Record, Rollback,
    TreeId, push_bounded,
};
use crate::journal::{Reader, RunDir};
use crate::state::State;
use crate::text::path_text;
use crate::workspace::StoredSnapshots;

const KEPT_TEST_CHECKS: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Source {
    Agent,
    Doubtful,
    Person(Option<Origin>),
    /// The rollback, or the restore, with this index.
    Rollback(usize),
}

pub(super) struct Write {
    /// A folder's ends with a slash.
    pub path: String,
    pub before: Option<BlobId>,
    pub after: Option<BlobId>,
    pub source: Source,
    pub place: Place,
    pub is_through_link: bool,
    pub wipes_uncommitted: bool,
    /// The restore point that follows it.
    pub point: u64,
}

/// A moment of the run.
#[derive(Clone, Default)]
pub(super) struct Mark {
    /// How many writes came before it.
    pub writes: usize,
    pub point: u64,
    pub head: Option<String>,
    pub manifest: Option<TreeId>,
    /// Milliseconds since the epoch.
    pub at: u64,
    pub step: u64,
}

/// A rollback or a restore. If it was killed, it includes the next one, which finishes it.
pub(super) struct Operation {
    pub start: Mark,
    pub is_restore: bool,
    is_finished: bool,
    is_undone: bool,
}

pub(super) struct RepositoryLoss {
    pub top: PathBuf,
    pub loss: String,
    /// The last restore point that has what was lost.
    pub point: u64,
}

#[derive(Default)]
pub struct RestorePoints {
    /// The folder of the run's snapshots.
    pub(super) store: PathBuf,
    pub(super) root: PathBuf,
    pub(super) writes: Vec<Write>,
    pub(super) now: Mark,
    /// The restore points, from number 1.
    pub(super) points: Vec<Mark>,
    pub(super) operations: Vec<Operation>,
    pub(super) repository_losses: Vec<RepositoryLoss>,
    /// Where each step ended, by its number.
    step_ends: BTreeMap<u64, Mark>,
    tasks: u32,
    task_start: Option<Mark>,
    green: Green,
    /// The operation that the latest `RollbackStarted` belongs to, and whether finishing it completes an undo.
    current: Option<(usize, bool)>,
    /// The operation that the latest rollback took back, and where that undo began.
    last_undo: Option<(usize, Mark)>,
}

/// Finds the last moment at which the whole suite passed.
#[derive(Default)]
struct Green {
    mark: Option<Mark>,
    /// The calls that ran more than named tests.
    rounds: HashSet<CallId>,
    seen: Vec<Check>,
}

impl RestorePoints {
    pub fn new(store: PathBuf) -> Self {
        Self { store, ..Self::default() }
    }

    /// The folder that a proposal names its files from.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn read(dir: &RunDir) -> Result<Self> {
        let (mut trail, mut reader) = (Self::new(dir.snapshots()), Reader::open(&dir.journal())?);
        let (mut damaged_lines, mut before_gap) = (0, None);
        while let Some(entry) = reader.next_entry()? {
            if std::mem::replace(&mut damaged_lines, reader.damaged_lines()) != damaged_lines {
                before_gap = before_gap.or_else(|| trail.before_latest_snapshot());
            }
            if let Record::TreeChanged { manifest: Some(manifest), changes, .. } = &entry.record
                && let Some(before_gap) = before_gap.take()
            {
                trail.fill_gap(&before_gap, manifest, changes);
            }
            trail.add(&entry);
        }
        if let Some((before_gap, manifest)) = before_gap.zip(trail.now.manifest.clone()) {
            trail.fill_gap(&before_gap, &manifest, &[]);
        }
        Ok(trail)
    }

    pub fn add(&mut self, entry: &Entry) {
        self.now.at = entry.at;
        let here = self.now.clone();
        match &entry.record {
            Record::RunStarted(launch) => self.root.clone_from(&launch.root),
            Record::TreeOpened { root, manifest, .. } => {
                self.root.clone_from(root);
                self.add_point(manifest.as_ref());
                self.task_start.get_or_insert_with(|| self.now.clone());
            }
            Record::TaskStarted { .. } => {
                self.tasks += 1;
                if self.tasks > 1 || self.task_start.is_none() {
                    self.task_start = Some(here);
                }
            }
            Record::CallAdmitted { call, steps } => {
                if call.is_test_round {
                    self.green.rounds.insert(call.id.clone());
                }
                if *steps > 0 {
                    self.step_ends.entry(here.step).or_insert(here);
                    self.now.step += steps;
                } else {
                    // The step goes on, though a rollback had seemed to end it.
                    self.step_ends.remove(&here.step);
                }
            }
            Record::CheckPassed { check, call_id, .. } => self.green.note(check, call_id, Some(here)),
            Record::CheckFailed { check, call_id, .. } => self.green.note(check, call_id, None),
            Record::HeadMoved { commit, .. } => {
                // The first record tells where HEAD was at the start.
                let is_first = self.now.head.is_none() && self.tasks == 0 && self.writes.is_empty();
                for mark in self.points.iter_mut().chain(&mut self.task_start).filter(|_| is_first) {
                    mark.head.clone_from(commit);
                }
                self.now.head.clone_from(commit);
            }
            Record::RollbackStarted(rollback) => self.start_operation(rollback),
            Record::RollbackFinished => {
                if let Some((index, completes_undo)) = self.current {
                    self.operations[index].is_finished = true;
                    self.operations[index].is_undone |= completes_undo;
                }
            }
            Record::TreeChanged { manifest, author, changes, folders, .. } => {
                self.task_start.get_or_insert(here);
                for change in changes.iter().chain(folders) {
                    let source = match author {
                        Author::Agent => Source::Agent,
                        Author::Doubtful => Source::Doubtful,
                        Author::Person => Source::Person(change.origin.clone()),
                        Author::Rollback => {
                            self.current.map_or(Source::Doubtful, |(index, _)| Source::Rollback(index))
                        }
                    };
                    self.add_change(change, source);
                }
                self.add_point(manifest.as_ref());
            }
            Record::ChangesClaimed { paths, .. } => {
                let claimed: HashSet<(u64, String)> =
                    paths.iter().map(|(point, path)| (*point, self.absolute(path))).collect();
                let earliest = paths.iter().map(|(point, _)| *point).min().unwrap_or(u64::MAX);
                for write in self.writes.iter_mut().rev().take_while(|write| write.point >= earliest) {
                    if claimed.contains(&(write.point, write.path.clone())) {
                        write.source = Source::Agent;
                    }
                }
            }
            Record::RepositoryDamaged { repository, loss, point } => {
                let top =
                    path_text::unescape(&self.absolute(repository)).with_file_name("").components().collect();
                self.repository_losses.push(RepositoryLoss { top, loss: loss.clone(), point: *point });
            }
            _ => {}
        }
    }

    fn add_point(&mut self, manifest: Option<&TreeId>) {
        self.now.point += 1;
        self.now.manifest = manifest.cloned();
        self.points.push(self.now.clone());
    }

    fn add_change(&mut self, change: &Change, source: Source) {
        let mut push = |path: &str, before: Option<&BlobId>, after: Option<&BlobId>| {
            self.writes.push(Write {
                path: self.absolute(path),
                before: before.cloned(),
                after: after.cloned(),
                source: source.clone(),
                place: change.place,
                is_through_link: change.is_through_link,
                wipes_uncommitted: change.wipes_uncommitted,
                point: self.now.point + 1,
            });
        };
        match &change.renamed_from {
            Some(old_path) => {
                push(old_path, change.before.as_ref(), None);
                push(&change.path, None, change.after.as_ref());
            }
            None => push(&change.path, change.before.as_ref(), change.after.as_ref()),
        }
        self.now.writes = self.writes.len();
    }

    fn start_operation(&mut self, rollback: &Rollback) {
        self.step_ends.entry(self.now.step).or_insert_with(|| self.now.clone());
        if let Some(index) = rollback.undoes.filter(|index| *index < self.operations.len()) {
            if self.last_undo.as_ref().is_none_or(|(undone, _)| *undone != index) {
                self.last_undo = Some((index, self.now.clone()));
            }
            self.current = Some((index, !rollback.is_partial));
            return;
        }
        let is_continued = |last: &Operation| !last.is_finished && last.is_restore == rollback.is_restore;
        if self.last_undo.take().is_some() || !self.operations.last().is_some_and(is_continued) {
            let (start, is_restore) = (self.now.clone(), rollback.is_restore);
            self.operations.push(Operation { start, is_restore, is_finished: false, is_undone: false });
        }
        self.current = Some((self.operations.len() - 1, false));
    }

    /// What `--undo` takes back: the writes of this operation from this mark on, and whether that is an undo itself.
    pub(super) fn next_to_undo(&self) -> Result<(usize, Mark, bool)> {
        match (self.operations.iter().rposition(|operation| !operation.is_undone), &self.last_undo) {
            (Some(index), _) => Ok((index, self.operations[index].start.clone(), false)),
            (None, Some((index, start))) => Ok((*index, start.clone(), true)),
            (None, None) => bail!("this run has had no rollback to undo"),
        }
    }

    pub(super) fn find(&self, target: Target, state: &State) -> Result<Mark> {
        Ok(match target {
            Target::Start => self.task_start.as_ref().unwrap_or(&self.now).clone(),
            Target::Green => {
                self.green.mark.clone().context("no whole test suite has been seen to pass in this run")?
            }
            Target::Undo => self.next_to_undo()?.1,
            Target::Phase(Phase::Reproduce) => self.find(Target::Start, state)?,
            Target::Phase(phase) => match state.history.phase_starts.get(&phase) {
                Some(step) => self.find(Target::Step(*step), state)?,
                None => bail!("this task has not reached the phase “{}”", phase.label()),
            },
            Target::Point(number) => {
                let point =
                    usize::try_from(number).ok().and_then(|number| self.points.get(number.checked_sub(1)?));
                point
                    .with_context(|| format!("this run has the restore points @1 to @{}", self.points.len()))?
                    .clone()
            }
            Target::Step(step) => {
                ensure!(
                    state.counted.contains(&Counter::Steps),
                    "this run's steps were not counted, so it can only go back to its start or to a restore point"
                );
                ensure!(step <= self.now.step, "this run has only {} steps", self.now.step);
                // A call that counts as two steps is not gone into.
                let earliest = if step == self.now.step { step } else { 0 };
                self.step_ends.range(earliest..=step).next_back().map_or(&self.now, |(_, mark)| mark).clone()
            }
        })
    }

    /// When the agent first changed a file after `target`, in milliseconds since the epoch.
    pub(super) fn first_change_at(&self, target: Target, state: &State) -> Option<u64> {
        let mark = self.find(target, state).ok().filter(|_| target != Target::Undo)?;
        let first = self.writes[mark.writes..]
            .iter()
            .find(|write| matches!(write.source, Source::Agent | Source::Doubtful))?;
        Some(self.points.get(first.point as usize - 1)?.at)
    }

    /// Each path's writes from `mark` on, oldest first.
    pub(super) fn writes_since(&self, mark: &Mark) -> BTreeMap<&str, Vec<&Write>> {
        let mut by_path: BTreeMap<&str, Vec<&Write>> = BTreeMap::new();
        self.writes[mark.writes..]
            .iter()
            .for_each(|write| by_path.entry(&write.path).or_default().push(write));
        by_path
    }

    fn absolute(&self, name: &str) -> String {
        if name.starts_with('/') {
            return name.to_owned();
        }
        format!("{}/{name}", path_text::escape(&self.root).trim_end_matches('/'))
    }

    /// The path as a change names it, from the present root.
    pub(super) fn name_of(&self, absolute: &str) -> String {
        absolute
            .strip_prefix(&self.absolute(""))
            .filter(|name| !name.is_empty())
            .unwrap_or(absolute)
            .to_owned()
    }

    pub(super) fn name_of_path(&self, path: &Path) -> String {
        self.name_of(&path_text::escape(path))
    }

    /// A snapshot has a record for each author, and a damaged line may have been any of those.
    fn before_latest_snapshot(&self) -> Option<Mark> {
        let earlier = self.points.iter().rev().find(|point| point.manifest != self.now.manifest);
        earlier.or(self.points.first()).cloned()
    }

    /// Finds in the snapshots the changes that a damaged line held. Their author is lost with that line.
    fn fill_gap(&mut self, before_gap: &Mark, manifest: &TreeId, next_changes: &[Change]) {
        let compare =
            |earlier| StoredSnapshots::open(&self.store)?.changes_between(&self.root, earlier, manifest);
        let Some(Ok(found)) = before_gap.manifest.as_ref().map(compare) else { return };
        let mut all = Self { root: self.root.clone(), ..Self::default() };
        found.changes.iter().for_each(|change| all.add_change(change, Source::Doubtful));
        let mut next = Self { root: self.root.clone(), ..Self::default() };
        next_changes.iter().for_each(|change| next.add_change(change, Source::Doubtful));
        let expected: HashMap<&String, _> =
            next.writes.iter().map(|write| (&write.path, &write.before)).collect();
        let known: HashMap<String, _> =
            self.writes[before_gap.writes..].iter().map(|it| (it.path.clone(), it.after.clone())).collect();
        for write in all.writes {
            let before = known.get(&write.path).cloned().unwrap_or(write.before.clone());
            let after = expected.get(&write.path).map_or(write.after.clone(), |before| (*before).clone());
            if before != after {
                self.writes.push(Write { before, after, point: self.now.point + 1, ..write });
            }
        }
        self.now.writes = self.writes.len();
    }
}

impl Green {
    /// `passed_at` is `None` for a failure.
    fn note(&mut self, check: &Check, call: &CallId, passed_at: Option<Mark>) {
        let is_test = check.kind == CheckKind::Test;
        let is_round = self.rounds.remove(call) || (is_test && *call == CallId::recheck());
        let is_suite = is_round && !self.seen.iter().any(|wider| check.is_narrower_than(wider));
        if passed_at.is_some() && (is_suite || *call == CallId::done_when()) {
            self.mark = passed_at;
        }
        if is_test && !self.seen.iter().any(|known| known.is_same(check)) {
            push_bounded(&mut self.seen, check.clone(), KEPT_TEST_CHECKS);
        }
    }
}
