//! How a command fails: an `error:` line with its causes, a `hint:`, and an exit code.

use crate::config::ConfigError;
use crate::facts::ExitCode;
use crate::report::tell;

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

pub fn report(error: &anyhow::Error) -> ExitCode {
    if let Some(diagnostic) = error.downcast_ref::<ConfigError>() {
        tell(&diagnostic.to_string());
        return ExitCode::OUR_FAILURE;
    }
    tell(&format!("error: {error:#}"));
    let hinted = error.downcast_ref::<Hinted>().inspect(|hinted| tell(&format!("hint: {}", hinted.hint)));
    hinted.map_or(ExitCode::OUR_FAILURE, |hinted| hinted.exit_code)
}
