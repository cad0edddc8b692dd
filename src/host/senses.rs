//! Gathers what the agent has done, from its hooks, its logs and the working tree, in the order it happened.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{iter, mem};

use anyhow::Result;

use super::files::{Files, workspace_settings};
use super::jobs::{JobWatch, Pulse};
use super::{Spec, Target};
use crate::agents::{Adapter, Context, Hook, Payload, Remote};
use crate::engine::{Engine, HookId, Input};
use crate::facts::{Enforcement, HookPoint, Observation, Reply};
use crate::journal::RunDir;
use crate::os::Tree;
use crate::report;
use crate::state::State;
use crate::workspace::{self, Reach, Settings, Workspace};

/// Even a long command leaves a point to go back to this often.
const LONGEST_SNAPSHOT_GAP: Duration = Duration::from_mins(5);
/// Of a flooded log, at the agent's exit. A process that it left running may write for ever.
const MAX_LAST_BATCHES: usize = 4;

/// How hard to look at the working tree.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    /// Only if the log says that a call has ended, or there are no hooks to say so.
    IfNeeded,
    Changes,
    /// As `Changes`, and catches up with the log, since the run is ending.
    Last,
    Everything,
}

pub struct Senses {
    /// `None` until the agent is started.
    adapter: Option<Box<dyn Adapter>>,
    pub files: Files,
    /// A permission prompt was open at the last look, and files had changed.
    has_changes_at_prompt: bool,
    jobs: JobWatch,
    pulse: Pulse,
}

impl Senses {
    /// Takes the baseline of the working tree at `root`, through `open`.
    pub fn open(
        spec: &Spec,
        root: &Path,
        dir: &RunDir,
        open: impl FnOnce(Settings) -> Result<Workspace>,
    ) -> Result<Self> {
        let mut off_limits: Vec<PathBuf> = spec.summary.iter().cloned().collect();
        off_limits.extend(spec.given.kind()?.own_files().iter().map(|file| root.join(file)));
        off_limits.extend(spec.target().into_iter().flat_map(Target::own_files));
        let open = || open(workspace_settings(root, &spec.state, off_limits));
        // A detached host's launcher speaks for it.
        let workspace = if spec.terminal.is_none() { report::explaining_delay(root, open) } else { open() }?;
        Ok(Self {
            adapter: None,
            files: Files::new(workspace, dir),
            has_changes_at_prompt: false,
            jobs: JobWatch::default(),
            pulse: Pulse::default(),
        })
    }

    pub fn listen_through(&mut self, adapter: Box<dyn Adapter>) {
        self.adapter = Some(adapter);
    }

    /// The working tree that a hook came from, if that is another checkout than the root.
    pub fn other_checkout(&self, payload: &Payload, state: &State) -> Option<PathBuf> {
        let root = self.files.workspace.root();
        let top = payload.cwd.ancestors().find(|folder| folder.join(".git").exists())?.canonicalize().ok()?;
        // A root with no `.git` is a project of its own inside the repository that holds it.
        let is_around_root = root.starts_with(&top) && !root.join(".git").exists();
        let is_checkout =
            top == state.launch.root || state.session.is_none() || workspace::is_linked_worktree(&top);
        (payload.cwd.is_absolute() && top != root && is_checkout && !is_around_root).then_some(top)
    }

    pub fn accepts_text(&self) -> bool {
        self.adapter.as_ref().is_some_and(|adapter| adapter.accepts_text())
    }

    pub fn answer(&mut self, payload: &Payload, reply: &Reply) -> String {
        self.adapter.as_mut().map(|adapter| adapter.answer(payload, reply)).unwrap_or_default()
    }

    pub fn remote(&mut self) -> Option<&mut dyn Remote> {
        self.adapter.as_mut()?.remote()
    }

    pub fn take_unsent_note(&mut self) -> Option<String> {
        self.adapter.as_mut()?.take_unsent_note()
    }

