//! AVA.

use super::{Report, block, starts_with_any, with_rest};

pub fn read(lines: &[&str], report: &mut Report) {
    for (line, rest) in with_rest(lines) {
        if let Some(test) = line.strip_prefix("✘ [fail]: ") {
            report.add_test(&test.replace(" › ", " > "));
        } else if starts_with_any(line, &["Difference (- actual", "Error thrown in test"]) {
            report.add_error(block(rest, |line| line.starts_with(['›', '─']) || line.starts_with("at ")));
        } else if let Some((number, outcome)) = line.split_once(' ') {
            match (number.parse(), outcome) {
                (Ok(passed), "test passed" | "tests passed") => report.add_counts(passed, 0),
                (Ok(failed), "test failed" | "tests failed") => report.add_counts(0, failed),
                _ => {}
            }
        }
    }
}
