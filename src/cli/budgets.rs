//! `supervise budgets`.

use anyhow::Result;
use itertools::Itertools;

use super::console::print_text;
use super::print;
use crate::config::{Dirs, budget_source, list_budgets};
use crate::facts::{Budget, Counter, ExitCode};
use crate::report::{limit_text, print_message};
use crate::text::{pad, pad_start, translate, widest};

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
    print_text(&listing(&budgets))
}

/// What each budget is for, and then the limits. A limit that is the same in all budgets needs no column.
fn listing(budgets: &[(String, Budget)]) -> String {
    let name_width = widest(budgets.iter().map(|(name, _)| name));
    let padded = |name: &str| pad(name, name_width);
    let limits = |counter| budgets.iter().map(move |(_, budget)| limit_text(&budget.limits, counter));
    let mut table: Vec<String> =
        [tr!("NAME")].into_iter().chain(budgets.iter().map(|(name, _)| name.as_str())).map(padded).collect();
    let mut shared = Vec::new();
    for counter in Counter::ALL {
        if let Ok(limit) = limits(counter).all_equal_value() {
            shared.push(format!("{} {limit}", counter.label()));
            continue;
        }
        let cells: Vec<String> =
            [counter.short_label().to_uppercase()].into_iter().chain(limits(counter)).collect();
        let width = widest(&cells);
        for (line, cell) in table.iter_mut().zip(cells) {
            *line += &pad_start(cell, width + 1);
        }
    }
    if !shared.is_empty() {
        table.push(tr!("In all of them: %{shared}.", shared = shared.join(", ")));
    }
    let purpose =
        |(name, budget): &(String, Budget)| format!("{}  {}", padded(name), translate(&budget.description));
    format!(
        "{}  {}\n{}\n\n{}",
        padded(tr!("NAME")),
        tr!("FOR"),
        budgets.iter().map(purpose).join("\n"),
        table.join("\n")
    )
}
