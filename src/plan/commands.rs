//! Runs a plan's `setup` and `verify` commands.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::facts::Counter;
use crate::os::command;
use crate::text::{OUTPUT_BYTES, redact_and_clip};

pub struct Commands<'a> {
    pub plan: &'a str,
    pub task: &'a str,
    /// The person's checkout, which a worker does not have.
    pub root: Option<&'a Path>,
    /// For each command.
    pub timeout: Duration,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

impl Commands<'_> {
    /// Runs shell commands in a checkout, in order, and describes the first that fails or is cancelled.
    pub fn first_failure<'c>(
        &self,
        lines: impl IntoIterator<Item = &'c String>,
        checkout: &Path,
    ) -> Result<Option<String>> {
        let mut variables =
            vec![("SUPERVISE_PLAN", self.plan.as_ref()), ("SUPERVISE_TASK", self.task.as_ref())];
        variables.extend(self.root.map(|root| ("SUPERVISE_ROOT", root.as_os_str())));
        for line in lines {
            let started = Instant::now();
            let is_overdue = || started.elapsed() > self.timeout;
            let (output, exit_code) =
                command::run(line, checkout, &variables, || (self.is_cancelled)() || is_overdue())?;
            let how = match exit_code {
                Some(0) => continue,
                Some(code) => tr!("failed with exit code %{code}", code),
                None if is_overdue() => {
                    tr!(
                        "did not end within %{timeout}",
                        timeout = Counter::Time.format(self.timeout.as_millis() as u64)
                    )
                }
                None => tr!("was killed").to_owned(),
            };
            let line = redact_and_clip(line, 400);
            let output = redact_and_clip(&output, OUTPUT_BYTES);
            return Ok(Some(format!("`{line}` {how}.\n{output}").trim_end().to_owned()));
        }
        Ok(None)
    }
}
