//! A tool's result, without the wrapper that its agent puts around it.
//!
//! Wrappers hold ids and timings, which would make two equal results look different.

use super::ParsedCall;
use crate::facts::{Action, CallId, CallResult, Finality};

#[derive(Debug, Clone, Default)]
pub struct ToolResult {
    pub output: String,
    pub exit_code: Option<i32>,
    pub succeeded: Option<bool>,
    pub is_interrupted: bool,
    /// The call was ended before it began, so its error says nothing of the call. Such a call is interrupted too.
    pub is_cancelled: bool,
    /// See [`Finality::Declined`].
    pub is_declined: bool,
    /// The name under which the command runs on, such as `session 7`.
    pub job: Option<String>,
    /// The results of a script's commands, if the script printed them separately.
    pub parts: Vec<ToolResult>,
}

impl ToolResult {
    pub fn plain(output: &str) -> Self {
        Self { output: output.to_owned(), ..Self::default() }
    }

    pub fn success() -> Self {
        Self::default().with_success(true)
    }

    pub fn with_success(self, succeeded: bool) -> Self {
        Self { succeeded: Some(succeeded), ..self }
    }

    /// Agents log a command that they killed with a negative code.
    pub fn with_exit_code(self, code: Option<i64>) -> Self {
        let Some(code) = code.and_then(|code| i32::try_from(code).ok()) else { return self };
        Self {
            exit_code: Some(code),
            is_interrupted: self.is_interrupted || code < 0,
            ..self.with_success(code == 0)
        }
    }

    pub fn interrupted(self) -> Self {
        Self { is_interrupted: true, ..self.with_success(false) }
    }

    pub fn declined(self) -> Self {
        Self { is_declined: true, ..self.with_success(false) }
    }

    pub fn into_call_result(self, id: CallId) -> CallResult {
        let Self { output, exit_code, succeeded, is_interrupted, is_declined, .. } = self;
        let finality = if is_declined {
            Finality::Declined
        } else if is_interrupted {
            Finality::Interrupted
        } else {
            Finality::Final
        };
        CallResult { id, output, exit_code, succeeded, finality }
    }

    /// A result for each of a script's calls, in order. The calls after a failed patch never ran, and get none.
    pub fn split_among(mut self, calls: &[ParsedCall]) -> Vec<Self> {
        let is_command = |parsed: &ParsedCall| parsed.call.is_shell || parsed.call.is_typed;
        let commands = calls.iter().filter(|parsed| is_command(parsed)).count();
        if commands > 1 && self.parts.len() == commands {
            let mut parts = self.parts.into_iter();
            let share =
                |parsed: &ParsedCall| if is_command(parsed) { parts.next() } else { Some(Self::success()) };
            return calls.iter().filter_map(share).collect();
        }
        let has_failed_patch = self.succeeded == Some(false) && self.output.contains("apply_patch");
        let is_patch = |parsed: &ParsedCall| parsed.call.action == Action::Edit && !parsed.call.is_shell;
        let failed_patch = if has_failed_patch { calls.iter().position(is_patch) } else { None };
        // The output cannot be split, so it goes to the call that most likely printed it.
        let owner = failed_patch
            .or(calls.iter().rposition(|parsed| parsed.call.check.is_some()))
            .or(calls.iter().rposition(|parsed| parsed.call.is_shell || parsed.polled_job.is_some()))
            .unwrap_or(calls.len().saturating_sub(1));
        let ran = calls.iter().take(failed_patch.map_or(usize::MAX, |index| index + 1)).enumerate();
        ran.map(|(index, parsed)| {
            let share = if index == owner { std::mem::take(&mut self) } else { Self::default() };
            // Any tool but a shell says so when it fails.
            Self { succeeded: share.succeeded.or((!parsed.call.is_shell).then_some(true)), ..share }
        })
        .collect()
    }
}

/// The text between `<tag>` and the last `</tag>`.
pub fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    let inner = rest.rsplit_once(&format!("</{tag}>")).map_or(rest, |(inner, _)| inner);
    Some(inner.strip_prefix('\n').unwrap_or(inner))
}
