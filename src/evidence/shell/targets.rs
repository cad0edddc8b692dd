//! Works out what one simple command may write, delete or move.
//!
//! Unlike `files`, this prefers too many paths to too few: the targets are stored before the call runs, and are
//! evidence of who made a change. Each target says how certain it is.

use super::files::{SCRIPT_FLAGS, edited_in_place, operands};
use super::launchers::has_short_flag;
use super::paths::ShellState;
use super::role::Role;
use super::word::{Word, file_name, has_any, texts};
use super::{Part, inline};
use crate::evidence::patch::patch_paths;
use crate::facts::{Certainty, CheckKind, Effect, Target};
use crate::text::is_among;

const MAX_ARGUMENTS_AS_TARGETS: usize = 10;
const OUTPUT_FLAGS: &str = "-o --out --output --outfile --out-file --output-file --output-document";
const FORMAT_WORDS: &str = "fmt format prettier fix tidy autocorrect spotlessApply pre-commit dprint";
const GENERATE_WORDS: &str =
    "generate gen codegen scaffold makemigrations startapp startproject protoc new init create";
const PACKAGE_CHANGES: &str = "add remove rm install i uninstall update upgrade get mod require";
const PACKAGE_MANAGERS: &str = "npm pnpm yarn bun cargo go uv poetry pdm pipenv bundle composer deno";
const MANIFESTS: &str =
    "**/{package.json,Cargo.toml,go.mod,pyproject.toml,Pipfile,Gemfile,composer.json,deno.json}";

pub fn of(part: &Part, shell: ShellState) -> Vec<Target> {
    let Part { command, resolved, role } = part;
    let arguments = resolved.arguments();
    let has = |flags: &str| has_any(arguments, flags);
    let on = |words: Vec<&Word>, effect| each(&words, effect, part, shell);
    match (resolved.program(), role) {
        ("tee", _) => {
            on(operands(arguments, ""), if has("-a --append") { Effect::Append } else { Effect::Overwrite })
        }
        (_, Role::NoOp | Role::Read | Role::Wait | Role::Fetch) => Vec::new(),
        ("git", _) => of_git(part, shell),
        ("find", _) => of_find(arguments, role, shell),
        ("rm" | "unlink" | "shred" | "rimraf", _) => on(operands(arguments, "-n"), Effect::Remove),
        ("rmdir" | "mkdir" | "touch", _) => on(operands(arguments, "-m -d -t -r"), Effect::Touch),
        ("chmod", _) => on(operands(arguments, "").into_iter().skip(1).collect(), Effect::Touch),
        ("truncate", _) => on(operands(arguments, "-s"), Effect::Overwrite),
        ("dd", _) => {
            let Some(output) = arguments.iter().find_map(|word| word.text.strip_prefix("of=")) else {
                return Vec::new();
            };
            shell.targets(&Word { text: output.to_owned(), is_literal: false }, Effect::Overwrite)
        }
        ("cp" | "ln" | "install" | "rsync", _) => transfers(arguments, false, part, shell),
        ("mv", _) => transfers(arguments, true, part, shell),
        ("sed" | "perl" | "ruby" | "awk" | "gawk" | "yq", Role::Edit) => {
            let value_flags = if resolved.program().ends_with("awk") { "-i -f -v -F" } else { SCRIPT_FLAGS };
            on(edited_in_place(arguments, value_flags), Effect::Substitute)
        }
        ("apply_patch" | "applypatch", _) => {
            let patch = command.input.as_deref().or(texts(arguments).first().copied());
            let (writes, moves) = patch_paths(patch.unwrap_or_default());
            let paths = writes.into_iter().chain(moves.into_iter().map(|(_, destination)| destination));
            paths.flat_map(|path| shell.targets(&Word::literal(&path), Effect::Edit)).collect()
        }
        ("patch" | "ed", _) => of_patch(part, shell),
        ("sqlite3", _) => {
            let statements = texts(arguments).join(" ") + command.input.as_deref().unwrap_or_default();
            let writes = pattern!(
                r"(?i)\b(insert|update|delete|drop|create|alter|vacuum)\b|\.(import|read|restore)\b"
            );
            match operands(arguments, "-cmd -separator").first() {
                Some(database) if writes.is_match(&statements) => shell.targets(database, Effect::Edit),
                _ => Vec::new(),
            }
        }
        _ => match inline::code(command, resolved) {
            Some(code) => of_code(code, shell),
            None => of_program(part, shell),
        },
    }
}

