//! A command whose effect reaches beyond the files, such as a deployment. Commands are compared by what they do.

use serde::{Deserialize, Deserializer, Serialize};

/// These flags change what a command prints or asks, and not what it does.
const COSMETIC_FLAGS: [&str; 8] =
    ["-q", "--quiet", "-v", "--verbose", "-y", "--yes", "--progress", "--no-color"];
/// These arguments do not change what `git push` pushes.
const PUSH_DEFAULTS: [&str; 4] = ["origin", "HEAD", "-u", "--set-upstream"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SideEffect {
    /// As the agent wrote it, with secrets masked.
    pub command: String,
    /// The program and its arguments, without a launcher or an interpreter.
    pub words: Vec<String>,
    /// The script's path, or else the folder that the command ran in.
    pub place: Option<String>,
    /// If the call succeeds, this command has succeeded.
    pub shares_success: bool,
    /// If the call fails, this command has failed or has not run.
    pub shares_failure: bool,
}

/// Reads a call's side effects. Journal format 1 stores each command alone, and the journal's reader adds the words.
pub(super) fn deserialize_all<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<SideEffect>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Command(String),
        Whole(SideEffect),
    }
    let complete = |stored| match stored {
        Stored::Whole(effect) => effect,
        Stored::Command(command) => {
            SideEffect { command, words: Vec::new(), place: None, shares_success: true, shares_failure: true }
        }
    };
    Ok(Vec::deserialize(from)?.into_iter().map(complete).collect())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Similarity {
    Different,
    /// The same program and verb, with other options or in another folder.
    Unsure,
    Same,
}

impl SideEffect {
    pub fn is_push(&self) -> bool {
        self.words.starts_with(&["git".to_owned(), "push".to_owned()])
    }

    /// `branch` is the one that is checked out.
    pub fn similarity(&self, other: &Self, branch: Option<&str>) -> Similarity {
        let [own, others] = [self, other].map(|effect| effect.significant_words(branch));
        let is_operand = |word: &&&str| !word.starts_with('-');
        // `deploy staging` and `deploy production` are two effects. `deploy` alone could be either.
        if own.iter().take_while(is_operand).zip(others.iter().take_while(is_operand)).any(|(a, b)| a != b) {
            return Similarity::Different;
        }
        let is_same_place = self.place.as_ref().zip(other.place.as_ref()).is_none_or(|(a, b)| a == b);
        if own == others && is_same_place {
            Similarity::Same
        } else if own != others && self.is_push() {
            // A push of another ref, or to another remote, cannot repeat this push.
            Similarity::Different
        } else {
            Similarity::Unsure
        }
    }

    fn significant_words(&self, branch: Option<&str>) -> Vec<&str> {
        let is_default =
            |word: &str| self.is_push() && (PUSH_DEFAULTS.contains(&word) || Some(word) == branch);
        let words = self.words.iter().map(String::as_str);
        words.filter(|word| !COSMETIC_FLAGS.contains(word) && !is_default(word)).collect()
    }
}
