//! Gathers what the agent has done, from its hooks, its logs and the working tree, in the order it happened.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Spec;
use super::jobs::{JobWatch, Pulse};
use crate::agents::{Adapter, Context, Hook, Payload};
use crate::engine::{Engine, HookId, Input, Observation, Point, State};
use crate::journal::{Call, Enforcement, Record, RunDir};
use crate::process::Tree;
use crate::report;
use crate::workspace::{self, Workspace};

/// Between hooks, snapshots take at most a tenth of the time, and come no faster than this.
const MIN_SNAPSHOT_REST: Duration = Duration::from_millis(50);

/// How hard to look at the working tree.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    /// Only if the log says that a call has ended, or there are no hooks to say so.
    IfNeeded,
    Changes,
    Everything,
}

pub struct Senses {
    adapter: Box<dyn Adapter>,
    workspace: Workspace,
    root: PathBuf,
    store: PathBuf,
    /// Our own files, and wherever the agent's output is redirected to.
    unwatched: Vec<PathBuf>,
    next_snapshot: Instant,
    jobs: JobWatch,
    pulse: Pulse,
}

impl Senses {
    /// Takes the baseline of the working tree.
    pub fn open(adapter: Box<dyn Adapter>, spec: &Spec, dir: &RunDir) -> Result<Self> {
        let redirects = ["/proc/self/fd/1", "/proc/self/fd/2"]
            .into_iter()
            .filter_map(|output| std::fs::canonicalize(output).ok());
        let unwatched: Vec<PathBuf> =
            redirects.chain(spec.summary.clone()).chain([spec.state.clone()]).collect();
        let open = || Workspace::open(&spec.root, &dir.snapshots(), &unwatched);
        // A detached host's launcher speaks for it.
        let workspace =
            if spec.terminal.is_none() { report::explaining_delay(&spec.root, open) } else { open() }?;
        Ok(Self {
            adapter,
            workspace,
            root: spec.root.clone(),
            store: dir.snapshots(),
            unwatched,
            next_snapshot: Instant::now(),
            jobs: JobWatch::default(),
            pulse: Pulse::default(),
        })
    }

    pub fn baseline(&self) -> Record {
        let root = self.root.to_string_lossy().into_owned().into();
        Record::TreeOpened { root, branch: workspace::branch(&self.root), tree: self.workspace.tree() }
    }

    /// The working tree that a hook came from, if that is another checkout than the one we watch.
    pub fn other_checkout(&self, payload: &Payload, state: &State) -> Option<PathBuf> {
        let top = payload.cwd.ancestors().find(|folder| folder.join(".git").exists())?.canonicalize().ok()?;
        let is_checkout =
            top == state.launch.root || state.session.is_none() || workspace::is_linked_worktree(&top);
        (payload.cwd.is_absolute() && top != self.root && is_checkout).then_some(top)
    }

    pub fn move_to(&mut self, root: PathBuf) -> Result<()> {
        self.workspace = Workspace::open(&root, &self.store, &self.unwatched)?;
        self.root = root;
        Ok(())
    }

    pub fn accepts_text(&self) -> bool {
        self.adapter.accepts_text()
    }

    /// All that has happened up to and including this hook, and whether it waits for the engine.
    pub fn hear(
        &mut self,
        id: HookId,
        payload: &Payload,
        engine: &Engine,
        processes: &Tree,
    ) -> (Vec<Input>, bool) {
        let context = Context { test_runners: engine.state().budget.commands.test.regexes(), processes };
        let Hook { observations, mut waits } = self.adapter.read_hook(payload, &context);
        let mut inputs = self.look(Look::Changes, engine, processes);
        inputs.extend(observations.into_iter().map(|seen| self.located(seen)));
        if let Some((_, Point::BeforeCall(call))) = &mut waits {
            self.locate(call);
        }
        let is_waiting = waits.is_some();
        inputs.extend(waits.map(|(thread, point)| Input::Hook { id, thread, point }));
        (inputs, is_waiting)
    }

    pub fn look(&mut self, look: Look, engine: &Engine, processes: &Tree) -> Vec<Input> {
        let state = engine.state();
        let mut seen =
            self.adapter.poll(&Context { test_runners: state.budget.commands.test.regexes(), processes });
        // A change belongs to the calls that were running, so it is told before the first of them ends.
        let first_end =
            seen.iter().position(|seen| matches!(seen, Observation::Result(_) | Observation::TurnEnded(_)));
        let is_unhooked = state.enforcement != Enforcement::Gate || state.session.is_none();
        let is_due = is_unhooked && Instant::now() >= self.next_snapshot && self.workspace.is_dirty();
        let are_jobs_due = engine.has_jobs() && self.jobs.is_due();
        let mut changes = Vec::new();
        if look != Look::IfNeeded || first_end.is_some() || is_due || are_jobs_due {
            changes = self.snapshot(look, state);
            if are_jobs_due || (engine.has_jobs() && !changes.is_empty()) {
                changes.insert(0, Input::Jobs(self.jobs.look(processes)));
            }
        }
        if state.launch.enforcement != Enforcement::Gate && self.pulse.has_beaten(processes) {
            changes.push(Input::SignOfLife);
        }
        let later = seen.split_off(first_end.unwrap_or(seen.len()));
        let [earlier, later] = [seen, later].map(|seen| seen.into_iter().map(|seen| self.located(seen)));
        earlier.chain(changes).chain(later).collect()
    }

    fn snapshot(&mut self, look: Look, state: &State) -> Vec<Input> {
        let started = Instant::now();
        let snapshot =
            if look == Look::Everything { self.workspace.rescan() } else { self.workspace.snapshot() };
        self.next_snapshot = Instant::now() + MIN_SNAPSHOT_REST.max(started.elapsed() * 10);
        let warning = |message| Input::Warning { kind: "snapshot", message };
        let mut inputs: Vec<Input> = self.workspace.take_notices().into_iter().map(warning).collect();
        match snapshot {
            Ok(None) => {}
            Ok(Some(mut snapshot)) => {
                for change in &mut snapshot.changes {
                    let known =
                        state.task.spent.files.get(change.renamed_from.as_ref().unwrap_or(&change.path));
                    change.net_lines = known.and_then(|file| {
                        self.workspace.lines_between(file.original.as_ref(), change.after.as_ref())
                    });
                }
                inputs.push(Input::TreeChanged(snapshot));
            }
            Err(error) => inputs.push(warning(format!("Changed files are not being counted: {error:#}"))),
        }
        inputs
    }

    fn locate(&self, call: &mut Call) {
        call.locate(
            &self.root,
            |path| self.workspace.covered_path(path),
            |folder| self.workspace.covered_within(folder),
        );
    }

    fn located(&self, mut seen: Observation) -> Input {
        if let Observation::Call(call) = &mut seen {
            self.locate(call);
        }
        Input::Observed(seen)
    }
}
