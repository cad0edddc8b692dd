//! Finds the agent within a command, behind launchers such as `npx` and `env`.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::Path;

const LAUNCHERS: &[&str] =
    &["env", "npx", "bunx", "pnpx", "pnpm", "yarn", "node", "time", "timeout", "nice", "nohup", "caffeinate"];
const INTERPRETERS: &[&str] = &["sh", "bash", "zsh", "dash", "fish", "python", "python3", "node"];

/// A command, cut where the agent's own arguments begin.
#[derive(Debug, Clone, PartialEq)]
pub struct CommandLine {
    pub launcher: Vec<OsString>,
    pub arguments: Vec<OsString>,
    /// False when the agent is buried in a string, as in `sh -c '…'`.
    pub takes_flags: bool,
}

pub fn starts(command: &[OsString], programs: &[&str]) -> bool {
    let is_launched = command.first().is_some_and(|first| LAUNCHERS.contains(&&*program_name(first)));
    position(command, programs).is_some_and(|index| index == 0 || is_launched)
}

impl CommandLine {
    /// Where no word names the agent, the command is taken for a wrapper that passes its arguments on.
    pub fn split(command: &[OsString], programs: &[&str]) -> Self {
        let is_interpreted =
            command.first().is_some_and(|first| INTERPRETERS.contains(&&*program_name(first)));
        let last_of_launcher = match command.get(1) {
            _ if starts(command, programs) => position(command, programs),
            Some(script) if is_interpreted => Some(1).filter(|_| !script.to_string_lossy().starts_with('-')),
            _ => Some(0),
        };
        let (launcher, arguments) = command.split_at(last_of_launcher.map_or(command.len(), |last| last + 1));
        Self {
            launcher: launcher.to_vec(),
            arguments: arguments.to_vec(),
            takes_flags: last_of_launcher.is_some(),
        }
    }

    /// The arguments before any `--`, as text.
    pub fn options(&self) -> Vec<Cow<'_, str>> {
        self.arguments
            .iter()
            .map(|argument| argument.to_string_lossy())
            .take_while(|word| word != "--")
            .collect()
    }

    /// The first of these flags that is given.
    pub fn flag<'a>(&self, flags: &[&'a str]) -> Option<&'a str> {
        let options = self.options();
        flags.iter().copied().find(|flag| options.iter().any(|word| word.split('=').next() == Some(flag)))
    }

    /// The last value of the option with these spellings.
    pub fn value(&self, spellings: &[&str]) -> Option<String> {
        let options = self.options();
        options.iter().enumerate().rev().find_map(|(index, word)| match word.split_once('=') {
            Some((flag, value)) if spellings.contains(&flag) => Some(value.to_owned()),
            _ if spellings.contains(&&**word) => options.get(index + 1).map(ToString::to_string),
            _ => None,
        })
    }

    /// The whole command, with `flags` ahead of the user's own.
    pub fn with_flags(self, flags: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
        let flags = flags.into_iter().filter(|_| self.takes_flags);
        self.launcher.into_iter().chain(flags).chain(self.arguments).collect()
    }
}

fn position(command: &[OsString], programs: &[&str]) -> Option<usize> {
    command.iter().position(|word| programs.contains(&&*program_name(word)))
}

/// `codex`, for `/bin/codex`, `codex.js` and `@openai/codex@latest`.
fn program_name(word: &OsStr) -> String {
    let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
    name.split('@').next().unwrap_or_default().trim_end_matches(".js").to_owned()
}
