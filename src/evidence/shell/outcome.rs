//! Picks the check that a call reports, and works out whose exit code the call ends with.

use super::Part;
use super::launchers::has_short_flag;
use super::pipes::{head_lines, hides_output, prints_old_text, shown};
use super::role::{Role, script_invocation};
use super::syntax::Operator;
use super::tools::only_formats;
use super::word::{has_any, texts};
use crate::facts::check::{Breadth, ExitCodeProves, Invocation, Shown};
use crate::facts::{Check, CheckKind};
use crate::text::{clip, is_among, masked_line, short_hash};

const MAX_LABEL_CHARS: usize = 80;
const MAX_INVOCATIONS: usize = 16;

pub fn check_of(parts: &[Part]) -> Option<Check> {
    let indexes_where = |wanted: fn(&Role) -> bool| -> Vec<usize> {
        (0..parts.len())
            .filter(|&index| {
                wanted(&parts[index].role) && is_reported(parts, index) && !is_on_stashed_code(parts, index)
            })
            .collect()
    };
    let mut checks = indexes_where(|role| role.check_kind().is_some());
    if checks.is_empty() {
        checks = indexes_where(|role| matches!(role, Role::FallbackCheck | Role::Fetch));
    }
    // The main check is the last test, or else the last command: `gcc a.c && ./a.out` is about the program.
    let is_test = |index: &&usize| parts[**index].role.check_kind() == Some(CheckKind::Test);
    let lead = *checks.iter().rfind(is_test).or(checks.last())?;
    let may_be_old = prints_old_text(parts);
    let latest = checks.iter().rev().take(MAX_INVOCATIONS).rev();
    let mut invocations: Vec<_> = latest.map(|&index| invocation_of(&parts[index..], may_be_old)).collect();
    if !invocations.iter().all(only_formats) {
        invocations.retain(|invocation| !only_formats(invocation));
    }
    Some(Check {
        kind: parts[lead].role.check_kind().unwrap_or_default(),
        label: label(parts[lead].resolved.forms.first().map_or("", String::as_str)),
        invocations,
        exit_code_proves: exit_code_proves(parts, &checks, lead),
        head_lines: head_lines(&parts[lead..]),
        hides_output: checks.iter().any(|&index| hides_output(&parts[index..])),
    })
}

/// The invocation of the first of `parts`. `may_be_old` says that a report in the output may come from a file.
fn invocation_of(parts: &[Part], may_be_old: bool) -> Invocation {
    let Part { command, resolved, role } = &parts[0];
    let mut invocation = match role {
        Role::Check { invocation, .. } => (**invocation).clone(),
        _ => script_invocation(command, resolved),
    };
    // A hook may run tests. The agent has not asked for them, so they are no round.
    if resolved.program() == "git" {
        invocation.may_test = Some(Breadth::Narrowed);
    }
    if may_be_old {
        invocation.may_test = None;
    }
    // The counts of a command in a loop add up to more than its tests.
    invocation.shown = match shown(parts) {
        Shown::All | Shown::Lines(_) if command.is_repeated => Shown::Part,
        shown => shown,
    };
    invocation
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

/// Between `git stash` and `git stash pop`, a check runs on other code than the code that the call leaves.
fn is_on_stashed_code(parts: &[Part], index: usize) -> bool {
    let restores = |part: &Part| {
        let is_stash =
            part.resolved.program() == "git" && texts(part.resolved.arguments()).first() == Some(&"stash");
        (is_stash && !matches!(part.role, Role::Read))
            .then(|| has_any(part.resolved.arguments(), "pop apply"))
    };
    parts[..index].iter().rev().find_map(restores) == Some(false)
        && parts[index..].iter().find_map(restores) == Some(true)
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
