//! `supervise plan new`.

use std::fs::File;
use std::io::{IsTerminal, Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use toml_edit::{Array, DocumentMut, value};

use super::file::Checker;
use crate::cli::console::ask_for_text;
use crate::cli::error::Hinted;
use crate::cli::options::BudgetChoice;
use crate::cli::print;
use crate::cli::run::check_runnable;
use crate::config::plan::{Machine, Plan};
use crate::config::{Dirs, Notifications, Override, Prices};
use crate::facts::ExitCode;
use crate::plan::draft::Drafting;
use crate::plan::has_placeholder;
use crate::plan::scheduler::Runner;
use crate::report::print_message;

#[derive(clap::Args)]
pub struct Arguments {
    /// What the whole plan is for
    goal: String,
    /// Write the plan to this file [default: a new plan.toml, or stdout if stdout is not a terminal]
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
        bail!(Hinted::new(tr!("the goal is empty"), "supervise plan new 'Add user login' -- codex exec"));
    }
    let mut agent = arguments.agent.clone();
    if !has_placeholder(&agent) {
        agent.push("{prompt}".to_owned());
    }
    // A drafted task that names no budget gets the user's usual budget only when the plan runs.
    let for_tasks = BudgetChoice { budget: Some("default".to_owned()), set: Vec::new() };
    let checker = Checker::offline(dirs, &for_tasks)?;
    check_runnable(agent[0].as_ref())?;
    checker.check_agent(&agent, Machine::Here, false).map_err(|problem| {
        Hinted::new(
            tr!("the agent %{problem}", problem),
            tr!("give it as in `-- codex exec` or `-- claude -p`"),
        )
    })?;
    let mut output = arguments.output.clone();
    if output.is_none() && stdout().is_terminal() {
        let numbered = (2..).map(|number| PathBuf::from(format!("plan-{number}.toml")));
        output = [PathBuf::from("plan.toml")].into_iter().chain(numbered).find(|path| !path.exists());
    }
    if let Some(taken) = output.as_ref().filter(|path| path.exists()) {
        bail!(Hinted::new(tr!("%{taken} exists already", taken = taken.display()), tr!("name another file")));
    }

    let budget = BudgetChoice { budget: Some(arguments.budget.clone()), set: arguments.set.clone() }
        .load(dirs, &checker.root)?;
    let runner = Runner {
        dirs: dirs.clone(),
        prices: Prices::load(dirs)?,
        notifications: Notifications::silent(),
        is_attended: false,
        shared_ceiling: None,
    };
    let goal = arguments.goal.trim();
    let drafting = Drafting { goal, agent: &agent, budget: &budget, folder: &checker.root, runner: &runner };
    let (text, plan) = drafting.draft(|text| checker.draft(text))?.map_err(|stop| {
        Hinted::new(stop.message, tr!("try again, or write the plan by hand: see docs/plans.md"))
            .exiting(stop.exit_code)
    })?;
    print_message(&format!("\n{}\n", crate::plan::report::drawing(&plan)));
    let text = with_commands(text, &plan)?;
    let Some(path) = output else { return print(text.trim_end()) };
    if let Err(error) = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
        let _ = print(&text);
        return Err(error)
            .context(tr!("cannot write %{path}, so the plan has been printed", path = path.display()));
    }
    print_message(&tr!(
        "Wrote %{path}. Read it first, since its `setup` and `verify` commands will run as you. Then: supervise plan run %{path}",
        path = path.display()
    ));
    Ok(ExitCode::SUCCESS)
}

/// Shows the draft's set-up command and its check of the whole, and asks the person for either if it is missing.
fn with_commands(draft: String, plan: &Plan) -> Result<String> {
    let mut file: DocumentMut = draft.parse()?;
    if let Some(setup) = &plan.setup {
        print_message(&tr!("Set-up of each checkout: %{setup}", setup));
    } else if let Some(setup) = ask_for_text(tr!("Which command prepares a new checkout, such as `npm ci`?"))
    {
        file["setup"] = value(setup);
    }
    if !plan.verify.is_empty() {
        print_message(&tr!(
            "Check of the whole, at each merge: %{verify}",
            verify = plan.verify.join(" && ")
        ));
    } else if let Some(check) =
        ask_for_text(tr!("Which command checks the whole project, such as `npm test`?"))
    {
        file["verify"] = value(Array::from_iter([check]));
    } else {
        print_message(tr!(
            "supervise: warning: no command checks the merged work; add `verify` at the top of the plan"
        ));
    }
    Ok(file.to_string())
}
