//! `supervise plan new`.

use std::fs::File;
use std::io::{IsTerminal, Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::file::Checker;
use crate::cli::error::Hinted;
use crate::cli::options::BudgetChoice;
use crate::cli::print;
use crate::cli::run::check_runnable;
use crate::config::{Dirs, Override, Prices};
use crate::facts::ExitCode;
use crate::plan::draft::Drafting;
use crate::plan::has_placeholder;
use crate::plan::scheduler::Runner;
use crate::report::tell;

#[derive(clap::Args)]
pub struct Arguments {
    /// What the whole plan is for
    goal: String,
    /// Write it there [default: a new plan.toml, or stdout if that is no terminal]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The budget for drafting
    #[arg(short, long, value_name = "NAME|FILE", default_value = "explore")]
    budget: String,
    /// Override one key of that budget, as in limits.tokens=200k
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,
    /// A headless agent, as in `codex exec`, which the tasks will use too. The prompt goes last, or at {prompt}
    #[arg(last = true, required = true, value_name = "COMMAND")]
    agent: Vec<String>,
}

pub fn new(dirs: &Dirs, arguments: &Arguments) -> Result<ExitCode> {
    if arguments.goal.trim().is_empty() {
        return Err(
            Hinted::new("the goal is empty", "supervise plan new 'Add user login' -- codex exec").into()
        );
    }
    let mut agent = arguments.agent.clone();
    agent.extend((!has_placeholder(&agent)).then(|| "{prompt}".to_owned()));
    // Drafted tasks that name no budget get the usual one only when the plan runs.
    let for_tasks = BudgetChoice { budget: Some("default".to_owned()), set: Vec::new() };
    let checker = Checker::offline(dirs, &for_tasks)?;
    check_runnable(agent[0].as_ref())?;
    let unfit = |problem| {
        Hinted::new(format!("the agent {problem}"), "give it as in `-- codex exec` or `-- claude -p`")
    };
    checker.check_agent(&agent, false).map_err(unfit)?;
    let unused = || {
        (1..)
            .map(|number| {
                PathBuf::from(if number == 1 {
                    "plan.toml".to_owned()
                } else {
                    format!("plan-{number}.toml")
                })
            })
            .find(|path| !path.exists())
    };
    let output = arguments.output.clone().or_else(|| stdout().is_terminal().then(unused)?);
    if let Some(taken) = output.as_ref().filter(|path| path.exists()) {
        return Err(Hinted::new(format!("{} exists already", taken.display()), "name another file").into());
    }

    let budget = BudgetChoice { budget: Some(arguments.budget.clone()), set: arguments.set.clone() }
        .load(dirs, &checker.root)?;
    let runner = Runner {
        dirs: dirs.clone(),
        prices: Prices::load(dirs)?,
        notify_command: None,
        is_attended: false,
        shares_ceiling: false,
    };
    let drafting = Drafting {
        goal: arguments.goal.trim(),
        agent: &agent,
        budget: &budget,
        folder: &checker.root,
        runner: &runner,
    };
    let (text, plan) = drafting.draft(|text| checker.draft(text))?.map_err(|stop| {
        Hinted::new(stop.message, "try again, or write the plan by hand: see docs/plans.md")
            .exiting(stop.exit_code)
    })?;
    tell(&format!("\n{}\n", crate::plan::report::drawing(&plan)));
    let Some(path) = output else { return print(text.trim_end()) };
    File::create_new(&path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .inspect_err(|_| drop(print(&text)))
        .with_context(|| format!("cannot write {}, so the plan has been printed", path.display()))?;
    tell(&format!(
        "Wrote {0}. Read it first, since its `verify` commands will run as you. Then: supervise plan run {0}",
        path.display()
    ));
    Ok(ExitCode::SUCCESS)
}
