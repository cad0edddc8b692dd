//! `deno test`.

use super::{Report, block, count, with_rest};

pub fn read(lines: &[&str], report: &mut Report) {
    for (line, rest) in with_rest(lines) {
        if line.starts_with("ok | ") || line.starts_with("FAILED | ") {
            report.add_counts(count(line, "passed"), count(line, "failed"));
        } else if let Some((test, place)) = line.rsplit_once(" => ./")
            && let Some((file, _)) = place.split_once(':')
        {
            report.add_test(&format!("{file} > {test}"));
            if rest.first().is_some_and(|next| next.starts_with("error: ")) {
                let mut error = block(rest, |line| line.starts_with("at "));
                // Drops the caret, and the source line above it.
                if error.last().is_some_and(|last| last == "^") {
                    error.truncate(error.len().saturating_sub(2));
                }
                report.add_error(error);
            }
        }
    }
}
