//! `supervise completions`.

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, ValueHint};
use clap_complete::Shell;

use super::print;
use crate::config::{preset_names, theme_names};
use crate::facts::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell that will load the script
    shell: Shell,
}

pub fn completions(command_line: &Command, arguments: &Arguments) -> Result<ExitCode> {
    // With the agent's command among the arguments, zsh would take a subcommand's name for that command.
    let options = command_line.get_arguments().filter(|argument| !argument.is_positional());
    let offered = Command::new("supervise")
        .version(env!("CARGO_PKG_VERSION"))
        .args(options)
        .subcommands(command_line.get_subcommands());
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut with_values(offered), "supervise", &mut script);
    print(String::from_utf8(script)?.trim_end())
}

fn with_values(command: Command) -> Command {
    command.mut_args(offer_values).mut_subcommands(with_values)
}

/// The real parser cannot list the built-in names, since it also accepts the user's own files.
fn offer_values(argument: Arg) -> Arg {
    match argument.get_id().as_str() {
        "budget" => argument.value_parser(PossibleValuesParser::new(preset_names())),
        "theme" => argument.value_parser(PossibleValuesParser::new(theme_names())),
        "plan" => argument.value_hint(ValueHint::FilePath),
        _ => argument,
    }
}
