//! What to say when the command line cannot be parsed.

use std::ffi::OsString;

use clap::Command;
use clap::error::{ContextKind, ErrorKind};

use crate::facts::ExitCode;
use crate::report::print_message;

/// Prints the error, or the help or version that was asked for, and returns the exit code.
pub fn report(error: &clap::Error, command_line: &Command, arguments: &[OsString]) -> ExitCode {
    // If the output is closed, that error cannot be reported either.
    let _ = error.print();
    if let Some(hint) = hint(error, command_line, arguments) {
        print_message(&format!("hint: {hint}"));
    }
    if error.use_stderr() { ExitCode::OUR_FAILURE } else { ExitCode::SUCCESS }
}

/// A hint for an unexpected word at the top level. For a flag, or within a subcommand, clap has its own.
fn hint(error: &clap::Error, command_line: &Command, arguments: &[OsString]) -> Option<String> {
    let word = match error.kind() {
        ErrorKind::UnknownArgument => error.get(ContextKind::InvalidArg),
        ErrorKind::InvalidSubcommand | ErrorKind::ArgumentConflict => {
            error.get(ContextKind::InvalidSubcommand)
        }
        _ => None,
    }?
    .to_string();
    let first = arguments.get(1)?;
    if word.starts_with('-') || command_line.find_subcommand(first).is_some() {
        return None;
    }
    let is_first = *first == *word;
    let has_separator = arguments.iter().any(|argument| argument == "--");
    let mut names = command_line.get_subcommands().map(Command::get_name);
    Some(match names.find(|name| strsim::damerau_levenshtein(name, &word) <= 1) {
        Some(name) if is_first => format!("did you mean `supervise {name}`?"),
        Some(name) if !has_separator => {
            format!("options go after the subcommand, as in `supervise {name} --help`")
        }
        _ if has_separator && !is_first => {
            "put quotes around a value of several words, as in `--done-when 'cargo test'`".to_owned()
        }
        _ => "an agent's command goes after `--`, as in `supervise -- codex`".to_owned(),
    })
}
