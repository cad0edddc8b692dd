//! Jest.

use super::{Report, block, count, is_excerpt, starts_with_any, with_rest, without_duration};
use crate::facts::check::is_source_file;

/// Titles that look like the title of a failing test, but are not.
const NOTICES: [&str; 4] = ["Console", "Deprecation Warning", "Validation Warning", "Cannot log after"];

pub fn read(lines: &[&str], report: &mut Report) {
    // Other programs print bullets too, but not with this separator.
    let is_jest = |line: &&str| {
        let line = line.trim_start();
        starts_with_any(line, &["FAIL ", "Tests:  ", "Test Suites: "])
            || (line.starts_with("● ") && line.contains(" › "))
    };
    if lines.iter().any(|line| line.starts_with("No tests found")) {
        report.add_counts(0, 0);
    }
    if !lines.iter().any(is_jest) {
        return;
    }
    let known = report.tests.len();
    let mut file = None;
    let mut crossed = Vec::new();
    let mut failed_suites = 0;
    for (line, rest) in with_rest(lines) {
        if let Some(suite) = line.strip_prefix("FAIL ") {
            file =
                suite.split(' ').find(|word| is_source_file(word)).map(|file| file.trim_start_matches("./"));
        } else if let Some(summary) = line.strip_prefix("Test Suites: ") {
            failed_suites = count(summary, "failed");
        } else if let Some(summary) = line.strip_prefix("Tests:  ") {
            report.add_counts(count(summary, "passed"), count(summary, "failed").max(failed_suites));
        } else if let Some(test) = line.strip_prefix("✕ ") {
            crossed.push(without_duration(test));
        } else if let Some(title) = line.strip_prefix("● ").filter(|title| !starts_with_any(title, &NOTICES))
        {
            let title = Some(title.replace(" › ", " > ")).filter(|title| title != "Test suite failed to run");
            report.add_test(&file.into_iter().chain(title.as_deref()).collect::<Vec<_>>().join(" > "));
            let ends = ["at ", "● ", "FAIL ", "PASS ", "Test Suites: "];
            let error = block(rest, |line| is_excerpt(line) || starts_with_any(line, &ends));
            report.add_error(without_underlined(error));
        }
    }
    if report.tests.len() == known {
        for test in crossed {
            report.add_test(test);
        }
    }
}

/// ts-jest quotes the compiler, which underlines a numbered line of source.
fn without_underlined(error: Vec<String>) -> Vec<String> {
    let mut kept = Vec::new();
    for line in error {
        if line.starts_with('~') && line.trim_matches('~').is_empty() {
            kept.pop();
        } else {
            kept.push(line);
        }
    }
    kept
}
