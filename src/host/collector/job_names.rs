//! Names the jobs that the agent's commands have left running, as a person would know them.

use std::collections::HashSet;

use crate::agents::is_launcher;
use crate::os::{Listing, Member};

pub fn of(processes: &Listing) -> Vec<String> {
    let mut names: Vec<String> = processes.jobs().map(|job| name(job, processes)).collect();
    let mut seen = HashSet::new();
    names.retain(|name| !name.is_empty() && seen.insert(name.clone()));
    names
}

/// An agent runs a command in a shell, within a long script of its own. So that shell is named by what it runs.
fn name(process: &Member, processes: &Listing) -> String {
    let words: Vec<_> = process.command.iter().map(|word| word.to_string_lossy()).collect();
    let is_script_flag = |word: &str| word.starts_with('-') && !word.starts_with("--") && word.ends_with('c');
    let script = match &words[..] {
        [program, .., flag, script]
            if is_launcher(&process.command) && program.ends_with("sh") && is_script_flag(flag) =>
        {
            script
        }
        _ => return words.join(" "),
    };
    // A `sleep` says nothing about the loop that it is in.
    let is_telling = |child: &&Member| child.command.first().is_some_and(|program| program != "sleep");
    match processes.children(process).find(is_telling) {
        Some(child) => name(child, processes),
        None => evaluated_by(script).unwrap_or_else(|| script.to_string()),
    }
}

/// The argument of the last `eval` in a script.
fn evaluated_by(script: &str) -> Option<String> {
    shlex::Shlex::new(script.rsplit_once("&& eval ")?.1).next()
}
