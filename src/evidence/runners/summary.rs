//! The closing line of a tool that has no reader of its own, recognised by its form.
//!
//! These readers run after all others, and use a count only if no other reader has found more.

use super::{Report, count, is_number, starts_with_any};
use crate::text::is_among;

const MAX_SUMMARY_BYTES: usize = 160;
/// How far from the end of the output the summary of an unknown test runner may be.
const LAST_LINES: usize = 12;
const TOTALS: &str = "test tests spec specs runs examples scenarios total";
const PASSES: &str = "passed pass passing succeeded";
const FAILURES: &str = "failed fail failing failure failures";
const SKIPS: &str = "skipped skips pending ignored excluded incomplete";
/// The other words that a summary of tests may have.
const FILLERS: &str = "error errors assertion assertions ok done executed ran run result results summary with and \
    in of out unexpected seconds s ms warnings";
const PROBLEMS: &str = "error errors issue issues offense offenses";
const BUILT: [&str; 9] = [
    "Success: no issues found",
    "All checks passed!",
    "All matched files use",
    "No issues found",
    "⚡ Done in ",
    "✓ built in ",
    "Build succeeded",
    "Build complete",
    "Bundled ",
];

/// Reads lines such as `3 tests, 1 failure`, `OK (2 tests, 4 assertions)` and `Passed: 2, Failed: 0`.
pub fn read_tests(lines: &[&str], report: &mut Report) {
    if report.passed.is_some() || report.is_of_tests() {
        return;
    }
    let last = lines.iter().rev().filter(|line| !line.is_empty()).take(LAST_LINES);
    for (passed, failed) in last.filter_map(|line| test_counts(line)) {
        report.add_counts(passed, failed);
    }
}

fn test_counts(line: &str) -> Option<(u32, u32)> {
    if line.len() > MAX_SUMMARY_BYTES || !line.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let line = line.to_ascii_lowercase();
    let words: Vec<_> = line
        .split(|c: char| !c.is_alphanumeric() && c != '.')
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| !word.is_empty())
        .collect();
    let is_known = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            || [TOTALS, PASSES, FAILURES, SKIPS, FILLERS].iter().any(|list| is_among(word, list))
    };
    if !words.iter().all(is_known) {
        return None;
    }
    // `1 failed` or `Failed: 1`.
    let is_label_first =
        words.last().is_some_and(|word| is_number(word)) && line.matches([':', '=', '(']).count() > 1;
    let number = |labels: &str| {
        words.windows(2).find_map(|pair| {
            let (label, number) = if is_label_first { (pair[0], pair[1]) } else { (pair[1], pair[0]) };
            if is_among(label, labels) { number.parse::<u32>().ok() } else { None }
        })
    };
    // A pass needs a sign that the line would have named any failure.
    let failures = number(FAILURES).or(is_among(words.first()?, "ok done").then_some(0))?;
    let failed = failures.saturating_add(number("error errors").unwrap_or(0));
    let others = failed.saturating_add(number(SKIPS).unwrap_or(0));
    Some((number(PASSES).or_else(|| Some(number(TOTALS)?.saturating_sub(others)))?, failed))
}

/// Reads lines such as `Found 2 errors.`, `0 issues.` and `Compiled successfully`.
pub fn read_build(lines: &[&str], report: &mut Report) {
    for line in lines.iter().map(|line| line.trim_start()).filter(|line| line.len() <= MAX_SUMMARY_BYTES) {
        report.has_built |= starts_with_any(line, &BUILT) || line.contains("ompiled successfully");
        let counts = line.strip_prefix("Found ").unwrap_or(line);
        if !counts.starts_with(|c: char| c.is_ascii_digit()) {
            continue;
        }
        let counts = counts.trim_end_matches(['.', ':']);
        if !counts.split([' ', ',']).take(5).any(|word| is_among(word, PROBLEMS)) {
            continue;
        }
        // A program under test may count issues too, in a sentence or in a list of its own.
        let is_summary = counts.split(',').next().is_some_and(|first| first.split(' ').count() == 2)
            || (line.starts_with("Found ") && line.contains(" error"));
        if (is_summary || counts.starts_with("0 ")) && count(counts, PROBLEMS) == 0
            || line.contains(" 0 remaining")
        {
            report.has_built = true;
        } else if is_summary && count(counts, PROBLEMS) > 0 {
            report.add_summary(line);
        }
    }
}
