//! What the agent changed in one part of a run: the whole run, a task or a step.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::Proposal;
use super::path_history::PathHistory;
use super::restore_points::{Moment, PathWrite, RestorePoints, WriteSource};
use crate::facts::{FileVersions, HunkChoice, Place, Restoration, Reverted};
use crate::text::Message;
use crate::workspace::StoredSnapshots;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Run,
    Task(u32),
    Step(u64),
}

impl Part {
    pub fn name(self) -> Message {
        match self {
            Self::Run => msg!("the whole run"),
            Self::Task(task) => msg!("task %{task}", task),
            Self::Step(step) => msg!("step %{step}", step),
        }
    }

    /// Whether the write was made during this part, whoever made it.
    pub(super) fn holds(self, write: &PathWrite) -> bool {
        match self {
            Self::Run => true,
            Self::Task(task) => write.task == task,
            Self::Step(step) => write.step == step,
        }
    }
}

/// One file's net change in a part of the run, without what other people changed meanwhile.
#[derive(Debug, Clone, PartialEq)]
pub struct FileChange {
    pub versions: FileVersions,
    /// The step that changed the file last.
    pub step: u64,
    /// No change to the file is known to be the agent's.
    pub is_doubtful: bool,
    /// Someone else changed the same lines in between, and their change could not be taken out.
    pub is_mixed: bool,
    /// A later rollback has taken back some or all of the change.
    pub is_rolled_back: bool,
}

impl FileChange {
    /// The letter that `git status` would show.
    pub fn status(&self) -> char {
        match &self.versions {
            FileVersions { renamed_from: Some(_), .. } => 'R',
            FileVersions { before: None, .. } => 'A',
            FileVersions { after: None, .. } => 'D',
            _ => 'M',
        }
    }

    /// What the reader should know before they trust the diff.
    pub fn remark(&self) -> Option<&'static str> {
        match self {
            Self { is_rolled_back: true, .. } => Some(tr!("rolled back since")),
            Self { is_mixed: true, .. } => Some(tr!("with your edits")),
            Self { is_doubtful: true, .. } => Some(tr!("may be yours")),
            _ => None,
        }
    }

    /// The old path of a renamed file, and the present path.
    pub fn paths(&self) -> Vec<&String> {
        self.versions.renamed_from.iter().chain([&self.versions.path]).collect()
    }
}

/// What a rollback would revert of one task.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct TaskShare {
    pub paths: BTreeSet<String>,
    /// The task has no other writes.
    pub is_whole: bool,
}

impl RestorePoints {
    pub fn check_exists(&self, part: Part) -> Result<()> {
        let (tasks, steps) = (self.current_task(), self.now.step);
        match part {
            Part::Run => {}
            Part::Task(task) => ensure!(
                (1..=tasks).contains(&task),
                tr!("there is no task %{task}; this run's last task is %{tasks}", task, tasks)
            ),
            Part::Step(step) => {
                ensure!(
                    step <= steps,
                    tr!("there is no step %{step}; this run's last step is %{steps}", step, steps)
                );
            }
        }
        Ok(())
    }

    /// The files that differ after this part, ordered by path.
    pub fn changes_of(&self, part: Part, snapshots: Option<&StoredSnapshots>) -> Vec<FileChange> {
        let is_agents = |write: &PathWrite| part.holds(write) && write.may_be_agents() && write.is_work;
        let is_own = |write: &PathWrite| is_agents(write) || self.is_rollback_within(part, write);
        let Some(first) = self.writes.iter().position(is_agents) else { return Vec::new() };
        let mut files = BTreeMap::new();
        for (path, writes) in self.writes_since(&Moment { writes: first, ..Moment::default() }) {
            let Some(start) = writes.iter().position(|write| is_agents(write)) else { continue };
            // A task or a step is shown as it was made, also after a rollback. The run is shown as it is now.
            let is_end =
                |write: &&PathWrite| if part == Part::Run { is_own(write) } else { is_agents(write) };
            let end = writes.iter().rposition(is_end).unwrap_or(start);
            let (first, last) = (writes[start], writes[end]);
            let history = PathHistory { name: self.name_of(path), writes: &writes[start..=end], snapshots };
            let own = history.without(&|write| !is_own(write));
            let is_unchanged = first.before == own.as_ref().map_or(&last.after, |own| &own.to).clone();
            let is_mixed = own.is_none();
            let (after, without) = match own {
                Some(Restoration { to, reverted, .. }) if reverted.is_empty() => (to, reverted),
                own => (last.after.clone(), own.map(|own| own.reverted).unwrap_or_default()),
            };
            let versions = FileVersions {
                renamed_from: first.renamed_from.as_deref().map(|old| self.name_of(old)),
                before: first.before.clone(),
                place: history.writes.iter().map(|write| write.place).max().unwrap_or(Place::Project),
                path: history.name,
                after,
                without,
            };
            let file = FileChange {
                versions,
                step: last.step,
                is_doubtful: !history.writes.iter().any(|write| write.source == WriteSource::Agent),
                is_mixed,
                is_rolled_back: writes[end + 1..]
                    .iter()
                    .any(|write| self.is_standing_rollback_of(last.task, write)),
            };
            if !is_unchanged {
                files.insert(file.versions.path.clone(), file);
            }
        }
        pair_renames(files)
    }

