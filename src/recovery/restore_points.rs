//! Every change in a run, in order and with its author, and the moments that a rollback can go back to.
//!
//! All this is read from the journal. Paths are absolute here, since the agent may move to another checkout.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Target;
use crate::facts::{
    Author, BlobId, CallId, Change, Check, CheckKind, Counter, Entry, Origin, Phase, Place, Record, Reversal,
    Rollback, TreeId, push_bounded,
};
use crate::journal::{Reader, RunDir};
use crate::state::{State, TaskNumbers};
use crate::text::{Message, path_text};
use crate::workspace::StoredSnapshots;

const KEPT_TEST_CHECKS: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum WriteSource {
    Agent,
    Doubtful,
    Person(Option<Origin>),
    /// The rollback, or the restore, with this index.
    Rollback(usize),
}

pub(super) struct PathWrite {
    /// A folder's path ends with a slash.
    pub path: String,
    pub before: Option<BlobId>,
    pub after: Option<BlobId>,
    pub source: WriteSource,
    pub place: Place,
    pub is_through_link: bool,
    pub wipes_uncommitted: bool,
    /// The write counts towards `files`, and so a review shows it.
    pub is_work: bool,
    /// The restore point that follows the write.
    pub point: u64,
    /// The task and the step during which the write was seen.
    pub task: u32,
    pub step: u64,
    pub renamed_from: Option<String>,
}

impl PathWrite {
    pub fn may_be_agents(&self) -> bool {
        matches!(self.source, WriteSource::Agent | WriteSource::Doubtful)
    }
}

pub(super) type WritesByPath<'a> = BTreeMap<&'a str, Vec<&'a PathWrite>>;

#[derive(Clone, Default)]
pub(super) struct Moment {
    /// How many writes came before this moment.
    pub writes: usize,
    pub point: u64,
    pub head: Option<String>,
    pub manifest: Option<TreeId>,
    /// Milliseconds since the epoch.
    pub at: u64,
    pub step: u64,
}

/// A rollback or a restore. If it is killed and then run again, both runs are one operation.
pub(super) struct Operation {
    pub start: Moment,
    pub is_restore: bool,
    is_finished: bool,
    pub is_undone: bool,
    /// The tasks that the operation reverts: how much of each was reverted before it, and how much after it.
    pub tasks: BTreeMap<u32, (Reversal, Reversal)>,
}

/// What `--undo` reverts: the writes of one operation, from `start` on.
pub(super) struct Undo {
    pub operation: usize,
    pub start: Moment,
    /// Every operation has been undone, so this reverts the last undo itself.
    pub is_redo: bool,
}

pub(super) struct RepositoryLoss {
    pub top: PathBuf,
    pub loss: Message,
    /// The last restore point that has what was lost.
    pub point: u64,
}

#[derive(Default)]
pub struct RestorePoints {
    /// The folder of the run's snapshots.
    pub(super) store: PathBuf,
    pub(super) root: PathBuf,
    pub(super) writes: Vec<PathWrite>,
    pub(super) now: Moment,
    /// The restore points, from number 1.
    pub(super) points: Vec<Moment>,
    pub(super) operations: Vec<Operation>,
    pub(super) repository_losses: Vec<RepositoryLoss>,
    /// Where each step ended, by its number.
    step_ends: BTreeMap<u64, Moment>,
    tasks: TaskNumbers,
    reversals: BTreeMap<u32, Reversal>,
    task_start: Option<Moment>,
    green: LastGreen,
    /// The operation that the latest `RollbackStarted` belongs to, and whether finishing it completes an undo.
    current: Option<(usize, bool)>,
    /// The operation that the latest rollback undid, and where that undo began.
    last_undo: Option<(usize, Moment)>,
}

/// Finds the last moment at which the whole suite passed.
#[derive(Default)]
struct LastGreen {
    moment: Option<Moment>,
    /// The calls that are test rounds, which means that they ran more than named tests.
    rounds: HashSet<CallId>,
    seen: Vec<Check>,
}

impl RestorePoints {
    pub fn new(store: PathBuf) -> Self {
        Self { store, ..Self::default() }
    }

