//! Maven with Surefire. Errors from its build are read by `compiler`.

use super::{Report, number_after};

pub fn read(lines: &[&str], report: &mut Report) {
    let mut is_in_results = false;
    for line in lines {
        let Some((level, text)) = line.strip_prefix('[').and_then(|line| line.split_once("] ")) else {
            continue;
        };
        // Flaky tests are listed next, as warnings.
        is_in_results &= level != "WARNING";
        if text.starts_with("Tests run: ") && !text.contains("Time elapsed") {
            let number = |label| number_after(text, label).unwrap_or(0);
            let failed = number("Failures: ").saturating_add(number("Errors: "));
            let passed = number("run: ").saturating_sub(failed).saturating_sub(number("Skipped: "));
            report.add_counts(passed, failed);
            is_in_results = false;
        } else if level == "INFO" {
            report.has_built |= text == "BUILD SUCCESS";
            if text == "No tests to run." || text == "Tests are skipped." {
                report.add_counts(0, 0);
            }
        } else if text == "Failures:" || text == "Errors:" {
            is_in_results = true;
        } else if is_in_results && text.starts_with("  ") && !text.trim_start().starts_with("Run ") {
            let (place, message) = text.trim_start().split_once(' ').unwrap_or((text, ""));
            report.add_test(place.split(':').next().unwrap_or(place));
            report.add_line(message);
        } else if text.starts_with("Failed to execute goal") && report.failed == 0 {
            report.add_line(text.split_once(" on project ").map_or(text, |(_, reason)| reason));
        }
    }
}