    /// Whether the write is a rollback's that belongs to the part's own work, as when a task is tried again.
    ///
    /// A rollback of an earlier task does not belong to the task during which the person made that rollback.
    pub(super) fn is_rollback_within(&self, part: Part, write: &PathWrite) -> bool {
        let WriteSource::Rollback(index) = write.source else { return false };
        let operation = &self.operations[index];
        !operation.is_restore
            && match part {
                Part::Run => true,
                Part::Task(task) => {
                    operation.tasks.keys().all(|reverted| *reverted == task)
                        && (write.task == task || !operation.tasks.is_empty())
                }
                Part::Step(_) => false,
            }
    }

    fn is_standing_rollback_of(&self, task: u32, write: &PathWrite) -> bool {
        let WriteSource::Rollback(index) = write.source else { return false };
        let operation = &self.operations[index];
        !operation.is_undone && operation.tasks.contains_key(&task)
    }

    /// For each task, which of its writes a rollback of `part` to `moment` covers.
    pub(super) fn shares_of_tasks(&self, moment: &Moment, part: Part) -> BTreeMap<u32, TaskShare> {
        let mut shares = BTreeMap::<u32, TaskShare>::new();
        for (index, write) in
            self.writes.iter().enumerate().filter(|(_, it)| it.may_be_agents() && it.is_work)
        {
            let share =
                shares.entry(write.task).or_insert(TaskShare { is_whole: true, ..TaskShare::default() });
            if index >= moment.writes && part.holds(write) {
                share.paths.insert(self.name_of(&write.path));
            } else {
                share.is_whole = false;
            }
        }
        shares
    }

    /// Narrows a proposal to one hunk of one file. The hunks of the file's diff count from 0.
    pub fn narrow_to_hunk(&self, proposal: &mut Proposal, file: &FileChange, index: usize) -> Result<()> {
        let FileVersions { path, before, after, without, .. } = file.versions.clone();
        // A new or a deleted file has one hunk, which is the whole file.
        let Some((before, after)) = before.zip(after) else {
            proposal.restrict_to(&file.paths());
            return Ok(());
        };
        let snapshots = StoredSnapshots::open(&self.store)?;
        let absolute = self.absolute(&path);
        let present =
            self.writes.iter().rfind(|write| write.path == absolute).and_then(|write| write.after.clone());
        let reverted = vec![Reverted { before, after, hunk: Some(HunkChoice { index, without }) }];
        let to = present.as_ref().and_then(|present| snapshots.reverted(present, &reverted));
        let restoration = to.map(|to| Restoration {
            path: path.clone(),
            from: present,
            to: Some(to),
            reverted,
            is_through_link: false,
        });
        proposal.narrow_to_hunk(&path, restoration, msg!("the state without one hunk of %{path}", path));
        Ok(())
    }
}

/// The journal has a rename as a deletion and an addition. They are one change, if the old path is still gone.
fn pair_renames(mut files: BTreeMap<String, FileChange>) -> Vec<FileChange> {
    let renames: Vec<(String, String)> = files
        .iter_mut()
        .filter_map(|(path, file)| Some((file.versions.renamed_from.take()?, path.clone())))
        .collect();
    for (old, new) in renames {
        let is_pair = files.get(&old).is_some_and(|file| file.versions.after.is_none())
            && files.get(&new).is_some_and(|file| file.versions.before.is_none());
        if is_pair && let Some((deleted, added)) = files.remove(&old).zip(files.get_mut(&new)) {
            added.versions.place = added.versions.place.max(deleted.versions.place);
            (added.versions.before, added.versions.renamed_from) = (deleted.versions.before, Some(old));
        }
    }
    files.into_values().collect()
}
