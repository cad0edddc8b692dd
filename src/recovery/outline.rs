//! A whole run, for a review: its tasks, their steps, the checks, and what each changed.
//!
//! A run's state keeps only its latest calls, so this reads the journal by itself, and skips the other records.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::{FileChange, Part, RestorePoints};
use crate::facts::{Author, CallId, Change, Entry, FieldName, FileDiff, Intent, Record, TreeId};
use crate::journal::{Reader, RunDir};
use crate::text::{Message, learn_env_file, one_line};
use crate::workspace::StoredSnapshots;

const OWN_RECORD_TYPES: &[&str] = &["prompted", "goal_renamed", "decided"];
const TITLE_CHARS: usize = 200;

pub struct Outline {
    pub dir: RunDir,
    pub points: RestorePoints,
    contents: Contents,
    reader: Reader,
    /// The error is why there are no diffs.
    snapshots: Result<StoredSnapshots, String>,
}

#[derive(Default)]
struct Contents {
    /// Never empty after the first entry.
    tasks: Vec<OutlinedTask>,
    /// The first call of each step, ordered by step.
    calls: Vec<OutlinedCall>,
    checks: Vec<OutlinedCheck>,
    steps_with_changes: BTreeSet<u64>,
    fixed_goal: Option<String>,
    latest_request: String,
}

#[derive(Default)]
pub struct OutlinedTask {
    pub number: u32,
    pub goal: String,
    is_named: bool,
    pub has_changes: bool,
}

pub struct OutlinedCall {
    id: CallId,
    pub task: u32,
    pub step: u64,
    pub verb: Message,
    pub title: String,
}

pub struct OutlinedCheck {
    pub step: u64,
    task: u32,
    pub label: String,
    /// The failure's headline. `None` for a pass.
    pub failure: Option<String>,
}

impl Outline {
    pub fn read(dir: &RunDir) -> Result<Self> {
        let mut outline = Self {
            dir: dir.clone(),
            points: RestorePoints::new(dir.snapshots()),
            contents: Contents::default(),
            reader: Reader::open(&dir.journal())?,
            snapshots: Err(String::new()),
        };
        outline.refresh()?;
        outline.snapshots =
            open_snapshots(dir, outline.points.now.manifest.as_ref()).map_err(|error| format!("{error:#}"));
        Ok(outline)
    }

    /// Reads what has been journaled since. Returns whether there was anything.
    pub fn refresh(&mut self) -> Result<bool> {
        let types = [RestorePoints::RECORD_TYPES, OWN_RECORD_TYPES].concat();
        let mut has_grown = false;
        self.points.follow(
            &mut self.reader,
            |reader| reader.next_of_types(&types),
            |points, entry| {
                self.contents.add(points, entry);
                has_grown = true;
            },
        )?;
        Ok(has_grown)
    }

    pub fn tasks(&self) -> &[OutlinedTask] {
        &self.contents.tasks
    }

    pub fn steps_of(&self, task: u32) -> &[OutlinedCall] {
        let calls = &self.contents.calls;
        &calls
            [calls.partition_point(|call| call.task < task)..calls.partition_point(|call| call.task <= task)]
    }

    pub fn has_changes(&self, step: u64) -> bool {
        self.contents.steps_with_changes.contains(&step)
    }

    pub fn call_at(&self, step: u64) -> Option<&OutlinedCall> {
        let calls = &self.contents.calls;
        calls.get(calls.partition_point(|call| call.step < step))
    }

    /// The task's last check, unless the task changed a file after it.
    pub fn last_check_of(&self, task: u32) -> Option<&OutlinedCheck> {
        let (checks, last_step) = (&self.contents.checks, self.steps_of(task).last()?.step);
        let check = checks[..checks.partition_point(|check| check.task <= task)]
            .last()
            .filter(|it| it.task == task)?;
        self.contents
            .steps_with_changes
            .range(check.step.saturating_add(1)..)
            .next()
            .is_none_or(|step| *step > last_step)
            .then_some(check)
    }

    pub fn check_at(&self, step: u64) -> Option<&OutlinedCheck> {
        self.checks_from(step).first().filter(|check| check.step == step)
    }

