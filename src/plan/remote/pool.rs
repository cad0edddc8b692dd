//! Chooses a worker for each run. Over SSH, that is the host with the fewest runs. Under Slurm, Slurm chooses.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use itertools::Itertools;

use super::link::{self, Greeting, Link, NoContact, POLL, WaitCheck};
use super::placement::{Placement, Route};
use super::protocol::{self, Order, Reply, Setup};
use super::slurm::Submitted;
use super::transfer;
use crate::config::plan::{Machines, Plan, RunnerKind, is_in_worktree};
use crate::journal::RunDir;
use crate::plan::Repository;
use crate::text::{MESSAGE_BYTES, OUTPUT_BYTES, redact_and_clip};

/// How long a worker that has failed is left alone.
const RETRY_DELAY: Duration = Duration::from_secs(5);

pub struct Pool {
    machines: Machines,
    greeting: Greeting,
    /// How many runs one host may have at once.
    share: usize,
    /// Slurm is one host here, with no name.
    hosts: Mutex<Vec<Host>>,
    freed: Condvar,
    /// The nodes on which a job could not be used.
    excluded: Mutex<BTreeSet<String>>,
}

#[derive(Default)]
struct Host {
    name: String,
    runs: usize,
    /// Links stay open between runs, because a login takes longer than a short task.
    idle: Vec<Link>,
    /// Set until the host answers again.
    failure: Option<Failure>,
}

struct Failure {
    first_at: Instant,
    latest_at: Instant,
    description: String,
}

/// Room for one run on one host. Dropping this frees the room.
pub struct Lease<'a> {
    pool: &'a Pool,
    host: usize,
}

/// A worker with a checkout for a run, which has not started.
pub struct Prepared<'a> {
    pub dir: RunDir,
    pub lease: Lease<'a>,
    pub link: Link,
    pub placement: Placement,
    /// Cancelled if it is dropped before the run starts.
    pub job: Option<Submitted>,
}

pub struct Request<'a> {
    /// The state folder, in which the run's folder is made.
    pub state: &'a Path,
    /// What Slurm lists the job as.
    pub name: &'a str,
    pub repository: &'a Repository,
    pub commit: &'a str,
    pub setup: Option<Setup>,
    /// Tells the person what the task waits for.
    pub report: &'a dyn Fn(String),
}

/// Every worker has been unusable for the runner's timeout.
#[derive(Debug, thiserror::Error)]
#[error("{}", tr!("No worker can be used. %{problems}", problems = _0))]
pub struct NoWorker(String);

impl Pool {
    /// `None` if the plan's agents work on this machine. `id` and `started_at` name the plan's folder on a worker.
    pub fn of(plan: &Plan, id: &str, started_at: u64) -> Option<Self> {
        let machines = plan.machines.clone()?;
        let names = match &machines.kind {
            RunnerKind::Ssh { hosts } => hosts.clone(),
            RunnerKind::Slurm { .. } => vec![String::new()],
        };
        let commands = plan.tasks.iter().flat_map(|task| [&task.agent, &task.reviewer]);
        let programs = commands.filter_map(|command| command.first()).filter(|it| !is_in_worktree(it));
        Some(Self {
            greeting: Greeting::new(id, started_at, programs.unique().cloned().collect()),
            share: plan.parallel.div_ceil(names.len()),
            hosts: Mutex::new(names.into_iter().map(|name| Host { name, ..Host::default() }).collect()),
            freed: Condvar::new(),
            excluded: Mutex::default(),
            machines,
        })
    }

    pub fn has_queue(&self) -> bool {
        self.machines.has_queue()
    }

