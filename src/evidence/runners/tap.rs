//! The Test Anything Protocol, as `node --test`, tape and bats print it.

use super::{Report, block, starts_with_any, with_rest};

/// The keys of a diagnostic that say what went wrong, as opposed to where.
const MESSAGE_KEYS: [&str; 3] = ["error:", "expected:", "actual:"];

pub fn read(lines: &[&str], report: &mut Report) {
    for (line, rest) in with_rest(lines) {
        if let Some((label, number)) = line.strip_prefix("# ").and_then(|line| line.split_once(' ')) {
            report.add_labelled_count(label, number.trim());
        } else if let Some(title) = line.strip_prefix("not ok ").filter(|title| !title.contains("# TODO")) {
            let has_diagnostic = rest.first().is_some_and(|next| next.trim() == "---");
            let diagnostic =
                block(rest, |line| !has_diagnostic || line == "..." || line.starts_with("stack:"));
            if !diagnostic.iter().any(|line| line.contains("'subtestsFailed'")) {
                let test = title.trim_start_matches(|c: char| c.is_ascii_digit());
                report.add_test(test.trim_start_matches([' ', '-']));
                report.add_error(message(diagnostic));
            }
        }
    }
}

fn message(diagnostic: Vec<String>) -> Vec<String> {
    let lines = diagnostic.into_iter().skip_while(|line| !starts_with_any(line, &MESSAGE_KEYS));
    lines.filter(|line| line != "error: |-" && !starts_with_any(line, &["code: ", "at:"])).collect()
}
