//! Turns what a command printed into a bounded list of plain lines.

use std::collections::HashMap;

use super::runners::go_json;
use crate::text::{clip, is_among, plain_text};

/// Runners put their first error at the top and their summary at the bottom, so the middle is dropped.
const MAX_BYTES: usize = 1024 * 1024;
const MAX_LINES: usize = 20_000;
const MAX_LINE_BYTES: usize = 2000;
const MAX_PREFIX_BYTES: usize = 80;

/// The lines as a terminal would show them, without colours or a task runner's prefixes.
pub fn lines_of(output: &str) -> Vec<String> {
    let output = clip(output, MAX_BYTES);
    let mut lines: Vec<&str> = output.lines().collect();
    if lines.len() > MAX_LINES {
        lines.drain(MAX_LINES / 2..lines.len() - MAX_LINES / 2);
    }
    let lines: Vec<String> = lines.into_iter().map(tidy).collect();
    let mut lines = go_json::decode(by_task(lines));
    for line in &mut lines {
        line.truncate(line.floor_char_boundary(MAX_LINE_BYTES));
    }
    lines
}

/// Whether we or the agent have cut a part out of the output.
pub fn is_clipped(output: &str) -> bool {
    output.len() > MAX_BYTES
        || output.lines().nth(MAX_LINES).is_some()
        || ["bytes cut …]", " truncated", "too large"].iter().any(|marker| output.contains(marker))
}

fn tidy(line: &str) -> String {
    // A progress bar redraws its line after each carriage return.
    let last_drawn = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or(line);
    plain_text(last_drawn).trim_end().to_owned()
}

/// What the lines that start with one prefix have in common.
#[derive(Default)]
struct Sharing {
    lines: usize,
    last: usize,
    /// One line has nothing after the prefix, or is indented, or echoes a command. A label such as `error:` is
    /// followed by words instead.
    frames_lines: bool,
    has_text: bool,
}

/// Drops the prefixes that a task runner adds, and brings together the lines of tasks that ran at the same time.
fn by_task(lines: Vec<String>) -> Vec<String> {
    let mut prefixes: HashMap<&str, Sharing> = HashMap::new();
    for (index, line) in lines.iter().enumerate() {
        let Some((prefix, rest)) = split_prefix(line) else { continue };
        let sharing = prefixes.entry(prefix).or_default();
        sharing.lines += 1;
        sharing.last = index;
        sharing.frames_lines |= rest.is_empty() || rest.starts_with([' ', '>', '$']);
        sharing.has_text |= !rest.is_empty();
    }
    prefixes.retain(|prefix, sharing| is_task(prefix, sharing));
    if prefixes.is_empty() {
        return lines;
    }
    let mut placed: Vec<(Option<usize>, &str)> = Vec::new();
    for line in &lines {
        let task =
            split_prefix(line).and_then(|(prefix, rest)| Some((Some(prefixes.get(prefix)?.last), rest)));
        placed.push(task.unwrap_or((None, line)));
    }
    // Each task goes where its last line was, so that the end of the output stays at the end.
    let last_bare = placed.iter().rposition(|(last, _)| last.is_none());
    placed.sort_by_key(|(last, _)| last.or(last_bare));
    placed.into_iter().map(|(_, line)| line.to_owned()).collect()
}

/// Splits a line after a name in one of the forms `[web]`, `web-1  |`, `web:test:` and `packages/web test:`.
fn split_prefix(line: &str) -> Option<(&str, &str)> {
    let start = &line[..line.floor_char_boundary(MAX_PREFIX_BYTES)];
    let is_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "@/:_-.#".contains(c);
    let name_end =
        |from: usize| start[from..].find(|c| !is_name(c)).map_or(start.len(), |length| from + length);
    let end = if let Some(bracketed) = start.strip_prefix('[') {
        let (name, _) = bracketed.split_once(']')?;
        let is_time = name.starts_with(|c: char| c.is_ascii_digit()) && name.contains([':', '.']);
        let is_level = is_among(name, "DEBUG INFO WARN WARNING ERROR FATAL");
        let is_plain = !name.is_empty() && name.chars().all(|c| is_name(c.to_ascii_lowercase()));
        (is_plain && !is_time && !is_level).then_some(name.len() + 2)?
    } else if start.starts_with(|c: char| c.is_ascii_lowercase() || c == '@') {
        let end = name_end(0);
        let second = start.len() - start[end..].trim_start_matches(' ').len();
        if start[..end].ends_with(':') {
            end
        } else if second > end && start[second..].starts_with('|') {
            second + 1
        } else {
            Some(name_end(second)).filter(|&end| start[..end].ends_with(':'))?
        }
    } else {
        return None;
    };
    let (prefix, rest) = line.split_at(end);
    // A place in a file, such as `a.py:3:`, is no task.
    let is_place = prefix.strip_suffix(':').is_some_and(|name| {
        name.rsplit_once(':').is_some_and(|(_, last)| last.bytes().all(|byte| byte.is_ascii_digit()))
    });
    if is_place { None } else { Some((prefix, if rest.is_empty() { rest } else { rest.strip_prefix(' ')? })) }
}

fn is_task(prefix: &str, sharing: &Sharing) -> bool {
    let is_shared = sharing.lines > 1 && sharing.has_text && (sharing.frames_lines || !prefix.ends_with(':'));
    // A filter may leave a single line, and then only the name shows that the prefix is a task.
    let name = prefix.trim_matches(['[', ']', ':']);
    let is_qualified = prefix.starts_with('[') || name.contains([':', '/']);
    let names_check =
        || name.split([':', ' ', '-']).any(|word| is_among(word, "test build lint typecheck check"));
    is_shared || (is_qualified && !name.contains('.') && names_check())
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
    fn a_prefix_that_lines_share_is_dropped_and_tasks_are_kept_apart() {
        for (web, api) in
            [("[web]", "[API]"), ("web-1  |", "api-1  |"), ("@a/web:ci:", "@a/api:ci:"), ("web:", "api:")]
        {
            let raw = format!("{web} a\n{api} b\n{web}   c\n{api}\ndone");
            assert_eq!(lines_of(&raw), ["a", "  c", "b", "", "done"], "{web}");
        }
    }

    #[test]
    fn a_label_that_lines_share_is_kept() {
        for raw in [
            "error: a\nerror: b",
            "[ERROR] a\n[ERROR]   b",
            "failures:\nfailures:",
            "[10:00:01] a\n[10:00:01] b",
            "a.go:3:  a\na.go:3:  b",
        ] {
            assert_eq!(lines_of(raw).join("\n"), raw);
        }
    }

    #[test]
    fn a_long_output_keeps_both_ends() {
        let lines = lines_of(&format!("first\n{}{}\nlast", "x\n".repeat(3_000_000), "é".repeat(5000)));
        assert_eq!((lines.len(), &*lines[0], &*lines[MAX_LINES - 1]), (MAX_LINES, "first", "last"));
        assert_eq!(lines[MAX_LINES - 2].len(), MAX_LINE_BYTES);
    }
}
