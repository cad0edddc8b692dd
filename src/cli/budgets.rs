//! `supervise budgets`.

use anyhow::Result;

use super::print;
use crate::config::{Dirs, budget_source, list_budgets};
use crate::facts::{Counter, ExitCode};
use crate::report::{limit_text, print_message};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print this budget's TOML, as a template for your own
    #[arg(id = "budget", value_name = "NAME")]
    name: Option<String>,
}

pub fn budgets(dirs: &Dirs, arguments: &Arguments) -> Result<ExitCode> {
    if let Some(name) = &arguments.name {
        return print(budget_source(dirs, name)?.trim_end());
    }
    let budgets = list_budgets(dirs);
    let name_width = budgets.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    // Cost has no column: no preset limits it.
    let counters = || Counter::ALL.into_iter().filter(|counter| *counter != Counter::Cost);
    let row = |name: &str, cell: &dyn Fn(Counter) -> String, description: &str| {
        let cells: String = counters().map(|counter| format!("{:>8}", cell(counter))).collect();
        format!("{name:name_width$}{cells}  {description}")
    };
    let mut rows = vec![row("NAME", &|counter| counter.short_label().to_uppercase(), "FOR")];
    for (name, budget) in budgets {
        match budget {
            Ok(budget) => {
                rows.push(row(&name, &|counter| limit_text(&budget.limits, counter), &budget.description));
            }
            Err(error) => print_message(&error.to_string()),
        }
    }
    print(rows.join("\n"))
}