    /// The folder that a proposal's paths are relative to.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The record types that [`Self::add`] reads.
    pub(super) const RECORD_TYPES: &[&str] = &[
        "run_started",
        "tree_opened",
        "task_started",
        "request_taken",
        "task_opened",
        "call_admitted",
        "call_declined",
        "check_passed",
        "check_failed",
        "head_moved",
        "rollback_started",
        "rollback_finished",
        "tree_changed",
        "changes_claimed",
        "repository_damaged",
    ];

    /// Whether a rollback to the last passing suite would leave the earlier tasks as they are.
    pub fn is_green_in_task(&self) -> bool {
        let (green, start) = (self.green.moment.as_ref(), self.task_start.as_ref());
        green.is_some_and(|green| start.is_none_or(|start| green.writes >= start.writes))
    }

    pub fn reversal_of(&self, task: u32) -> Reversal {
        self.reversals.get(&task).copied().unwrap_or_default()
    }

    pub(super) fn current_task(&self) -> u32 {
        self.tasks.current.max(1)
    }

    pub fn read(dir: &RunDir) -> Result<Self> {
        let mut points = Self::new(dir.snapshots());
        points.follow(&mut Reader::open(&dir.journal())?, Reader::next_entry, |_, _| {})?;
        Ok(points)
    }

    /// Adds every entry that `next` gives, and shows each to `also` afterwards.
    pub(super) fn follow(
        &mut self,
        reader: &mut Reader,
        next: impl Fn(&mut Reader) -> Result<Option<Entry>>,
        mut also: impl FnMut(&Self, Entry),
    ) -> Result<()> {
        let mut damaged_lines = reader.damaged_lines();
        // Set from a damaged line until the next snapshot, which shows the changes that the line had.
        let mut before_gap = None;
        while let Some(entry) = next(reader)? {
            if reader.damaged_lines() != damaged_lines {
                damaged_lines = reader.damaged_lines();
                before_gap = before_gap.or_else(|| self.before_latest_snapshot());
            }
            if let Record::TreeChanged { manifest: Some(manifest), changes, .. } = &entry.record
                && let Some(before_gap) = before_gap.take()
            {
                self.fill_gap(&before_gap, manifest, changes);
            }
            self.add(&entry);
            also(self, entry);
        }
        if let Some((before_gap, manifest)) = before_gap.zip(self.now.manifest.clone()) {
            self.fill_gap(&before_gap, &manifest, &[]);
        }
        Ok(())
    }

