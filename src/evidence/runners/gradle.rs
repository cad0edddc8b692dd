//! Gradle. By default it prints the class of a test's exception, but not its message.

use super::{Report, block, count, with_rest};

pub fn read(lines: &[&str], report: &mut Report) {
    let mut has_no_tests = false;
    let mut has_tests = false;
    for (line, rest) in with_rest(lines) {
        if let Some(task) = line.strip_prefix("> Task ") {
            has_no_tests |= task.ends_with(":test NO-SOURCE");
            has_tests |=
                task.trim_end_matches(" UP-TO-DATE").trim_end_matches(" FROM-CACHE").ends_with(":test");
        } else if let Some(test) = line.strip_suffix(" FAILED").filter(|test| test.contains(" > ")) {
            report.add_test(&test.trim_end_matches("()").replace(" > ", "."));
            report.add_error(block(rest, |line| line.is_empty() || line.starts_with("at ")));
        } else if line.contains(" completed, ") && count(line, "test tests") > 0 {
            let passed = count(line, "test tests").saturating_sub(count(line, "failed skipped"));
            report.add_counts(passed, count(line, "failed"));
        } else if line.starts_with("BUILD SUCCESSFUL") {
            report.has_success_line = true;
            report.has_run_tests |= has_tests;
            if has_no_tests && !has_tests {
                report.add_counts(0, 0);
            }
        } else if line == "* What went wrong:" && report.tests.is_empty() {
            report.add_error(block(rest, |line| line.starts_with("* ")));
        } else if line.starts_with("BUILD FAILED") && !report.has_errors() {
            report.add_line("BUILD FAILED");
        }
    }
}
