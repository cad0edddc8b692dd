//! Runs a stage's agent on a worker, and brings its work back into the task's worktree.
//!
//! A worker that does not answer may still be at work, or may have finished. So its run is never started again
//! elsewhere, unless that worker says that it does not have the run, or a person says so.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::runs::may_be_resumed;
use super::{ActiveTask, Halted, failed_setup};
use crate::config::Override;
use crate::config::plan::DEFAULT_TIMEOUT;
use crate::engine::Stop;
use crate::facts::{Budget, Counter};
use crate::host::{Lender, Terms};
use crate::journal::{Contact, OpenLoan, RunDir, SideFile};
use crate::plan::prompt::Prompt;
use crate::plan::remote::protocol::{Beginning, Launch, Setup};
use crate::plan::remote::{
    Follower, Lease, Link, NoWorker, Placement, Pool, Prepared, Request, Returned, RunOwner, recall,
};
use crate::plan::shared::Shared;
use crate::plan::worktree::Worktree;
use crate::plan::{PlanDir, PlanRecord, PlanState, TaskEvent, commit_message};
use crate::state::StoredRun;

/// How long a plan that is stopping tries to reach a worker, to stop the run there.
const GRACE: Duration = Duration::from_secs(10);

impl ActiveTask<'_> {
    pub(super) fn start_on_worker(
        &self,
        pool: &Pool,
        command: &[String],
        budget: &Budget,
        prompt: &Prompt,
    ) -> Result<Option<StoredRun>> {
        let (shared, task) = (self.shared, &self.task.id);
        self.commit_work()?;
        let setup = shared.plan.setup.clone().map(|command| Setup {
            command,
            timeout: shared.plan.timeout,
            plan: shared.dir.id.clone(),
            task: task.clone(),
        });
        let request = Request {
            state: &shared.dir.state,
            name: &shared.dir.branch(task),
            repository: &shared.repository,
            commit: &self.worktree.head()?,
            setup,
            // If the journal cannot be written, the next record fails too.
            report: &|news| drop(shared.record_of(task, TaskEvent::Reported { news })),
        };
        let Prepared { dir, lease, link, placement, job } =
            match pool.prepare(&request, &mut || self.check_for_halt()) {
                Err(error) if error.is::<NoWorker>() => {
                    shared.halt(Stop::because(error.to_string()));
                    return Err(Halted.into());
                }
                prepared => prepared?.map_err(|failure| failed_setup(&failure))?,
            };
        let worker = placement.route.worker();
        placement.write(&dir)?;
        shared.record_of(task, TaskEvent::RunStarted { run: dir.id.clone() })?;
        shared.record_of(task, TaskEvent::Placed { worker: worker.to_owned() })?;
        if let Some(job) = job {
            job.keep();
        }
        let own = Box::new(self.budget_for(budget, prompt));
        let beginning = Beginning::New { command: command.to_vec(), prompt: prompt.clone(), budget: own };
        let launch = self.launch(&dir, worker, beginning, budget)?;
        self.follow_on_worker(dir, Some(lease), Some(link), Some(launch), budget)
    }

    /// Finds out what has become of an earlier scheduler's run.
    pub(super) fn take_up_on_worker(&self, dir: RunDir, budget: &Budget) -> Result<Option<StoredRun>> {
        let placement = Placement::read(&dir)?;
        if placement.is_collected {
            return Ok(StoredRun::open(dir).ok());
        }
        self.follow_on_worker(dir, self.lease_for(&placement), None, None, budget)
    }

    pub(super) fn resume_on_worker(
        &self,
        dir: RunDir,
        mut overrides: Vec<Override>,
        budget: &Budget,
    ) -> Result<Option<StoredRun>> {
        let placement = Placement::read(&dir)?;
        overrides.extend(Override::of_daily_caps(&budget.daily));
        let launch = self.launch(&dir, placement.route.worker(), Beginning::Resume { overrides }, budget)?;
        self.follow_on_worker(dir, self.lease_for(&placement), None, Some(launch), budget)
    }

    fn lease_for(&self, placement: &Placement) -> Option<Lease<'_>> {
        self.shared.pool.as_ref()?.lease_for(&placement.route)
    }

    fn launch(&self, dir: &RunDir, worker: &str, beginning: Beginning, budget: &Budget) -> Result<Launch> {
        let shares_cap = !self.shared.plan.ceiling.is_empty() || !budget.daily.is_empty();
        Ok(Launch {
            beginning,
            part_of: self.part_of(Some(worker)),
            prices: self.shared.runner.prices.clone(),
            is_attended: self.shared.runner.is_attended,
            terms: shares_cap.then(|| Lender::first_terms(dir)).transpose()?,
        })
    }

    /// `None` if the worker does not have the run.
    fn follow_on_worker(
        &self,
        dir: RunDir,
        lease: Option<Lease>,
        link: Option<Link>,
        launch: Option<Launch>,
        budget: &Budget,
    ) -> Result<Option<StoredRun>> {
        let shared = self.shared;
        let mut follower =
            Follower::open(dir.clone(), &shared.repository, shared.runner.notifications.clone())?;
        let mut watch = Watch {
            task: self,
            budget,
            dir: &dir,
            lost_at: None,
            contact: Contact::Connected,
            halted_at: None,
        };
        let returned = follower.follow(link, launch, &mut watch);
        // What the run has spent so far counts, whatever has become of the run.
        if let Some(run) = follower.run().filter(|_| !matches!(returned, Ok(Returned::Work { .. }))) {
            self.record_end_of(run)?;
        }
        let has_work = if let Returned::Work { commit, kept } = returned? {
            self.take_in(&commit)?;
            if let Some(folder) = kept {
                let checkout = format!("{}:{folder}", follower.worker());
                shared.record_of(&self.task.id, TaskEvent::LeftOnWorker { checkout })?;
            }
            let is_final =
                follower.run().is_some_and(|run| run.state.ending.is_some() && !may_be_resumed(run, budget));
            follower.confirm(is_final)?;
            true
        } else {
            false
        };
        let link = follower.close();
        if let Some(lease) = lease {
            lease.end(link);
        }
        has_work.then(|| StoredRun::open(dir)).transpose()
    }

    /// A person may have edited the worktree meanwhile. A conflict with those edits is left for the next stage.
    fn take_in(&self, commit: &str) -> Result<()> {
        if self.worktree.merge_head().as_deref() != Some(commit) {
            self.commit_work()?;
            self.worktree.merge(commit, &commit_message::in_progress(&self.task.id))?;
        }
        Ok(())
    }
}

