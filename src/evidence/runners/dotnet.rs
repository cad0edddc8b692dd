//! `dotnet test` with VSTest, whose reports have one form for xUnit, NUnit and MSTest.
//! Errors from its build are read by `msbuild`.

use super::{Report, block, is_number, number_after, starts_with_any, with_rest};

const MESSAGE: &str = "Error Message:";
const SUMMARIES: [&str; 3] = ["Passed!  - ", "Failed!  - ", "Skipped! - "];
const NO_TESTS: [&str; 2] = ["No test matches the given testcase filter", "No test is available in "];

pub fn read(lines: &[&str], report: &mut Report) {
    for (line, rest) in with_rest(lines) {
        if let Some(title) = line.strip_prefix("Failed ") {
            let has_message = rest.first().is_some_and(|next| next.trim() == MESSAGE);
            report.add_test(timed(title).or(has_message.then_some(title)).unwrap_or_default());
        } else if line == MESSAGE {
            report.add_error(block(rest, ends_message));
        } else if let Some((title, first)) = line.split_once("): Error Message:") {
            // The terminal logger, which is the default on a terminal.
            report.add_test(title.rsplit_once(" (").map_or(title, |(test, _)| test));
            report.add_error([block(&[first], |_| false), block(rest, ends_message)].concat());
        } else if starts_with_any(line, &SUMMARIES) {
            let fields: Vec<_> = line.split([',', '-']).collect();
            report.add_counts(field(&fields, "Passed:"), field(&fields, "Failed:"));
        } else if line.starts_with("Total tests: ") {
            let fields = &rest[..rest.len().min(3)];
            report.add_counts(field(fields, "Passed:"), field(fields, "Failed:"));
        } else if line.starts_with("Test summary: total: ") {
            let number = |label| number_after(line, label).unwrap_or(0);
            report.add_counts(number("succeeded: "), number("failed: "));
        } else if starts_with_any(line, &NO_TESTS) {
            report.add_counts(0, 0);
        } else if line.starts_with("The active test run was aborted.") {
            // After a crash, the summary still says `Passed!`, for the tests that ran before the crash.
            report.add_line(line);
        } else if line == "Test Run Aborted." && !report.has_errors() {
            report.add_line(line);
        }
    }
}

/// The test in `Calc.Adds [12 ms]` or `Calc.Adds [< 1 ms]`.
fn timed(title: &str) -> Option<&str> {
    let (test, time) = title.strip_suffix(']')?.rsplit_once(" [")?;
    let (number, unit) = time.trim_start_matches("< ").split_once(' ')?;
    (is_number(number) && unit.starts_with(['h', 'm', 's'])).then_some(test)
}

/// A message may have no stack trace, so any line that can follow a stack trace also ends the message.
fn ends_message(line: &str) -> bool {
    let starts = ["Stack Trace:", "Standard Output", "Standard Error", "Test Run ", "Test summary: "];
    let result = ["Failed ", "Passed ", "Skipped "].iter().find_map(|start| line.strip_prefix(start));
    starts.iter().chain(&SUMMARIES).any(|start| line.starts_with(start)) || result.and_then(timed).is_some()
}

/// The number in the field that reads like `Passed:     2`.
fn field(fields: &[&str], label: &str) -> u32 {
    fields.iter().find_map(|field| field.trim().strip_prefix(label)?.trim().parse().ok()).unwrap_or(0)
}
