//! Which budget applies, what it inherits, and when the user is asked.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::{Home, assert_mentions, budget, overrides};
use crate::config::{budget_source, list_budgets, load_budget};
use crate::facts::{Budget, Counter};

fn steps(budget: &Budget) -> (&str, u64) {
    (&budget.name, budget.limits.get(Counter::Steps).unwrap())
}

#[test]
fn a_choice_beats_the_repository_which_beats_the_users_default() {
    let home = Home::new();
    assert_eq!(steps(&home.load(None).unwrap()), ("default", 100));
    home.write("config/budget.toml", "limits.steps = 1");
    assert_eq!(steps(&home.load(None).unwrap()), ("budget.toml", 1));
    let repository_file = home.write("repo/supervise.toml", "limits.steps = 2");
    assert_eq!(steps(&home.load(Some(&repository_file)).unwrap()), ("supervise.toml", 2));
    assert_eq!(steps(&home.load_answering(true).0.unwrap()), ("supervise.toml", 2));
    home.write("config/budgets/mine.toml", "limits.steps = 3");
    assert_eq!(steps(&home.load(Some("mine")).unwrap()), ("mine", 3));
    assert_eq!(steps(&home.load(Some("strict")).unwrap()), ("strict", 15));
}

#[test]
fn an_empty_file_is_the_default_under_another_name() {
    let expected =
        Budget { name: "b.toml".into(), description: String::new(), ..Budget::preset("default").unwrap() };
    assert_eq!(budget(""), expected);
}

#[test]
fn extends_takes_names_and_relative_paths_and_lists_replace() {
    let home = Home::new();
    home.write("config/budgets/team.toml", "extends = 'strict'\nscope.ignore = ['a']\nscope.allow = []");
    home.write("shared/base.toml", "extends = 'team'\nlimits.files = 9\nscope.ignore = ['b']");
    let file = home.write("repo/b.toml", "extends = '../shared/base.toml'\nlimits.retries = 'off'");
    let budget = home.load(Some(&file)).unwrap();
    let limits = [Counter::Steps, Counter::Files, Counter::Retries].map(|counter| budget.limits.get(counter));
    assert_eq!(limits, [Some(15), Some(9), None]);
    assert_eq!(budget.scope.ignore.patterns(), ["b"]);
    assert!(!budget.scope.allow.unwrap().covers(&super::in_project("anything")));
}

#[test]
fn a_linked_file_extends_its_targets_neighbour() {
    let home = Home::new();
    home.write("dotfiles/base.toml", "limits.steps = 7");
    let link = home.folder.path().join("link.toml");
    symlink(home.write("dotfiles/mine.toml", "extends = 'base.toml'"), &link).unwrap();
    assert_eq!(steps(&home.load(link.to_str()).unwrap()), ("link.toml", 7));
}

#[test]
fn an_error_in_an_extended_file_points_there() {
    let home = Home::new();
    let file = home.write("a.toml", "extends = 'sub/b.toml'");
    home.write("sub/b.toml", "\nlimits.steps = -1");
    assert_mentions(&home.refusal(home.load(Some(&file))), &["sub/b.toml:2:16"]);
    home.write("sub/b.toml", "extends = '../a.toml'");
    assert_mentions(
        &home.refusal(home.load(Some(&file))),
        &["a.toml -> b.toml -> a.toml", "sub/b.toml:1:11"],
    );
}

#[test]
fn only_an_override_lifts_the_users_ceiling() {
    let home = Home::new();
    home.write("config/budget.toml", "[ceiling]\nsteps = 50\nfiles = 50\ntool_calls = 50");
    home.write("repo/supervise.toml", "[ceiling]\nsteps = 99\nfiles = 10\nretries = 4\ntool_calls = 'off'");
    let ceiling: Vec<_> = home.load_answering(true).0.unwrap().ceiling.iter().collect();
    assert_eq!(
        ceiling,
        [(Counter::Steps, 50), (Counter::Files, 10), (Counter::Retries, 4), (Counter::ToolCalls, 50)]
    );
    assert_eq!(home.load(Some("overnight")).unwrap().ceiling.get(Counter::ToolCalls), Some(50));

    let lifted =
        load_budget(&home.dirs, &home.repo, None, &overrides(&["ceiling.steps=70"]), &mut |_, _| None);
    assert_eq!(lifted.unwrap().ceiling.get(Counter::Steps), Some(70));
}

