//! The presets hold their promised values, and the manual agrees with them.

use super::{Home, assert_mentions, budget};
use crate::config::{budget_source, keys, list_budgets};
use crate::facts::{Budget, Counter};

const MANUAL: &str = include_str!("../../../docs/budgets.md");

fn presets() -> Vec<Budget> {
    list_budgets(&Home::new().dirs).into_iter().map(|(_, budget)| budget.unwrap()).collect()
}

#[test]
fn the_manuals_table_gives_each_presets_limits() {
    use Counter::{Files, Retries, Steps, TestRounds, Time, ToolCalls};
    for preset in presets() {
        let limits = [Steps, Files, Retries, TestRounds, ToolCalls, Time];
        let cells = limits.map(|counter| counter.format(preset.limits.get(counter).unwrap()));
        let row = format!("| `{}` | {} | {} |", preset.name, preset.description, cells.join(" | "));
        assert_mentions(MANUAL, &[&row]);
    }
}

#[test]
fn only_the_strict_presets_ask_for_reasons_and_only_strict_opens_routine_forms() {
    for preset in presets() {
        assert_eq!(preset.checkpoint.require_reason, preset.name.starts_with("strict"), "{}", preset.name);
        assert_eq!(preset.checkpoint.pause, preset.name == "strict", "{}", preset.name);
    }
    assert_eq!(Budget::preset("nonesuch"), None);
}

#[test]
fn a_copy_of_a_preset_means_the_same() {
    for preset in presets() {
        let copy = budget(budget_source(&Home::new().dirs, &preset.name).unwrap());
        // What a person has written in a file is exact, even if it equals the default.
        assert!(preset.name != "default" || copy.default_limits.is_empty());
        assert_eq!(
            Budget { name: preset.name.clone(), default_limits: preset.default_limits.clone(), ..copy },
            preset
        );
    }
}

#[test]
fn the_template_and_the_manual_show_every_accepted_key() {
    let template = budget_source(&Home::new().dirs, "default").unwrap().replace("\n# ", "\n");
    for key in keys::accepted_keys() {
        let (table, name) = key.split_once('.').unwrap_or(("", &key));
        let section = template.split("\n[").find(|section| section.starts_with(table)).unwrap();
        assert_mentions(section, &[&format!("\n{name} = ")]);
        assert!(MANUAL.contains(&format!("| `{name}` |")), "the manual has no row for {key}");
    }
}

#[test]
fn the_manuals_examples_load() {
    for block in MANUAL.split("```toml\n").skip(1) {
        let example = budget(block.split_once("```").unwrap().0);
        assert_ne!(example, budget(""));
    }
}
