//! What to say when the command line cannot be parsed.

use std::ffi::OsString;

use clap::Command;
use clap::error::{ContextKind, ErrorKind};

use crate::facts::ExitCode;
use crate::report::print_message;
use crate::text::Language;

/// Prints the error, or the help or version that was asked for, and returns the exit code.
pub fn report(error: &clap::Error, command_line: &Command, arguments: &[OsString]) -> ExitCode {
    match in_readers_language(error) {
        Some(text) => print_message(&text),
        // If the output is closed, that error cannot be reported either.
        None => _ = error.print(),
    }
    if let Some(hint) = hint(error, command_line, arguments) {
        print_message(&tr!("hint: %{hint}", hint));
    }
    if error.use_stderr() { ExitCode::OUR_FAILURE } else { ExitCode::SUCCESS }
}

/// clap words its errors only in English. `None` if its own text is right, as for the help.
fn in_readers_language(error: &clap::Error) -> Option<String> {
    if Language::current() == Language::English {
        return None;
    }
    let context = |kind| error.get(kind).map(ToString::to_string).filter(|text| !text.is_empty());
    let argument =
        context(ContextKind::InvalidArg).or(context(ContextKind::InvalidSubcommand)).unwrap_or_default();
    let problem = match (error.kind(), context(ContextKind::InvalidValue)) {
        (
            ErrorKind::DisplayHelp
            | ErrorKind::DisplayVersion
            | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand,
            _,
        ) => return None,
        (ErrorKind::InvalidValue, None) => tr!("%{argument} needs a value", argument),
        (_, Some(value)) => tr!("`%{value}` is not a valid value for %{argument}", value, argument),
        (ErrorKind::MissingRequiredArgument, _) => tr!("this is missing: %{argument}", argument),
        (ErrorKind::ArgumentConflict, _) => {
            let other = context(ContextKind::PriorArg).unwrap_or_default();
            tr!("%{argument} cannot be used with %{other}", argument, other)
        }
        (ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand, _) => {
            tr!("`%{argument}` was not expected here", argument)
        }
        _ => tr!("the command line is not valid").to_owned(),
    };
    let cause = std::error::Error::source(error).map(|cause| format!(": {cause}")).unwrap_or_default();
    let suggested = [ContextKind::SuggestedArg, ContextKind::SuggestedValue].into_iter().find_map(context);
    let hint = match (suggested, context(ContextKind::ValidValue)) {
        (Some(likely), _) => tr!("did you mean `%{likely}`?", likely),
        (None, Some(candidates)) => tr!("use one of: %{candidates}", candidates),
        (None, None) => tr!("`--help` lists the arguments").to_owned(),
    };
    Some(format!("{}\n{}", tr!("error: %{error}", error = problem + &cause), tr!("hint: %{hint}", hint)))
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
        Some(name) if is_first => tr!("did you mean `supervise %{name}`?", name),
        Some(name) if !has_separator => {
            tr!("options go after the subcommand, as in `supervise %{name} --help`", name)
        }
        _ if has_separator && !is_first => {
            tr!("put quotes around a value of several words, as in `--done-when 'cargo test'`").to_owned()
        }
        _ => tr!("a command that is no known agent goes after `--`, as in `supervise -- ./my-agent`")
            .to_owned(),
    })
}