    /// What an attached agent's logs hold at the first look.
    pub fn history(&mut self, engine: &Engine, processes: &Tree) -> Vec<Observation> {
        let mut seen = self.read_log(engine, processes);
        for seen in &mut seen {
            if let Observation::Call(call) = seen {
                self.files.locate(call);
            }
        }
        seen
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
        let Hook { observations, mut waits } =
            self.adapter.as_mut().map(|adapter| adapter.read_hook(payload, &context)).unwrap_or_default();
        // The files are kept first, so that the snapshot before the call has them.
        let mut inputs = match &mut waits {
            Some((_, HookPoint::BeforeCall(call))) => self.files.prepare(call),
            _ => Vec::new(),
        };
        // A call that has a result has had its permission, whether or not the agent has said so yet.
        let has_run = |seen: &Observation| matches!(seen, Observation::Result(result) if result.succeeded != Some(false));
        let is_answered = engine.is_asking_permission()
            && observations.iter().any(|seen| has_run(seen) || *seen == Observation::PermissionAnswered);
        inputs.extend(is_answered.then_some(Input::Observed(Observation::PermissionAnswered)));
        inputs.extend(self.look(Look::Changes, engine, processes));
        if matches!(waits, Some((_, HookPoint::TurnEnd { .. } | HookPoint::BeforeModelRequest)))
            && engine.open_calls().next().is_none()
        {
            self.files.workspace.end_calls();
        }
        inputs.extend(observations.into_iter().map(|seen| self.located(seen)));
        let is_waiting = waits.is_some();
        inputs.extend(waits.map(|(thread, point)| Input::Hook { id, thread, point }));
        (inputs, is_waiting)
    }

    pub fn look(&mut self, look: Look, engine: &Engine, processes: &Tree) -> Vec<Input> {
        let state = engine.state();
        let mut seen: Vec<Observation> = iter::repeat_with(|| self.read_log(engine, processes))
            .take(if look == Look::Last { MAX_LAST_BATCHES } else { 1 })
            .flatten()
            .collect();
        // A change belongs to the calls that were running, so it is told before the first of them ends.
        let first_end =
            seen.iter().position(|seen| matches!(seen, Observation::Result(_) | Observation::TurnEnded(_)));
        let is_unhooked = state.enforcement != Enforcement::Gate || state.session.is_none();
        let rest = if is_unhooked { Duration::ZERO } else { LONGEST_SNAPSHOT_GAP };
        let is_due = Instant::now() >= self.files.next_snapshot + rest && self.files.workspace.is_dirty();
        let are_jobs_due = engine.has_jobs() && self.jobs.is_due();
        // What is saved at a permission prompt must be seen before the answer. An agent reports the answer a little
        // late, so a change is taken for the person's only if the prompt is still open at the next look.
        let is_at_prompt = engine.is_asking_permission() && !seen.contains(&Observation::PermissionAnswered);
        let has_changes_at_prompt = is_at_prompt && self.files.workspace.is_dirty();
        let is_saved_at_prompt =
            mem::replace(&mut self.has_changes_at_prompt, has_changes_at_prompt) && is_at_prompt;
        let is_routine = if is_at_prompt { is_saved_at_prompt } else { is_due || are_jobs_due };
        self.files.sample_open_files(engine, processes);
        let mut changes = Vec::new();
        if look != Look::IfNeeded || first_end.is_some() || is_routine {
            self.has_changes_at_prompt = false;
            let reach = if look == Look::Everything { Reach::Everything } else { Reach::Hinted };
            changes = self.files.snapshot(reach, engine, processes);
            if are_jobs_due || (engine.has_jobs() && !changes.is_empty()) {
                changes.insert(0, Input::Jobs(self.jobs.look(processes)));
            }
        }
        // What changed before a prompt appeared is not excused by that prompt.
        let first_end = first_end
            .into_iter()
            .chain(seen.iter().position(|seen| *seen == Observation::PermissionAsked))
            .min();
        if state.launch.enforcement != Enforcement::Gate || state.tasks_started == 0 {
            changes.splice(..0, self.pulse.take(processes).filter(|pulse| matters(pulse, state)));
        }
        let later = seen.split_off(first_end.unwrap_or(seen.len()));
        let [earlier, later] = [seen, later].map(|seen| seen.into_iter().map(|seen| self.located(seen)));
        earlier.chain(changes).chain(later).collect()
    }

    fn read_log(&mut self, engine: &Engine, processes: &Tree) -> Vec<Observation> {
        let context = Context { test_runners: engine.state().budget.commands.test.regexes(), processes };
        self.adapter.as_mut().map(|adapter| adapter.poll(&context)).unwrap_or_default()
    }

    fn located(&self, mut seen: Observation) -> Input {
        if let Observation::Call(call) = &mut seen {
            self.files.locate(call);
        }
        Input::Observed(seen)
    }
}

/// A gated agent's signs of life are its hooks, so a faint pulse must not hide a stall.
fn matters(pulse: &Input, state: &State) -> bool {
    state.launch.enforcement != Enforcement::Gate || matches!(pulse, Input::SignOfLife { is_strong: true })
}