/// Decides for a task while its run is followed.
struct Watch<'a> {
    task: &'a ActiveTask<'a>,
    budget: &'a Budget,
    dir: &'a RunDir,
    lost_at: Option<Instant>,
    contact: Contact,
    halted_at: Option<Instant>,
}

impl Watch<'_> {
    /// False once a person has accepted or retried the task without this run.
    fn is_open(&self, state: &PlanState) -> bool {
        state.of(&self.task.task.id).open_run.as_ref() == Some(&self.dir.id)
    }

    /// Fails if the task has gone on without this run.
    fn record(&self, event: TaskEvent) -> Result<()> {
        let record = PlanRecord::Task { task: self.task.task.id.clone(), event };
        if self.task.shared.record_if(|state| self.is_open(state), record)? {
            Ok(())
        } else {
            Err(Halted.into())
        }
    }
}

impl RunOwner for Watch<'_> {
    fn should_continue(&mut self, run: &StoredRun) -> bool {
        self.task.should_continue(run, self.budget)
    }

    fn terms_for(&mut self, run: &StoredRun) -> Result<Option<Terms>> {
        if OpenLoan::exists_in(self.dir) { self.task.shared.terms_for(run) } else { Ok(None) }
    }

    fn keep_waiting(&mut self) -> Result<()> {
        let shared = self.task.shared;
        let is_halted = shared.halted().is_some()
            && (self.contact != Contact::Connected
                || self.halted_at.get_or_insert_with(Instant::now).elapsed() > GRACE);
        // With a person there, we go on trying while the question waits.
        let has_given_up = self.contact == Contact::Overdue && !shared.runner.is_attended;
        if is_halted || has_given_up || !shared.with_state(|state| self.is_open(state)) {
            Err(Halted.into())
        } else {
            Ok(())
        }
    }

    fn on_contact(&mut self, worker: &str, loss: Option<anyhow::Error>) -> Result<Contact> {
        let Some(reason) = loss else {
            if self.lost_at.take().is_some() {
                self.record(TaskEvent::Entered { stage: self.task.progress.stage })?;
                self.record(TaskEvent::Reported { news: tr!("%{worker} answers again", worker) })?;
            }
            self.contact = Contact::Connected;
            return Ok(self.contact);
        };
        // The plan may have lost its `[runner]` since the run started.
        let timeout =
            self.task.shared.plan.machines.as_ref().map_or(DEFAULT_TIMEOUT, |machines| machines.timeout);
        let silence = self.lost_at.get_or_insert_with(Instant::now).elapsed();
        if self.contact == Contact::Connected {
            self.contact = Contact::CutOff;
            self.record(TaskEvent::Reported {
                news: tr!("no contact with %{worker}: %{reason}", worker, reason),
            })?;
        } else if self.contact == Contact::CutOff && silence >= timeout {
            self.contact = Contact::Overdue;
            let question = tr!(
                "There has been no contact with %{worker} for %{time}: %{reason}. Run %{run} may be at work there, or may have finished. The task goes on when %{worker} answers a running plan. A retry starts it again elsewhere.",
                worker,
                time = Counter::Time.format(silence.as_millis() as u64),
                reason = reason.to_string().trim_end_matches('.'),
                run = self.dir.id
            );
            self.record(TaskEvent::Overdue { question })?;
        }
        Ok(self.contact)
    }
}

/// Each task with a run of which we do not know that its host has ended and its work is here.
pub fn uncollected_runs(dir: &PlanDir, state: &PlanState) -> Vec<(String, RunDir, Placement)> {
    let runs = state
        .progress
        .iter()
        .flat_map(|(task, progress)| progress.workers.keys().map(move |run| (task, dir.run(run))));
    let placed = runs.filter_map(|(task, run)| Some((task.clone(), Placement::read(&run).ok()?, run)));
    placed
        .filter(|(_, placement, _)| !placement.is_collected)
        .map(|(task, placement, run)| (task, run, placement))
        .collect()
}

/// Stops a run that its task has gone on without, and keeps its work on a branch. A later scheduler tries again.
pub fn recall_abandoned(
    shared: &Shared,
    task: &str,
    run: RunDir,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<()> {
    let progress = shared.with_state(|state| state.of(task).clone());
    let worktree = Worktree::of(&shared.repository, &shared.dir, task, &progress);
    let ended = recall(run, &shared.repository, is_cancelled, |commit| {
        if !shared
            .repository
            .tip(&worktree.branch)
            .is_some_and(|tip| shared.repository.contains(&tip, commit))
        {
            shared.record_of(task, TaskEvent::SetAside { branch: worktree.keep(commit)? })?;
        }
        Ok(true)
    })?;
    ended.map_or(Ok(()), |run| shared.record_of(task, TaskEvent::end_of(&run)))
}
