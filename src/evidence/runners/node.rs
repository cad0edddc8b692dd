//! The spec reporter of `node --test`. Its TAP output is read by `tap`.

use super::{Report, block, starts_with_any, with_rest, without_duration};

const RECAP: &str = "✖ failing tests:";

pub fn read(lines: &[&str], report: &mut Report) {
    for (label, number) in lines.iter().filter_map(|line| line.strip_prefix("ℹ ")?.split_once(' ')) {
        report.add_labelled_count(label, number);
    }
    // The recap repeats each failure, and leaves out the suites that only contain one.
    let start = lines.iter().position(|line| *line == RECAP).unwrap_or(0);
    for (line, rest) in with_rest(&lines[start..]) {
        let Some(title) = line.strip_prefix("✖ ").filter(|title| title.ends_with("ms)")) else { continue };
        report.add_test(without_duration(title));
        let ends = ["at ", "test at ", "✖ ", "✔ ", "▶ ", "ℹ "];
        report.add_error(block(rest, |line| starts_with_any(line, &ends)));
    }
}
