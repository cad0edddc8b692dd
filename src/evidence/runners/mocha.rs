//! Mocha.

use super::{Report, block, numbered, with_rest, without_duration};

/// How many nested suites a title may have, each on a line of its own.
const MAX_TITLE_LINES: usize = 8;

pub fn read(lines: &[&str], report: &mut Report) {
    let mut is_in_failures = false;
    for (line, rest) in with_rest(lines) {
        if let Some(Ok(passed)) = without_duration(line).strip_suffix(" passing").map(str::parse) {
            report.add_counts(passed, 0);
            report.prints_failures_apart = true;
            is_in_failures = false;
        } else if let Some(Ok(failed)) = line.strip_suffix(" failing").map(str::parse) {
            report.add_counts(0, failed);
            is_in_failures = true;
        } else if is_in_failures && let Some(suite) = numbered(line) {
            let titles =
                || [suite].into_iter().chain(rest.iter().map(|line| line.trim())).take(MAX_TITLE_LINES);
            let Some(last) = titles().position(|title| title.ends_with(':')) else { continue };
            report.add_test(titles().take(last + 1).collect::<Vec<_>>().join(" > ").trim_end_matches(':'));
            report
                .add_error(block(&rest[last..], |line| line.starts_with("at ") || numbered(line).is_some()));
        }
    }
}
