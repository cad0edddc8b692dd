//! Reads the output of test runners, compilers and linters.
//!
//! Every reader sees every output, since `npm test` does not say what it runs and one call may run
//! several tools. Readers use no regexes, so that no reader has a start-up cost. Each reader must handle an
//! output whose start or end is missing, and must find nothing in another tool's output.

mod ava;
mod biome;
mod bun;
mod cargo;
mod compiler;
mod ctest;
mod deno;
mod dotnet;
mod eslint;
mod go;
pub mod go_json;
mod gradle;
mod jest;
mod maven;
mod mocha;
mod msbuild;
mod nextest;
mod node;
mod playwright;
mod pytest;
mod rspec;
mod rustc;
mod summary;
mod tap;
mod tsc;
mod unittest;
mod vitest;

use std::collections::BTreeSet;

use crate::text::{is_among, starts_with_any};

type OutputReader = fn(&[&str], &mut Report);

const TEST_RUNNERS: &[OutputReader] = &[
    ava::read,
    bun::read,
    cargo::read,
    ctest::read,
    deno::read,
    dotnet::read,
    go::read,
    gradle::read,
    jest::read,
    maven::read,
    mocha::read,
    nextest::read,
    node::read,
    playwright::read,
    pytest::read,
    rspec::read,
    tap::read,
    unittest::read,
    vitest::read,
    summary::read_tests,
];
const BUILD_TOOLS: &[OutputReader] =
    &[biome::read, compiler::read, eslint::read, msbuild::read, rustc::read, tsc::read, summary::read_build];

const MAX_ERRORS: usize = 1000;
const MAX_ERROR_LINES: usize = 60;
const MAX_ERROR_BYTES: usize = 8 * 1024;

/// What the tools in one output reported.
#[derive(Debug, Default)]
pub struct Report {
    /// The ids of the failing tests.
    pub tests: BTreeSet<String>,
    /// Each error's own words, without stack frames, source excerpts or what the test printed.
    pub errors: Vec<Vec<String>>,
    /// The passes that the summaries add up to, if there is a summary.
    pub passed: Option<u32>,
    /// The failures that the summaries add up to.
    pub failed: u32,
    /// Whether a runner that gives no count reported success.
    pub has_success_line: bool,
    /// Whether a compiler or a linter reported success, which says nothing about tests.
    pub has_built: bool,
    /// How many of the failures are not tests, such as an error in a teardown.
    pub failed_outside_tests: u32,
    /// Whether a runner that gives no count has run tests.
    pub has_run_tests: bool,
    /// Whether the runner's line for a pass is also printed when other tests fail, and does not mention them.
    pub prints_failures_apart: bool,
    /// Whether the output starts inside a summary, below the place where the runner counts the failures.
    pub lacks_start_of_summary: bool,
    /// Whether the errors are only lines such as `Found 2 errors`, which different failures have in common.
    pub has_only_summaries: bool,
}

impl Report {
    pub fn of(lines: &[&str]) -> Report {
        let mut report = Report::default();
        for read in TEST_RUNNERS {
            read(lines, &mut report);
        }
        // A failing test's message often looks like a compiler error.
        if report.tests.is_empty() {
            for read in BUILD_TOOLS {
                read(lines, &mut report);
            }
        }
        report
    }

    pub fn has_errors(&self) -> bool {
        !self.tests.is_empty() || !self.errors.is_empty()
    }

    /// Whether the output is a test runner's report, whatever the command was.
    pub fn is_of_tests(&self) -> bool {
        self.has_run_tests
            || self.failed > 0
            || self.passed.is_some_and(|passed| passed > 0)
            || !self.tests.is_empty()
    }

    /// How many tests ran in a failing run, if a summary says so.
    pub fn ran(&self) -> Option<u32> {
        let ran = self.passed?.saturating_add(self.failed).saturating_sub(self.failed_outside_tests);
        (self.failed > 0 && ran > 0).then_some(ran)
    }

