//! Builds a [`Call`] from the text of a shell command.

use std::mem;
use std::path::Path;

use regex::Regex;

use super::{Outline, Script};
use crate::facts::{Call, CallId, ThreadId};
use crate::text::short_hash;

impl Call {
    pub fn shell(id: CallId, thread: ThreadId, command: &str, cwd: &Path, test_runners: &[Regex]) -> Self {
        Self::of_script(id, thread, command, cwd, Script::parse(command, test_runners))
    }

    pub fn of_script(id: CallId, thread: ThreadId, command: &str, cwd: &Path, script: Script) -> Self {
        let Outline { steps, targets } = script.outline.placed_in(&cwd.to_string_lossy());
        let call = Self {
            key: short_hash([command, &cwd.to_string_lossy()]),
            is_shell: true,
            commands: script.commands,
            is_test_round: script.is_test_round,
            check: script.check,
            leaves_job: script.leaves_job,
            commits: steps.iter().any(|step| step.is_git("commit")),
            stashes: steps.iter().any(|step| step.is_git("stash")),
            sleeps: steps.iter().any(|step| step.runs("sleep")),
            ..Self::new(id, thread, script.action, command)
        };
        Self { steps, targets, ..call.writing(cwd, script.writes, script.moves) }
    }

    /// Adds the effects of the project's own scripts that the call starts. `read` gives the text at an absolute path.
    pub fn add_scripts(&mut self, read: &dyn Fn(&str) -> Option<String>) {
        let mut outline =
            Outline { steps: mem::take(&mut self.steps), targets: mem::take(&mut self.targets) };
        outline.add_scripts(read);
        self.steps = outline.steps;
        self.targets = outline.targets;
    }
}
