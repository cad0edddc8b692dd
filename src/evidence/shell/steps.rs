//! A call's simple commands, as far as they matter for who wrote a change and for side effects.
//!
//! A project's own scripts are read too, through a function that the caller gives.

use std::path::Path;

use super::launchers::{has_short_flag, is_python, is_shell};
use super::paths::ShellState;
use super::role::Role;
use super::syntax::Operator;
use super::word::{Word, file_name, join, texts};
use super::{Part, Script, targets};
use crate::evidence::patch::MAX_PATHS;
use crate::facts::{Certainty, Effect, Pace, Step, Target};
use crate::text::is_among;

/// How many levels of scripts that start other scripts are read.
const MAX_DEPTH: usize = 3;
const MAX_SCRIPTS_READ: usize = 8;

/// What a call runs, and what that may write.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outline {
    pub steps: Vec<Step>,
    pub targets: Vec<Target>,
}

impl Outline {
    pub(super) fn of(parts: &[Part], variables: &[(String, Vec<Word>)], is_understood: bool) -> Self {
        let sets = |option: &dyn Fn(&str) -> bool| {
            parts.iter().any(|part| {
                part.resolved.program() == "set" && texts(part.resolved.arguments()).into_iter().any(option)
            })
        };
        let exits_on_error = sets(&|flag| has_short_flag(flag, 'e') || flag == "errexit");
        let has_pipefail = sets(&|flag| flag == "pipefail");
        let passes_failure_on = |index: usize| match parts[index].command.operator {
            Operator::And => true,
            Operator::Then => exits_on_error || index + 1 == parts.len(),
            Operator::Pipe => has_pipefail,
            Operator::Or => parts.get(index + 1).is_some_and(|next| next.resolved.program() == "exit"),
            Operator::Background => false,
        };
        // The call's success proves a command's success only if no later operator hides a failure. The call's
        // failure proves a command's failure only if no later command can fail.
        let last_hiding = (0..parts.len()).rev().find(|index| !passes_failure_on(*index));
        let last_fallible =
            parts.iter().rposition(|part| !is_among(part.resolved.program(), "echo printf true :"));

        let mut outline = Self::default();
        // `syntax` does not follow a `cd` to the home folder or to a variable.
        let mut expanded_folder: Option<String> = None;
        for (index, part) in parts.iter().enumerate() {
            let Part { command, resolved, .. } = part;
            let outer = command.folder.clone().or_else(|| expanded_folder.clone());
            let shell = ShellState { folder: outer.as_deref(), variables };
            if is_among(resolved.program(), "cd pushd popd") {
                expanded_folder = exact_path(resolved.arguments().last(), shell);
            }
            let folder = match resolved.folder.as_str() {
                "" => outer.clone(),
                inner => exact_path(Some(&Word { text: inner.to_owned(), is_literal: false }), shell),
            };
            let outputs = command.outputs.iter().flat_map(|output| {
                shell.targets(&output.path, if output.appends { Effect::Append } else { Effect::Overwrite })
            });
            let own = targets::of(part, ShellState { folder: folder.as_deref(), variables });
            let pace = if is_understood { pace_of(part, &own) } else { Pace::Slow };
            let is_sure = is_understood && !command.is_conditional;
            let all = outputs.chain(own).map(|it| if is_sure { it } else { targets::possible(it) });
            outline.targets.extend(all);
            outline.targets.truncate(MAX_PATHS);

            let is_plain = is_sure && !command.is_status_hidden && !command.is_detached;
            let (words, script) = without_interpreter(&texts(&resolved.words));
            outline.steps.push(Step {
                forms: resolved.forms.clone(),
                words,
                script: script.zip(folder.as_deref()).map(|(script, folder)| join(folder, &script)),
                folder,
                pace,
                shares_success: is_plain && last_hiding.is_none_or(|hiding| hiding < index),
                shares_failure: is_plain && last_fallible.is_none_or(|fallible| fallible <= index),
            });
        }
        outline
    }

    /// Adds the effects of the scripts, package scripts and make recipes that the call starts.
    ///
    /// `read` gives a file's text by its path from the call's folder.
    pub fn add_scripts(&mut self, read: &dyn Fn(&str) -> Option<String>) {
        let mut level = 0..self.steps.len();
        let mut scripts_left = MAX_SCRIPTS_READ;
        for _ in 0..MAX_DEPTH {
            let end = self.steps.len();
            for index in level {
                if scripts_left > 0
                    && let Some(inner) = self.steps[index].inner(read)
                {
                    scripts_left -= 1;
                    self.add_inner(index, inner);
                }
            }
            level = end..self.steps.len();
        }
    }

    /// Makes the relative paths start from `folder`.
    pub fn placed_in(mut self, folder: &str) -> Self {
        let place = |path: &mut String| {
            if !path.starts_with('~') {
                *path = join(folder, path);
            }
        };
        for path in self.steps.iter_mut().flat_map(|step| step.folder.iter_mut().chain(&mut step.script)) {
            place(path);
        }
        for target in &mut self.targets {
            place(&mut target.path);
            if let Some(source) = &mut target.source {
                place(&mut source.path);
            }
        }
        self
    }

