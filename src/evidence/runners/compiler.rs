//! Tools that print `file:line: message`: gcc, clang, javac, go, mypy, pyright, flake8 and ruff.
//! Maven and esbuild mark the same errors with `[ERROR]`.

use super::{Report, count, is_number, starts_with_any, with_rest};

const SUCCESS_LINES: [&str; 4] =
    ["Success: no issues found", "All checks passed!", "0 errors, ", "⚡ Done in "];

pub fn read(lines: &[&str], report: &mut Report) {
    for (line, rest) in with_rest(lines) {
        report.has_built |= starts_with_any(line, &SUCCESS_LINES);
        if is_error(line) {
            // javac names the missing symbol below its excerpt.
            let symbol =
                rest.iter().take(3).map(|line| line.trim()).find(|line| line.starts_with("symbol: "));
            report.add_error([line].into_iter().chain(symbol).map(str::to_owned).collect());
        } else if let Some(start) = line.find(": undefined reference to ") {
            report.add_line(&line[start + 2..]);
        }
    }
}

/// Uses a line such as `Found 2 errors` if no error is named, so this reader must run after all others.
pub fn read_summary(lines: &[&str], report: &mut Report) {
    if report.errors.is_empty() {
        for line in lines.iter().filter(|line| line.starts_with("Found ") && !line.contains(" 0 remaining")) {
            if count(line, "error errors error. errors.") > 0 {
                report.add_line(line);
            }
        }
    }
}

fn is_error(line: &str) -> bool {
    if line.starts_with("✘ [ERROR] ") {
        return true;
    }
    if let Some(maven) = line.strip_prefix("[ERROR] ") {
        return maven.contains(".java:[");
    }
    let Some((place, message)) = line.split_once(' ') else { return false };
    let Some((file, position)) = place.split_once(':') else { return false };
    let numbers: Vec<_> = position.trim_end_matches(':').split(':').collect();
    if !file.contains('.') || !numbers.iter().all(|number| is_number(number)) {
        return false;
    }
    starts_with_any(message, &["error: ", "fatal error: ", "- error: "])
        || (numbers.len() == 2 && (file.ends_with(".go") || starts_with_rule(message)))
}

/// Whether a message opens with a linter's rule, such as `E501`.
pub fn starts_with_rule(message: &str) -> bool {
    let rule = message.split([' ', ':']).next().unwrap_or(message);
    let number = rule.trim_start_matches(|c: char| c.is_ascii_uppercase());
    number.len() < rule.len() && number.len() >= 3 && is_number(number)
}
