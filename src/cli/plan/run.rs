//! `supervise plan run` and `resume`. All input is checked before any folder or branch is created.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{env, fs, thread};

use anyhow::{Result, anyhow, bail};

use super::file::{Checker, Purpose};
use super::{PlanChoice, progress};
use crate::cli::console::ask_to_go_on;
use crate::cli::error::Hinted;
use crate::cli::open::preferences;
use crate::cli::options::{BudgetChoice, Output};
use crate::config::plan::{Machines, Plan};
use crate::config::{Dirs, Prices, Settings, is_path};
use crate::facts::{ExitCode, FORMAT};
use crate::host::client;
use crate::os::Interruption;
use crate::plan::remote::Pool;
use crate::plan::scheduler::{self, Runner, SchedulerSpec};
use crate::plan::{self, PlanDir, PlanRequest, PlanStart, Repository, StoredPlan};
use crate::report::print_message;
use crate::text::list_first;
use crate::ui::{self, Preferences};
use crate::workspace::find_root;

#[derive(clap::Args)]
pub struct RunArguments {
    /// The plan, in TOML or JSON
    file: PathBuf,
    #[command(flatten)]
    options: Options,
}

#[derive(Default, clap::Args)]
pub struct ResumeArguments {
    #[command(flatten)]
    choice: PlanChoice,
    /// Where the plan's file is now, if it has moved
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Has no effect, since a plan asks nothing before it resumes
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Default, clap::Args)]
struct Options {
    #[command(flatten)]
    budget: BudgetChoice,
    #[command(flatten)]
    output: Output,
}

impl Options {
    /// Adds the `--budget` and `--set` of the plan's last start, unless these options replace them.
    fn after(mut self, earlier: plan::BudgetOptions) -> Self {
        let BudgetChoice { budget, set } = &mut self.budget;
        let mut kept = earlier.overrides;
        kept.retain(|old| set.iter().all(|new| new.key() != old.key()));
        for old in &kept {
            print_message(&tr!(
                "supervise: --set %{old} still applies; give the key again to change it",
                old
            ));
        }
        set.splice(..0, kept);
        *budget = budget.take().or(earlier.budget);
        self
    }
}

pub fn run(dirs: &Dirs, RunArguments { file, options }: RunArguments) -> Result<ExitCode> {
    let root = find_root(&env::current_dir()?);
    let repository = Repository::at(&root);
    let base = repository.head().map_err(|error| {
        let message =
            tr!("a plan starts from a commit, and %{root} has none (%{error})", root = root.display(), error);
        Hinted::new(message, tr!("run it in a git repository with a first commit"))
    })?;
    let purpose = Purpose::Run(base.clone());
    let plan = Checker { dirs, budget: &options.budget, root: root.clone(), purpose }.file(&file)?;
    let launch = PlanLaunch::prepare(dirs, &file, plan, &options)?;
    launch.warn(uncommitted_work(&repository, &launch))?;
    launch.check_workers(true)?;
    let dir = PlanDir::create(&dirs.state)?;
    let branch = launch.plan.branch.clone().unwrap_or_else(|| format!("{}-merged", dir.id));
    let existing = repository.tip(&branch).filter(|tip| *tip == base);
    if let Err(error) = repository.move_branch(&branch, existing.as_deref(), &base) {
        let _ = fs::remove_dir(&dir.path);
        return Err(error.context(tr!("cannot create the branch %{branch}", branch)));
    }
    let start = PlanStart { format: FORMAT, plan: dir.id.clone(), root, base, branch };
    launch.start(dir, Some(start))
}

/// The plan's own files are not work that a task could miss.
fn uncommitted_work(repository: &Repository, launch: &PlanLaunch) -> Option<String> {
    let mut paths = repository.uncommitted_paths();
    let is_ours = |path: &PathBuf| *path == launch.file || Some(path) == launch.summary.as_ref();
    paths.retain(|path| !is_ours(&repository.root.join(path)));
    (!paths.is_empty()).then(|| {
        tr!(
            "the tasks start from your last commit, and will not see what you have changed since: %{paths}",
            paths = list_first(paths.iter().map(|path| path.display()), 5)
        )
    })
}

