//! Watches the files for one run: takes its snapshots, saves the files that a call is about to change, and gathers the
//! evidence of who made each change.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, mem};

use anyhow::Result;

use super::wall_clock;
use crate::agents;
use crate::engine::{Engine, Input};
use crate::facts::{Call, Change, Effect, Folder, Place, Record, Step, Surroundings, Target, WarningKind};
use crate::journal::RunDir;
use crate::os::{self, Tree};
use crate::recovery::OtherRuns;
use crate::text::{Message, decode, learn_env_file};
use crate::workspace::{self, Head, Reach, Settings, Workspace};

/// Between hooks, snapshots take at most a tenth of the time, and come no faster than this.
const MIN_SNAPSHOT_GAP: Duration = Duration::from_millis(50);
const OPEN_FILES_INTERVAL: Duration = Duration::from_millis(200);
/// Another run journals a change a moment after it is made.
const OTHER_RUN_LAG_MILLIS: u64 = 2_000;
const MAX_SCRIPT_BYTES: u64 = 128 << 10;

pub struct Files {
    pub workspace: Workspace,
    head: Head,
    other_runs: OtherRuns,
    /// The worktrees that existed before the run, and so are not the agent's.
    persons_worktrees: Vec<PathBuf>,
    /// The files that the agent's processes have had open for writing since the last snapshot.
    open_files: HashSet<PathBuf>,
    open_files_seen_at: Instant,
    pub next_snapshot: Instant,
    /// In milliseconds since the epoch.
    last_snapshot_at: u64,
}

/// The paths that a run's snapshots leave out, and the special folders around its project.
///
/// A file that our output is redirected to is left out too, since the agent shares that output.
pub fn workspace_settings(root: &Path, state: &Path, mut off_limits: Vec<PathBuf>) -> Settings {
    let canonical = |path: PathBuf| path.canonicalize().unwrap_or(path);
    off_limits.extend(os::output_files(rustix::process::getpid()));
    off_limits.push(state.to_owned());
    let moved_state =
        agents::STATE_VARIABLES.iter().filter_map(env::var_os).map(|folder| canonical(folder.into()));
    let usual_state = agents::STATE_PATHS.iter().map(PathBuf::from);
    let surroundings = Surroundings {
        home: env::home_dir().map(canonical),
        temporary: Some(canonical(env::temp_dir())),
        agent_state: usual_state.chain(moved_state.filter(|folder| folder.is_absolute())).collect(),
    };
    Settings::new(root, state, surroundings, off_limits)
}

impl Files {
    pub fn new(workspace: Workspace, dir: &RunDir) -> Self {
        learn_secrets(&workspace, None);
        Self {
            head: Head::of(workspace.root()),
            persons_worktrees: workspace::worktrees(workspace.root()),
            workspace,
            other_runs: OtherRuns::new(dir),
            open_files: HashSet::new(),
            open_files_seen_at: Instant::now(),
            next_snapshot: Instant::now(),
            last_snapshot_at: wall_clock(),
        }
    }

    pub fn baseline(&self) -> Record {
        let root = self.workspace.root().to_owned();
        let manifest = Some(self.workspace.manifest());
        Record::TreeOpened { branch: workspace::branch(&root), root, tree: self.workspace.tree(), manifest }
    }

    /// Counts and keeps the files of another folder that the agent works in.
    pub fn add_folder(&mut self, folder: &Path, is_checkout: bool) -> Option<Input> {
        match self.workspace.add_folder(folder) {
            Ok(added) => added.map(|path| Input::FolderAdded(Folder { path, is_checkout })),
            Err(error) => {
                let message = msg!(
                    "The agent works in %{folder} too, where its files are not counted: %{error}.",
                    folder = folder.display(),
                    error = format!("{error:#}")
                );
                Some(Input::Warning { kind: WarningKind::Uncounted, message })
            }
        }
    }

    /// Makes the paths of later changes relative to another checkout.
    pub fn move_to(&mut self, root: PathBuf) -> Result<()> {
        self.workspace.add_folder(&root)?;
        self.head = Head::of(&root);
        self.workspace.set_root(root);
        Ok(())
    }

    /// Makes a call's paths relative to the working tree, and adds what the call's scripts would do.
    pub fn locate(&self, call: &mut Call) {
        self.resolve(call);
        self.make_paths_relative(call);
    }

    /// Like `locate`, for a call that has not run yet, whose files can still be saved.
    pub fn prepare(&mut self, call: &mut Call) -> Vec<Input> {
        self.resolve(call);
        let mut inputs: Vec<Input> =
            self.new_worktrees_of(call).iter().filter_map(|top| self.add_folder(top, true)).collect();
        let mut prepare = || {
            for folder in folders_where_refs_change(call) {
                self.workspace.expect_git_in(Path::new(folder))?;
            }
            self.workspace.prepare(&mut call.targets)
        };
        match prepare() {
            Ok(losses) => call.losses = losses,
            Err(error) => inputs.push(warning(msg!(
                "The files that the agent is about to change could not be kept: %{error}",
                error = format!("{error:#}")
            ))),
        }
        self.make_paths_relative(call);
        inputs
    }

