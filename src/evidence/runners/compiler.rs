//! Tools that print `file:line: message`: gcc, clang, javac, go, golangci-lint, mypy, pyright, flake8 and ruff.
//! Maven and esbuild mark the same errors with `[ERROR]`.

use super::{Report, is_number, starts_with_any, with_rest};

pub fn read(lines: &[&str], report: &mut Report) {
    for (line, rest) in with_rest(lines) {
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
