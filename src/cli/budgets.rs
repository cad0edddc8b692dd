//! `supervise budgets`.

use anyhow::Result;

use super::print;
use crate::config::{Dirs, budget_source, list_budgets};
use crate::facts::{Counter, ExitCode};
use crate::report::tell;

const COLUMNS: [(Counter, &str); 7] = [
    (Counter::Steps, "STEPS"),
    (Counter::Files, "FILES"),
    (Counter::Retries, "RETRIES"),
    (Counter::TestRounds, "TESTS"),
    (Counter::ToolCalls, "CALLS"),
    (Counter::Tokens, "TOKENS"),
    (Counter::Time, "TIME"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Print this budget's TOML, as a start for your own
    #[arg(id = "budget", value_name = "NAME")]
    name: Option<String>,
}

pub fn budgets(dirs: &Dirs, arguments: &Arguments) -> Result<ExitCode> {
    if let Some(name) = &arguments.name {
        return print(budget_source(dirs, name)?.trim_end());
    }
    let budgets = list_budgets(dirs);
    let name_width = budgets.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    let row = |name: &str, cells: [String; 7], description: &str| {
        format!("{name:name_width$}{}  {description}", cells.map(|cell| format!("{cell:>8}")).concat())
    };
    let mut rows = vec![row("NAME", COLUMNS.map(|(_, title)| title.to_owned()), "FOR")];
    for (name, budget) in budgets {
        match budget {
            Ok(budget) => {
                let limits = COLUMNS.map(|(counter, _)| {
                    budget.limits.get(counter).map_or("off".to_owned(), |limit| counter.format(limit))
                });
                rows.push(row(&name, limits, &budget.description));
            }
            Err(error) => tell(&error.to_string()),
        }
    }
    print(rows.join("\n"))
}
