//! The command line's definition, and the pages that must agree with it.

mod man_page;

use clap::{Command, CommandFactory};

use super::Cli;

/// Each subcommand that can be run, in the order of the help, without clap's own `help`.
fn subcommands() -> Vec<Command> {
    fn leaves(command: &Command) -> Vec<Command> {
        let children = command.get_subcommands().filter(|child| child.get_name() != "help");
        children
            .flat_map(|child| if child.has_subcommands() { leaves(child) } else { vec![child.clone()] })
            .collect()
    }
    let mut root = Cli::command();
    root.build();
    leaves(&root)
}

#[test]
fn every_command_and_argument_has_help_without_a_final_period() {
    for command in subcommands().into_iter().chain([Cli::command()]) {
        let arguments =
            command.get_arguments().map(|argument| (argument.get_id().as_str(), argument.get_help()));
        for (name, help) in arguments.chain([("itself", command.get_about())]) {
            let help = help.map(ToString::to_string).unwrap_or_default();
            assert!(!help.is_empty() && !help.ends_with('.'), "{}, {name}: `{help}`", command.get_name());
        }
    }
}

#[test]
fn the_help_has_every_command_in_one_group() {
    let mut grouped: Vec<&str> =
        super::help::groups().into_iter().flat_map(|(_, names)| names).copied().collect();
    let root = Cli::command();
    let mut names: Vec<&str> = root.get_subcommands().map(Command::get_name).collect();
    grouped.sort_unstable();
    names.sort_unstable();
    assert_eq!(grouped, names);
}

#[test]
fn the_manual_names_every_command_with_its_flags() {
    let manual = include_str!("../../../docs/commands.md");
    for command in subcommands() {
        let name = format!("| `{}", command.get_bin_name().unwrap());
        let row = manual.lines().find(|line| line.starts_with(&name));
        let row = row.unwrap_or_else(|| panic!("docs/commands.md has no row that starts {name}"));
        let is_shared = |flag: &str| {
            row.contains("[OPTIONS]")
                && Cli::command().get_arguments().any(|own| own.get_long() == Some(flag))
        };
        for flag in command.get_arguments().filter_map(|argument| argument.get_long()) {
            assert!(
                flag == "help" || is_shared(flag) || row.contains(&format!("--{flag}")),
                "--{flag} is not in {row}"
            );
        }
    }
}
