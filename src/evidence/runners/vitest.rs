//! Vitest.

use super::{Report, block, count, is_excerpt, starts_with_any, with_rest, without_duration};
use crate::facts::check::is_source_file;

pub fn read(lines: &[&str], report: &mut Report) {
    let known = report.tests.len();
    let mut failed_files = 0;
    let ends = |line: &str| is_excerpt(line) || starts_with_any(line, &["❯ ", "⎯", "FAIL ", "Test Files "]);
    for (line, rest) in with_rest(lines) {
        if let Some(test) = line.strip_prefix("FAIL  ").and_then(id) {
            report.add_test(test);
            report.add_error(block(rest, ends));
        } else if line.starts_with('⎯') && is_error_banner(line.trim_matches(['⎯', ' '])) {
            report.add_error(block(rest, |line| ends(line) || line.starts_with("at ")));
        } else if let Some(summary) = line.strip_prefix("Test Files  ") {
            failed_files = count(summary, "failed");
        } else if let Some(summary) =
            line.strip_prefix("Tests  ").filter(|s| s.ends_with(')') || *s == "no tests")
        {
            report.add_counts(count(summary, "passed"), count(summary, "failed").max(failed_files));
            failed_files = 0;
        } else if let Some(summary) = line.strip_prefix("Errors  ") {
            report.add_failures_outside_tests(count(summary, "error errors"));
        } else if line.starts_with("No test files found") {
            report.add_counts(0, 0);
        }
    }
    report.add_failures_outside_tests(failed_files);
    if report.tests.len() == known {
        read_progress(lines, report);
    }
}

fn is_error_banner(title: &str) -> bool {
    ["Unhandled Rejection", "Uncaught Exception", "Unhandled Error", "Startup Error"].contains(&title)
}

/// `file > suite > test`, without the project before it. A file that did not load reads `file [ file ]`.
/// A file alone is Jest's title, in colour.
fn id(title: &str) -> Option<&str> {
    let title = if title.contains(" > ") { title } else { title.split_once(" [ ")?.0 };
    let head = title.split(" > ").next()?;
    let file = head.rsplit(' ').next().filter(|file| is_source_file(file))?;
    title.get(head.len() - file.len()..)
}

/// Behind a `head`, only the list of results may be left.
fn read_progress(lines: &[&str], report: &mut Report) {
    let mut file = None;
    for (line, rest) in with_rest(lines) {
        if line.starts_with("❯ ") && line.contains(" failed") {
            file = line.split(' ').find(|word| is_source_file(word));
        } else if let Some(test) = line.strip_prefix("× ").map(without_duration) {
            match (id(test), file) {
                (Some(id), _) if test.contains(" > ") => report.add_test(id),
                (_, Some(file)) => report.add_test(&format!("{file} > {test}")),
                (_, None) => continue,
            }
            let message = rest.first().and_then(|next| next.trim_start().strip_prefix("→ "));
            report.add_line(message.unwrap_or_default());
        }
    }
}
