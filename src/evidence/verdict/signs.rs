//! Signs of a failure that do not depend on the tool, for output that no reader understands.

use crate::facts::check::is_source_file;
use crate::text::{is_among, starts_with_any};

const ERROR_WORDS: [&str; 8] =
    ["error", "fail", "fatal", "cannot", "denied", "not found", "no such", "timed out"];
/// How far from the end a task runner's last words may be. A test's own logs come earlier.
const CLOSING_LINES: usize = 3;

/// What a package manager or a task runner prints before any script.
pub fn is_banner(line: &str) -> bool {
    line.is_empty() || starts_with_any(line, &["> ", "$ ", "npm warn"])
}

/// Whether a package manager or `make` is passing on the exit code of what it ran.
pub fn relays_failure(line: &str) -> bool {
    let line = line.trim_start();
    starts_with_any(line, &["ELIFECYCLE", "ERR_PNPM_", "npm ERR!", "npm error", "error Command failed"])
        || (line.starts_with("make") && line.contains(": *** "))
}

/// Whether any task runner says that a task has failed, as in `script "lint" exited with code 1`.
fn names_failed_task(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    let words: Vec<_> = line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let has = |list: &str| words.iter().any(|word| is_among(word, list));
    let code = words
        .windows(2)
        .rfind(|pair| is_among(pair[0], "code status exited") && pair[1].parse::<u8>().is_ok());
    match code {
        Some(pair) => has("exit exited") && pair[1] != "0",
        None => has("failed") && has("task tasks recipe script target") && !has("0"),
    }
}

fn closing_lines<'a>(lines: &[&'a str]) -> impl Iterator<Item = &'a str> {
    lines.iter().rev().copied().filter(|line| !is_banner(line)).take(CLOSING_LINES)
}

/// If a summary of passing tests follows such a line, the line is only a test's title or log.
pub fn ends_with_failed_task(lines: &[&str], shows_pass: bool) -> bool {
    let is_runners = |index: usize, line: &str| !shows_pass || index == 0 || line.contains("ERROR");
    closing_lines(lines).enumerate().any(|(index, line)| is_runners(index, line) && names_failed_task(line))
}

/// Whether the last words are the tool's own error, as in `error: could not find Cargo.toml`.
pub fn ends_with_error(lines: &[&str]) -> bool {
    closing_lines(lines).any(|line| starts_with_any(line, &["error: ", "Error: ", "ERROR: "]))
}

/// Whether a line is a runner's mark for a failure. What a test prints is indented, or has other words first.
pub fn is_failure_mark(line: &str) -> bool {
    let first = line.strip_prefix(' ').unwrap_or(line).split(' ').next().unwrap_or_default();
    is_among(first.trim_end_matches([':', '!']), "FAIL FAILED FAILURES")
}

/// Whether a line could tell one failure from another.
pub fn describes_failure(line: &str) -> bool {
    let is_routine =
        is_banner(line) || starts_with_any(line.trim_start(), &["ok ", "? ", "=== ", "--- PASS", "PASS"]);
    let is_bare_mark = is_failure_mark(line) && !line.trim().contains(' ');
    !(is_routine || is_bare_mark || relays_failure(line) || names_failed_task(line))
}

/// The file and the message in `file:line: message` or `file:line:column: message`, in any language.
pub fn diagnostic(line: &str) -> Option<(&str, &str)> {
    let (file, rest) = line.split_once(':')?;
    let message = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':');
    let is_located = rest.starts_with(|c: char| c.is_ascii_digit()) && message.starts_with(' ');
    (is_located && !file.contains(' ') && (is_source_file(file) || file.ends_with(".h")))
        .then(|| (file, message.trim()))
}

/// Whether a C compiler's first message is an error, in a language other than English.
///
/// The first message is never a note, and a warning ends with the flag that turns the warning off.
pub fn starts_with_translated_error(lines: &[&str]) -> bool {
    let Some((file, message)) = lines.iter().find_map(|line| diagnostic(line)) else { return false };
    let label = message.split_once([':', '：']).map_or("", |(label, _)| label.trim());
    file.rsplit('.').next().is_some_and(|extension| is_among(extension, "c cc cpp h"))
        && !label.is_empty()
        && !label.contains(' ')
        && !is_among(label, "warning note remark style")
        && (!message.ends_with(']') || message.contains("[-Werror"))
}

/// The line to show, for an output that matches no rule.
pub fn likeliest_error<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let is_relayed = |line: &str| relays_failure(line) || names_failed_task(line);
    let own = || lines.iter().copied().filter(|line| !is_relayed(line));
    let names_error = |line: &&str| {
        let line = line.to_ascii_lowercase();
        ERROR_WORDS.iter().any(|word| line.contains(word))
    };
    own()
        .find(names_error)
        .or_else(|| own().find(|line| diagnostic(line).is_some()))
        .or_else(|| lines.iter().copied().find(|line| is_relayed(line)))
        .or_else(|| own().rfind(|line| !line.starts_with(' ')))
        .or_else(|| own().next_back())
}
