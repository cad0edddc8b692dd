//! Works out how much of a command's output reaches the agent, and what else the call prints.

use super::Part;
use super::launchers::has_short_flag;
use super::role::Role;
use super::syntax::Operator;
use super::word::texts;
use super::wrapped::{is_printer, prints_records};
use crate::facts::check::Shown;
use crate::text::is_among;

const DEFAULT_LINES: usize = 10;

/// The commands that the first of `parts` is piped into.
fn downstream(parts: &[Part]) -> impl Iterator<Item = &Part> {
    parts.windows(2).take_while(|pair| pair[0].command.operator == Operator::Pipe).map(|pair| &pair[1])
}

/// The limit of a `head` in the pipeline that starts `parts`.
pub fn head_lines(parts: &[Part]) -> Option<usize> {
    let head = downstream(parts).find(|part| part.resolved.program() == "head")?;
    Some(line_count(head).unwrap_or(DEFAULT_LINES))
}

/// The number in `head -5` or `tail -n 5`.
fn line_count(part: &Part) -> Option<usize> {
    part.resolved.arguments().iter().find_map(|word| word.text.trim_start_matches(['-', 'n']).parse().ok())
}

/// Whether the first of `parts` can fail without any output reaching the agent.
pub fn hides_output(parts: &[Part]) -> bool {
    // Many tools end with a blank line or two, so `tail -2` would show no output.
    let keeps_few_lines =
        |part: &Part| part.resolved.program() == "tail" && matches!(line_count(part), Some(1 | 2));
    let may_filter =
        |part: &Part| keeps_few_lines(part) || !is_among(part.resolved.program(), "head tail tee cat");
    parts.first().is_some_and(is_diverted)
        || downstream(parts).any(|part| is_diverted(part) || may_filter(part))
}

fn is_diverted(part: &Part) -> bool {
    let command = &part.command;
    !command.outputs.is_empty() || command.is_substituted || command.is_conditional || command.is_detached
}

/// How much is shown of the output of the first of `parts`.
pub fn shown(parts: &[Part]) -> Shown {
    if downstream(parts).any(drops_failures) {
        return Shown::NoFailures;
    }
    let is_plain = |part: &Part| is_among(part.resolved.program(), "head tail tee cat") && !is_diverted(part);
    if parts.first().is_some_and(is_diverted) || !downstream(parts).all(is_plain) {
        return Shown::Part;
    }
    let limits = downstream(parts).filter(|part| is_among(part.resolved.program(), "head tail"));
    limits.map(|part| line_count(part).unwrap_or(DEFAULT_LINES)).min().map_or(Shown::All, Shown::Lines)
}

/// Whether a search keeps only the lines that match a pattern with no word for a failure.
fn drops_failures(part: &Part) -> bool {
    let arguments = texts(part.resolved.arguments());
    let keeps_failures = |word: &&str| has_short_flag(word, 'v') || word.to_lowercase().contains("fail");
    is_among(part.resolved.program(), "grep egrep rg") && !arguments.iter().any(keeps_failures)
}

/// Whether the call prints a file or a log that the call has not written. That text may be an old test report.
pub fn prints_old_text(parts: &[Part]) -> bool {
    parts.iter().enumerate().any(|(index, part)| {
        let earlier = &parts[..index];
        let is_filter = earlier.last().is_some_and(|previous| previous.command.operator == Operator::Pipe);
        let is_printing = is_printer(part.resolved.program()) || prints_records(&part.resolved);
        let is_new = || {
            let arguments = texts(part.resolved.arguments());
            let mut outputs = earlier.iter().flat_map(|part| &part.command.outputs);
            outputs.any(|output| arguments.contains(&output.path.text.as_str()))
        };
        let edits = matches!(part.role, Role::Edit);
        let is_stored = part.command.is_substituted || part.command.redirects_to_file();
        is_printing && !is_filter && !edits && !is_stored && !is_new()
    })
}
