//! Says what a program that we do not know may do, from the words that follow the program.
//!
//! Such a program may wrap a known runner, as in `docker compose run app pytest`, or it may run tests that its
//! command does not show. Only the output can confirm either, so the command stays a script until then.

use super::launchers::{ResolvedCommand, is_python, is_shell};
use super::role::{Role, located, script_invocation};
use super::syntax::Command;
use super::word::{file_name, texts};
use super::{arguments, inline, tools};
use crate::facts::CheckKind;
use crate::facts::check::{Breadth, Invocation, is_source_file};
use crate::text::{is_among, short_hash};

/// How many words a wrapper may have before the command that it starts.
const MAX_WRAPPER_WORDS: usize = 16;
/// Subcommands that print what already exists, as in `gh run view` or `docker compose logs`.
const READING_VERBS: &str = "view show log logs trace read cat tail diff grep";
/// A wrapper's subcommands, which do not say where the wrapped command runs.
const STARTING_VERBS: &str = "run exec x test lint";
/// Subcommands that are followed by the name of a tool, and do not start the tool.
const MANAGING_VERBS: &str = "install uninstall add remove upgrade use which info search";

pub fn role(command: &Command, resolved: &ResolvedCommand) -> Role {
    if prints_records(resolved) {
        return Role::Housekeeping;
    }
    let invocation = inner_check(command, resolved).unwrap_or_else(|| Invocation {
        may_test: breadth(command, resolved),
        ..script_invocation(command, resolved)
    });
    Role::Check { invocation: Box::new(invocation), is_round: false }
}

/// Whether an installed program is asked to print a log or a file.
pub fn prints_records(resolved: &ResolvedCommand) -> bool {
    let mut subcommands =
        resolved.arguments().iter().take(2).take_while(|word| !word.text.contains(['.', '/']));
    is_installed(resolved) && subcommands.any(|word| is_among(&word.text, READING_VERBS))
}

/// Whether the program is found on the `PATH`, and is neither the project's own script nor an interpreter.
fn is_installed(resolved: &ResolvedCommand) -> bool {
    let program = resolved.words.first().map_or("", |word| word.text.as_str());
    !program.contains('/')
        && !is_python(program)
        && !is_shell(program)
        && !is_among(program, "npm node cargo go")
}

/// The runner or build tool among the arguments of a wrapper.
fn inner_check(command: &Command, resolved: &ResolvedCommand) -> Option<Invocation> {
    if !is_installed(resolved) {
        return None;
    }
    let words = texts(&resolved.words);
    let mut places = Vec::new();
    for start in 1..words.len().min(MAX_WRAPPER_WORDS) {
        let word = words[start];
        if is_among(word, MANAGING_VERBS) || word == "git" || is_printer(word) {
            return None;
        }
        if word.starts_with('-') || is_among(word, STARTING_VERBS) {
            continue;
        }
        let inner =
            ResolvedCommand::of(&resolved.words[start..words.len().min(start + arguments::MAX_ARGUMENTS)]);
        let Some(Role::Check { mut invocation, is_round }) =
            tools::role_of_words(&texts(&inner.words), located(command, &inner))
        else {
            places.push(word);
            continue;
        };
        // A pass in a container or on another host says nothing about a failure here.
        if !places.is_empty() {
            invocation.program = format!("{} in {}", invocation.program, short_hash(places));
        }
        if invocation.kind == CheckKind::Test {
            invocation.kind = CheckKind::Script;
            invocation.may_test = Some(if is_round { Breadth::Round } else { Breadth::Narrowed });
        }
        return Some(*invocation);
    }
    None
}

/// What a script has run if it prints a test report. `None` if the script may only print an old report.
fn breadth(command: &Command, resolved: &ResolvedCommand) -> Option<Breadth> {
    let words = texts(&resolved.words);
    // A quoted command, as in `ssh host 'cat log'`, is one word.
    let mut pieces = words[1..].iter().flat_map(|word| word.split(' '));
    let may_print = pieces
        .any(|piece| is_printer(piece) || piece.ends_with(".log") || is_among(file_name(piece), "log logs"));
    if may_print || inline::code(command, resolved).is_some() {
        return None;
    }
    // A single program in a language other than the shell's is like a single test file.
    let names_file = words.iter().any(|word| is_source_file(word) && !word.ends_with(".sh"));
    let is_interpreted = is_shell(resolved.program()) || resolved.program() == "npm";
    let operands = words.get(1 + usize::from(is_interpreted)..).unwrap_or_default();
    let mut selection = Invocation::default();
    arguments::read(operands, tools::TASK, &mut selection);
    // In `nx run-many -t test`, the flag names a task.
    let names_test = selection.names.iter().any(|name| name != "test")
        || selection.targets.iter().any(|target| target.contains("::"));
    Some(if names_file || names_test { Breadth::Narrowed } else { Breadth::Round })
}

/// Whether a program prints the text of a file.
pub fn is_printer(program: &str) -> bool {
    is_among(file_name(program), "cat bat tac nl head tail less more rg grep egrep zgrep zcat sed awk jq")
}