    pub fn add(&mut self, entry: &Entry) {
        self.now.at = entry.at;
        let here = self.now.clone();
        let task = self.tasks.current.max(1);
        self.tasks.apply(&entry.record);
        if self.tasks.current > task {
            self.task_start = Some(here.clone());
        }
        match &entry.record {
            Record::RunStarted(launch) => self.root.clone_from(&launch.root),
            Record::TreeOpened { root, manifest, .. } => {
                self.root.clone_from(root);
                self.add_point(manifest.as_ref());
                self.task_start.get_or_insert_with(|| self.now.clone());
            }
            Record::CallDeclined { refund, .. } => {
                self.now.step = self.now.step.saturating_sub(refund.get(Counter::Steps));
            }
            Record::CallAdmitted { call, steps } => {
                if call.is_test_round {
                    self.green.rounds.insert(call.id.clone());
                }
                if *steps > 0 {
                    self.step_ends.entry(here.step).or_insert(here);
                    self.now.step = self.now.step.saturating_add(*steps);
                } else {
                    // The step continues, although a rollback may have recorded its end.
                    self.step_ends.remove(&here.step);
                }
            }
            Record::CheckPassed { check, call_id, .. } => self.green.add_result(check, call_id, Some(here)),
            Record::CheckFailed { check, call_id, .. } => self.green.add_result(check, call_id, None),
            Record::HeadMoved { commit, .. } => {
                // The first such record gives HEAD at the start of the run.
                if self.now.head.is_none() && self.tasks.current == 0 && self.writes.is_empty() {
                    for moment in self.points.iter_mut().chain(&mut self.task_start) {
                        moment.head.clone_from(commit);
                    }
                }
                self.now.head.clone_from(commit);
            }
            Record::RollbackStarted(rollback) => {
                self.start_operation(rollback);
                self.reversals.extend(rollback.tasks.iter().copied());
            }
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
                        Author::Agent => WriteSource::Agent,
                        Author::Doubtful => WriteSource::Doubtful,
                        Author::Person => WriteSource::Person(change.origin.clone()),
                        Author::Rollback => self
                            .current
                            .map_or(WriteSource::Doubtful, |(index, _)| WriteSource::Rollback(index)),
                    };
                    self.writes.extend(self.writes_of(change, &source));
                }
                self.now.writes = self.writes.len();
                self.add_point(manifest.as_ref());
            }
            Record::ChangesClaimed { paths, .. } => {
                let claimed: HashSet<(u64, String)> =
                    paths.iter().map(|(point, path)| (*point, self.absolute(path))).collect();
                let earliest = paths.iter().map(|(point, _)| *point).min().unwrap_or(u64::MAX);
                for write in self.writes.iter_mut().rev().take_while(|write| write.point >= earliest) {
                    if claimed.contains(&(write.point, write.path.clone())) {
                        write.source = WriteSource::Agent;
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

    /// A rename is two writes: a deletion and an addition.
    fn writes_of(&self, change: &Change, source: &WriteSource) -> Vec<PathWrite> {
        let write = |path: &str, before: &Option<BlobId>, after: &Option<BlobId>| PathWrite {
            path: self.absolute(path),
            before: before.clone(),
            after: after.clone(),
            source: source.clone(),
            place: change.place,
            is_through_link: change.is_through_link,
            wipes_uncommitted: change.wipes_uncommitted,
            is_work: change.is_work() && !path.ends_with('/'),
            point: self.now.point + 1,
            task: self.tasks.current.max(1),
            step: self.now.step,
            renamed_from: None,
        };
        match &change.renamed_from {
            Some(old_path) => {
                let renamed_from = Some(self.absolute(old_path));
                vec![
                    write(old_path, &change.before, &None),
                    PathWrite { renamed_from, ..write(&change.path, &None, &change.after) },
                ]
            }
            None => vec![write(&change.path, &change.before, &change.after)],
        }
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
            let start = self.now.clone();
            self.operations.push(Operation {
                start,
                is_restore: rollback.is_restore,
                is_finished: false,
                is_undone: false,
                tasks: BTreeMap::new(),
            });
        }
        let index = self.operations.len() - 1;
        for (task, after) in &rollback.tasks {
            let before = self.reversal_of(*task);
            self.operations[index].tasks.entry(*task).or_insert((before, *after)).1 = *after;
        }
        self.current = Some((index, false));
    }

    pub(super) fn next_to_undo(&self) -> Result<Undo> {
        if let Some(operation) = self.operations.iter().rposition(|operation| !operation.is_undone) {
            return Ok(Undo { operation, start: self.operations[operation].start.clone(), is_redo: false });
        }
        let (operation, start) =
            self.last_undo.clone().context(tr!("this run has had no rollback to undo"))?;
        Ok(Undo { operation, start, is_redo: true })
    }

    pub(super) fn find(&self, target: Target, state: &State) -> Result<Moment> {
        Ok(match target {
            Target::Start => self.task_start.as_ref().unwrap_or(&self.now).clone(),
            Target::Green => self
                .green
                .moment
                .clone()
                .context(tr!("no whole test suite has been seen to pass in this run"))?,
            Target::Undo => self.next_to_undo()?.start,
            Target::Without(part) => {
                self.check_exists(part)?;
                let first = self.writes.iter().position(|write| part.holds(write) && write.may_be_agents());
                let before = first.and_then(|first| self.point(self.writes[first].point - 1));
                Moment { writes: first.unwrap_or(self.writes.len()), ..before.unwrap_or(&self.now).clone() }
            }
            Target::Phase(Phase::Reproduce) => self.find(Target::Start, state)?,
            Target::Phase(phase) => match state.history.phase_starts.get(&phase) {
                Some(step) => self.find(Target::Step(*step), state)?,
                None => bail!(tr!("this task has not reached the phase “%{phase}”", phase = phase.label())),
            },
            Target::Point(number) => {
                let known =
                    || tr!("this run has the restore points @1 to @%{points}", points = self.points.len());
                self.point(number).with_context(known)?.clone()
            }
            Target::Step(step) => {
                ensure!(
                    state.counted.contains(&Counter::Steps),
                    tr!(
                        "this run's steps were not counted, so it can only go back to its start or to a restore point"
                    )
                );
                ensure!(step <= self.now.step, tr!("this run has only %{step} steps", step = self.now.step));
                // A call that counts as two steps has no moment between them, so the moment before the call is used.
                let earliest = if step == self.now.step { step } else { 0 };
                let end = self.step_ends.range(earliest..=step).next_back();
                end.map_or(&self.now, |(_, moment)| moment).clone()
            }
        })
    }

    pub(super) fn point(&self, number: u64) -> Option<&Moment> {
        self.points.get(usize::try_from(number).ok()?.checked_sub(1)?)
    }

    /// When the agent first changed a file after `target`, in milliseconds since the epoch.
    pub(super) fn first_change_at(&self, target: Target, state: &State) -> Option<u64> {
        let moment = self.find(target, state).ok()?;
        let first = self.writes[moment.writes..].iter().find(|write| write.may_be_agents())?;
        Some(self.point(first.point)?.at)
    }

    /// Each path's writes after a moment, oldest first.
    pub(super) fn writes_since(&self, moment: &Moment) -> WritesByPath<'_> {
        let mut by_path = WritesByPath::new();
        for write in &self.writes[moment.writes..] {
            by_path.entry(&write.path).or_default().push(write);
        }
        by_path
    }

    pub(super) fn absolute(&self, name: &str) -> String {
        if name.starts_with('/') {
            return name.to_owned();
        }
        format!("{}/{name}", path_text::escape(&self.root).trim_end_matches('/'))
    }

    /// The path as a change names it: relative to the present root, if it is below that root.
    pub(super) fn name_of(&self, absolute: &str) -> String {
        let relative = absolute.strip_prefix(&self.absolute("")).filter(|name| !name.is_empty());
        relative.unwrap_or(absolute).to_owned()
    }

    /// A snapshot has one record for each author, and a damaged line may have been any of those records.
    fn before_latest_snapshot(&self) -> Option<Moment> {
        let earlier = self.points.iter().rev().find(|point| point.manifest != self.now.manifest);
        earlier.or(self.points.first()).cloned()
    }

    /// Recovers the changes that a damaged line had, by comparing two snapshots. Their author is lost, so they are doubtful.
    ///
    /// `next_changes` are the changes in the first valid record after the damage. A recovered write goes from the last
    /// content that the journal knows to the content that those changes start from.
    fn fill_gap(&mut self, before_gap: &Moment, manifest: &TreeId, next_changes: &[Change]) {
        let compare =
            |earlier| StoredSnapshots::open(&self.store)?.changes_between(&self.root, earlier, manifest);
        let Some(Ok(found)) = before_gap.manifest.as_ref().map(compare) else { return };
        let writes_of = |changes: &[Change]| -> Vec<PathWrite> {
            changes.iter().flat_map(|change| self.writes_of(change, &WriteSource::Doubtful)).collect()
        };
        let expected: HashMap<_, _> =
            writes_of(next_changes).into_iter().map(|it| (it.path, it.before)).collect();
        let known: HashMap<String, _> =
            self.writes[before_gap.writes..].iter().map(|it| (it.path.clone(), it.after.clone())).collect();
        for write in writes_of(&found.changes) {
            let before = known.get(&write.path).unwrap_or(&write.before).clone();
            let after = expected.get(&write.path).unwrap_or(&write.after).clone();
            if before != after {
                self.writes.push(PathWrite { before, after, ..write });
            }
        }
        self.now.writes = self.writes.len();
    }
}

impl LastGreen {
    /// `passed_at` is `None` for a failure.
    fn add_result(&mut self, check: &Check, call: &CallId, passed_at: Option<Moment>) {
        let is_test = check.kind == CheckKind::Test;
        let is_round = self.rounds.remove(call) || (is_test && *call == CallId::recheck());
        let is_suite = is_round && !self.seen.iter().any(|wider| check.is_narrower_than(wider));
        if passed_at.is_some() && (is_suite || *call == CallId::done_when()) {
            self.moment = passed_at;
        }
        if is_test && !self.seen.iter().any(|known| known.is_same(check)) {
            push_bounded(&mut self.seen, check.clone(), KEPT_TEST_CHECKS);
        }
    }
}