    /// Tries every host at once, or one job of Slurm's. Returns each problem, and whether any worker can be used.
    pub fn check(
        &self,
        report: &(dyn Fn(String) + Sync),
        may_wait: &(dyn Fn() -> Result<()> + Sync),
    ) -> (Vec<String>, bool) {
        let count = self.lock().len();
        let problems: Vec<String> = thread::scope(|scope| {
            let check = |host| {
                let (mut link, _, job) = self.connect(host, "supervise-check", report, &mut || may_wait())?;
                if let Some(job) = job {
                    link.send(&Order::EndJob).map(|()| job.keep())?;
                }
                anyhow::Ok(())
            };
            let checks: Vec<_> = (0..count).map(|host| scope.spawn(move || check(host))).collect();
            checks.into_iter().filter_map(|check| Some(format!("{:#}", check.join().ok()?.err()?))).collect()
        });
        let has_worker = problems.len() < count;
        (problems, has_worker)
    }

    /// Waits for room on a worker, and has that worker check out the commit and run the set-up.
    ///
    /// The inner error describes a set-up that has failed.
    pub fn prepare(&self, request: &Request, may_wait: WaitCheck) -> Result<Result<Prepared<'_>, String>> {
        loop {
            let lease = self.wait_for_room(may_wait)?;
            let host = lease.host;
            match self.prepare_on(lease, request, may_wait) {
                Err(problem) if problem.is::<NoContact>() => {
                    let description = format!("{problem:#}");
                    let mut hosts = self.lock();
                    let (now, earlier) = (Instant::now(), hosts[host].failure.take());
                    let is_news = earlier.as_ref().is_none_or(|earlier| earlier.description != description);
                    let first_at = earlier.map_or(now, |earlier| earlier.first_at);
                    hosts[host].failure =
                        Some(Failure { first_at, latest_at: now, description: description.clone() });
                    drop(hosts);
                    if is_news {
                        (request.report)(description);
                    }
                }
                prepared => {
                    self.lock()[host].failure = None;
                    return prepared;
                }
            }
        }
    }

    /// Counts a run that an earlier scheduler has started, or that is resumed. Such a run cannot move, so it never waits.
    pub fn lease_for(&self, route: &Route) -> Option<Lease<'_>> {
        let name = if let Route::Ssh { host } = route { host.as_str() } else { "" };
        let mut hosts = self.lock();
        let host = hosts.iter().position(|host| host.name == name)?;
        hosts[host].runs += 1;
        Some(Lease { pool: self, host })
    }

    fn wait_for_room(&self, may_wait: WaitCheck) -> Result<Lease<'_>> {
        loop {
            may_wait()?;
            let mut hosts = self.lock();
            let overdue = hosts.iter().map(|host| {
                host.failure.as_ref().filter(|it| it.latest_at - it.first_at >= self.machines.timeout)
            });
            if let Some(failures) = overdue.collect::<Option<Vec<_>>>() {
                return Err(NoWorker(failures.iter().map(|failure| &failure.description).join("; ")).into());
            }
            let has_room = |host: &Host| {
                host.runs < self.share
                    && host.failure.as_ref().is_none_or(|it| it.latest_at.elapsed() >= RETRY_DELAY)
            };
            let with_room = hosts.iter_mut().enumerate().filter(|(_, host)| has_room(host));
            if let Some((index, host)) = with_room.min_by_key(|(_, host)| (host.failure.is_some(), host.runs))
            {
                host.runs += 1;
                return Ok(Lease { pool: self, host: index });
            }
            drop(self.freed.wait_timeout(hosts, POLL));
        }
    }

    fn prepare_on<'a>(
        &'a self,
        lease: Lease<'a>,
        request: &Request,
        may_wait: WaitCheck,
    ) -> Result<Result<Prepared<'a>, String>> {
        let (mut link, route, job) = self.connect(lease.host, request.name, request.report, may_wait)?;
        let worker = route.worker();
        // Each try has an id of its own, so that a worker can refuse for ever a run that we have taken elsewhere.
        let dir = RunDir::create(request.state)?;
        let failure = send_commit(&mut link, &dir.id, request, may_wait);
        if !matches!(failure, Ok(None)) {
            let _ = std::fs::remove_dir(&dir.path);
        }
        if let Some(failure) = failure.map_err(|error| named(error, worker))? {
            return Ok(Err(tr!(
                "On %{worker}, %{failure}",
                worker,
                failure = redact_and_clip(&failure, 2 * OUTPUT_BYTES)
            )));
        }
        link.commit = Some(request.commit.to_owned());
        let placement = Placement {
            route,
            program: self.machines.program.clone(),
            greeting: self.greeting.clone(),
            commit: request.commit.to_owned(),
            is_collected: false,
        };
        Ok(Ok(Prepared { dir, lease, link, placement, job }))
    }

    fn connect(
        &self,
        host: usize,
        name: &str,
        report: &dyn Fn(String),
        may_wait: WaitCheck,
    ) -> Result<(Link, Route, Option<Submitted>)> {
        let program = &self.machines.program;
        let RunnerKind::Slurm { options } = &self.machines.kind else {
            let (host, idle) = {
                let host = &mut self.lock()[host];
                host.idle.retain(|link| !link.is_lost());
                (host.name.clone(), host.idle.pop())
            };
            let link =
                idle.map_or_else(|| Link::open(link::ssh(&host, program)?, &self.greeting, may_wait), Ok);
            return Ok((link.map_err(|error| named(error, &host))?, Route::Ssh { host }, None));
        };
        let submitted = Submitted::new(name, program, &self.with_exclusions(options)).map_err(|error| {
            // No node is left, so the excluded nodes get another try.
            self.excluded().clear();
            named(error, "Slurm")
        })?;
        report(tr!("waiting for Slurm to start job %{id}", id = submitted.id()));
        let job = submitted.wait(None, may_wait).map_err(|error| named(error, "Slurm"))?;
        let link = Link::open(job.link(program)?, &self.greeting, may_wait).map_err(|error| {
            self.excluded().insert(job.node.clone());
            named(error, &job.node)
        })?;
        Ok((link, Route::Slurm { job, name: name.to_owned(), options: options.clone() }, Some(submitted)))
    }

    /// sbatch takes only its last `--exclude`, so ours repeats the person's.
    fn with_exclusions(&self, options: &[String]) -> Vec<String> {
        let excluded = self.excluded();
        let own = options
            .iter()
            .rev()
            .find_map(|option| option.strip_prefix("--exclude=").or(option.strip_prefix("-x")));
        let nodes = own.into_iter().chain(excluded.iter().map(String::as_str)).join(",");
        options.iter().cloned().chain((!excluded.is_empty()).then(|| format!("--exclude={nodes}"))).collect()
    }

    fn excluded(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.excluded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Host>> {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease<'_> {
    /// Frees the room, and keeps the link for the host's next run.
    pub fn end(self, link: Option<Link>) {
        self.pool.lock()[self.host].idle.extend(link);
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.pool.lock()[self.host].runs -= 1;
        self.pool.freed.notify_all();
    }
}

/// Returns a description of the failure, if the set-up fails.
fn send_commit(link: &mut Link, run: &str, request: &Request, may_wait: WaitCheck) -> Result<Option<String>> {
    let pack = transfer::pack_commit(request.repository, request.commit, link.commit.as_deref())?;
    protocol::in_chunks(pack, |chunk| may_wait().and_then(|()| link.send(&Order::Data(chunk))))?;
    link.send(&Order::Prepare {
        run: run.to_owned(),
        commit: request.commit.to_owned(),
        setup: request.setup.clone(),
    })?;
    match link.wait_for_reply(may_wait)? {
        Reply::Prepared { failure } => Ok(failure),
        // Such as a full disk. Another worker may do better.
        Reply::Failed(problem) => Err(NoContact(redact_and_clip(&problem, MESSAGE_BYTES)).into()),
        _ => Err(link.loss()),
    }
}

/// Puts the worker's name before the reason why it cannot be used. Any other error is not the worker's.
fn named(error: anyhow::Error, worker: &str) -> anyhow::Error {
    match error.downcast::<NoContact>() {
        Ok(NoContact(reason)) => {
            anyhow!(NoContact(tr!("%{worker} cannot be used: %{reason}", worker, reason)))
        }
        Err(other) => other,
    }
}
