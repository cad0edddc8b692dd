//! Decides whether a check passed, from its output and its exit code.
//!
//! The output comes first, because agents pipe a runner through `tail` and some logs have no exit codes.

use super::fingerprint::fingerprint;
use super::runners::Report;
use super::{crash, output};
use crate::facts::check::ExitCodeProves;
use crate::facts::{Call, Check, CheckKind, Failure};
use crate::text::masked_line;

const MAX_HEADLINE_CHARS: usize = 200;
const MAX_HEADLINE_LINES: usize = 4;
const MAX_TESTS: usize = 500;
const MAX_TEST_CHARS: usize = 300;
/// SIGINT, SIGPIPE and SIGTERM: someone else ended the command. Some agents log that as -1.
const INTERRUPTED: [i32; 3] = [130, 141, 143];

/// What one run of a check showed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Passed {
        /// How many tests passed, if the runner said. Skipped ones do not count.
        tests: Option<u32>,
    },
    Failed(Failure),
}

/// The check that a finished call has turned out to be, and its result.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reading {
    pub check: Check,
    pub verdict: Verdict,
    /// The call has run a whole suite, a package or a folder. Its command alone may not have shown that.
    pub is_test_round: bool,
}

/// `None` if the call is no check, or if its output proves nothing.
pub fn read_result(call: &Call, output: &str, exit_code: Option<i32>) -> Option<Reading> {
    let check = call.check.clone()?;
    let verdict = judge(&check, output, exit_code)?;
    Some(Reading { check, verdict, is_test_round: call.is_test_round })
}

/// Reads the result of `check`. `None` means that the output proves nothing, as with a run of zero tests.
pub fn judge(check: &Check, output: &str, exit_code: Option<i32>) -> Option<Verdict> {
    use ExitCodeProves::{FailureOnly, PassOnly, PassOrFailure};

    let lines = output::lines_of(output);
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    let mut report = Report::of(&lines);
    let is_interrupted = exit_code.is_some_and(|code| code < 0 || INTERRUPTED.contains(&code));
    let exited_well = exit_code == Some(0) && matches!(check.exit_code_proves, PassOrFailure | PassOnly);
    let bad_exit = exit_code.filter(|&code| {
        code != 0 && !is_interrupted && matches!(check.exit_code_proves, PassOrFailure | FailureOnly)
    });

    // A passing run may print errors on purpose. Only a runner's own count of failures overrides a good exit code.
    if report.failed > 0 || (!exited_well && report.has_errors()) {
        if !report.has_errors() {
            report.errors = crash::errors(&lines);
        }
        return Some(failed(check, report));
    }
    let has_passing_tests = report.passed.is_some_and(|passed| passed > 0);
    if bad_exit.is_some() || !(has_passing_tests || report.has_success_line) {
        report.errors = crash::errors(&lines);
        if !report.errors.is_empty() && !exited_well {
            return Some(failed(check, report));
        }
        // A script that catches an exception and prints it may be showing the bug, or the fix.
        if !report.errors.is_empty() && check.kind != CheckKind::Build {
            return None;
        }
    }
    if report.passed == Some(0) && check.kind != CheckKind::Build {
        return None;
    }
    if bad_exit.is_some() || (!exited_well && lines.iter().any(|line| crash::relays_failure(line))) {
        return Some(Verdict::Failed(unexplained(check, &lines, bad_exit)));
    }
    let is_cut = is_interrupted || check.head_lines.is_some_and(|limit| lines.len() >= limit);
    let shows_pass = match check.kind {
        CheckKind::Test => has_passing_tests || report.has_success_line,
        CheckKind::Build => {
            let is_silent =
                !check.hides_output && exit_code.unwrap_or(0) == 0 && lines.iter().all(|l| is_banner(l));
            is_silent || report.has_success_line || report.has_built
        }
        CheckKind::Script => has_passing_tests,
    };
    (exited_well || (shows_pass && !is_cut))
        .then_some(Verdict::Passed { tests: report.passed.filter(|&n| n > 0) })
}

/// What a package manager prints before any script.
fn is_banner(line: &str) -> bool {
    line.is_empty() || line.starts_with("> ") || line.starts_with("$ ") || line.starts_with("npm warn")
}

fn failed(check: &Check, report: Report) -> Verdict {
    let tests: Vec<String> = report.tests.into_iter().collect();
    let mut context = String::new();
    // Behind a `tail`, only the count shows the other failures.
    if report.failed as usize > tests.len() {
        context = report.failed.to_string();
    }
    if tests.is_empty() && report.errors.iter().all(|error| crash::is_vague(error)) {
        context.push_str(&check.identity());
    }
    let headline = match (report.errors.first(), tests.first()) {
        (Some(error), _) => error[..error.len().min(MAX_HEADLINE_LINES)].join(" "),
        (None, Some(test)) if tests.len() == 1 => format!("{test} failed"),
        (None, _) => match tests.len().max(report.failed as usize) {
            1 => "1 test failed".to_owned(),
            count => format!("{count} tests failed"),
        },
    };
    let mut shown: Vec<_> =
        tests.iter().take(MAX_TESTS).map(|test| masked_line(test, MAX_TEST_CHARS)).collect();
    shown.sort_unstable();
    shown.dedup();
    Verdict::Failed(Failure {
        fingerprint: fingerprint(&tests, &report.errors, &context),
        ran: (report.failed > 0).then(|| report.failed.saturating_add(report.passed.unwrap_or(0))),
        tests: shown,
        headline: masked_line(&headline, MAX_HEADLINE_CHARS),
    })
}

/// A failure whose output matches no rule. Any line may be the error, so all lines go into the fingerprint.
fn unexplained(check: &Check, lines: &[&str], exit_code: Option<i32>) -> Failure {
    let printed: Vec<&str> = lines.iter().copied().filter(|line| !line.is_empty()).collect();
    let errors: Vec<_> = printed.iter().map(|&line| vec![line.to_owned()]).collect();
    let exit_code = exit_code.unwrap_or(1);
    let headline = match crash::likeliest_error(&printed) {
        Some(line) => masked_line(line, MAX_HEADLINE_CHARS),
        None => format!("exit code {exit_code}, with no output"),
    };
    let context = format!("{exit_code} {}", check.identity());
    Failure { fingerprint: fingerprint(&[], &errors, &context), tests: Vec::new(), headline, ran: None }
}

#[cfg(test)]
mod tests;
