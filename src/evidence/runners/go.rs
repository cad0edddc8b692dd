//! `go test`. Errors from its build are read by `compiler`.

use super::{Report, block, starts_with_any, with_rest, without_duration};

pub fn read(lines: &[&str], report: &mut Report) {
    let mut has_tests = false;
    let mut has_empty_package = false;
    let mut passed = 0_u32;
    // Under `-v` a test's messages come before its result, and otherwise after it.
    let mut since_start: &[&str] = &[];
    for (line, rest) in with_rest(lines) {
        if line.starts_with("=== RUN") {
            since_start = rest;
        } else if line.starts_with("--- PASS: ") {
            since_start = &[];
            passed += 1;
        } else if let Some(test) = line.strip_prefix("--- FAIL: ") {
            report.add_test(without_duration(test));
            report.add_error(block(std::mem::take(&mut since_start), ends_messages));
            report.add_error(block(rest, ends_messages));
        } else if let Some((status, package)) = line.split_once("    ") {
            let is_timed = package.contains("(cached)") || package.split("    ").any(is_seconds);
            match status.trim_end() {
                "ok" | "?" if package.contains("[no test") => has_empty_package = true,
                "ok" if is_timed => has_tests = true,
                "FAIL" if is_timed && report.tests.is_empty() => {
                    report.failed = report.failed.saturating_add(1);
                }
                _ => {}
            }
        }
    }
    report.has_success_line |= has_tests;
    if passed > 0 && has_tests || has_empty_package && !has_tests {
        report.add_counts(passed, 0);
    }
}

fn is_seconds(text: &str) -> bool {
    text.trim().strip_suffix('s').is_some_and(|number| number.parse::<f32>().is_ok())
}

fn ends_messages(line: &str) -> bool {
    starts_with_any(line, &["--- FAIL", "--- PASS", "--- SKIP", "=== ", "FAIL", "goroutine ", "exit status"])
}
