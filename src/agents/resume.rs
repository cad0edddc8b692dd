//! Rewrites an agent's command line to go on with a conversation, or to start one with our prompt.

use std::ffi::OsString;

use super::CommandLine;
use crate::text::mask_secrets;

/// Marks the place for the handoff in a command that is given for a resume.
const PLACEHOLDER: &str = "{prompt}";
const COMPARED_CHARS: usize = 200;

impl CommandLine {
    /// Drops the argument that became the run's first prompt. Flags change between versions; the prompt does not.
    pub fn without_prompt(mut self, first_prompt: &str) -> Self {
        let start = |text: &str| {
            text.split_whitespace().flat_map(str::chars).take(COMPARED_CHARS).collect::<String>()
        };
        let is_prompt = |word: &OsString| {
            let word = start(&mask_secrets(&word.to_string_lossy()));
            word == "-" || (!word.is_empty() && start(first_prompt).starts_with(&word))
        };
        let longest = (0..self.arguments.len())
            .filter(|index| is_prompt(&self.arguments[*index]))
            .max_by_key(|index| self.arguments[*index].len());
        if let Some(index) = longest {
            // Some agents join the words of a prompt that was not quoted.
            let joins = |end: &usize| is_prompt(&self.arguments[index..*end].join(" ".as_ref()));
            let is_short =
                |end: &usize| self.arguments[index..*end - 1].iter().all(|word| word.len() < COMPARED_CHARS);
            let end = (index + 2..=self.arguments.len()).take_while(|end| is_short(end) && joins(end)).last();
            self.arguments.drain(index..end.unwrap_or(index + 1));
        }
        self.arguments.pop_if(|last| last == "--");
        self
    }

    /// Takes out what looks like a prompt, from a command that has never run.
    pub fn take_prompt(&mut self) -> Option<String> {
        let follows_mode = |index: usize| {
            index > 0
                && ["-p", "--print", "--prompt", "exec", "--"]
                    .iter()
                    .any(|mode| self.arguments[index - 1] == *mode)
        };
        let is_prompt = |index: &usize| {
            let word = self.arguments[*index].to_string_lossy();
            let is_last_sentence =
                *index + 1 == self.arguments.len() && word.contains(' ') && !word.contains(['=', '{']);
            word.contains(PLACEHOLDER) || is_last_sentence || (follows_mode(*index) && !word.starts_with('-'))
        };
        let index = (0..self.arguments.len()).rfind(is_prompt)?;
        let prompt = self.arguments.remove(index).to_string_lossy().replace(PLACEHOLDER, "");
        self.arguments.pop_if(|last| last == "--");
        Some(prompt)
    }

    /// Drops these words, and the value after each of `with_value`.
    pub(super) fn without(mut self, alone: &[&str], with_value: &[&str]) -> Self {
        let mut expects_value = false;
        self.arguments.retain(|word| {
            let word = word.to_string_lossy();
            let is_value =
                std::mem::replace(&mut expects_value, with_value.contains(&&*word)) && !word.starts_with('-');
            let name = word.split('=').next().unwrap_or_default();
            !(is_value || alone.contains(&name) || with_value.contains(&name))
        });
        self
    }

    pub(super) fn followed_by<'a>(mut self, words: impl IntoIterator<Item = &'a str>) -> Self {
        self.arguments.extend(words.into_iter().map(OsString::from));
        self
    }

    /// Puts the prompt into a command of an agent that we do not know.
    pub fn with_placeholder_filled(mut self, prompt: &str) -> Self {
        for word in self.launcher.iter_mut().chain(&mut self.arguments).filter(|word| *word == PLACEHOLDER) {
            *word = prompt.into();
        }
        self
    }
}
