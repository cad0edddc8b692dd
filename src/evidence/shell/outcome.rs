//! Picks the check that a call reports, and works out whose exit code the call ends with.

use super::Part;
use super::launchers::has_short_flag;
use super::role::{Role, script_invocation};
use super::syntax::Operator;
use super::word::texts;
use crate::facts::check::{ExitCodeProves, Invocation};
use crate::facts::{Check, CheckKind};
use crate::text::{clip, is_among, masked_line, short_hash};

const MAX_LABEL_CHARS: usize = 80;
const MAX_INVOCATIONS: usize = 16;
const DEFAULT_HEAD_LINES: usize = 10;

pub fn check_of(parts: &[Part]) -> Option<Check> {
    let indexes_where = |wanted: fn(&Role) -> bool| -> Vec<usize> {
        (0..parts.len()).filter(|&index| wanted(&parts[index].role) && is_reported(parts, index)).collect()
    };
    let mut checks = indexes_where(|role| role.check_kind().is_some());
    if checks.is_empty() {
        checks = indexes_where(|role| matches!(role, Role::FallbackCheck | Role::Fetch));
    }
    // The main check is the last test, or else the last command: `gcc a.c && ./a.out` is about the program.
    let is_test = |index: &&usize| parts[**index].role.check_kind() == Some(CheckKind::Test);
    let lead = *checks.iter().rfind(is_test).or(checks.last())?;
    let invocations = checks.iter().rev().take(MAX_INVOCATIONS).rev().map(|&index| match &parts[index] {
        Part { role: Role::Check { invocation, .. }, .. } => (**invocation).clone(),
        Part { command, resolved, .. } => script_invocation(command, resolved),
    });
    Some(Check {
        kind: parts[lead].role.check_kind().unwrap_or_default(),
        label: label(parts[lead].resolved.forms.first().map_or("", String::as_str)),
        invocations: invocations.collect(),
        exit_code_proves: exit_code_proves(parts, &checks, lead),
        head_lines: head_lines(&parts[lead..]),
        hides_output: checks.iter().any(|&index| hides_output(&parts[index..])),
    })
}

/// The check for a call that we could not parse. Such a call has a check so that repeated failures still count.
pub fn opaque_check(source: &str) -> Check {
    Check {
        kind: CheckKind::Script,
        label: label(source),
        invocations: vec![Invocation { program: short_hash([source]), ..Invocation::default() }],
        exit_code_proves: ExitCodeProves::FailureOnly,
        head_lines: None,
        hides_output: true,
    }
}

fn label(command: &str) -> String {
    masked_line(&clip(command, 4096), MAX_LABEL_CHARS)
}

/// A job in the background reports nothing, unless the call goes on to wait for it.
fn is_reported(parts: &[Part], index: usize) -> bool {
    let is_in_background = parts[index].command.is_detached
        && parts[index..].iter().any(|part| part.command.operator == Operator::Background);
    !is_in_background || parts[index..].iter().any(|part| matches!(part.role, Role::Wait))
}

/// A zero proves a pass if a failure of any check would fail the whole call. Another code proves a failure if the
/// last check sets the exit code, and no command next to that check is likely to fail instead.
fn exit_code_proves(parts: &[Part], checks: &[usize], lead: usize) -> ExitCodeProves {
    let options = ShellOptions::set_by(&parts[..lead]);
    let zero_is_pass = checks.iter().all(|&index| options.failure_ends_call(&parts[index..]));
    let last = checks.last().copied().unwrap_or(lead);
    let cannot_fail =
        |part: &Part| is_among(part.resolved.program(), "echo printf true tail tee cat sleep rm");
    let is_search = |part: &Part| is_among(part.resolved.program(), "grep rg egrep diff cmp test");
    let mut guards = parts[..last]
        .iter()
        .rev()
        .take_while(|part| matches!(part.command.operator, Operator::And | Operator::Pipe));
    let is_guarded_by_search = guards.any(|part| part.command.operator == Operator::And && is_search(part));
    let other_is_failure = options.failure_ends_call(&parts[last..])
        && parts[last + 1..].iter().all(cannot_fail)
        && !is_guarded_by_search;
    match (zero_is_pass, other_is_failure) {
        (true, true) => ExitCodeProves::PassOrFailure,
        (true, false) => ExitCodeProves::PassOnly,
        (false, true) => ExitCodeProves::FailureOnly,
        (false, false) => ExitCodeProves::Nothing,
    }
}

struct ShellOptions {
    errexit: bool,
    pipefail: bool,
}

impl ShellOptions {
    fn set_by(parts: &[Part]) -> ShellOptions {
        let mut options = ShellOptions { errexit: false, pipefail: false };
        for set in parts.iter().filter(|part| part.resolved.program() == "set") {
            let flags = texts(set.resolved.arguments());
            options.errexit |= flags.iter().any(|flag| has_short_flag(flag, 'e'));
            options.errexit &= !flags.contains(&"+e");
            if flags.contains(&"pipefail") {
                options.pipefail = !flags.contains(&"+o");
            }
        }
        options
    }

    /// Whether the call surely exits non-zero when the first of `parts` does.
    fn failure_ends_call(&self, parts: &[Part]) -> bool {
        let Some((first, later)) = parts.split_first() else { return false };
        if first.command.is_status_hidden || first.command.is_conditional {
            return false;
        }
        let rest = std::iter::once(first).chain(later.iter().filter(|part| !part.command.is_substituted));
        let mut joints: Vec<_> = rest.map(|part| part.command.operator).collect();
        if joints.last() == Some(&Operator::Then) {
            joints.pop();
        }
        let own_pipes = joints.iter().take_while(|&&operator| operator == Operator::Pipe).count();
        let after_pipeline = &joints[own_pipes..];
        (own_pipes == 0 || self.pipefail)
            && ((self.errexit && after_pipeline.first() == Some(&Operator::Then))
                || after_pipeline.iter().all(|operator| matches!(operator, Operator::And | Operator::Pipe)))
    }
}

/// The commands that the first of `parts` is piped into.
fn downstream(parts: &[Part]) -> impl Iterator<Item = &Part> {
    parts.windows(2).take_while(|pair| pair[0].command.operator == Operator::Pipe).map(|pair| &pair[1])
}

/// The limit of a `head` in the pipeline that starts `parts`.
fn head_lines(parts: &[Part]) -> Option<usize> {
    let head = downstream(parts).find(|part| part.resolved.program() == "head")?;
    Some(line_count(head).unwrap_or(DEFAULT_HEAD_LINES))
}

/// The number in `head -5` or `tail -n 5`.
fn line_count(part: &Part) -> Option<usize> {
    part.resolved.arguments().iter().find_map(|word| word.text.trim_start_matches(['-', 'n']).parse().ok())
}

/// Whether the first of `parts` can fail without any output reaching the agent.
fn hides_output(parts: &[Part]) -> bool {
    let is_diverted = |part: &Part| {
        let command = &part.command;
        !command.outputs.is_empty() || command.is_substituted || command.is_conditional || command.is_detached
    };
    // Many tools end with a blank line, so `tail -1` would show no output.
    let keeps_one_line = |part: &Part| part.resolved.program() == "tail" && line_count(part) == Some(1);
    let may_filter =
        |part: &Part| keeps_one_line(part) || !is_among(part.resolved.program(), "head tail tee cat");
    parts.first().is_some_and(is_diverted)
        || downstream(parts).any(|part| is_diverted(part) || may_filter(part))
}