/// The files that a Python or JavaScript program names as it writes or removes them.
pub fn of_code(code: &str, shell: ShellState) -> Vec<Target> {
    let removal = pattern!(r#"\b(?:remove|unlink|rmtree|rmSync|unlinkSync)\( *['"]([^'"\n]+)['"] *[,)]"#);
    let removed = removal.captures_iter(code).map(|found| (found[1].to_owned(), Effect::Remove));
    let removed = removed.take(MAX_ARGUMENTS_AS_TARGETS);
    let written = inline::written_paths(code).into_iter().map(|path| (path, Effect::Edit));
    let named =
        written.chain(removed).flat_map(|(path, effect)| shell.targets(&Word::literal(&path), effect));
    named.map(possible).chain(inline::writes_files(code).then(|| shell.anywhere(Effect::Edit))).collect()
}

/// The targets of `words`. Behind `xargs`, there are more operands than we can see, so any file is a target.
fn each(words: &[&Word], effect: Effect, part: &Part, shell: ShellState) -> Vec<Target> {
    let has_unseen_operands = part.resolved.words.first().is_some_and(|program| !program.is_literal);
    let seen = words.iter().flat_map(|word| shell.targets(word, effect));
    seen.chain(has_unseen_operands.then(|| shell.anywhere(effect))).collect()
}

fn transfers(arguments: &[Word], is_move: bool, part: &Part, shell: ShellState) -> Vec<Target> {
    let mut sources = operands(arguments, "-t -m -o -g -e --exclude --include");
    let named_folder = arguments.iter().skip_while(|word| word.text != "-t").nth(1);
    let Some(destination) = named_folder.or_else(|| sources.pop()).filter(|word| !word.text.contains(':'))
    else {
        return Vec::new();
    };
    let may_keep_destination = has_any(arguments, "-n --no-clobber -u --update");
    let effect = if is_move {
        Effect::MoveIn
    } else if may_keep_destination {
        Effect::Touch
    } else {
        Effect::CopyIn
    };
    // `cp -r a/. b` and `rsync a/ b` copy what is in the folder, under names that we cannot see.
    let is_rsync = part.resolved.program() == "rsync";
    let copies_contents = sources
        .iter()
        .any(|word| word.text.ends_with("/.") || word.text == "." || (is_rsync && word.text.ends_with('/')));
    let mut targets = Vec::new();
    for source in each(&sources, Effect::MoveAway, part, shell) {
        if is_move {
            targets.push(source.clone());
        }
        for target in shell.targets(destination, effect) {
            targets.push(if copies_contents {
                Target { pattern: Some("**".to_owned()), certainty: Certainty::Guess, ..target }
            } else {
                Target { source: Some(Box::new(source.clone())), ..target }
            });
        }
    }
    targets
}

fn of_git(part: &Part, shell: ShellState) -> Vec<Target> {
    let Some((verb, arguments)) = part.resolved.arguments().split_first() else { return Vec::new() };
    let has = |flags: &str| has_any(arguments, flags);
    let has_letter = |letter| arguments.iter().any(|word| has_short_flag(&word.text, letter));
    let paths = operands(arguments, "-b -B -c -C -m -s -e --source --exclude --message");
    let on_paths = |effect| each(&paths, effect, part, shell).into_iter().map(possible).collect::<Vec<_>>();
    let whole_tree = Target { pattern: None, ..shell.anywhere(Effect::Discard) };
    let is_forced = has("-f --force --discard-changes");
    match verb.text.as_str() {
        "rm" if !has("--cached") => on_paths(Effect::Remove),
        "mv" => transfers(arguments, true, part, shell),
        "apply" => of_patch(part, shell),
        "checkout" | "switch" if is_forced => vec![whole_tree],
        "restore" if has("--staged -S") && !has("--worktree -W") => Vec::new(),
        "checkout" | "restore" => on_paths(Effect::Discard),
        "reset" if has("--hard --merge --keep") => vec![whole_tree],
        "cherry-pick" | "revert" | "am" => vec![whole_tree],
        "stash" if has("pop apply") => vec![shell.anywhere(Effect::Edit)],
        "stash" if !has("drop clear store create") => vec![whole_tree],
        "clean" if !has_letter('n') && !has("--dry-run") => {
            let effect =
                if has_letter('x') || has_letter('X') { Effect::CleanIgnored } else { Effect::Clean };
            let here = || shell.targets(&Word::literal("."), effect).into_iter().map(possible).collect();
            if paths.is_empty() { here() } else { on_paths(effect) }
        }
        "clone" => {
            let folder = match paths[..] {
                [] => return Vec::new(),
                [url] => Word::literal(file_name(&url.text).trim_end_matches(".git")),
                [.., folder] => folder.clone(),
            };
            shell.targets(&folder, Effect::Generate).into_iter().map(possible).collect()
        }
        _ => Vec::new(),
    }
}

fn of_find(arguments: &[Word], role: &Role, shell: ShellState) -> Vec<Target> {
    let words = texts(arguments);
    let effect = match role {
        Role::Edit if words.iter().any(|word| is_among(word, "-delete rm")) => Effect::Remove,
        Role::Edit if words.contains(&"sed") => Effect::Substitute,
        Role::Edit if words.contains(&"mv") => Effect::MoveIn,
        _ => Effect::Edit,
    };
    let names: Vec<&str> = words.windows(2).filter(|pair| pair[0] == "-name").map(|pair| pair[1]).collect();
    let is_plain = !names.is_empty() && !words.iter().any(|word| is_among(word, "! -not -prune"));
    let pattern = if is_plain { format!("**/{{{}}}", names.join(",")) } else { "**".to_owned() };
    let certainty = if is_plain && effect == Effect::Remove { Certainty::Possible } else { Certainty::Guess };
    let here = [Word::literal(".")];
    let folders = &arguments[..words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count()];
    let folders = if folders.is_empty() { &here } else { folders };
    let below = |folder: Target| Target {
        pattern: Some(pattern.clone()),
        certainty: certainty.max(folder.certainty),
        ..folder
    };
    folders.iter().flat_map(|folder| shell.targets(folder, effect)).map(below).collect()
}

fn of_patch(part: &Part, shell: ShellState) -> Vec<Target> {
    let header = pattern!(r"(?m)^(?:\+\+\+|---) (?:[ab]/)?([^\t\r\n]+)");
    let paths = header.captures_iter(part.command.input.as_deref().unwrap_or_default());
    let named = paths.flat_map(|found| shell.targets(&Word::literal(&found[1]), Effect::Edit));
    named.map(possible).chain([shell.anywhere(Effect::Edit)]).collect()
}

/// A formatter, a generator and a package manager are recognised by the first words of the command.
fn of_program(part: &Part, shell: ShellState) -> Vec<Target> {
    let program = part.resolved.program();
    let arguments = part.resolved.arguments();
    let words = texts(arguments);
    let has = |flags: &str| has_any(arguments, flags);
    let leading =
        [program].into_iter().chain(words.iter().copied().take_while(|word| !word.starts_with('-')).take(2));
    let leading: Vec<&str> =
        leading.flat_map(|word| file_name(word).split([':', '-', '_', '.']).chain([word])).collect();
    let starts_with = |list: &str| leading.iter().any(|word| is_among(word, list));
    let is_test = part.role.check_kind() == Some(CheckKind::Test);
    let only_checks = has("--check --diff --check-only --dry-run") || starts_with("check");
    let generated = |pattern: &str| Target {
        pattern: Some(pattern.to_owned()),
        certainty: Certainty::Possible,
        ..shell.anywhere(Effect::Generate)
    };

    let mut targets = Vec::new();
    let is_formatter =
        matches!(part.role, Role::Edit) || (starts_with(FORMAT_WORDS) && !only_checks && !is_test);
    if is_formatter || has("--fix --write --autofix --autocorrect") {
        targets.push(shell.anywhere(Effect::Format));
    }
    if (starts_with(GENERATE_WORDS) && !is_test) || is_among(program, "tar unzip gunzip") {
        targets.push(shell.anywhere(Effect::Generate));
    }
    if is_among(program, PACKAGE_MANAGERS)
        && words.first().is_some_and(|verb| is_among(verb, PACKAGE_CHANGES))
    {
        targets.push(generated(MANIFESTS));
    }
    if is_test {
        if has("-u --update --updateSnapshot --update-snapshots --snapshot-update") {
            targets.push(generated("**/{*.snap,*.ambr}"));
        }
        return targets;
    }
    let output_flags = if program == "wget" { "-O --output-document" } else { OUTPUT_FLAGS };
    let outputs =
        arguments.windows(2).filter(|pair| is_among(&pair[0].text, output_flags)).map(|pair| &pair[1]);
    // For some programs `-o` sets an option, and its value is not a file.
    let outputs = outputs.filter(|word| word.text.contains(['.', '/']) && !word.text.contains('='));
    targets.extend(outputs.flat_map(|word| shell.targets(word, Effect::Overwrite)).map(possible));
    let may_be_path = |word: &&Word| {
        word.is_literal && !word.text.starts_with('-') && !word.text.contains([' ', '\n', ':', '='])
    };
    let named = arguments.iter().filter(may_be_path).take(MAX_ARGUMENTS_AS_TARGETS);
    let named = named.flat_map(|word| shell.targets(word, Effect::Generate));
    targets.extend(named.filter(|target| target.pattern.is_none()).map(possible));
    targets
}

pub fn possible(target: Target) -> Target {
    Target { certainty: target.certainty.max(Certainty::Possible), ..target }
}
