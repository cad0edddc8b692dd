//! `bun test`.

use super::{Report, block, is_excerpt, starts_with_any, with_rest};
use crate::facts::check::is_source_file;

pub fn read(lines: &[&str], report: &mut Report) {
    let is_bun = |line: &&str| {
        line.starts_with("bun test v") || (line.starts_with("Ran ") && line.contains(" across "))
    };
    // In colour, a result is marked by a sign that other programs print too.
    let failed_mark = if lines.iter().any(is_bun) { "✗ " } else { "(fail) " };
    let mut file = None;
    let mut error: &[&str] = &[];
    let mut names = Vec::new();
    let mut passed = None;
    for (index, (line, _)) in with_rest(lines).enumerate() {
        if let Some(title) = line.strip_prefix("(fail) ").or_else(|| line.strip_prefix(failed_mark)) {
            let name = title
                .rsplit_once(" [")
                .filter(|(_, time)| time.ends_with("s]"))
                .map_or(title, |split| split.0);
            // The list at the end repeats the failures, without their files.
            if file.is_some() || !names.contains(&name) {
                report.add_test(&file.into_iter().chain([name]).collect::<Vec<_>>().join(" > "));
                report.add_error(block(std::mem::take(&mut error), ends_error));
                names.extend((names.len() < super::MAX_ERRORS).then_some(name));
            }
        } else if starts_with_any(line, &["(pass) ", "✓ "]) {
            error = &[];
        } else if line == "^" {
            // A test may log errors before the one that fails it, so the last error counts.
            error = &lines[index + 1..];
        } else if line == "# Unhandled error between tests" {
            let message = lines[index..]
                .iter()
                .take(12)
                .position(|line| starts_with_any(line, &["error: ", "SyntaxError: "]));
            report.add_error(
                message.map(|start| block(&lines[index + start..], ends_error)).unwrap_or_default(),
            );
        } else if let Some(path) =
            line.strip_suffix(':').filter(|path| is_source_file(path) && !path.contains(' '))
        {
            file = Some(path);
        } else if let Some((Ok(number), label)) =
            line.split_once(' ').map(|(number, label)| (number.parse(), label))
        {
            match label {
                "pass" => passed = Some(number),
                // `0 fail` proves the pass, and a filter may have dropped the count of passes.
                "fail" if number > 0 || passed.is_some() => {
                    report.add_counts(passed.take().unwrap_or(0), number);
                }
                "fail" => report.has_success_line |= has_run_tests(&lines[index..]),
                "error" | "errors" if report.passed.is_some() && report.failed == 0 => {
                    report.add_failures_outside_tests(number);
                }
                "test failed:" | "tests failed:" => file = None,
                _ => {}
            }
        }
    }
}

fn has_run_tests(summary: &[&str]) -> bool {
    summary.iter().take(4).any(|line| line.ends_with(" expect() calls"))
}

fn ends_error(line: &str) -> bool {
    is_excerpt(line) || starts_with_any(line, &["at ", "(fail) ", "✗ ", "-----"])
}
