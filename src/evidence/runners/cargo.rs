//! `cargo test`, and the libtest output that nextest quotes.

use super::{Report, block, count, starts_with_any, with_rest};

pub fn read(lines: &[&str], report: &mut Report) {
    // nextest prints its own summary, and indents the ones that it quotes, so they are not counted here.
    for summary in lines.iter().filter_map(|line| line.strip_prefix("test result: ")) {
        report.add_counts(count(summary, "passed"), count(summary, "failed"));
    }
    let known = report.tests.len();
    for (line, rest) in with_rest(lines) {
        let listed = line.strip_prefix("test ").and_then(|line| line.strip_suffix(" ... FAILED"));
        let titled = line.strip_prefix("---- ").and_then(|line| line.strip_suffix(" stdout ----"));
        if let Some(test) = listed.or(titled) {
            report.add_test(id(test));
        } else if line == "failures:" {
            let names = block(rest, str::is_empty);
            let summary = rest.get(names.len() + 1);
            if summary.is_some_and(|line| line.trim_start().starts_with("test result: ")) {
                for test in &names {
                    report.add_test(id(test));
                }
            }
        }
    }
    if report.tests.len() == known {
        return;
    }
    let ends = |line: &str| {
        line.is_empty() || starts_with_any(line, &["note: ", "stack backtrace", "---- ", "thread '"])
    };
    for (line, rest) in with_rest(lines) {
        if line.starts_with("thread '") && line.contains(" panicked at ") {
            report.add_error(block(rest, ends));
        } else if line.starts_with("Error: ") || line.starts_with("error[E") {
            report.add_line(line);
        }
    }
}

/// A doctest's name ends with its line, and only the progress line says `should panic`.
fn id(test: &str) -> &str {
    test.split(" (line ").next().unwrap_or(test).trim_end_matches(" - should panic")
}