pub fn resume(dirs: &Dirs, arguments: ResumeArguments) -> Result<ExitCode> {
    let StoredPlan { dir, state, is_live, .. } = arguments.choice.open(dirs)?;
    if is_live {
        let hint = tr!("return to it with `supervise open %{run}`", run = dir.id);
        bail!(Hinted::new(tr!("%{run} is still running", run = dir.id), hint));
    }
    let file = arguments.file.unwrap_or_else(|| state.file.clone());
    if !file.exists() {
        let message = tr!("the plan's file %{file} has gone", file = file.display());
        bail!(Hinted::new(message, tr!("say where it is now with --file")));
    }
    let PlanStart { root, branch, .. } = state.start.clone();
    if Repository::at(&root).tip(&branch).is_none() {
        let message =
            tr!("the plan's branch %{branch} is no longer in %{root}", branch, root = root.display());
        bail!(Hinted::new(message, tr!("put it back, or start afresh with `supervise plan run`")));
    }
    let has_jobs = !plan::uncollected_runs(&dir, &state).is_empty();
    let purpose = Purpose::Resume { branch, finished: state.merged() };
    let options = arguments.options.after(state.choice);
    let plan = Checker { dirs, budget: &options.budget, root, purpose }.file(&file)?;
    let launch = PlanLaunch::prepare(dirs, &file, plan, &options)?;
    // Slurm could queue the check behind the plan's own jobs. Each later job checks its node anyway.
    if !(has_jobs && launch.plan.machines.as_ref().is_some_and(Machines::has_queue)) {
        launch.warn(launch.check_workers(false)?)?;
    }
    launch.start(dir, None)
}

pub fn resume_by_id(dirs: &Dirs, id: &str) -> Result<ExitCode> {
    resume(
        dirs,
        ResumeArguments { choice: PlanChoice { plan: Some(id.to_owned()) }, ..ResumeArguments::default() },
    )
}

struct PlanLaunch {
    file: PathBuf,
    plan: Plan,
    choice: plan::BudgetOptions,
    runner: Runner,
    summary: Option<PathBuf>,
    preferences: Preferences,
}

impl PlanLaunch {
    fn prepare(dirs: &Dirs, file: &Path, plan: Plan, Options { budget, output }: &Options) -> Result<Self> {
        let settings = Settings::load(dirs)?;
        // A pipe has no real path. A resume then needs `--file`.
        let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        Ok(Self {
            file: file.to_string_lossy().into_owned().into(),
            plan,
            choice: plan::BudgetOptions {
                budget: budget.budget.as_deref().map(absolute_if_path).transpose()?,
                overrides: budget.set.clone(),
            },
            preferences: preferences(dirs, &settings, output.theme.as_deref())?,
            summary: output.writable_summary()?,
            runner: Runner {
                dirs: dirs.clone(),
                prices: Prices::load(dirs)?,
                notifications: settings.notifications,
                is_attended: output.has_dashboard(),
                shared_ceiling: None,
            },
        })
    }

    /// Returns a problem for each worker that cannot be used, or fails with them.
    ///
    /// A resume does not need every worker, since a dead worker is a usual reason for a resume.
    fn check_workers(&self, needs_all: bool) -> Result<Vec<String>> {
        let Some(pool) = Pool::of(&self.plan, "check", 0) else { return Ok(Vec::new()) };
        print_message(tr!("supervise: checking the workers"));
        // A job that waits in Slurm's queue must be cancelled first.
        let interruption =
            if pool.has_queue() { Interruption::catch_with_hang_up()? } else { Interruption::default() };
        let may_wait = || interruption.signal().map_or(Ok(()), |_| Err(not_started().into()));
        let (problems, has_worker) =
            pool.check(&|news| print_message(&format!("supervise: {news}")), &may_wait);
        if let Some(signal) = interruption.signal() {
            bail!(not_started().exiting(ExitCode::of_signal(signal.into())));
        }
        if problems.is_empty() || (has_worker && !needs_all) {
            return Ok(problems);
        }
        let hint = tr!(
            "each worker needs this version of supervise, git and the agent, and a login that asks nothing; or change [runner]"
        );
        bail!(Hinted::new(problems.join("\n"), hint))
    }

