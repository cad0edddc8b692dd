//! How a command fails: an `error:` line with its causes, a `hint:`, and an exit code.

use crate::config::ConfigError;
use crate::facts::ExitCode;
use crate::report::print_message;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Hinted {
    message: String,
    hint: String,
    exit_code: ExitCode,
}

impl Hinted {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into(), exit_code: ExitCode::OUR_FAILURE }
    }

    pub fn exiting(self, exit_code: ExitCode) -> Self {
        Self { exit_code, ..self }
    }
}

/// Prints an error as a warning, for a command that can continue without the value.
pub fn ok_or_warn<T>(result: anyhow::Result<T>) -> Option<T> {
    if let Err(error) = &result {
        print_message(&tr!("warning: %{error}", error = format!("{error:#}")));
    }
    result.ok()
}

pub fn report(error: &anyhow::Error) -> ExitCode {
    if let Some(diagnostic) = error.downcast_ref::<ConfigError>() {
        print_message(&diagnostic.to_string());
        return ExitCode::OUR_FAILURE;
    }
    print_message(&tr!("error: %{error}", error = format!("{error:#}")));
    let Some(hinted) = error.downcast_ref::<Hinted>() else { return ExitCode::OUR_FAILURE };
    print_message(&tr!("hint: %{hint}", hint = hinted.hint));
    hinted.exit_code
}
