//! Python's unittest, and Django's runner on top of it.

use super::{Report, block, number_after, with_rest};

/// How far below its title a traceback may end.
const MAX_TRACEBACK_LINES: usize = 400;

pub fn read(lines: &[&str], report: &mut Report) {
    let mut ran = None;
    for (line, rest) in with_rest(lines) {
        if let Some(test) = line.strip_prefix("FAIL: ").or_else(|| line.strip_prefix("ERROR: ")).and_then(id)
        {
            report.add_test(&test);
            report.add_error(exception(rest));
        } else if let Some(test) =
            line.strip_suffix(" ... FAIL").or_else(|| line.strip_suffix(" ... ERROR")).and_then(id)
        {
            report.add_test(&test);
        } else if line.starts_with("Ran ") && line.contains(" test") && line.contains(" in ") {
            ran = number_after(line, "Ran ");
        } else if line.starts_with("FAILED (") && line.contains('=') {
            let failed = tally(line, &["failures", "errors", "unexpected successes"]);
            // Each subtest fails separately, so there may be more failures than tests.
            let ran = ran.take().unwrap_or(0).saturating_sub(tally(line, &["skipped", "expected failures"]));
            report.add_counts(ran.saturating_sub(failed), failed.min(ran));
            report.add_failures_outside_tests(failed.saturating_sub(ran));
        } else if (line == "OK" || line.starts_with("OK (") || line.starts_with("NO TESTS RAN"))
            && let Some(ran) = ran.take()
        {
            report.add_counts(ran.saturating_sub(tally(line, &["skipped", "expected failures"])), 0);
        }
    }
}

/// Adds up entries of `FAILED (failures=1, errors=2)`.
fn tally(line: &str, labels: &[&str]) -> u32 {
    let entries = line.split(['(', ',', ')']).filter_map(|entry| entry.trim().split_once('='));
    let entries = entries.filter(|(label, _)| labels.contains(label));
    entries.filter_map(|(_, number)| number.parse().ok()).fold(0, u32::saturating_add)
}

/// The dotted name in `test_a (module.Class.test_a)`. Before Python 3.11, the brackets end at the class.
fn id(title: &str) -> Option<String> {
    let (name, rest) = title.split_once(" (")?;
    let (path, _) = rest.split_once(')')?;
    let is_dotted = |text: &str| text.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.');
    if !is_dotted(name) || !is_dotted(path) || !(path.contains('.') || name.starts_with("setUp")) {
        return None;
    }
    Some(if path.starts_with("unittest.loader.") {
        name.to_owned()
    } else if name.starts_with("setUp") || name.starts_with("tearDown") || path.ends_with(&format!(".{name}"))
    {
        path.to_owned()
    } else {
        format!("{path}.{name}")
    })
}

/// What follows the last frame of a test's traceback.
fn exception(lines: &[&str]) -> Vec<String> {
    let is_rule = |line: &str| line.starts_with("==========") || line.starts_with("----------");
    // A docstring and a line of dashes may come between the title and the traceback.
    let start = lines.iter().take(2).position(|line| is_rule(line)).map_or(0, |rule| rule + 1);
    let length = lines[start..].iter().take(MAX_TRACEBACK_LINES).take_while(|line| !is_rule(line)).count();
    let traceback = &lines[start..start + length];
    let Some(frame) = traceback.iter().rposition(|line| line.starts_with("  File \"")) else {
        return Vec::new();
    };
    let code = traceback[frame..].iter().take_while(|line| line.starts_with(' ')).count();
    block(&traceback[frame + code..], |line| {
        ["Stdout:", "Stderr:"].contains(&line) || line.starts_with("Ran ")
    })
}
