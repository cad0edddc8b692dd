//! rustc, clippy and cargo's own errors, and other tools that print `error: ...` above `--> file`.

use super::{Report, block, starts_with_any};

/// Errors that only sum up the others.
const SUMMARIES: [&str; 3] = ["error: could not compile", "error: aborting due to", "error: test failed"];

pub fn read(lines: &[&str], report: &mut Report) {
    for (index, &line) in lines.iter().enumerate() {
        let rest = &lines[index + 1..];
        let place = rest.first().and_then(|next| next.trim_start().strip_prefix("--> "));
        if let Some(place) = place
            && is_error(line)
        {
            let excerpt = block(&rest[1..], |line| line.is_empty() || line.starts_with("help"));
            let labels =
                excerpt.iter().filter(|line| line.starts_with('|')).filter_map(|line| line.rsplit_once("^ "));
            let mut error = vec![line.to_owned()];
            error.extend(labels.map(|(_, label)| label.to_owned()));
            error.push(format!("({place})"));
            report.add_error(error);
        } else if line.starts_with("error[E") {
            report.add_line(line);
        }
        report.has_built |= line.trim_start().starts_with("Finished ") && line.contains(" target(s) in ");
    }
    for line in lines.iter().filter(|line| starts_with_any(line, &SUMMARIES)) {
        report.add_summary(line);
    }
}

/// ruff puts a rule such as `F401` where rustc says `error`.
fn is_error(line: &str) -> bool {
    line.starts_with("error") || super::compiler::starts_with_rule(line)
}
