//! `supervise plan`: drafting, checking and running a graph of tasks.

mod file;
mod new;
mod progress;
mod run;

use std::env;
use std::path::PathBuf;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::console::print_text;
use super::error::{Hinted, ok_or_warn};
use super::options::BudgetChoice;
use super::{print, print_json};
use crate::config::Dirs;
use crate::facts::ExitCode;
use crate::journal::RunDir;
use crate::os::{self, keeper};
use crate::plan::remote::{Placement, recall};
use crate::plan::{self, PlanDir, PlanRequest, Repository, StoredPlan};
use crate::report::print_message;
use crate::state::StoredRun;
use crate::text::list_first;
use crate::workspace::find_root;

pub use self::run::{resume_by_id, show_dashboard};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have an agent draft a plan for a goal
    New(new::Arguments),
    /// Validate a plan, and draw its graph and critical path
    Check {
        /// The plan, in TOML or JSON
        file: PathBuf,
        #[command(flatten)]
        budget: BudgetChoice,
    },
    /// Run a plan's tasks in parallel, verify each, and merge them onto a branch
    Run(run::RunArguments),
    /// Resume a plan with its current file. Finished tasks do not run again
    Resume(run::ResumeArguments),
    /// Show each task's state
    Show {
        #[command(flatten)]
        choice: PlanChoice,
        /// Print the JSON summary
        #[arg(long)]
        json: bool,
    },
    /// Stop a plan and its runs, so that it can be resumed
    Stop(PlanChoice),
    /// Verify and merge the current worktree of a task that has failed or waits for you
    Accept(TaskChoice),
    /// Send a task that has failed or waits for you back to its agent, with fresh attempts
    Retry {
        #[command(flatten)]
        task: TaskChoice,
        /// What the agent should do differently
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Remove the worktrees and branches of tasks that are merged, and no others
    Clean(PlanChoice),
}

#[derive(Default, clap::Args)]
pub struct PlanChoice {
    /// A plan's id, the start of it, or its file [default: the latest plan in this repository]
    pub plan: Option<String>,
}

#[derive(clap::Args)]
pub struct TaskChoice {
    /// The task's id
    task: String,
    /// A plan's id or file [default: the latest plan in this repository]
    #[arg(long, value_name = "ID|FILE")]
    plan: Option<String>,
}

pub fn plan(dirs: &Dirs, command: Command) -> Result<ExitCode> {
    match command {
        Command::New(arguments) => new::new(dirs, &arguments),
        Command::Check { file, budget } => {
            print(plan::report::drawing(&file::Checker::offline(dirs, &budget)?.file(&file)?))
        }
        Command::Run(arguments) => run::run(dirs, arguments),
        Command::Resume(arguments) => run::resume(dirs, arguments),
        Command::Show { choice, json } => show(&choice.open(dirs)?, json),
        Command::Stop(choice) => stop(&choice.open(dirs)?),
        Command::Accept(TaskChoice { task, plan }) => {
            answer(&PlanChoice { plan }.open(dirs)?, &PlanRequest::Accept { task })
        }
        Command::Retry { task: TaskChoice { task, plan }, note } => {
            let note = note.unwrap_or_default();
            answer(&PlanChoice { plan }.open(dirs)?, &PlanRequest::Retry { task, note })
        }
        Command::Clean(choice) => clean(&choice.open(dirs)?),
    }
}

pub fn show(plan: &StoredPlan, json: bool) -> Result<ExitCode> {
    if json { print_json(&plan::report::summary(plan)) } else { print_text(&plan::report::details(plan)) }
}

pub fn stop(plan: &StoredPlan) -> Result<ExitCode> {
    refuse_agents()?;
    if !plan.is_live {
        return stop_survivors(plan);
    }
    PlanRequest::Stop.send(&plan.dir)?;
    plan.dir.wait_for_host();
    print_message(&tr!("%{plan} is stopped.", plan = plan.dir.id));
    Ok(ExitCode::SUCCESS)
}

