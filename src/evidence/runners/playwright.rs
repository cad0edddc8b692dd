//! Playwright's list, line and dot reporters.

use super::{Report, block, is_excerpt, is_number, numbered, starts_with_any, with_rest, without_duration};
use crate::facts::check::is_source_file;
use crate::text::is_among;

pub fn read(lines: &[&str], report: &mut Report) {
    let mut failed = Vec::new();
    let mut has_summary = false;
    for (line, rest) in with_rest(lines) {
        let Some((Ok(number), outcome)) = line.split_once(' ').map(|(number, rest)| (number.parse(), rest))
        else {
            continue;
        };
        let listed = || rest.iter().take(number as usize).map_while(|line| id(line.trim_start()));
        let is_closed = || rest.iter().take(4).any(|line| is_timed_pass(line.trim_start()));
        if is_timed_pass(line) || (outcome == "flaky" && listed().next().is_some()) {
            report.add_counts(number, 0);
            report.prints_failures_apart = true;
            has_summary = true;
        } else if is_among(outcome, "failed interrupted") && (listed().next().is_some() || is_closed()) {
            report.add_counts(0, number);
            failed.extend(listed());
            has_summary = true;
        }
    }
    let is_below_failures =
        |line: &&str| id(line).is_some() || line.ends_with(" skipped") || line.ends_with(" did not run");
    let first_other = lines.iter().map(|line| line.trim_start()).find(|line| !is_below_failures(line));
    report.lacks_start_of_summary |= first_other.is_some_and(is_timed_pass);
    // A test that fails once may pass when it is tried again. Only the summary says so.
    if failed.is_empty() && (!has_summary || report.failed > 0) {
        let crossed = lines.iter().filter_map(|line| line.trim_start().strip_prefix("✘ "));
        let titles = crossed
            .map(|line| without_duration(line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ')));
        failed
            .extend(titles.chain(lines.iter().filter_map(|line| numbered(line.trim_start()))).filter_map(id));
    }
    for (line, rest) in with_rest(lines) {
        if !failed.is_empty() && numbered(line).and_then(id).is_some() {
            let ends = ["at ", "Call log:", "attachment #", "Error Context:", "Retry #"];
            report.add_error(block(rest, |line| is_excerpt(line) || starts_with_any(line, &ends)));
        }
    }
    for test in failed {
        report.add_test(&test);
    }
}

/// `20 passed (16.9s)`
fn is_timed_pass(line: &str) -> bool {
    line.split_once(" passed (").is_some_and(|(number, time)| {
        is_number(number) && ["s)", "m)", "h)"].iter().any(|unit| time.ends_with(unit))
    })
}

/// `file > suite > test`, from `[project] › file:4:3 › suite › test`.
fn id(title: &str) -> Option<String> {
    let title = title.trim_end_matches(['─', ' ']);
    let title = title.split(" (retry #").next()?;
    let title = if title.starts_with('[') { title.split_once("] › ")?.1 } else { title };
    let (place, names) = title.split_once(" › ")?;
    let file = place.split_once(':').map(|(file, _)| file).filter(|file| is_source_file(file))?;
    Some(format!("{file} > {}", names.replace(" › ", " > ")))
}
