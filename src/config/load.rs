//! Which budget applies, and the presets.
//!
//! No file can lift the user's own ceiling. Only an override can, because a person types it.

use std::path::Path;

use super::catalog::{Catalog, is_path, short_name};
use super::error::{printable, printable_line};
use super::source::Source;
use super::{ConfigError, Dirs, Override, agreement, keys};
use crate::facts::Budget;

const REPOSITORY_FILE: &str = "supervise.toml";
const USER_FILE: &str = "budget.toml";

const PRESETS: &[(&str, &str)] = &[
    ("default", include_str!("../../budgets/default.toml")),
    ("bugfix", include_str!("../../budgets/bugfix.toml")),
    ("feature", include_str!("../../budgets/feature.toml")),
    ("refactor", include_str!("../../budgets/refactor.toml")),
    ("tests", include_str!("../../budgets/tests.toml")),
    ("explore", include_str!("../../budgets/explore.toml")),
    ("overnight", include_str!("../../budgets/overnight.toml")),
    ("strict-bugfix", include_str!("../../budgets/strict-bugfix.toml")),
    ("strict", include_str!("../../budgets/strict.toml")),
    ("strict-refactor", include_str!("../../budgets/strict-refactor.toml")),
];

fn budgets(dirs: Option<&Dirs>) -> Catalog {
    Catalog { kind: "budget", built_in: PRESETS, folder: dirs.map(|dirs| dirs.config.join("budgets")) }
}

/// The budget for a run: `choice`, else the repository's, else the user's default, else the preset `default`.
///
/// `agree` is asked about a `supervise.toml` whose content, with all that it extends, is new to the user. It
/// gets the path and the text to show, and returns `None` when there is nobody to ask.
pub fn load_budget(
    dirs: &Dirs,
    root: &Path,
    choice: Option<&str>,
    overrides: &[Override],
    agree: &mut dyn FnMut(&Path, &str) -> Option<bool>,
) -> Result<Budget, ConfigError> {
    let catalog = budgets(Some(dirs));
    let users_default = Source::read_if_present(&dirs.config.join(USER_FILE))?
        .map(|source| resolve(&catalog.lineage(source)?))
        .transpose()?;
    let users_ceiling = users_default.as_ref().map(|budget| budget.ceiling.clone()).unwrap_or_default();

    let repository_file = root.join(REPOSITORY_FILE);
    let mut budget = if let Some(choice) = choice {
        chosen(&catalog, choice)?
    } else if let Some(source) = Source::read_if_present(&repository_file)? {
        let lineage = catalog.lineage(source)?;
        // Resolving comes first, so that nobody is asked to agree to a broken file.
        let budget = resolve(&lineage)?;
        agreement::require(dirs, &repository_file, &lineage, agree)?;
        budget
    } else if let Some(budget) = users_default {
        budget
    } else {
        chosen(&catalog, catalog.base_name())?
    };
    budget.ceiling.lower_to(&users_ceiling);
    budget.with_overrides(overrides)
}

pub fn preset_names() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().map(|(name, _)| *name)
}

/// The presets, then the user's named budgets. A broken one does not hide the rest.
pub fn list_budgets(dirs: &Dirs) -> Vec<(String, Result<Budget, ConfigError>)> {
    let catalog = budgets(Some(dirs));
    let presets = preset_names().filter_map(|name| Some((name.to_owned(), Ok(Budget::preset(name)?))));
    let own = catalog.user_names().into_iter().map(|name| (printable_line(&name), chosen(&catalog, &name)));
    presets.chain(own).collect()
}

/// A budget's TOML with its comments, as a starting point for one's own.
pub fn budget_source(dirs: &Dirs, name: &str) -> Result<String, ConfigError> {
    Ok(printable(&budgets(Some(dirs)).choose(name)?.text))
}

impl Budget {
    /// A built-in budget, untouched by the user's files.
    pub fn preset(name: &str) -> Option<Budget> {
        let catalog = budgets(None);
        let preset = catalog.lineage(catalog.built_in(name)?).and_then(|lineage| resolve(&lineage));
        Some(preset.expect("the presets are valid"))
    }
}

fn chosen(catalog: &Catalog, choice: &str) -> Result<Budget, ConfigError> {
    let mut budget = resolve(&catalog.lineage(catalog.choose(choice)?)?)?;
    if !is_path(choice) {
        budget.name = printable_line(choice);
    }
    Ok(budget)
}

fn resolve(lineage: &[Source]) -> Result<Budget, ConfigError> {
    let mut budget = Budget::default();
    for source in lineage.iter().rev() {
        // A name and a description tell of one file, and would mislead if they were inherited.
        budget.name = short_name(source);
        budget.description.clear();
        keys::apply_file(&mut budget, source)?;
    }
    Ok(budget)
}
