//! Takes up a run that has no host: checks that it can be, and finds what happened after its journal's last word.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};

use super::{OtherRuns, ProcessList, attributed};
use crate::evidence::Suspect;
use crate::facts::{Author, Change, Enforcement, GitEventKind, Record, Rollback};
use crate::journal::{RunDir, RunLock, Writer};
use crate::state::{State, StoredRun, TimelineItem};
use crate::workspace::{Head, Settings, StoredSnapshots, Workspace};

/// How long after its last sign of life a host, and so its agent, may have lived.
const DYING_TIME: Duration = Duration::from_millis(500);

/// A run that this process alone may now write to. Nothing has been written yet.
pub struct Reopened {
    pub state: State,
    pub journal: Writer,
    pub lock: RunLock,
    /// A line is damaged that no crash explains. Files can still be restored, but the counts may be too low.
    pub has_gap: bool,
}

impl Reopened {
    pub fn of(dir: &RunDir) -> Result<Self> {
        let lock = dir.try_lock()?.with_context(|| {
            format!("run {} is still alive; return to it with `supervise open {0}`", dir.id)
        })?;
        let run = StoredRun::open(dir.clone())?;
        let (length, has_gap) = (run.reader().sound_length(), run.reader().has_gap());
        // An agent may remove the worktree that it has worked in.
        let root = [&run.state.root, &run.state.launch.root]
            .into_iter()
            .find(|root| root.is_dir())
            .unwrap_or(&run.state.root);
        let latest = run.state.manifest.as_ref().or(run.state.tree.as_ref());
        ensure!(
            root.is_dir(),
            "run {} worked in {}, which is gone; move it back there first",
            dir.id,
            root.display()
        );
        ensure!(
            latest.map_or(Ok(true), |snapshot| StoredSnapshots::has(&dir.snapshots(), snapshot))?,
            "the run's latest snapshot is missing from {}; `supervise handoff {}` gives what a new run needs",
            dir.snapshots().display(),
            dir.id
        );
        Ok(Self { journal: Writer::reopen(&dir.journal(), length)?, state: run.state, lock, has_gap })
    }
}

/// Opens every folder that the run has covered, and that is still there.
pub fn reopen_workspace(dir: &RunDir, state: &State, settings: Settings) -> Result<Workspace> {
    let root = if state.root.is_dir() { &state.root } else { &state.launch.root };
    let mut workspace = Workspace::open(root, &dir.snapshots(), settings)?;
    for folder in state.folders.iter().filter(|folder| folder.path.is_dir()) {
        workspace.add_folder(&folder.path)?;
    }
    Ok(workspace)
}

/// The records that bring the journal up to the workspace's latest snapshot.
pub fn catch_up(dir: &RunDir, reopened: &Reopened, workspace: &mut Workspace) -> Result<Vec<Record>> {
    let (state, root) = (&reopened.state, workspace.root().to_owned());
    let mut records = Vec::new();
    if !state.root.is_dir() {
        let (tree, manifest) = (state.tree.clone().unwrap_or_default(), state.manifest.clone());
        records.push(Record::TreeOpened {
            root: root.clone(),
            branch: crate::workspace::branch(&root),
            tree,
            manifest,
        });
    }
    let was_cut_short = state.ending.is_none() && !state.history.is_rolling_back;
    let last_alive = ProcessList::last_written(dir)
        .into_iter()
        .chain([SystemTime::UNIX_EPOCH + Duration::from_millis(state.updated_at)])
        .max();
    let is_from_before_death = |path: &Path| {
        let changed = path.ancestors().find_map(|path| fs::symlink_metadata(path).ok()?.modified().ok());
        was_cut_short && changed.zip(last_alive).is_some_and(|(changed, alive)| changed <= alive + DYING_TIME)
    };
    let since_resume =
        state.timeline.moments.iter().rev().take_while(|moment| !matches!(moment, TimelineItem::Mark(_)));
    let unfinished: Vec<_> = since_resume
        .filter_map(|moment| if let TimelineItem::Call(made) = moment { Some(made) } else { None })
        .filter(|made| made.finished_at.is_none())
        .collect();
    let may_have_written = (state.is_working() && state.enforcement != Enforcement::Gate)
        || unfinished.iter().any(|made| made.call.may_write_anywhere());
    let rollback = state.history.rollback.as_ref().filter(|_| state.history.is_rolling_back);
    let is_restored = rollback.map(Rollback::recognizer);
    let suspects: Vec<Suspect> =
        unfinished.iter().map(|made| Suspect::new(&made.call, &root, false)).collect();
    let author = |change: &Change| {
        let is_named = suspects.iter().any(|suspect| suspect.basis(change).is_some());
        // A deleted file has no date, and that of its folder may be a later save's.
        let is_in_time =
            is_from_before_death(&root.join(&change.path)) || (was_cut_short && change.after.is_none());
        if is_restored.as_ref().is_some_and(|is_restored| is_restored(change)) {
            Author::Rollback
        } else if change.origin.is_some() {
            Author::Person
        } else if is_in_time && is_named {
            Author::Agent
        } else if (is_in_time && may_have_written) || reopened.has_gap {
            Author::Doubtful
        } else {
            Author::Person
        }
    };
    if let Some(tree) = &state.tree {
        let mut snapshot = workspace.changes_since(tree, state.manifest.as_ref())?;
        OtherRuns::beside(dir).mark(&root, &mut snapshot.changes, state.updated_at);
        let lost = snapshot
            .git_events
            .iter()
            .filter(|event| was_cut_short && may_have_written && event.kind == GitEventKind::HistoryLost);
        records.extend(lost.map(|event| Record::RepositoryDamaged {
            repository: event.repository.clone(),
            loss: "its whole history".to_owned(),
            point: state.point,
        }));
        if snapshot.tree != *tree || snapshot.manifest != state.manifest {
            records.extend(attributed(snapshot, workspace, &state.task.spent.files, author));
        }
    }
    let commit = Head::of(&root).commit();
    records.extend((commit != state.history.head).then_some(Record::HeadMoved { commit, by_agent: false }));
    // What they changed is part of them, so they end here, with nobody knowing how.
    let ended = unfinished.iter().map(|made| Record::CallFinished {
        call_id: made.call.id.clone(),
        succeeded: None,
        exit_code: None,
        output: String::new(),
    });
    records.extend(ended);
    Ok(records)
}
