//! The exit codes that `docs/commands.md` promises.

use serde::{Deserialize, Serialize};

/// One of our own codes, or the code that the agent exited with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ExitCode(pub u8);

impl ExitCode {
    pub const SUCCESS: Self = Self(0);
    /// The agent finished, but `done_when` does not confirm its work.
    pub const UNVERIFIED: Self = Self(123);
    /// A person or the unattended policy stopped the run.
    pub const STOPPED: Self = Self(124);
    /// supervise failed, or was called wrongly.
    pub const OUR_FAILURE: Self = Self(125);
    pub const CANNOT_RUN: Self = Self(126);
    pub const NOT_FOUND: Self = Self(127);

    /// Shells add this to the number of the signal that ended a process.
    const SIGNAL_BASE: u8 = 128;

    pub fn of_signal(signal: i32) -> Self {
        Self(Self::SIGNAL_BASE.saturating_add(signal as u8))
    }

    pub fn is_signal(self) -> bool {
        self.0 > Self::SIGNAL_BASE
    }
}

impl std::fmt::Display for ExitCode {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

impl From<ExitCode> for std::process::ExitCode {
    fn from(code: ExitCode) -> Self {
        code.0.into()
    }
}