#[test]
fn a_broken_user_default_is_never_skipped_since_it_may_hold_a_ceiling() {
    let home = Home::new();
    let file = home.write("config/budget.toml", "[celing]");
    assert_mentions(&home.refusal(home.load(Some("strict"))), &["config/budget.toml:1:2"]);
    std::fs::remove_file(&file).unwrap();
    symlink("gone", &file).unwrap();
    assert_mentions(&home.refusal(home.load(Some("strict"))), &["broken link"]);
}

#[test]
fn the_user_agrees_once_and_again_when_any_file_changes() {
    let home = Home::new();
    home.write("repo/supervise.toml", "extends = 'base.toml'");
    home.write("repo/base.toml", "limits.steps = 1");
    let shown = home.load_answering(true).1.unwrap();
    assert_mentions(&shown, &["extends = 'base.toml'", "repo/base.toml:", "limits.steps = 1"]);
    assert_eq!(home.load_answering(false).1, None);
    for folder in [home.dirs.state.clone(), home.dirs.state.join("agreed")] {
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }

    home.write("repo/base.toml", "limits.steps = 1000");
    assert_mentions(&home.refusal(home.load_answering(false).0), &["did not agree", "-b default"]);
    assert_mentions(&home.refusal(home.load(None)), &["nobody to agree", "-b ./supervise.toml"]);
}

#[test]
fn what_is_used_is_what_was_shown() {
    let home = Home::new();
    home.write("repo/supervise.toml", "limits.steps = 1");
    let budget = load_budget(&home.dirs, &home.repo, None, &[], &mut |_, _| {
        home.write("repo/supervise.toml", "limits.steps = 1000");
        Some(true)
    });
    assert_eq!(steps(&budget.unwrap()).1, 1);
    assert_mentions(&home.refusal(home.load(None)), &["has changed"]);
}

#[test]
fn nobody_is_asked_about_a_broken_file() {
    let home = Home::new();
    home.write("repo/supervise.toml", "limits.steps = -1");
    let (result, shown) = home.load_answering(true);
    assert_mentions(&home.refusal(result), &["cannot be negative"]);
    assert_eq!(shown, None);
}

#[test]
fn a_file_cannot_take_a_presets_name() {
    let home = Home::new();
    home.write("config/budgets/strict.toml", "limits.steps = 1");
    assert_mentions(&home.refusal(home.load(Some("strict"))), &["name of a built-in budget", "rename"]);
}

#[test]
fn the_list_has_presets_then_the_users_budgets_broken_or_not() {
    let home = Home::new();
    home.write("config/budgets/zeta.toml", "# mine\ndescription = 'Last'\n");
    home.write("config/budgets/alpha.toml", "nonsense");
    home.write("config/budgets/notes.txt", "");
    let list = list_budgets(&home.dirs);
    let names: Vec<&str> = list.iter().map(|(name, _)| name.as_str()).collect();
    assert_eq!(
        names.join(" "),
        "default bugfix feature refactor tests explore overnight \
         strict-bugfix strict strict-refactor alpha zeta"
    );
    assert!(list[10].1.is_err());
    assert_eq!(list[11].1.as_ref().unwrap().description, "Last");
    assert_eq!(budget_source(&home.dirs, "zeta").unwrap(), "# mine\ndescription = 'Last'\n");
    assert_mentions(&home.refusal(budget_source(&home.dirs, "zeat")), &["did you mean `zeta`?"]);
}
