//! `supervise plan`: drafting, checking and running a graph of tasks.

mod file;
mod new;
mod progress;
mod run;

use std::env;
use std::path::PathBuf;

use anyhow::Result;

pub use self::run::attend;
use super::error::Hinted;
use super::options::BudgetChoice;
use super::print;
use crate::config::Dirs;
use crate::facts::ExitCode;
use crate::os::{self, keeper};
use crate::plan::{self, PlanDir, Request, StoredPlan};
use crate::report::tell;
use crate::text::list_first;
use crate::workspace::find_root;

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
    /// Run a plan's tasks side by side, verify each, and merge them onto a branch
    Run(run::RunArguments),
    /// Go on with a plan, as its file now is. Finished tasks do not run again
    Resume(run::ResumeArguments),
    /// Show each task's state
    Show {
        #[command(flatten)]
        choice: Choice,
        /// Print the JSON summary
        #[arg(long)]
        json: bool,
    },
    /// Stop a plan and its runs, so that it can be resumed
    Stop(Choice),
    /// Verify and merge a task that has failed or asks you, as its worktree now is
    Accept(TaskChoice),
    /// Send a task that has failed or asks you back to its agent, with fresh attempts
    Retry {
        #[command(flatten)]
        task: TaskChoice,
        /// What the agent should do differently
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Remove the worktrees and branches of tasks that are merged, and no others
    Clean(Choice),
}

#[derive(Default, clap::Args)]
pub struct Choice {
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
            print(crate::plan::report::drawing(&file::Checker::offline(dirs, &budget)?.file(&file)?))
        }
        Command::Run(arguments) => run::run(dirs, arguments),
        Command::Resume(arguments) => run::resume(dirs, arguments),
        Command::Show { choice, json } => show(&choice.open(dirs)?, json),
        Command::Stop(choice) => stop(&choice.open(dirs)?),
        Command::Accept(TaskChoice { task, plan }) => {
            answer(&Choice { plan }.open(dirs)?, &Request::Accept { task })
        }
        Command::Retry { task: TaskChoice { task, plan }, note } => {
            answer(&Choice { plan }.open(dirs)?, &Request::Retry { task, note: note.unwrap_or_default() })
        }
        Command::Clean(choice) => clean(&choice.open(dirs)?),
    }
}

pub fn show(plan: &StoredPlan, json: bool) -> Result<ExitCode> {
    if json {
        print(format_args!("{:#}", crate::plan::report::summary(plan)))
    } else {
        print(crate::plan::report::account(plan))
    }
}

pub fn stop(plan: &StoredPlan) -> Result<ExitCode> {
    refuse_agents()?;
    if !plan.is_live {
        return stop_survivors(plan);
    }
    Request::Stop.send(&plan.dir)?;
    plan.dir.wait_for_host();
    tell(&format!("{} is stopped.", plan.dir.id));
    Ok(ExitCode::SUCCESS)
}

/// The runs that have outlived their scheduler.
fn stop_survivors(plan: &StoredPlan) -> Result<ExitCode> {
    let id = &plan.dir.id;
    let survivors: Vec<_> = plan.open_runs.values().filter(|run| run.status.is_live()).collect();
    if survivors.is_empty() {
        let hint = format!("`supervise plan resume {id}` goes on with it");
        return Err(Hinted::new(format!("{id} is not running"), hint).into());
    }
    survivors.iter().for_each(|run| plan::interrupt(run));
    survivors.iter().for_each(|run| run.dir.wait_for_host());
    tell(&format!("{id} is stopped."));
    Ok(ExitCode::SUCCESS)
}

fn answer(plan: &StoredPlan, request: &Request) -> Result<ExitCode> {
    refuse_agents()?;
    request
        .check(&plan.state)
        .map_err(|error| Hinted::new(error.to_string(), "`supervise plan show` lists its tasks"))?;
    request.send(&plan.dir)?;
    let id = &plan.dir.id;
    tell(&if plan.is_live {
        format!("{id} goes on.")
    } else {
        format!("Noted. `supervise plan resume {id}` goes on from there.")
    });
    Ok(ExitCode::SUCCESS)
}

fn refuse_agents() -> Result<()> {
    let is_supervised = os::ancestors(rustix::process::getpid()).any(keeper::is_keeper);
    if is_supervised {
        Err(Hinted::new("an agent cannot decide for a plan", "run this in a terminal of your own").into())
    } else {
        Ok(())
    }
}

fn clean(plan: &StoredPlan) -> Result<ExitCode> {
    let kept = plan::clean_up(&plan.dir)?;
    let lines = kept.iter().map(|task| {
        format!(
            "\nKept {}, which has work that is not merged: {}",
            plan.dir.branch(task),
            plan.dir.worktree(task).display()
        )
    });
    print(format_args!("No merged task has a worktree or a branch left.{}", lines.collect::<String>()))
}

impl Choice {
    pub fn open(&self, dirs: &Dirs) -> Result<StoredPlan> {
        let what = self.plan.as_ref().map_or("has been run in this repository".to_owned(), |plan| {
            format!("is `{plan}`, or was run from that file")
        });
        let missing = || {
            Hinted::new(
                format!("no plan {what}"),
                "`supervise list` shows every plan, and `supervise plan run FILE` starts one",
            )
        };
        Ok(self.find(dirs)?.ok_or_else(missing)?)
    }

    /// The latest that fits.
    pub fn find(&self, dirs: &Dirs) -> Result<Option<StoredPlan>> {
        let mut all = PlanDir::all(&dirs.state)?;
        let file = self.file();
        if let Some(start) = self.plan.as_ref().filter(|_| file.is_none()) {
            let start = start.trim_start_matches(PlanDir::PREFIX);
            all.retain(|dir| dir.id.trim_start_matches(PlanDir::PREFIX).starts_with(start));
            if all.len() > 1 {
                let ids = list_first(all.iter().map(|dir| &dir.id), 9);
                return Err(
                    Hinted::new(format!("that could be any of these: {ids}"), "type more of the id").into()
                );
            }
            return all.pop().map(StoredPlan::open).transpose();
        }
        let root = if all.is_empty() { PathBuf::new() } else { find_root(&env::current_dir()?) };
        let opened = all.into_iter().filter_map(|dir| {
            StoredPlan::open(dir).inspect_err(|error| tell(&format!("warning: {error:#}"))).ok()
        });
        let is_meant = |plan: &StoredPlan| {
            plan.state.start.root == root && file.as_ref().is_none_or(|file| *file == plan.state.file)
        };
        Ok(opened.filter(is_meant).max_by_key(|plan| plan.state.started_at))
    }

    fn file(&self) -> Option<PathBuf> {
        std::fs::canonicalize(self.plan.as_ref()?).ok().filter(|path| path.is_file())
    }
}
