//! Describes a failing run: its tests, its headline and its fingerprint.

use regex::Captures;

use super::signs;
use crate::evidence::crash;
use crate::evidence::fingerprint::{fingerprint, is_comparison};
use crate::evidence::runners::Report;
use crate::facts::{Check, Failure};
use crate::text::masked_line;

pub const MAX_HEADLINE_CHARS: usize = 200;
pub const MAX_TESTS: usize = 500;
const MAX_HEADLINE_LINES: usize = 4;
const MAX_TEST_CHARS: usize = 300;

/// A failure that a reader has found. `ran` is how many tests the whole run had.
pub fn reported(check: &Check, report: Report, lines: &[&str], ran: Option<u32>) -> Failure {
    let tests: Vec<String> = report.tests.into_iter().collect();
    let mut context = String::new();
    // Behind a `tail`, only the count shows the other failures.
    if report.failed as usize > tests.len() && (report.passed.is_some() || report.errors.is_empty()) {
        context = report.failed.to_string();
    }
    if tests.is_empty() && report.errors.iter().all(|error| crash::is_vague(error)) {
        context.push_str(&check.identity());
    }
    let headline = match (report.errors.first(), tests.first()) {
        (Some(error), _) => error[..error.len().min(MAX_HEADLINE_LINES)].join(" "),
        (None, Some(test)) if tests.len() == 1 => format!("{test} failed"),
        (None, None) if report.passed.is_none() => {
            signs::likeliest_error(lines).unwrap_or("failed").to_owned()
        }
        (None, _) => match tests.len().max(report.failed as usize) {
            1 => "1 test failed".to_owned(),
            count => format!("{count} tests failed"),
        },
    };
    // Different failures have the same count, so then any other line may be what tells them apart.
    let is_only_counted = tests.is_empty() && (report.errors.is_empty() || report.has_only_summaries);
    let errors = if is_only_counted { stable_lines(lines) } else { report.errors };
    let mut shown: Vec<_> =
        tests.iter().take(MAX_TESTS).map(|test| masked_line(test, MAX_TEST_CHARS)).collect();
    shown.sort_unstable();
    shown.dedup();
    Failure {
        fingerprint: fingerprint(&tests, &errors, &context),
        ran,
        tests: shown,
        headline: masked_line(&headline, MAX_HEADLINE_CHARS),
    }
}

/// A failure whose output matches no rule. Any line may be the error, so all lines go into the fingerprint.
pub fn unexplained(check: &Check, lines: &[&str], exit_code: Option<i32>) -> Failure {
    let printed: Vec<&str> = lines.iter().copied().filter(|line| !line.is_empty()).collect();
    let exit_code = exit_code.unwrap_or(1);
    let headline = match signs::likeliest_error(&printed) {
        Some(line) => masked_line(line, MAX_HEADLINE_CHARS),
        None => format!("exit code {exit_code}, with no output"),
    };
    let context = format!("{exit_code} {}", check.identity());
    Failure {
        fingerprint: fingerprint(&[], &stable_lines(lines), &context),
        tests: Vec::new(),
        headline,
        ran: None,
    }
}

/// Each line as an error of its own, without quoted source code and generated ids.
fn stable_lines(lines: &[&str]) -> Vec<Vec<String>> {
    // Without a pointer under one of them, lines such as `1 | a` may be the rows of a table.
    let has_excerpts = lines.iter().any(|line| is_pointer(line));
    let has_messages = has_excerpts && lines.iter().any(|line| signs::diagnostic(line).is_some());
    let mut stable = Vec::new();
    for (index, &line) in lines.iter().enumerate() {
        // With no message, only the code that the tool points at says what is wrong.
        let is_marked = !has_messages && lines.get(index + 1).is_some_and(|next| is_pointer(next));
        let text = match after_gutter(line) {
            Some(code) if is_marked => code,
            Some(_) if has_excerpts && has_messages => continue,
            // A pointer may have a message after it.
            Some(_) if is_pointer(line) => line.rsplit(['^', '~']).next().unwrap_or_default(),
            Some(_) if has_excerpts => continue,
            _ => line,
        };
        if !text.trim().is_empty() {
            stable.push(vec![without_ids(text)]);
        }
    }
    stable
}

/// The code in `> 12 | code`. The line number may be missing.
fn after_gutter(line: &str) -> Option<&str> {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit() || " >❯".contains(c));
    rest.strip_prefix(['|', '│'])
}

fn is_pointer(line: &str) -> bool {
    after_gutter(line).unwrap_or(line).trim_start().trim_start_matches('~').starts_with('^')
}

/// Drops what changes in each run of an unknown tool: hashes, random names, sizes, rates and short times.
fn without_ids(line: &str) -> String {
    if !line.contains(|c: char| c.is_ascii_digit()) || is_comparison(line) {
        return line.to_owned();
    }
    let noise = pattern!(concat!(
        r"(?-u:\b)(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.]+Z?|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9.]+ ?(?:[KMG]i?B|kB|µs|[a-z]+/s)|[0-9]{2}:[0-9]{2}(?::[0-9]{2})?\.[0-9]+)(?-u:\b)",
        r"|(?<word>[0-9A-Za-z]{7,})",
    ));
    let without = noise.replace_all(line, |found: &Captures| match found.name("word") {
        Some(word) if !is_generated(word.as_str()) => word.as_str().to_owned(),
        _ => "#".to_owned(),
    });
    without.into_owned()
}

/// A name that a person chose, such as `sha256sum`, seldom changes between letters and digits more than twice.
fn is_generated(word: &str) -> bool {
    let changes = word
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit())
        .count();
    let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hex && changes > 0)
        || changes > 4
        || (changes > 2 && word.bytes().filter(u8::is_ascii_digit).count() * 3 > word.len())
}