    /// Takes a line that only counts the errors, if no error is known.
    fn add_summary(&mut self, line: &str) {
        if self.errors.is_empty() || self.has_only_summaries {
            self.has_only_summaries = true;
            self.add_line(line);
        }
    }

    fn add_failures_outside_tests(&mut self, failures: u32) {
        self.failed = self.failed.saturating_add(failures);
        self.failed_outside_tests = self.failed_outside_tests.saturating_add(failures);
    }

    fn add_test(&mut self, id: &str) {
        if !id.trim().is_empty() {
            self.tests.insert(id.trim().to_owned());
        }
    }

    fn add_error(&mut self, lines: Vec<String>) {
        if !lines.is_empty() && self.errors.len() < MAX_ERRORS {
            self.errors.push(lines);
        }
    }

    fn add_line(&mut self, error: &str) {
        self.add_error(block(&[error], |_| false));
    }

    /// Reads a count such as `pass 3`, as `node --test` and TAP print it.
    fn add_labelled_count(&mut self, label: &str, number: &str) {
        match (label, number.parse()) {
            ("pass", Ok(passed)) => self.add_counts(passed, 0),
            ("fail" | "cancelled", Ok(failed)) => self.add_counts(0, failed),
            _ => {}
        }
    }

    fn add_counts(&mut self, passed: u32, failed: u32) {
        self.passed = Some(self.passed.unwrap_or(0).saturating_add(passed));
        self.failed = self.failed.saturating_add(failed);
    }
}

/// The lines before the first line that `ends` an error, trimmed and without blank lines.
pub fn block(lines: &[&str], ends: impl Fn(&str) -> bool) -> Vec<String> {
    let mut bytes = 0;
    let lines = lines.iter().take(MAX_ERROR_LINES).map(|line| line.trim()).take_while(|line| {
        bytes += line.len();
        bytes <= MAX_ERROR_BYTES && !ends(line)
    });
    lines.filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

/// Each line without its indentation, and the lines after it.
fn with_rest<'a>(lines: &'a [&'a str]) -> impl Iterator<Item = (&'a str, &'a [&'a str])> {
    lines.iter().enumerate().map(|(index, line)| (line.trim_start(), &lines[index + 1..]))
}

/// The sum of the numbers that come before any of `labels`, as in `1 failed, 2 errors`.
fn count(summary: &str, labels: &str) -> u32 {
    let words: Vec<_> = summary.split([' ', ',', ';', '(', ')']).filter(|word| !word.is_empty()).collect();
    let labelled = words.windows(2).filter(|pair| is_among(pair[1], labels));
    labelled.filter_map(|pair| pair[0].parse().ok()).fold(0, u32::saturating_add)
}

/// The number that follows `label`, as in `Failures: 1`.
fn number_after(summary: &str, label: &str) -> Option<u32> {
    summary.split_once(label)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The title in `3) title`.
fn numbered(line: &str) -> Option<&str> {
    line.split_once(") ").filter(|(number, _)| is_number(number)).map(|(_, title)| title)
}

/// Drops a trailing `12ms` or `(1.5 s)`.
fn without_duration(title: &str) -> &str {
    let bare = title.strip_suffix(')').unwrap_or(title);
    let Some(number) = bare.strip_suffix("ms").or_else(|| bare.strip_suffix('s')) else { return title };
    let number = number.trim_end();
    let name = number.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let opening = if bare.len() < title.len() { " (" } else { " " };
    if name.len() < number.len() { name.strip_suffix(opening).unwrap_or(title) } else { title }
}

/// Whether a line is part of a quoted piece of source, such as `> 4 | add(2, 3)`.
fn is_excerpt(line: &str) -> bool {
    line.split_once('|').is_some_and(|(gutter, _)| is_number(gutter.trim_start_matches('>').trim()))
}

#[cfg(test)]
mod tests;
