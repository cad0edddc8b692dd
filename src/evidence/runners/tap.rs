//! The Test Anything Protocol, as `node --test`, tape and bats print it.

use super::{Report, block, with_rest};

/// The keys of a diagnostic that say what went wrong, as opposed to where.
const MESSAGE_KEYS: [&str; 3] = ["error:", "expected:", "actual:"];

pub fn read(lines: &[&str], report: &mut Report) {
    for (line, rest) in with_rest(lines) {
        if let Some((label, number)) = line.strip_prefix("# ").and_then(|line| line.split_once(' ')) {
            match (label, number.trim().parse()) {
                ("pass", Ok(passed)) => report.add_counts(passed, 0),
                ("fail" | "cancelled", Ok(failed)) => report.add_counts(0, failed),
                _ => {}
            }
        } else if let Some(title) = line.strip_prefix("not ok ").filter(|title| !title.contains("# TODO")) {
            let has_diagnostic = rest.first().is_some_and(|next| next.trim() == "---");
            let diagnostic =
                block(rest, |line| !has_diagnostic || line == "..." || line.starts_with("stack:"));
            if !diagnostic.iter().any(|line| line.contains("'subtestsFailed'")) {
                report.add_test(
                    title.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start_matches([' ', '-']),
                );
                report.add_error(message(diagnostic));
            }
        }
    }
}

fn message(diagnostic: Vec<String>) -> Vec<String> {
    let from_message =
        diagnostic.into_iter().skip_while(|line| !MESSAGE_KEYS.iter().any(|key| line.starts_with(key)));
    from_message
        .filter(|line| line != "error: |-" && !line.starts_with("code: ") && !line.starts_with("at:"))
        .collect()
}
