//! Rewrites Codex's command line for a restart.

use std::ffi::OsString;
use std::path::Path;

use super::arguments::{self, Argument, is_continuation};
use crate::agents::CommandLine;

/// These choose the session to go on from, which we name ourselves.
const PICKER_FLAGS: [&str; 3] = ["--last", "--all", "--include-non-interactive"];
const REVIEW_TARGET_FLAGS: [&str; 4] = ["--uncommitted", "--base", "--commit", "--title"];

/// Codex carries no flag over to a resumed thread, so the flags stay, ahead of `resume`.
pub fn resume_command(command: CommandLine, session: Option<&str>, prompt: Option<&str>) -> CommandLine {
    if arguments::is_review(&command) {
        return review_again(command, prompt);
    }
    let command = rewritten(command, |arguments| {
        drop_earlier_session(arguments);
        if session.is_some() {
            // The conversation has its images, and knows its worktree.
            arguments.retain(|argument| !argument.is_image() && argument.name != "--worktree");
        }
        arguments.iter_mut().filter(|argument| argument.is_image()).for_each(join_values);
    });
    let resume = session.into_iter().flat_map(|session| ["resume", session]);
    command.followed_by(resume.chain(prompt))
}

pub fn reuse_worktree(command: CommandLine, worktree: &Path) -> CommandLine {
    if command.flag(&["--worktree"]).is_none() {
        return command;
    }
    let mut command = rewritten(command, |arguments| {
        arguments.retain(|argument| !matches!(&*argument.name, "--worktree" | "-C" | "--cd"));
    });
    // Not every subcommand knows this flag, but each takes it from before the subcommand.
    command.arguments.splice(..0, ["--cd".into(), worktree.into()]);
    command
}

/// A review cannot be resumed, and takes either a target or a prompt. So the prompt of a new review names the target.
fn review_again(command: CommandLine, prompt: Option<&str>) -> CommandLine {
    let Some(prompt) = prompt else { return command };
    let mut target: Vec<OsString> = Vec::new();
    let command = rewritten(command, |arguments| {
        let flags = arguments.extract_if(.., |argument| REVIEW_TARGET_FLAGS.contains(&&*argument.name));
        target.extend(flags.flat_map(|flag| flag.words));
    });
    if target.is_empty() {
        return command.followed_by([prompt]);
    }
    let target = target.join(" ".as_ref());
    command.followed_by([&*format!(
        "{prompt}\n\nReview the changes that `codex review {}` selects.",
        target.display()
    )])
}

fn drop_earlier_session(arguments: &mut Vec<Argument>) {
    if let Some(start) = arguments.iter().position(is_continuation) {
        arguments.remove(start);
        if let Some(id) = arguments[start..].iter().position(|argument| !argument.is_flag) {
            arguments.remove(start + id);
        }
        arguments.retain(|argument| !PICKER_FLAGS.contains(&&*argument.name));
    }
}

/// Writes `-i a b` as `--image=a --image=b`, which cannot take the prompt for one more image.
fn join_values(flag: &mut Argument) {
    if flag.words.len() > 1 {
        let joined = |value: OsString| OsString::from_iter(["--image=".into(), value]);
        flag.words = flag.words.drain(1..).map(joined).collect();
    }
}

fn rewritten(mut command: CommandLine, change: impl FnOnce(&mut Vec<Argument>)) -> CommandLine {
    let (mut arguments, rest) = arguments::parse(&command);
    change(&mut arguments);
    command.arguments =
        arguments.into_iter().flat_map(|argument| argument.words).chain(rest.iter().cloned()).collect();
    command
}
