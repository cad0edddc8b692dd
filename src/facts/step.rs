//! What a tool call does, and the simple commands of a shell call.

use serde::{Deserialize, Serialize};

/// What a tool call does, as far as counting steps goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Only reads or searches.
    Read,
    /// Writes files, and otherwise only reads.
    Edit,
    /// Runs a test runner.
    Test,
    /// Writes files and runs a test runner.
    EditAndTest,
    /// Anything else.
    Run,
    /// Updates the agent's plan. Only adapters set this.
    Plan,
    /// Waits on a job, or sleeps and then only reads.
    Poll,
    /// Starts a sub-agent. Only adapters set this.
    Delegate,
}

/// How long a command leaves a person to save a file of their own meanwhile.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    /// It reads or edits files, and returns at once.
    Brief,
    /// A formatter or a generator: it takes a while, and writing is its purpose.
    Writer,
    #[default]
    Slow,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Step {
    /// As in [`Script::commands`].
    pub forms: Vec<String>,
    /// The innermost command, without an interpreter: `sh ./deploy.sh` is `deploy.sh`.
    pub words: Vec<String>,
    /// Where it runs, from the call's folder. `None` if that is not known.
    pub folder: Option<String>,
    /// The file that it runs, from the call's folder.
    pub script: Option<String>,
    pub pace: Pace,
    /// If the call succeeds, this command has succeeded.
    pub shares_success: bool,
    /// If the call fails, this command has failed or has not run.
    pub shares_failure: bool,
}

impl Step {
    /// The words after `git`.
    pub fn git_words(&self) -> Option<&[String]> {
        self.words.split_first().filter(|(program, _)| *program == "git").map(|(_, rest)| rest)
    }

    pub fn is_git(&self, verb: &str) -> bool {
        self.git_words().is_some_and(|words| words.first().is_some_and(|own| own == verb))
    }
}