    /// The dashboard would hide the warnings at once, so it opens only after the person has read them.
    fn warn(&self, warnings: impl IntoIterator<Item = String>) -> Result<()> {
        let mut has_warned = false;
        for error in warnings {
            print_message(&tr!("supervise: warning: %{error}", error));
            has_warned = true;
        }
        if has_warned && self.runner.is_attended && ask_to_go_on(tr!("Start the plan anyway?")) == Some(false)
        {
            bail!(not_started());
        }
        Ok(())
    }

    fn start(self, dir: PlanDir, start: Option<PlanStart>) -> Result<ExitCode> {
        let Self { file, plan, choice, runner, summary, preferences } = self;
        let spec = SchedulerSpec { id: dir.id.clone(), file, plan, choice, start, runner, summary };
        if spec.runner.is_attended {
            client::start_detached("plan-host", &spec, &dir.host_log(), Path::new("."))?;
            return show_dashboard(StoredPlan::open(dir)?, &preferences);
        }
        let (started, has_started) = mpsc::channel();
        let (opened, is_open) = mpsc::channel::<()>();
        let scheduling = thread::spawn(move || {
            // The scheduler waits until its journal is open here, so that the display misses no event.
            scheduler::run(spec, || {
                let _ = started.send(());
                let _ = is_open.recv();
            })
        });
        let shown = has_started.recv().ok().map(|()| {
            let mut plan = StoredPlan::open(dir)?;
            drop(opened);
            print_message(&tr!(
                "supervise: %{plan}, onto the branch %{branch}",
                plan = plan.dir.id,
                branch = plan.state.start.branch
            ));
            progress::display(&mut plan, || scheduling.is_finished()).map(|()| plan)
        });
        let exit_code = scheduling.join().map_err(|_| anyhow!(tr!("the scheduler failed")))??;
        if let Some(plan) = shown.transpose()? {
            print_message(&plan::report::details(&plan));
        }
        Ok(exit_code)
    }
}

fn not_started() -> Hinted {
    Hinted::new(tr!("the plan was not started"), tr!("run the same command when you are ready"))
}

/// A budget's name as it is, or its path made absolute.
fn absolute_if_path(budget: &str) -> Result<String> {
    if !is_path(budget) {
        return Ok(budget.to_owned());
    }
    Ok(std::path::absolute(budget)?.to_string_lossy().into_owned())
}

/// Shows the dashboard until the plan ends or the person leaves, and returns our exit code.
pub fn show_dashboard(mut plan: StoredPlan, preferences: &Preferences) -> Result<ExitCode> {
    let interruption = Interruption::catch()?;
    let id = plan.dir.id.clone();
    if plan.is_live {
        ui::plan::show(&mut plan, preferences, &interruption)?;
    }
    if interruption.signal().is_some() && plan.is_live {
        PlanRequest::Stop.send(&plan.dir)?;
        plan.dir.wait_for_host();
    }
    plan.refresh()?;
    if plan.is_live {
        print_message(&tr!("supervise: %{id} goes on. Return with `supervise open %{id}`.", id));
        return Ok(ExitCode::SUCCESS);
    }
    print_message(&plan::report::details(&plan));
    let Some(ending) = &plan.state.ending else {
        let host_errors = fs::read_to_string(plan.dir.host_log()).unwrap_or_default();
        let message = tr!(
            "the scheduler of %{id} has died. Any run that outlives it stays under its budget. %{host_errors}",
            id,
            host_errors
        );
        let hint = tr!("`supervise plan resume %{id}` goes on from where it was", id);
        bail!(Hinted::new(message.trim_end(), hint));
    };
    plan.dir.wait_for_host();
    Ok(interruption.signal().map_or(ending.exit_code, |signal| ExitCode::of_signal(signal.into())))
}
