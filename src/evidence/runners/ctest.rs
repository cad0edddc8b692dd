//! CTest.

use super::{Report, block, count, is_number, number_after, with_rest};

pub fn read(lines: &[&str], report: &mut Report) {
    for (line, rest) in with_rest(lines) {
        if line.contains("% tests passed")
            && let Some(total) = number_after(line, " out of ")
        {
            let failed = count(&line.replace("tests failed", "failed"), "failed");
            report.add_counts(total.saturating_sub(failed), failed);
        } else if line == "No tests were found!!!" {
            report.add_counts(0, 0);
        } else if line == "The following tests FAILED:" {
            let is_entry = |line: &str| line.split_once(" - ").is_some_and(|(number, _)| is_number(number));
            for entry in block(rest, |line| !is_entry(line)) {
                report.add_test(entry.split(' ').nth(2).unwrap_or_default());
            }
        } else if let Some((progress, outcome)) = line.split_once("***")
            && let Some((_, test)) = progress.split_once(": ").filter(|(number, _)| number.contains(" Test "))
            && !outcome.starts_with("Skipped")
            && !outcome.contains("(Disabled)")
        {
            report.add_test(test.trim_end_matches(['.', ' ']));
            let ends = |line: &str| {
                line.starts_with("Start ") || line.contains(" Test ") || line.contains("% tests")
            };
            report.add_error(block(rest, ends));
        }
    }
}
