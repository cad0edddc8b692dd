//! Decides whether a check passed, from its output and its exit code.
//!
//! The output comes first, because agents pipe a runner through `tail` and some logs have no exit codes.

mod failure;
mod recognition;
mod signs;

use super::runners::Report;
use super::{crash, output};
use crate::facts::check::{ExitCodeProves, Invocation, Shown};
use crate::facts::{Call, Check, CheckKind, Failure};
use crate::text::{is_among, short_hash};

/// Agents trim the blank lines around an output, so a full `tail` may seem shorter than its limit.
const TRIMMED_LINES: usize = 3;
/// Runners that print one summary, for the whole run.
const SINGLE_SUMMARY: &str = "pytest unittest jest vitest mocha rspec ctest ava bun playwright";
/// SIGINT, SIGPIPE and SIGTERM: someone else ended the command. Some agents log that as -1.
const INTERRUPTED: [i32; 3] = [130, 141, 143];

/// What one run of a check showed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Passed {
        /// How many tests passed in the whole run, if the output shows that. Skipped ones do not count.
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
    let mut check = call.check.clone()?;
    let lines = output::lines_of(output);
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    let report = Report::of(&lines);
    let is_promoted_round = report.is_of_tests() && recognition::promote(&mut check);
    let mut verdict = Run { check: &check, output, lines: &lines, exit_code }.verdict(report)?;
    match &mut verdict {
        Verdict::Passed { .. } => recognition::add_started_command(&mut check, &lines),
        // A filter has left nothing but `FAIL`. We cannot show that this failure is one that we have seen.
        Verdict::Failed(failure)
            if is_cut(&check, &lines) && !lines.iter().any(|l| signs::describes_failure(l)) =>
        {
            failure.fingerprint = short_hash([failure.fingerprint.as_str(), &call.id.0]);
        }
        Verdict::Failed(_) => {}
    }
    Some(Reading { check, verdict, is_test_round: call.is_test_round || is_promoted_round })
}

/// Reads the result of `check`. `None` means that the output proves nothing, as with a run of zero tests.
pub fn judge(check: &Check, output: &str, exit_code: Option<i32>) -> Option<Verdict> {
    let lines = output::lines_of(output);
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    Run { check, output, lines: &lines, exit_code }.verdict(Report::of(&lines))
}

/// Whether a pipe may have dropped some of the check's output.
fn is_cut(check: &Check, lines: &[&str]) -> bool {
    check.invocations.iter().any(|run| match run.shown {
        Shown::All => false,
        Shown::Lines(limit) => lines.len() + TRIMMED_LINES >= limit,
        Shown::Part | Shown::NoFailures => true,
    })
}

/// One finished run of a check.
struct Run<'a> {
    check: &'a Check,
    output: &'a str,
    lines: &'a [&'a str],
    exit_code: Option<i32>,
}

