//! `supervise plan run` and `resume`. All that can be refused is refused before anything is made.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow};

use super::file::{Checker, Purpose};
use super::{Choice, progress};
use crate::cli::error::Hinted;
use crate::cli::open::preferences;
use crate::cli::options::{BudgetChoice, Output};
use crate::config::plan::Plan;
use crate::config::{Dirs, Override, Prices, Settings, is_path};
use crate::facts::{ExitCode, FORMAT};
use crate::host::client;
use crate::os::Interruption;
use crate::plan::scheduler::{self, Order, Runner};
use crate::plan::{self, PlanDir, Repository, Request, Start, StoredPlan};
use crate::report::tell;
use crate::ui::{self, Preferences};
use crate::workspace::find_root;

#[derive(clap::Args)]
pub struct RunArguments {
    /// The plan, in TOML or JSON
    file: PathBuf,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct ResumeArguments {
    #[command(flatten)]
    choice: Choice,
    /// Where the plan's file is now, if it has moved
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Has no effect, since a plan asks nothing before it resumes
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
struct Options {
    #[command(flatten)]
    budget: BudgetChoice,
    #[command(flatten)]
    output: Output,
}

impl Options {
    /// With what was chosen when the plan last ran, where these do not say otherwise.
    fn after(mut self, earlier: plan::Choice) -> Self {
        let BudgetChoice { budget, set } = &mut self.budget;
        let kept: Vec<Override> = earlier
            .overrides
            .into_iter()
            .filter(|old| set.iter().all(|new| new.key() != old.key()))
            .collect();
        for old in &kept {
            tell(&format!("supervise: --set {old} still applies; give the key again to change it"));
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
        Hinted::new(
            format!("a plan starts from a commit, and {} has none ({error})", root.display()),
            "run it in a git repository with a first commit",
        )
    })?;
    let plan =
        Checker { dirs, budget: &options.budget, root: root.clone(), purpose: Purpose::Run(base.clone()) }
            .file(&file)?;
    let launch = Launch::prepare(dirs, &file, plan, &options)?;
    if repository.has_uncommitted_changes() {
        tell(
            "supervise: warning: the tasks start from your last commit, and will not see what you have changed since",
        );
    }
    let dir = PlanDir::create(&dirs.state)?;
    let branch = launch.plan.branch.clone().unwrap_or_else(|| format!("{}-merged", dir.id));
    let made =
        repository.move_branch(&branch, repository.tip(&branch).as_deref().filter(|tip| *tip == base), &base);
    made.inspect_err(|_| drop(fs::remove_dir(&dir.path)))
        .with_context(|| format!("cannot create the branch {branch}"))?;
    let start = Start { format: FORMAT, plan: dir.id.clone(), root, base, branch };
    launch.go(dir, Some(start))
}

pub fn resume(dirs: &Dirs, arguments: ResumeArguments) -> Result<ExitCode> {
    let StoredPlan { dir, state, is_live, .. } = arguments.choice.open(dirs)?;
    if is_live {
        return Err(Hinted::new(
            format!("{} is still running", dir.id),
            format!("return to it with `supervise open {}`", dir.id),
        )
        .into());
    }
    let file = arguments.file.unwrap_or_else(|| state.file.clone());
    if !file.exists() {
        return Err(Hinted::new(
            format!("the plan's file {} has gone", file.display()),
            "say where it is now with --file",
        )
        .into());
    }
    let Start { root, branch, .. } = state.start.clone();
    if Repository::at(&root).tip(&branch).is_none() {
        let message = format!("the plan's branch {branch} is no longer in {}", root.display());
        return Err(Hinted::new(message, "put it back, or start afresh with `supervise plan run`").into());
    }
    let purpose = Purpose::Resume { branch, finished: state.merged() };
    let options = arguments.options.after(state.choice);
    let plan = Checker { dirs, budget: &options.budget, root, purpose }.file(&file)?;
    Launch::prepare(dirs, &file, plan, &options)?.go(dir, None)
}

struct Launch {
    file: PathBuf,
    plan: Plan,
    choice: plan::Choice,
    runner: Runner,
    summary: Option<PathBuf>,
    preferences: Preferences,
}

impl Launch {
    fn prepare(dirs: &Dirs, file: &Path, plan: Plan, Options { budget, output }: &Options) -> Result<Self> {
        let settings = Settings::load(dirs)?;
        let shares_ceiling = plan.parallel > 1 && plan.ceiling.iter().next().is_some();
        Ok(Self {
            // A pipe has no path, and a resume must then be told of a file.
            file: file
                .canonicalize()
                .unwrap_or_else(|_| file.to_owned())
                .to_string_lossy()
                .into_owned()
                .into(),
            plan,
            choice: plan::Choice {
                budget: budget.budget.as_deref().map(anchored).transpose()?,
                overrides: budget.set.clone(),
            },
            preferences: preferences(dirs, &settings, output.theme.as_deref())?,
            summary: output.writable_summary()?,
            runner: Runner {
                dirs: dirs.clone(),
                prices: Prices::load(dirs)?,
                notify_command: settings.notify_command,
                is_attended: output.has_dashboard(),
                shares_ceiling,
            },
        })
    }

    fn go(self, dir: PlanDir, start: Option<Start>) -> Result<ExitCode> {
        let Self { file, plan, choice, runner, summary, preferences } = self;
        let order = Order { id: dir.id.clone(), file, plan, choice, start, runner, summary };
        if order.runner.is_attended {
            client::start_detached("plan-host", &order, &dir.host_log())?;
            return attend(StoredPlan::open(dir)?, &preferences);
        }
        let ((started, has_started), (opened, is_open)) = (mpsc::channel(), mpsc::channel::<()>());
        // It waits, so that the display misses nothing.
        let scheduling =
            thread::spawn(move || scheduler::run(order, || _ = started.send(()).map(|()| is_open.recv())));
        let shown = has_started.recv().ok().map(|()| {
            let mut plan = StoredPlan::open(dir)?;
            drop(opened);
            tell(&format!("supervise: {}, onto the branch {}", plan.dir.id, plan.state.start.branch));
            progress::display(&mut plan, || scheduling.is_finished()).map(|()| plan)
        });
        let exit_code = scheduling.join().map_err(|_| anyhow!("the scheduler failed"))??;
        shown.transpose()?.inspect(|plan| tell(&crate::plan::report::account(plan)));
        Ok(exit_code)
    }
}

/// A budget's name, or a path that holds in any folder.
fn anchored(budget: &str) -> Result<String> {
    Ok(if is_path(budget) {
        std::path::absolute(budget)?.to_string_lossy().into_owned()
    } else {
        budget.to_owned()
    })
}

/// Shows the dashboard until the plan ends or the person leaves, and returns our exit code.
pub fn attend(mut plan: StoredPlan, preferences: &Preferences) -> Result<ExitCode> {
    let (interruption, id) = (Interruption::catch()?, plan.dir.id.clone());
    if plan.is_live {
        ui::plan::show(&mut plan, preferences, &interruption)?;
    }
    if interruption.signal().is_some() && plan.is_live {
        Request::Stop.send(&plan.dir)?;
        plan.dir.wait_for_host();
    }
    plan.refresh()?;
    if plan.is_live {
        tell(&format!("supervise: {id} goes on. Return with `supervise open {id}`."));
        return Ok(ExitCode::SUCCESS);
    }
    tell(&crate::plan::report::account(&plan));
    let Some(ending) = &plan.state.ending else {
        let last_words = fs::read_to_string(plan.dir.host_log()).unwrap_or_default();
        let message = format!(
            "the scheduler of {id} has died. Any run that outlives it stays under its budget. {last_words}"
        );
        return Err(Hinted::new(
            message.trim_end(),
            format!("`supervise plan resume {id}` goes on from where it was"),
        )
        .into());
    };
    plan.dir.wait_for_host();
    Ok(interruption.signal().map_or(ending.exit_code, |signal| ExitCode::of_signal(signal.into())))
}