/// Stops the runs that have outlived their scheduler.
fn stop_survivors(plan: &StoredPlan) -> Result<ExitCode> {
    let id = &plan.dir.id;
    let survivors: Vec<_> = plan.open_runs.values().filter(|run| run.status.is_live()).collect();
    let mut on_workers = plan::uncollected_runs(&plan.dir, &plan.state);
    on_workers
        .retain(|(_, run, _)| StoredRun::open(run.clone()).ok().is_none_or(|run| run.state.ending.is_none()));
    if survivors.is_empty() && on_workers.is_empty() {
        let hint = tr!("`supervise plan resume %{id}` goes on with it", id);
        bail!(Hinted::new(tr!("%{id} is not running", id), hint));
    }
    for run in &survivors {
        plan::interrupt(run);
    }
    for run in &survivors {
        run.dir.wait_for_host();
    }
    let repository = Repository::at(&plan.state.start.root);
    // The work stays on each worker, for the resume to collect.
    let stop = |(_, run, placement): (String, RunDir, Placement)| {
        let (id, worker) = (run.id.clone(), placement.route.worker());
        let error = recall(run, &repository, &|| false, |_| Ok(false)).err()?;
        Some(tr!("run %{id} on %{worker} could not be stopped: %{error}", id, worker, error))
    };
    let failures = on_workers.into_iter().filter_map(stop).join("\n");
    if !failures.is_empty() {
        bail!(Hinted::new(
            failures,
            tr!("try again once the worker answers; until then, a run spends no more than its budget")
        ));
    }
    print_message(&tr!("%{id} is stopped.", id));
    Ok(ExitCode::SUCCESS)
}

fn answer(plan: &StoredPlan, request: &PlanRequest) -> Result<ExitCode> {
    refuse_agents()?;
    request
        .check(&plan.state)
        .map_err(|error| Hinted::new(error.to_string(), tr!("`supervise plan show` lists its tasks")))?;
    request.send(&plan.dir)?;
    let id = &plan.dir.id;
    print_message(&if plan.is_live {
        tr!("%{id} goes on.", id)
    } else {
        tr!("Noted. `supervise plan resume %{id}` goes on from there.", id)
    });
    Ok(ExitCode::SUCCESS)
}

fn refuse_agents() -> Result<()> {
    if os::ancestors(rustix::process::getpid()).any(keeper::is_keeper) {
        bail!(Hinted::new(
            tr!("an agent cannot decide for a plan"),
            tr!("run this in a terminal of your own")
        ));
    }
    Ok(())
}

fn clean(plan: &StoredPlan) -> Result<ExitCode> {
    let mut text = tr!("No merged task has a worktree or a branch left.").to_owned();
    for task in plan::clean_up(&plan.dir)? {
        let branch = plan.dir.branch(&task);
        let worktree = plan.dir.worktree(&task);
        text += &tr!(
            "\nKept %{branch}, which has work that is not merged: %{worktree}",
            branch,
            worktree = worktree.display()
        );
    }
    print(text)
}

impl PlanChoice {
    pub fn open(&self, dirs: &Dirs) -> Result<StoredPlan> {
        let message =
            self.plan.as_ref().map_or(tr!("no plan has been run in this repository").to_owned(), |plan| {
                tr!("no plan is `%{plan}`, or was run from that file", plan)
            });
        let hint = tr!("`supervise list` shows every plan, and `supervise plan run FILE` starts one");
        Ok(self.find(dirs)?.ok_or_else(|| Hinted::new(message, hint))?)
    }

    /// The latest plan that matches.
    pub fn find(&self, dirs: &Dirs) -> Result<Option<StoredPlan>> {
        let mut all = PlanDir::all(&dirs.state)?;
        let file = self.file();
        if file.is_none()
            && let Some(start) = &self.plan
        {
            let start = start.trim_start_matches(PlanDir::PREFIX);
            all.retain(|dir| dir.id.trim_start_matches(PlanDir::PREFIX).starts_with(start));
            if all.len() > 1 {
                let ids = list_first(all.iter().map(|dir| &dir.id), 9);
                bail!(Hinted::new(
                    tr!("that could be any of these: %{ids}", ids),
                    tr!("type more of the id")
                ));
            }
            return all.pop().map(StoredPlan::open).transpose();
        }
        let root = if all.is_empty() { PathBuf::new() } else { find_root(&env::current_dir()?) };
        let opened = all.into_iter().filter_map(|dir| ok_or_warn(StoredPlan::open(dir)));
        let is_meant = |plan: &StoredPlan| {
            plan.state.start.root == root && file.as_ref().is_none_or(|file| *file == plan.state.file)
        };
        Ok(opened.filter(is_meant).max_by_key(|plan| plan.state.started_at))
    }

    fn file(&self) -> Option<PathBuf> {
        std::fs::canonicalize(self.plan.as_ref()?).ok().filter(|path| path.is_file())
    }
}
