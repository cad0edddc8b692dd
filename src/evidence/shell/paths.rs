//! Turns a shell word into the paths that it may stand for.

use super::word::{Word, join};
use crate::facts::{Certainty, Effect, Target};

/// More values of one word than this are treated as unknown.
const MAX_VALUES: usize = 200;
const MAX_SUBSTITUTIONS: usize = 4;
const MAX_WORD_BYTES: usize = 4096;

/// What is known of the shell when a command runs.
#[derive(Clone, Copy)]
pub struct ShellState<'a> {
    /// Relative to the call's folder. `None` if the folder is not known.
    pub folder: Option<&'a str>,
    pub variables: &'a [(String, Vec<Word>)],
}

impl ShellState<'_> {
    pub fn targets(self, word: &Word, effect: Effect) -> Vec<Target> {
        if word.text.is_empty() || word.text.len() > MAX_WORD_BYTES {
            return Vec::new();
        }
        let targets = if word.is_literal {
            vec![self.target(&word.text, None, false, effect)]
        } else {
            let values = self.values(&word.text, MAX_SUBSTITUTIONS);
            values.iter().map(|text| self.expanded(text, effect)).collect()
        };
        targets.into_iter().filter(|target| !target.path.starts_with("/dev/")).collect()
    }

    /// Stands for any file that a command could reach from its folder.
    pub fn anywhere(self, effect: Effect) -> Target {
        self.target("", Some("**".to_owned()), true, effect)
    }

    /// The text with each known variable replaced, once for each of its values.
    fn values(self, text: &str, substitutions_left: usize) -> Vec<String> {
        if substitutions_left == 0 || text.len() > MAX_WORD_BYTES {
            return vec![text.to_owned()];
        }
        let variable = pattern!(r"\$(?:([A-Za-z_][A-Za-z0-9_]*)|\{([A-Za-z_][A-Za-z0-9_]*)\})");
        let known = variable.captures_iter(text).find_map(|found| {
            let (_, [name]) = found.extract();
            let assigned = self.variables.iter().filter(|(own, _)| own == name).flat_map(|(_, words)| words);
            let mut values: Vec<&str> = assigned.map(|word| word.text.as_str()).collect();
            match name {
                "HOME" if values.is_empty() => values.push("~"),
                "PWD" if values.is_empty() => values.push("."),
                "TMPDIR" if values.is_empty() => values.push("/tmp"),
                _ => {}
            }
            (1..=MAX_VALUES).contains(&values.len()).then(|| (found.get_match().range(), values))
        });
        let Some((range, values)) = known else { return vec![text.to_owned()] };
        let replaced =
            values.into_iter().map(|value| [&text[..range.start], value, &text[range.end..]].concat());
        replaced.flat_map(|text| self.values(&text, substitutions_left - 1)).take(MAX_VALUES).collect()
    }

    /// Turns a word into a folder and a glob. Each expansion whose value is unknown becomes `*`, and makes the
    /// target a guess. An unknown start could be any folder, so it becomes `**`.
    fn expanded(self, text: &str, effect: Effect) -> Target {
        let text = pattern!(r"^(?:\$\(mktemp[^)]*\)|`mktemp[^`]*`)").replace(text, "/tmp/new");
        let text = pattern!(r"^(?:\$\(pwd\)|`pwd`)").replace(&text, ".");
        let unknown = pattern!(r"(?s)\$\(.*\)|`.*`|\$\{[^}]*\}|\$[A-Za-z0-9_]+|\$.|\{[^{},]*\}");
        let starts_unknown = unknown.find(&text).is_some_and(|found| found.start() == 0);
        let glob = unknown.replace_all(&text, "*");
        let is_guess = glob != text;
        let glob = pattern!(r"\*+").replace_all(&glob, "*");
        let parts: Vec<&str> = glob.split('/').collect();
        let plain = parts.iter().take_while(|part| !part.contains(['*', '?', '{'])).count();
        // A bracket is far more often part of a route's file name than a character class.
        let pattern = parts[plain..].join("/").trim_end_matches('/').replace('[', r"\[").replace(']', r"\]");
        let pattern =
            if starts_unknown { format!("**/{}", pattern.trim_start_matches("*/")) } else { pattern };
        let path =
            if plain == 1 && glob.starts_with('/') { "/".to_owned() } else { parts[..plain].join("/") };
        let folder = if path == "~" || path.starts_with("~/") { Some("") } else { self.folder };
        let pattern = Some(pattern).filter(|pattern| !pattern.is_empty());
        Self { folder, ..self }.target(&path, pattern, is_guess, effect)
    }

    fn target(self, path: &str, pattern: Option<String>, is_guess: bool, effect: Effect) -> Target {
        let certainty = if is_guess { Certainty::Guess } else { Certainty::Sure };
        match self.folder {
            // The folder is unknown, so the path may be at any depth.
            None if !path.starts_with('/') => {
                let below = globset::escape(join("", path).trim_start_matches("../"));
                let parts = ["**", &below, pattern.as_deref().unwrap_or_default()];
                let pattern = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
                Target { pattern: Some(pattern), certainty: Certainty::Guess, ..Target::new("", effect) }
            }
            folder => {
                Target { pattern, certainty, ..Target::new(join(folder.unwrap_or_default(), path), effect) }
            }
        }
    }
}
