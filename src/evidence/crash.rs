//! Finds the errors that end a program outside any test runner: exceptions, panics and shell errors.
//!
//! Such an error counts even without an exit code, so each rule needs a pattern that ordinary output does not have.

use super::runners::block;
use crate::text::{is_among, starts_with_any};

const MAX_ERRORS: usize = 100;
const SHELL_ERRORS: [&str; 8] = [
    ": Syntax error",
    ": command not found",
    ": not found",
    ": can't open file ",
    ": No module named ",
    ": syntax error",
    ": Permission denied",
    ": No such file or directory",
];
const FATAL_STARTS: [&str; 8] = [
    "panic: ",
    "fatal: ",
    "fatal error: ",
    "Exception in thread ",
    "Segmentation fault",
    "ERROR: file or directory not found",
    "ERROR: not found",
    "ImportError while loading conftest",
];

/// Each error, as the lines that say what went wrong and then where.
pub fn errors(lines: &[&str]) -> Vec<Vec<String>> {
    let mut errors = Vec::new();
    let mut python_frame = None;
    for (index, &line) in lines.iter().enumerate() {
        let rest = &lines[index + 1..];
        if line.starts_with("  File \"") && line.contains("\", line ") {
            python_frame = Some(index);
        } else if !line.starts_with(' ')
            && let Some(frame) = python_frame.take()
            && is_python_exception(line)
        {
            let mut error = vec![line.trim().to_owned()];
            // Two bare `AssertionError`s differ only in the source line that raised them.
            if !line.contains(": ") && frame + 1 < index {
                error.push(lines[frame + 1].trim().to_owned());
            }
            errors.push(error);
        } else if is_thrown(line) && rest.iter().take(30).any(|line| line.starts_with("    at ")) {
            errors.push(block(&lines[index..], |line| line.starts_with("at ")));
        } else if line.starts_with("thread '") && line.contains(" panicked at ") {
            errors.push(block(rest, |line| starts_with_any(line, &["note: ", "stack backtrace"])));
        } else if is_fatal(line) {
            errors.push(vec![line.to_owned()]);
        }
    }
    errors.retain(|error| !error.is_empty());
    // Of chained exceptions, the last is the one that ended the program.
    errors.reverse();
    errors.truncate(MAX_ERRORS);
    errors
}

fn is_python_exception(line: &str) -> bool {
    let name = line.split(':').next().unwrap_or(line);
    name != "KeyboardInterrupt"
        && name.chars().all(|c| c.is_alphanumeric() || "._<>".contains(c))
        && name.rsplit('.').next().is_some_and(|class| class.starts_with(char::is_alphabetic))
        && name.contains(char::is_uppercase)
}

/// `TypeError: x` or `Error [ERR_X]: y`.
fn is_thrown(line: &str) -> bool {
    let name = line.split_once(": ").and_then(|(name, _)| name.split(" [").next()).unwrap_or_default();
    !name.contains(' ') && (name.ends_with("Error") || name.ends_with("Exception"))
}

fn is_fatal(line: &str) -> bool {
    let program = line.split(": ").next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let is_launcher = is_among(program, "sh bash zsh dash env timeout") || program.starts_with("python");
    (is_launcher && SHELL_ERRORS.iter().any(|error_pattern| line.contains(error_pattern)))
        || starts_with_any(line, &FATAL_STARTS)
}

/// Whether an error says too little to be distinguished from another command's error.
pub fn is_vague(error: &[String]) -> bool {
    matches!(error, [line] if !line.contains(": ") || line.starts_with("Segmentation fault"))
}