impl Run<'_> {
    fn verdict(&self, mut report: Report) -> Option<Verdict> {
        use ExitCodeProves::{FailureOnly, PassOnly, PassOrFailure};

        let Self { check, lines, exit_code, .. } = *self;
        let exited_well = exit_code == Some(0) && matches!(check.exit_code_proves, PassOrFailure | PassOnly);
        let bad_exit = exit_code.filter(|&code| {
            code != 0
                && !self.is_interrupted()
                && matches!(check.exit_code_proves, PassOrFailure | FailureOnly)
        });

        // A passing run may print errors on purpose. Only a runner's own count of failures overrides a good exit code.
        if report.failed > 0 || (!exited_well && report.has_errors()) {
            if !report.has_errors() {
                report.errors = crash::errors(lines);
            }
            return Some(self.failed(report));
        }
        let has_passing_tests = report.passed.is_some_and(|passed| passed > 0);
        if bad_exit.is_some() || !(has_passing_tests || report.has_success_line) {
            report.errors = crash::errors(lines);
            if !report.errors.is_empty() && !exited_well {
                return Some(self.failed(report));
            }
            // A script that catches an exception and prints it may be showing the bug, or the fix.
            if !report.errors.is_empty() && check.kind != CheckKind::Build {
                return None;
            }
        }
        let has_failure_mark = !exited_well && lines.iter().any(|line| signs::is_failure_mark(line));
        let is_marked_failed =
            has_failure_mark && check.kind != CheckKind::Script && self.trusts_mark(&report);
        if report.passed == Some(0) && check.kind != CheckKind::Build && !is_marked_failed {
            return None;
        }
        let shows_pass = self.shows_pass(&report);
        if bad_exit.is_some() || is_marked_failed || (!exited_well && self.shows_failure(shows_pass)) {
            return Some(Verdict::Failed(failure::unexplained(check, lines, bad_exit)));
        }
        let tests = self.total(report.passed.filter(|&passed| passed > 0));
        (exited_well || (shows_pass && !has_failure_mark && !self.lacks_end()))
            .then_some(Verdict::Passed { tests })
    }

    fn failed(&self, report: Report) -> Verdict {
        let ran = self.total(report.ran());
        Verdict::Failed(failure::reported(self.check, report, self.lines, ran))
    }

    /// Beside a summary that counts no failure, `FAIL: x` may be what a test has printed. A bare `FAIL` is Go's.
    fn trusts_mark(&self, report: &Report) -> bool {
        report.passed.is_none_or(|passed| passed == 0) || self.lines.contains(&"FAIL")
    }

    fn shows_pass(&self, report: &Report) -> bool {
        let Self { check, lines, exit_code, .. } = *self;
        let drops_failures = |run: &Invocation| run.kind == check.kind && run.shown == Shown::NoFailures;
        let is_short = |run: &Invocation| matches!(run.shown, Shown::Lines(limit) if lines.len() >= limit);
        let may_hide_failures = (report.prints_failures_apart
            && check.invocations.iter().any(drops_failures))
            || (report.lacks_start_of_summary && check.invocations.iter().any(is_short));
        let has_passing_tests = report.passed.is_some_and(|passed| passed > 0);
        match check.kind {
            _ if may_hide_failures => false,
            CheckKind::Test => has_passing_tests || report.has_success_line,
            CheckKind::Build => {
                let is_silent = !check.hides_output
                    && exit_code.unwrap_or(0) == 0
                    && lines.iter().all(|l| signs::is_banner(l));
                // A task may run several tools, and one tool's success does not explain a call that failed.
                let is_explained =
                    exit_code.unwrap_or(0) == 0 || check.exit_code_proves == ExitCodeProves::PassOnly;
                is_silent || (is_explained && (report.has_success_line || report.has_built))
            }
            CheckKind::Script => has_passing_tests,
        }
    }

    /// Whether output that no reader understands shows a failure.
    fn shows_failure(&self, shows_pass: bool) -> bool {
        let Self { check, lines, .. } = *self;
        if lines.iter().any(|line| signs::relays_failure(line)) {
            return true;
        }
        // A script may print anything, and a filter may leave any line at the end.
        let is_filtered = check.invocations.iter().any(|run| run.shown == Shown::NoFailures);
        if check.kind == CheckKind::Script || is_filtered {
            return false;
        }
        let has_start = check.head_lines.is_some() || !is_cut(check, lines);
        let has_end = !self.lacks_end();
        (has_end && signs::ends_with_failed_task(lines, shows_pass))
            // A build has several stages, and an early one may have reported success.
            || (check.kind == CheckKind::Build && lines.iter().any(|line| line.starts_with("Failed ")))
            || (!shows_pass && has_end && signs::ends_with_error(lines))
            || (!shows_pass && has_start && signs::starts_with_translated_error(lines))
    }

    fn is_interrupted(&self) -> bool {
        self.exit_code.is_some_and(|code| code < 0 || INTERRUPTED.contains(&code))
    }

    fn lacks_end(&self) -> bool {
        self.is_interrupted() || self.check.head_lines.is_some_and(|limit| self.lines.len() >= limit)
    }

    /// `count`, if no summary of the run can be missing from the output.
    fn total(&self, count: Option<u32>) -> Option<u32> {
        let count = count?;
        let has_one_summary = match &self.check.invocations[..] {
            [run] => {
                let runner = run.program.split(' ').next().unwrap_or_default();
                is_among(runner, SINGLE_SUMMARY) && matches!(run.shown, Shown::All | Shown::Lines(_))
            }
            _ => false,
        };
        let is_whole = || !is_cut(self.check, self.lines) && !output::is_clipped(self.output);
        (!self.lacks_end() && (has_one_summary || is_whole())).then_some(count)
    }
}

#[cfg(test)]
mod tests;
