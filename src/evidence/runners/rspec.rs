//! RSpec.

use super::{Report, block, count, numbered, with_rest};

pub fn read(lines: &[&str], report: &mut Report) {
    for (line, rest) in with_rest(lines) {
        if line.contains(" example")
            && line.contains(" failure")
            && line.starts_with(|c: char| c.is_ascii_digit())
        {
            let passed =
                count(line, "example examples").saturating_sub(count(line, "failure failures pending"));
            report.add_counts(passed, count(line, "failure failures error errors"));
        } else if let Some((place, test)) =
            line.strip_prefix("rspec ./").and_then(|line| line.split_once(" # "))
        {
            report.add_test(&format!("{} > {test}", place.split([':', '[']).next().unwrap_or(place)));
        } else if line.starts_with("Failure/Error:") {
            report.add_error(block(rest, |line| line.starts_with("# ") || numbered(line).is_some()));
        }
    }
}
