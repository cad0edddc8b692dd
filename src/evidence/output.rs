//! Turns what a command printed into a bounded list of plain lines.

use crate::text::{clip, is_among, plain_text};

/// Runners put their first error at the top and their summary at the bottom, so the middle is dropped.
const MAX_BYTES: usize = 1024 * 1024;
const MAX_LINES: usize = 20_000;
const MAX_LINE_BYTES: usize = 2000;

/// The lines as a terminal would show them, without colours or a task runner's prefixes.
pub fn lines_of(output: &str) -> Vec<String> {
    let output = clip(output, MAX_BYTES);
    let mut lines: Vec<&str> = output.lines().collect();
    if lines.len() > MAX_LINES {
        lines.drain(MAX_LINES / 2..lines.len() - MAX_LINES / 2);
    }
    lines.into_iter().map(tidy).collect()
}

fn tidy(line: &str) -> String {
    // A progress bar redraws its line after each carriage return.
    let last_drawn = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or(line);
    let plain = plain_text(last_drawn);
    let line = without_task_prefix(&plain).trim_end();
    line[..line.floor_char_boundary(MAX_LINE_BYTES)].to_owned()
}

/// Drops turbo's `web:test: ` and pnpm's `packages/web test: `.
fn without_task_prefix(line: &str) -> &str {
    let Some((prefix, rest)) = line.split_once(": ").or_else(|| Some((line.strip_suffix(':')?, ""))) else {
        return line;
    };
    let Some((package, task)) = prefix.split_once([' ', ':']) else { return line };
    let is_name = |name: &str| {
        name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "@/:_-".contains(c))
    };
    let is_task = is_among(task.split([':', '-']).next().unwrap_or(task), "test build lint typecheck check");
    let is_package = !package.is_empty() && (package.contains('/') || !prefix.contains(' '));
    if is_task && is_package && is_name(package) && is_name(task) { rest } else { line }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_lose_colours_redraws_and_task_prefixes() {
        for (raw, line) in [
            ("\x1b[31mFAIL\x1b[0m a \r\n", "FAIL a"),
            ("10%\r50%\rdone", "done"),
            ("@app/web:test:unit:  Tests  2 passed", " Tests  2 passed"),
            ("packages/web build: error", "error"),
            ("failing test: adds", "failing test: adds"),
            ("a.py:3: error: bad", "a.py:3: error: bad"),
        ] {
            assert_eq!(lines_of(raw), [line]);
        }
    }

    #[test]
    fn a_long_output_keeps_both_ends() {
        let lines = lines_of(&format!("first\n{}{}\nlast", "x\n".repeat(3_000_000), "é".repeat(5000)));
        assert_eq!((lines.len(), &*lines[0], &*lines[MAX_LINES - 1]), (MAX_LINES, "first", "last"));
        assert_eq!(lines[MAX_LINES - 2].len(), MAX_LINE_BYTES);
    }
}
