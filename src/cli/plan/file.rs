//! Reads a plan, with the checks that need agents, budgets and the repository.

use std::collections::HashSet;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::agents::Catalog;
use crate::cli::options::BudgetChoice;
use crate::config::plan::{Machine, Plan, PlanReader, Rejection, is_in_worktree};
use crate::config::{ConfigError, Dirs};
use crate::facts::{Budget, Counter};
use crate::plan::Repository;
use crate::workspace::find_root;

/// What the plan is being read for.
pub enum Purpose {
    /// The plan's agents need not be installed here.
    Check,
    /// The plan starts from this commit.
    Run(String),
    Resume {
        branch: String,
        finished: HashSet<String>,
    },
}

pub struct Checker<'a> {
    pub dirs: &'a Dirs,
    pub budget: &'a BudgetChoice,
    pub root: PathBuf,
    pub purpose: Purpose,
}

impl<'a> Checker<'a> {
    pub fn offline(dirs: &'a Dirs, budget: &'a BudgetChoice) -> Result<Self> {
        Ok(Self { dirs, budget, root: find_root(&env::current_dir()?), purpose: Purpose::Check })
    }

    pub fn file(&self, path: &Path) -> Result<Plan, ConfigError> {
        self.read(|reader| reader.file(path))
    }

    pub fn draft(&self, text: &str) -> Result<Plan, ConfigError> {
        self.read(|reader| reader.text("draft", text))
    }

    fn read(
        &self,
        read: impl FnOnce(&mut PlanReader) -> Result<Plan, ConfigError>,
    ) -> Result<Plan, ConfigError> {
        let none = HashSet::new();
        let ceiling_of = |plan: &Plan| {
            let own = Budget { ceiling: plan.ceiling.clone(), ..Budget::default() };
            own.with_overrides(&self.budget.set).map(|budget| budget.ceiling)
        };
        let mut plan = read(&mut PlanReader {
            budget: &mut |choice| self.budget.load_in_place_of(choice, self.dirs, &self.root),
            check_agent: &|command, machine, plan| {
                let limits_cost = ceiling_of(plan).is_ok_and(|ceiling| ceiling.get(Counter::Cost).is_some());
                self.check_agent(command, machine, limits_cost)
            },
            check_branch: &|branch| self.check_branch(branch),
            finished: if let Purpose::Resume { finished, .. } = &self.purpose { finished } else { &none },
        })?;
        plan.ceiling = ceiling_of(&plan)?;
        Ok(plan)
    }

    pub fn check_agent(&self, command: &[String], machine: Machine, limits_cost: bool) -> Result<(), String> {
        let words: Vec<OsString> = command.iter().map(Into::into).collect();
        let agent = Catalog(self.dirs)
            .started_by(&words)
            .map_err(|_| tr!("may have a profile that is broken; `supervise doctor` shows it"))?;
        let invocation = agent
            .inspect(&agent.command_line(&words))
            .map_err(|error| tr!("cannot be used: %{error}", error))?;
        if invocation.interactive || invocation.folder.is_some() {
            return Err(tr!(
                "must run %{name} headless, in the folder that it is started in",
                name = agent.name()
            ));
        }
        if limits_cost && agent.features().hides_tokens {
            return Err(tr!("reports no cost, which the plan's ceiling limits").to_owned());
        }
        // Each worker is asked for its own agents.
        let is_looked_up = machine == Machine::Here
            && !matches!(self.purpose, Purpose::Check)
            && !is_in_worktree(&command[0]);
        if is_looked_up && which::which(&command[0]).is_err() {
            return Err(tr!("starts `%{command}`, which was not found", command = command[0]));
        }
        Ok(())
    }

    fn check_branch(&self, branch: &str) -> Result<(), Rejection> {
        let refusal = |problem: &str, help: &str| Err((problem.to_owned(), help.to_owned()));
        let repository = Repository::at(&self.root);
        match &self.purpose {
            _ if !repository.is_branch_name(branch) => {
                refusal(tr!("is no name for a git branch"), tr!("use letters, digits, `-`, `_` and `/`"))
            }
            Purpose::Resume { branch: begun, .. } if begun != branch => {
                refusal(tr!("cannot change once the plan has begun"), &tr!("it was `%{begun}`", begun))
            }
            Purpose::Run(base) if repository.tip(branch).is_some_and(|tip| tip != *base) => refusal(
                &tr!("is `%{branch}`, which already holds other work", branch),
                tr!("name a new branch; if this plan made that one, `supervise plan resume` goes on with it"),
            ),
            Purpose::Run(_) if repository.checkout_of(branch).is_some() => refusal(
                &tr!("is `%{branch}`, which is checked out, and a plan touches no checkout", branch),
                tr!("name a new branch, and merge it afterwards"),
            ),
            _ => Ok(()),
        }
    }
}
