//! `supervise claude` for `supervise -- claude`.

use std::ffi::OsString;

use clap::{Arg, Command};

use crate::agents::Catalog;
use crate::config::Dirs;

/// Puts `--` before the first word that is no option, if that word starts an agent that we know.
///
/// Any other program needs the `--`. Otherwise `supervise stat` would run `stat`, where `stats` was meant.
pub fn with_separator(
    command_line: &Command,
    mut arguments: Vec<OsString>,
    dirs: Option<&Dirs>,
) -> Vec<OsString> {
    let mut position = 1;
    let mut names_agent = false;
    while let Some(word) =
        arguments.get(position).and_then(|word| word.to_str()).filter(|it| it.starts_with('-'))
    {
        if word == "--" {
            return arguments;
        }
        names_agent |= word.split('=').next() == Some("--agent");
        let is_this = |option: &&Arg| {
            option.get_long().is_some_and(|long| word.strip_prefix("--") == Some(long))
                || option.get_short().is_some_and(|short| word == format!("-{short}"))
        };
        let takes_value = command_line
            .get_arguments()
            .find(is_this)
            .is_some_and(|option| option.get_action().takes_values());
        position += 1 + usize::from(takes_value);
    }
    let command = arguments.get(position..).unwrap_or_default();
    let is_known = || {
        let profiled = || Catalog::among(&Catalog(dirs?).all().ok()?, command);
        Catalog::is_adapted(command) || profiled().is_some()
    };
    let is_program = command.first().is_some_and(|word| command_line.find_subcommand(word).is_none());
    // With a later `--`, this word is more likely the end of a value that lacks its quotes.
    if is_program && ((names_agent && !command.iter().any(|word| word == "--")) || is_known()) {
        arguments.insert(position, "--".into());
    }
    arguments
}