    fn resolve(&self, call: &mut Call) {
        call.add_scripts(&|path| {
            let is_small_file =
                fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() <= MAX_SCRIPT_BYTES);
            if is_small_file { Some(decode(&fs::read(path).ok()?).into_owned()) } else { None }
        });
        call.targets = self.workspace.resolve(mem::take(&mut call.targets));
        // Until the call has made the worktree, the worktree's files seem to be outside the project.
        if call.steps.iter().any(|step| step.is_git("worktree")) {
            call.targets
                .retain(|target| target.file().parent().is_none_or(Path::exists) || !self.is_outside(target));
        }
    }

    fn make_paths_relative(&self, call: &mut Call) {
        let covered = |path: &Path| {
            self.workspace.locate(path).filter(|(_, place)| *place <= Place::Ignored).map(|(name, _)| name)
        };
        let is_outside = |target: &Target| {
            let has_no_effect =
                matches!(target.effect, Effect::Remove | Effect::MoveAway | Effect::Substitute)
                    && fs::symlink_metadata(target.file()).is_err();
            self.is_outside(target) && !has_no_effect
        };
        let covered_within = |folder: &Path| self.workspace.covered_within(folder);
        call.locate(self.workspace.root(), covered, covered_within, is_outside);
    }

    fn is_outside(&self, target: &Target) -> bool {
        self.workspace.place_of(&target.file()) == Place::Outside
    }

    /// The worktrees that the agent has made, that this call works in, and that are not covered yet.
    fn new_worktrees_of(&self, call: &Call) -> Vec<PathBuf> {
        let folders = call.steps.iter().filter_map(|step| step.folder.as_deref());
        let paths = folders.chain(call.targets.iter().map(|target| target.path.as_str())).map(Path::new);
        let elsewhere: Vec<&Path> =
            paths.filter(|path| self.workspace.place_of(path) > Place::Ignored).collect();
        if elsewhere.is_empty() {
            return Vec::new();
        }
        let mut worktrees = workspace::worktrees(self.workspace.root());
        worktrees.retain(|top| !self.persons_worktrees.contains(top));
        worktrees.retain(|top| {
            elsewhere.iter().any(|path| path.canonicalize().as_deref().unwrap_or(path).starts_with(top))
        });
        worktrees
    }

    /// Records the files that the agent's commands have open for writing. A quick write is missed.
    pub fn sample_open_files(&mut self, engine: &Engine, processes: &Tree) {
        if self.open_files_seen_at.elapsed() >= OPEN_FILES_INTERVAL {
            self.record_open_files(engine, processes);
        }
    }

    fn record_open_files(&mut self, engine: &Engine, processes: &Tree) {
        let may_write = engine.has_jobs()
            || engine.open_calls().any(Call::may_write_anywhere)
            || (engine.state().is_working() && !engine.state().is_gated());
        if may_write {
            self.open_files.extend(
                processes.files_being_written(|path| self.workspace.place_of(path) == Place::Project),
            );
            self.open_files_seen_at = Instant::now();
        }
    }

    pub fn snapshot(&mut self, reach: Reach, engine: &Engine, processes: &Tree) -> Vec<Input> {
        let started = Instant::now();
        let state = engine.state();
        let since =
            mem::replace(&mut self.last_snapshot_at, wall_clock()).saturating_sub(OTHER_RUN_LAG_MILLIS);
        for folder in engine.open_calls().flat_map(folders_where_refs_change) {
            let _ = self.workspace.expect_git_in(Path::new(folder));
        }
        let snapshot = self.workspace.capture(reach);
        self.next_snapshot = Instant::now() + MIN_SNAPSHOT_GAP.max(started.elapsed() * 10);
        let mut inputs: Vec<Input> = self.workspace.take_notices().into_iter().map(warning).collect();
        match snapshot {
            Ok(None) => {}
            Ok(Some(mut snapshot)) => {
                learn_secrets(&self.workspace, Some(&snapshot.changes));
                state.measure(&mut snapshot.changes, |old, new| self.workspace.lines_between(old, new));
                self.gather_evidence(&mut snapshot.changes, engine, processes, since);
                self.mark_lost_work(&mut snapshot.changes, engine);
                inputs.push(Input::TreeChanged(snapshot));
            }
            Err(error) => inputs.push(warning(msg!(
                "Changed files are not being counted: %{error}",
                error = format!("{error:#}")
            ))),
        }
        self.open_files.clear();
        let commit = self.head.commit();
        if commit != state.history.head {
            inputs.push(Input::HeadMoved(commit));
        }
        inputs
    }

    fn gather_evidence(&mut self, changes: &mut [Change], engine: &Engine, processes: &Tree, since: u64) {
        if engine.names_all(changes) {
            return;
        }
        self.record_open_files(engine, processes);
        for change in changes.iter_mut() {
            change.clues.was_open = self.open_files.contains(&engine.state().path_of(&change.path));
        }
        if engine.open_calls().any(|call| call.has_effect(Effect::Discard)) {
            self.workspace.mark_versions_from_git(changes);
        }
        self.other_runs.mark(self.workspace.root(), changes, since);
    }

    fn mark_lost_work(&self, changes: &mut [Change], engine: &Engine) {
        let state = engine.state();
        let strictness = engine.strictness_for(changes);
        let suspects = changes.iter_mut().zip(strictness).filter_map(|(change, strictness)| {
            let persons = state.writes.persons_version(&change.path, change.before.as_ref())?.clone();
            Some((change, persons, strictness?))
        });
        self.workspace.mark_lost_work(suspects, state.history.head.as_deref());
    }
}

/// The folders in which git must be asked for its refs. Such a folder may be a nested repository that we do not follow
/// yet, and a branch with a slash in its name is in none of the files that we poll.
fn folders_where_refs_change(call: &Call) -> impl Iterator<Item = &String> {
    let changes_refs =
        |step: &&Step| ["branch", "tag", "update-ref", "stash", "reset"].iter().any(|verb| step.is_git(verb));
    call.steps.iter().filter(changes_refs).filter_map(|step| step.folder.as_ref())
}

fn learn_secrets(workspace: &Workspace, changes: Option<&[Change]>) {
    for text in workspace.env_files(changes) {
        learn_env_file(&text);
    }
}

fn warning(message: impl Into<Message>) -> Input {
    Input::Warning { kind: WarningKind::Snapshot, message: message.into() }
}
