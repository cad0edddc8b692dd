//! pytest.

use super::{Report, block, count, with_rest};

const OUTCOMES: &str = "passed failed error errors skipped deselected xfailed xpassed warning warnings";

pub fn read(lines: &[&str], report: &mut Report) {
    let known_tests = report.tests.len();
    let known_failures = report.failed;
    let mut short_messages = Vec::new();
    let mut titles = Vec::new();
    for (line, _) in with_rest(lines) {
        if let Some(entry) = line.strip_prefix("FAILED ").or_else(|| line.strip_prefix("ERROR ")) {
            let (test, message) = split_entry(entry);
            if is_id(test) {
                report.add_test(test);
                short_messages.push(message);
            }
        } else if let Some((test, _)) = line.split_once(" FAILED").filter(|(test, _)| is_id(test)) {
            report.add_test(test);
        } else if line.starts_with("___") && line.ends_with("___") && line.contains(' ') {
            titles.push(line.trim_matches('_').trim());
        } else if let Some(summary) = summary(line) {
            report.add_counts(count(summary, "passed xpassed"), count(summary, "failed"));
            report.add_failures_outside_tests(count(summary, "error errors"));
        }
    }
    let explanations = explanations(lines);
    if report.tests.len() == known_tests && !explanations.is_empty() {
        for title in titles {
            report.add_test(title.rsplit_once(" of ").map_or(title, |(_, test)| test));
        }
    }
    // The short summary is cut to the terminal's width, so it is the last resort.
    if explanations.is_empty() {
        for message in short_messages {
            report.add_line(message);
        }
    } else if report.tests.len() > known_tests || report.failed > known_failures || is_import_error(lines) {
        for error in explanations {
            report.add_error(error);
        }
    }
}

/// Splits `id - message`. A parameter in the id may contain a dash too.
fn split_entry(entry: &str) -> (&str, &str) {
    let is_balanced = |test: &str| !test.contains('[') || test.ends_with(']');
    let end = entry.match_indices(" - ").map(|(index, _)| index).find(|&index| is_balanced(&entry[..index]));
    end.map_or((entry, ""), |end| (&entry[..end], &entry[end + 3..]))
}

fn is_id(test: &str) -> bool {
    let file = test.split("::").next().unwrap_or(test);
    !file.contains(' ') && (file.ends_with(".py") || (file.contains('.') && file.len() < test.len()))
}

fn is_import_error(lines: &[&str]) -> bool {
    lines.iter().any(|line| line.starts_with("ImportError while "))
}

/// The counts in `=== 1 failed, 2 passed in 0.06s ===`, with or without the bars.
fn summary(line: &str) -> Option<&str> {
    let (counts, time) = line.trim_matches(['=', ' ']).rsplit_once(" in ")?;
    let seconds = time.split(' ').next()?.trim_end_matches('s');
    let first = counts.split(',').next()?;
    let is_counted = first == "no tests ran" || (first.split(' ').count() == 2 && count(first, OUTCOMES) > 0);
    (is_counted && seconds.parse::<f32>().is_ok()).then_some(counts)
}

/// Each run of lines that starts with `E`.
fn explanations(lines: &[&str]) -> Vec<Vec<String>> {
    let is_marked = |line: &str| line == "E" || line.starts_with("E  ");
    let runs = lines.chunk_by(|a, b| is_marked(a) == is_marked(b)).filter(|run| is_marked(run[0]));
    runs.map(|run| block(&run.iter().map(|line| &line[1..]).collect::<Vec<_>>(), |_| false)).collect()
}
