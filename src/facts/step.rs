//! What a tool call does, and the simple commands of a shell call.

use serde::{Deserialize, Serialize};

/// What a tool call does, as far as counting steps goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    #[default]
    Run,
    /// Updates the agent's plan. Only adapters set this.
    Plan,
    /// Waits on a job, or sleeps and then only reads.
    Poll,
    /// Starts a sub-agent. Only adapters set this.
    Delegate,
}

/// How long a command runs. The longer it runs, the more likely a person saves a file meanwhile.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    /// The command reads or edits files, and returns at once.
    Brief,
    /// A formatter or a generator: it takes a while, and writing is its purpose.
    Writer,
    #[default]
    Slow,
}

/// One simple command of a shell call.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Step {
    /// The command as text, with its launchers and then without each of them.
    pub forms: Vec<String>,
    /// The innermost command, without an interpreter: `sh ./deploy.sh` is `deploy.sh`.
    pub words: Vec<String>,
    /// Where the command runs, relative to the call's folder. `None` if that is not known.
    pub folder: Option<String>,
    /// The file that the command runs, relative to the call's folder.
    pub script: Option<String>,
    pub pace: Pace,
    /// If the call succeeds, this command has succeeded.
    pub shares_success: bool,
    /// If the call fails, this command has failed or has not run.
    pub shares_failure: bool,
}

impl Step {
    pub fn runs(&self, program: &str) -> bool {
        self.words.first().is_some_and(|first| first == program)
    }

    /// The words after `git`.
    pub fn git_words(&self) -> Option<&[String]> {
        self.words.split_first().filter(|(program, _)| *program == "git").map(|(_, rest)| rest)
    }

    pub fn is_git(&self, verb: &str) -> bool {
        self.git_words().is_some_and(|words| words.first().is_some_and(|own| own == verb))
    }
}
