//! `go test`. Errors from its build are read by `compiler`.

use std::collections::HashSet;

use super::{Report, block, starts_with_any, with_rest, without_duration};

pub fn read(lines: &[&str], report: &mut Report) {
    let mut has_tests = false;
    let mut has_empty_package = false;
    let mut failed_packages = 0_u32;
    let (mut passed, mut failed) = (0_u32, 0_u32);
    // `-count` runs a test several times, and another package may use the same name.
    let mut counted = HashSet::new();
    // Under `-v` a test's messages come before its result, and otherwise after it.
    let mut since_start: &[&str] = &[];
    let mut is_verbose = false;
    for (line, rest) in with_rest(lines) {
        if line.starts_with("=== RUN") {
            since_start = rest;
            is_verbose = true;
        } else if let Some(test) = line.strip_prefix("--- PASS: ") {
            since_start = &[];
            passed += u32::from(counted.insert(without_duration(test)));
        } else if let Some(test) = line.strip_prefix("--- FAIL: ") {
            failed += u32::from(counted.insert(without_duration(test)));
            report.add_test(without_duration(test));
            report.add_error(block(std::mem::take(&mut since_start), ends_messages));
            report.add_error(block(rest, ends_messages));
        } else if line == "PASS" && !counted.is_empty() {
            has_tests = true;
        } else if let Some((status, package)) = line.split_once("    ") {
            let is_timed = package.contains("(cached)") || package.split("    ").any(is_seconds);
            match status.trim_end() {
                "ok" | "?" if package.contains("[no test") => has_empty_package = true,
                "ok" if is_timed => has_tests = true,
                "FAIL" if is_timed || package.ends_with(" failed]") => failed_packages += 1,
                _ => continue,
            }
            counted.clear();
        }
    }
    report.has_success_line |= has_tests;
    report.has_run_tests |= has_tests || failed_packages > 0;
    report.prints_failures_apart |= has_tests;
    if failed > 0 && is_verbose && failed_packages > 0 {
        report.add_counts(passed, failed);
    } else if failed_packages > 0 {
        // Without `-v` no total is known. The failing tests, if they are named, already tell runs apart.
        report.add_failures_outside_tests(if failed == 0 { failed_packages } else { 1 });
    } else if failed == 0 && (passed > 0 && has_tests || has_empty_package && !has_tests) {
        report.add_counts(passed, 0);
    }
}

fn is_seconds(text: &str) -> bool {
    text.trim().strip_suffix('s').is_some_and(|number| number.parse::<f32>().is_ok())
}

fn ends_messages(line: &str) -> bool {
    starts_with_any(line, &["--- FAIL", "--- PASS", "--- SKIP", "=== ", "FAIL", "goroutine ", "exit status"])
}