    /// The checks that ran on a step's changes, up to the next change or the end of the step's task.
    pub fn checks_after(&self, step: u64) -> impl Iterator<Item = &OutlinedCheck> {
        let Contents { calls, steps_with_changes, .. } = &self.contents;
        let task =
            calls[..calls.partition_point(|call| call.step <= step)].last().map_or(1, |call| call.task);
        let has_check =
            move |end: &&u64| self.checks_from(step).first().is_some_and(|check| check.step < **end);
        // Several edits often come before one check, and that check is about all of them.
        let end =
            steps_with_changes.range(step.saturating_add(1)..).find(has_check).copied().unwrap_or(u64::MAX);
        self.checks_from(step).iter().take_while(move |check| check.step < end && check.task == task)
    }

    fn checks_from(&self, step: u64) -> &[OutlinedCheck] {
        &self.contents.checks[self.contents.checks.partition_point(|check| check.step < step)..]
    }

    pub fn changes_of(&self, part: Part) -> Vec<FileChange> {
        self.points.changes_of(part, self.snapshots.as_ref().ok())
    }

    pub fn snapshots(&self) -> Result<&StoredSnapshots> {
        self.snapshots.as_ref().map_err(|error| anyhow::anyhow!(error.clone()))
    }

    /// The lines are not yet masked.
    pub fn diff(&self, files: &[FileChange]) -> Result<Vec<FileDiff>> {
        self.snapshots()?.diff(&files.iter().map(|file| file.versions.clone()).collect::<Vec<_>>())
    }
}

impl Contents {
    /// `points` already has `entry`.
    fn add(&mut self, points: &RestorePoints, entry: Entry) {
        let (number, step) = (points.current_task(), points.now.step);
        if self.tasks.len() < number as usize {
            self.tasks.push(OutlinedTask { number, ..OutlinedTask::default() });
        }
        let Some(task) = self.tasks.last_mut() else { return };
        let has_no_goal = task.goal.is_empty();
        let mut name = |goal: &str, is_persons: bool| {
            if is_persons || !task.is_named {
                let fixed = self.fixed_goal.as_deref().filter(|_| !is_persons);
                (task.goal, task.is_named) = (one_line(fixed.unwrap_or(goal), TITLE_CHARS), is_persons);
            }
        };
        match entry.record {
            Record::RunStarted(launch) => {
                name(launch.budget.task.goal.as_ref().unwrap_or(&launch.command.join(" ")), false);
                self.fixed_goal = launch.budget.task.goal;
            }
            Record::TaskStarted { prompt } => name(&prompt, false),
            Record::Prompted { prompt, intent } if intent == Intent::Request || has_no_goal => {
                self.latest_request = prompt;
            }
            Record::RequestTaken => name(&self.latest_request, false),
            Record::TaskOpened { goal: Some(goal) } | Record::GoalRenamed { goal } => name(&goal, true),
            Record::Decided(decided) => {
                decided.edits.get(&FieldName::Goal).into_iter().for_each(|goal| name(goal, true));
            }
            Record::CallAdmitted { call, steps: 1.. } => {
                let (verb, title) = (call.verb(), one_line(&call.title(), TITLE_CHARS));
                self.calls.push(OutlinedCall { id: call.id, task: number, step, verb, title });
            }
            Record::CallDeclined { call_id, .. } => _ = self.calls.pop_if(|call| call.id == call_id),
            Record::CheckPassed { check, .. } => {
                self.checks.push(OutlinedCheck { step, task: number, label: check.label, failure: None });
            }
            Record::CheckFailed { check, failure, .. } => {
                self.checks.push(OutlinedCheck {
                    step,
                    task: number,
                    label: check.label,
                    failure: Some(failure.headline),
                });
            }
            Record::TreeChanged { author: Author::Agent | Author::Doubtful, changes, .. }
            | Record::ChangesClaimed { uncounted: changes, .. }
                if changes.iter().any(Change::is_work) =>
            {
                task.has_changes = true;
                self.steps_with_changes.insert(step);
            }
            _ => {}
        }
    }
}

/// Opens a run's snapshots, and learns the secrets in them, so that a diff can be masked.
fn open_snapshots(dir: &RunDir, manifest: Option<&TreeId>) -> Result<StoredSnapshots> {
    ensure!(dir.snapshots().exists(), tr!("the run's snapshots are missing"));
    let snapshots = StoredSnapshots::open(&dir.snapshots())?;
    for text in manifest.iter().flat_map(|manifest| snapshots.env_files(manifest).unwrap_or_default()) {
        learn_env_file(&text);
    }
    Ok(snapshots)
}
