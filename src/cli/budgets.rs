//! `supervise budgets`.

use anyhow::Result;
use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::print;
use crate::config::{Dirs, budget_source, list_budgets};
use crate::facts::{Budget, Counter, ExitCode};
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
    let mut budgets = Vec::new();
    for (name, budget) in list_budgets(dirs) {
        match budget {
            Ok(budget) => budgets.push((name, budget)),
            Err(error) => print_message(&error.to_string()),
        }
    }
    print(listing(&budgets))
}

/// What each budget is for, and then the limits. A limit that is the same in all budgets needs no column.
fn listing(budgets: &[(String, Budget)]) -> String {
    let name_width = budgets.iter().map(|(name, _)| name.width()).max().unwrap_or(0);
    let padded = |name: &str| format!("{name}{}", " ".repeat(name_width.saturating_sub(name.width())));
    let limits = |counter| budgets.iter().map(move |(_, budget)| limit_text(&budget.limits, counter));
    let mut table: Vec<String> =
        ["NAME"].into_iter().chain(budgets.iter().map(|(name, _)| name.as_str())).map(padded).collect();
    let mut shared = Vec::new();
    for counter in Counter::ALL {
        if let Ok(limit) = limits(counter).all_equal_value() {
            shared.push(format!("{} {limit}", counter.label()));
            continue;
        }
        let cells: Vec<String> =
            [counter.short_label().to_uppercase()].into_iter().chain(limits(counter)).collect();
        let width = cells.iter().map(String::len).max().unwrap_or(0);
        for (line, cell) in table.iter_mut().zip(cells) {
            *line += &format!(" {cell:>width$}");
        }
    }
    if !shared.is_empty() {
        table.push(format!("In all of them: {}.", shared.join(", ")));
    }
    let purpose = |(name, budget): &(String, Budget)| format!("{}  {}", padded(name), budget.description);
    format!("{}  FOR\n{}\n\n{}", padded("NAME"), budgets.iter().map(purpose).join("\n"), table.join("\n"))
}