    fn add_inner(&mut self, index: usize, inner: Outline) {
        let outer = self.steps[index].clone();
        let inner = inner.placed_in(&outer.folder.unwrap_or_default());
        // The script's own commands now give the pace.
        if !inner.steps.is_empty() && outer.pace == Pace::Slow {
            self.steps[index].pace = Pace::Brief;
        }
        self.steps.extend(inner.steps.into_iter().map(|step| Step {
            shares_success: step.shares_success && outer.shares_success,
            shares_failure: step.shares_failure && outer.shares_failure,
            ..step
        }));
        let room = MAX_PATHS.saturating_sub(self.targets.len());
        self.targets.extend(inner.targets.into_iter().take(room).map(targets::possible));
    }
}

impl Step {
    /// The outline of the script that this command starts, with paths relative to the command's folder.
    fn inner(&self, read: &dyn Fn(&str) -> Option<String>) -> Option<Outline> {
        let beside = |name: &str| read(&join(self.folder.as_deref()?, name));
        let words: Vec<&str> = self.words.iter().map(String::as_str).collect();
        let source = match (&self.script, &words[..]) {
            (Some(script), _) => {
                let text = read(script)?;
                let first_line = text.lines().next().unwrap_or_default();
                let names_shell = first_line.starts_with("#!") && first_line.split([' ', '/']).any(is_shell);
                let extension = Path::new(script).extension().and_then(|it| it.to_str()).unwrap_or("sh");
                if !names_shell && (first_line.starts_with("#!") || !is_among(extension, "sh bash zsh")) {
                    let targets = targets::of_code(&text, ShellState { folder: Some(""), variables: &[] });
                    // A guess from the text of a program is too weak to be evidence for any change.
                    let named = targets.into_iter().filter(|target| target.certainty < Certainty::Guess);
                    return Some(Outline { steps: Vec::new(), targets: named.collect() });
                }
                let has_flag =
                    first_line.starts_with("#!") && first_line.split(' ').any(|it| has_short_flag(it, 'e'));
                if has_flag { format!("set -e\n{text}") } else { text }
            }
            (None, ["npm", "run", name, ..]) => {
                let package: serde_json::Value = serde_json::from_str(&beside("package.json")?).ok()?;
                package["scripts"][name].as_str()?.to_owned()
            }
            (None, ["make", goals @ ..]) => recipes(&beside("Makefile")?, goals)?,
            (None, ["just", goals @ ..]) => {
                recipes(&beside("justfile").or_else(|| beside("Justfile"))?, goals)?
            }
            _ => return None,
        };
        Some(Script::parse(&source, &[]).outline)
    }
}

/// The commands of these goals, as one script. A goal that they depend on is run through `make` again.
fn recipes(file: &str, arguments: &[&str]) -> Option<String> {
    let mut script = String::new();
    for goal in arguments.iter().filter(|word| !word.starts_with('-') && !word.contains('=')) {
        let is_rule = |line: &&str| {
            line.split_once(':').is_some_and(|(names, rest)| {
                !line.starts_with([' ', '\t'])
                    && !rest.starts_with('=')
                    && names.split_whitespace().any(|name| name == *goal)
            })
        };
        let mut lines = file.lines().skip_while(|line| !is_rule(line));
        let Some((_, needs)) = lines.next().and_then(|rule| rule.split_once(':')) else { continue };
        let needs = needs.split('#').next().unwrap_or_default().trim();
        if !needs.is_empty() && !needs.contains(['$', ';', '|']) {
            script += &format!("make {needs}\n");
        }
        for line in lines.take_while(|line| line.starts_with([' ', '\t']) || line.is_empty()) {
            let command = line.trim_start().trim_start_matches(['@', '+', '-']);
            script += &command.replace("$(MAKE)", "make").replace("$$", "$");
            script.push('\n');
        }
    }
    (!script.is_empty()).then(|| format!("set -e\n{script}"))
}

fn exact_path(word: Option<&Word>, shell: ShellState) -> Option<String> {
    match &shell.targets(word?, Effect::Touch)[..] {
        [only] if only.pattern.is_none() && only.path != "-" => Some(only.path.clone()),
        _ => None,
    }
}

fn pace_of(part: &Part, targets: &[Target]) -> Pace {
    let is_writer = |target: &Target| {
        matches!(target.effect, Effect::Format | Effect::Generate) && target.pattern.is_some()
    };
    match &part.role {
        _ if part.command.is_detached || part.role.check_kind() == Some(super::CheckKind::Test) => Pace::Slow,
        _ if targets.iter().any(is_writer) => Pace::Writer,
        Role::NoOp if part.resolved.program() == "read" && !part.command.is_repeated => Pace::Slow,
        Role::NoOp | Role::Read | Role::Edit | Role::Housekeeping => Pace::Brief,
        _ => Pace::Slow,
    }
}

/// The command's words without the interpreter and the script's folder, and the path of that script.
fn without_interpreter(words: &[&str]) -> (Vec<String>, Option<String>) {
    let program = words.first().map_or("", |first| file_name(first));
    let is_interpreter =
        is_shell(program) || is_python(program) || is_among(program, "node ruby tsx source .");
    let flags =
        words.iter().skip(1).take_while(|word| word.starts_with('-') && !is_among(word, "- -c -e")).count();
    let is_interpreted = is_interpreter && words.get(1 + flags).is_some_and(|word| !word.starts_with('-'));
    let own = if is_interpreted { &words[1 + flags..] } else { words };
    let Some((first, rest)) = own.split_first() else { return Default::default() };
    let script = (is_interpreted || first.contains('/')).then(|| (*first).to_owned());
    ([file_name(first)].iter().chain(rest).map(|word| (*word).to_owned()).collect(), script)
}
