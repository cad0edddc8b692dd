//! Reopens a run that has no host, and finds what happened after the last entry of its journal.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};

use super::{OtherRuns, ProcessList, attributed};
use crate::evidence::Suspect;
use crate::facts::{Author, Change, GitEventKind, Record, Rollback};
use crate::journal::{MirrorStatus, RunDir, RunLock, SideFile, Writer};
use crate::state::{State, StoredRun, TimelineItem};
use crate::workspace::{Head, Settings, StoredSnapshots, Workspace};

/// How long a host, and so its agent, may have lived after the host's last write.
const EXIT_DELAY: Duration = Duration::from_millis(500);

/// A run that only this process may now write to. Nothing has been written yet.
pub struct Reopened {
    pub state: State,
    pub journal: Writer,
    pub lock: RunLock,
    /// A line in the middle of the journal is damaged. Files can still be restored, but the counts may be too low.
    pub has_gap: bool,
}

impl Reopened {
    pub fn of(dir: &RunDir) -> Result<Self> {
        let lock = dir.try_lock()?.with_context(|| {
            tr!("run %{run} is still alive; return to it with `supervise open %{run}`", run = dir.id)
        })?;
        let run = StoredRun::open(dir.clone())?;
        ensure_is_here(&run)?;
        let length = run.reader().valid_length();
        let has_gap = run.reader().has_gap();
        let root = existing_root(&run.state);
        let latest = run.state.manifest.as_ref().or(run.state.tree.as_ref());
        ensure!(
            root.is_dir(),
            tr!(
                "run %{run} worked in %{root}, which is gone; move it back there first",
                run = dir.id,
                root = root.display()
            )
        );
        ensure!(
            latest.map_or(Ok(true), |snapshot| StoredSnapshots::has(&dir.snapshots(), snapshot))?,
            tr!(
                "the run's latest snapshot is missing from %{snapshots}; `supervise handoff %{run}` gives what a new run needs",
                snapshots = dir.snapshots().display(),
                run = dir.id
            )
        );
        Ok(Self { journal: Writer::reopen(&dir.journal(), length)?, state: run.state, lock, has_gap })
    }
}

/// Refuses the copy of a worker's run, whose paths could name other files on this machine.
pub fn ensure_is_here(run: &StoredRun) -> Result<()> {
    match run.state.worker() {
        Some(worker) if MirrorStatus::exists_in(&run.dir) => bail!(tr!(
            "the files of run %{run} are on %{worker}. Its plan brings them to the task's worktree; `supervise plan show` says how to go on",
            run = run.dir.id,
            worker
        )),
        _ => Ok(()),
    }
}

/// The run's latest root, or its first root if the agent has removed the worktree that it worked in.
fn existing_root(state: &State) -> &Path {
    if !state.root.is_dir() && state.launch.root.is_dir() { &state.launch.root } else { &state.root }
}

/// Opens every folder that the run has covered, and that is still there.
pub fn reopen_workspace(dir: &RunDir, state: &State, settings: Settings) -> Result<Workspace> {
    let mut workspace = Workspace::open(existing_root(state), &dir.snapshots(), settings)?;
    for folder in state.folders.iter().filter(|folder| folder.path.is_dir()) {
        workspace.add_folder(&folder.path)?;
    }
    Ok(workspace)
}

/// The records that bring the journal up to date with the workspace's latest snapshot.
///
/// No host saw these changes. A change can be the agent's only if the run was killed, and the file changed
/// before that. Such a change is the agent's if an unfinished call names the file, and doubtful if some call could
/// have written the file. With a damaged journal, the calls are not known, so other changes are doubtful too.
pub fn catch_up(dir: &RunDir, reopened: &Reopened, workspace: &mut Workspace) -> Result<Vec<Record>> {
    let state = &reopened.state;
    let root = workspace.root().to_owned();
    let mut records = Vec::new();
    if !state.root.is_dir() {
        records.push(Record::TreeOpened {
            root: root.clone(),
            branch: crate::workspace::branch(&root),
            tree: state.tree.clone().unwrap_or_default(),
            manifest: state.manifest.clone(),
        });
    }
    let was_killed = state.ending.is_none() && !state.history.is_rolling_back;
    let last_entry = SystemTime::UNIX_EPOCH + Duration::from_millis(state.updated_at);
    let last_alive = ProcessList::last_written(dir).map_or(last_entry, |written| written.max(last_entry));
    let changed_before_kill = |path: &Path| {
        let changed = path.ancestors().find_map(|path| fs::symlink_metadata(path).ok()?.modified().ok());
        was_killed && changed.is_some_and(|changed| changed <= last_alive + EXIT_DELAY)
    };
    let since_resume =
        state.timeline.items.iter().rev().take_while(|moment| !matches!(moment, TimelineItem::Mark(_)));
    let unfinished: Vec<_> = since_resume
        .filter_map(|moment| if let TimelineItem::Call(record) = moment { Some(record) } else { None })
        .filter(|record| record.finished_at.is_none())
        .collect();
    let may_have_written = (state.is_working() && !state.is_gated())
        || unfinished.iter().any(|record| record.call.may_write_anywhere());
    let is_restored = state.history.rollback.as_ref().map(Rollback::recognizer);
    let suspects: Vec<Suspect> =
        unfinished.iter().map(|record| Suspect::new(&record.call, &root, false)).collect();
    let author = |change: &Change| {
        let is_named = suspects.iter().any(|suspect| suspect.basis(change).is_some());
        // A deleted file has no date, and the date of its folder may come from a later save.
        let is_in_time =
            changed_before_kill(&root.join(&change.path)) || (was_killed && change.after.is_none());
        if state.history.is_rolling_back
            && is_restored.as_ref().is_some_and(|is_restored| is_restored(change))
        {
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
        OtherRuns::new(dir).mark(&root, &mut snapshot.changes, state.updated_at);
        for event in &snapshot.git_events {
            if was_killed && may_have_written && event.kind == GitEventKind::HistoryLost {
                records.push(Record::RepositoryDamaged {
                    repository: event.repository.clone(),
                    loss: msg!("its whole history"),
                    point: state.point,
                });
            }
        }
        if snapshot.tree != *tree || snapshot.manifest != state.manifest {
            records.extend(attributed(snapshot, workspace, state, author));
        }
    }
    let commit = Head::of(&root).commit();
    if commit != state.history.head {
        records.push(Record::HeadMoved { commit, by_agent: false });
    }
    // The unfinished calls end after the changes that belong to them. Their results are not known.
    records.extend(unfinished.iter().map(|record| Record::CallFinished {
        call_id: record.call.id.clone(),
        succeeded: None,
        exit_code: None,
        output: String::new(),
    }));
    Ok(records)
}
