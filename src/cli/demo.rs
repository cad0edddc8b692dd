//! `supervise demo`.

use std::env;

use anyhow::{Context, Result};

use super::options::{BudgetChoice, Options, Output};
use super::run;
use crate::agents::demo;
use crate::config::Dirs;
use crate::facts::ExitCode;
use crate::journal::RunDir;
use crate::state::StoredRun;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    output: Output,
}

pub fn demo(dirs: &Dirs, arguments: Arguments) -> Result<ExitCode> {
    let options = Options {
        budget: BudgetChoice {
            budget: Some("default".to_owned()),
            set: demo::BUDGET.iter().map(|setting| setting.parse()).collect::<Result<_, _>>()?,
        },
        budget_name: Some(demo::NAME),
        agent: Some(demo::NAME.to_owned()),
        output: arguments.output.with_absolute_paths()?,
        ..Options::default()
    };
    let project = tempfile::Builder::new().prefix("supervise-demo-").tempdir();
    let mut project = project.context(tr!("cannot create a scratch folder"))?;
    demo::create_project(project.path())?;
    env::set_current_dir(project.path())?;
    let exit_code = run::run(dirs, options, vec![env::current_exe()?.into(), "demo-agent".into()])?;

    // After a detach, the agent is still working in the scratch folder.
    let root = project.path().canonicalize()?;
    let live = RunDir::all(&dirs.state)?.into_iter().filter(RunDir::is_alive).flat_map(StoredRun::open);
    project.disable_cleanup(live.into_iter().any(|run| run.state.root == root));
    Ok(exit_code)
}
