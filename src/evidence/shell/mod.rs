//! Analyses one shell call: what it runs, what it writes and what it checks.
//!
//! `syntax` flattens the call into simple commands, `launchers` finds the program behind each command, and `role`
//! says what that program does. This file combines the results. Nothing is executed or looked up on disk.
//! `files` gives the writes that are sure, and `steps` and `targets` give all that may happen.

mod arguments;
mod call;
mod files;
pub(crate) mod inline;
mod launchers;
mod outcome;
mod paths;
mod pipes;
mod role;
mod steps;
pub(crate) mod syntax;
mod targets;
mod tools;
pub(crate) mod word;
mod wrapped;

use regex::Regex;

use self::files::SureWrites;
use self::launchers::ResolvedCommand;
pub use self::outcome::opaque_check;
use self::role::Role;
pub use self::steps::Outline;
use self::syntax::{Command, Operator, Parsed};
pub use self::tools::is_known_tool;
use crate::facts::{Action, Check, CheckKind};

/// The analysis of one shell call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Script {
    pub action: Action,
    /// Each simple command without wrappers or env prefixes, and again without its launcher if it has one.
    pub commands: Vec<String>,
    /// Literal paths that the call leaves written or deleted: absolute, or relative to the call's folder.
    /// Of a move, only the source is here.
    pub writes: Vec<String>,
    /// Moves, as (source, destination).
    pub moves: Vec<(String, String)>,
    /// Whether the call runs a test runner that is not narrowed to named tests or files.
    pub is_test_round: bool,
    /// The check whose result the call reports.
    pub check: Option<Check>,
    /// Whether the call starts something in the background.
    pub leaves_job: bool,
    pub outline: Outline,
}

/// A simple command, with its innermost program and its role.
struct Part {
    command: Command,
    resolved: ResolvedCommand,
    role: Role,
}

impl Script {
    /// Analyses `command`. A command that cannot be parsed is an [`Action::Run`] with no sure writes.
    ///
    /// A simple command that matches one of `extra_test_runners` is a test round.
    pub fn parse(command: &str, extra_test_runners: &[Regex]) -> Script {
        Self::of(syntax::parse(command), command, extra_test_runners)
    }

    /// Like [`Self::parse`], for a caller that has already parsed `command`.
    pub fn of(parsed: Parsed, command: &str, extra_test_runners: &[Regex]) -> Script {
        let mut parts: Vec<Part> = Vec::new();
        for command in parsed.commands {
            let resolved = ResolvedCommand::of(&command.words);
            let role = match Role::of(&command, &resolved, extra_test_runners) {
                Role::Edit if resolved.program() == "tee" && is_fed_by_check(&parts) => Role::NoOp,
                role => role,
            };
            parts.push(Part { command, resolved, role });
        }

        let mut changes = SureWrites::default();
        for part in &parts {
            if parsed.is_understood && !part.command.is_conditional {
                changes.record(part);
            }
        }
        let (writes, moves) = changes.finish();
        let action = if parsed.is_understood { action_of(&parts) } else { Action::Run };
        Script {
            action,
            commands: parts.iter().flat_map(|part| part.resolved.forms.iter().cloned()).collect(),
            writes,
            moves,
            is_test_round: parsed.is_understood
                && parts.iter().any(|part| matches!(part.role, Role::Check { is_round: true, .. })),
            check: match action {
                Action::Poll => None,
                _ if parsed.is_understood => outcome::check_of(&parts),
                _ => Some(outcome::opaque_check(command)),
            },
            leaves_job: parts.iter().any(|part| part.command.is_detached),
            outline: Outline::of(&parts, &parsed.variables, parsed.is_understood),
        }
    }
}

fn action_of(parts: &[Part]) -> Action {
    let edits = (0..parts.len()).any(|index| is_edit(&parts[index], &parts[..index]));
    let tests = parts.iter().any(|part| part.role.check_kind() == Some(CheckKind::Test));
    let only_reads = |part: &Part| matches!(part.role, Role::NoOp | Role::Read | Role::Wait);
    if tests {
        if edits { Action::EditAndTest } else { Action::Test }
    } else if edits {
        let only_edits = parts.iter().all(|part| only_reads(part) || matches!(part.role, Role::Edit));
        if only_edits { Action::Edit } else { Action::Run }
    } else if is_poll(parts) {
        Action::Poll
    } else if parts.iter().all(only_reads) && parts.iter().any(|part| matches!(part.role, Role::Read)) {
        Action::Read
    } else {
        Action::Run
    }
}

/// Saving a check's output in a log is part of running the check, and is not an edit.
fn is_edit(part: &Part, earlier: &[Part]) -> bool {
    match part.role {
        Role::Edit => true,
        Role::NoOp | Role::Read => part.command.redirects_to_file() && !is_fed_by_check(earlier),
        _ => false,
    }
}

/// Whether the command that follows `earlier` is downstream of a check.
fn is_fed_by_check(earlier: &[Part]) -> bool {
    let mut pipeline = earlier.iter().rev().take_while(|part| part.command.operator == Operator::Pipe);
    pipeline.any(|part| part.role.check_kind().is_some())
}

/// Whether the call waits, and after that only reads.
fn is_poll(parts: &[Part]) -> bool {
    let Some(wait) = parts.iter().position(|part| matches!(part.role, Role::Wait)) else { return false };
    let looks = |part: &Part| matches!(part.role, Role::NoOp | Role::Read | Role::Wait | Role::Fetch);
    // In `until grep -q done log; do sleep 1; done`, the read follows the sleep as much as it precedes it.
    let may_lead = |part: &Part| {
        matches!(part.role, Role::NoOp)
            || part.command.is_substituted
            || (part.command.is_repeated && parts[wait].command.is_repeated)
    };
    parts.iter().all(looks) && parts[..wait].iter().all(may_lead)
}

#[cfg(test)]
mod tests;
