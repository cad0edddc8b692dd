//! Reads a shell command's edits from its text, for a replay.
//!
//! `evidence::shell` says which paths a command writes. This adds their contents and order, where the text shows them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::edit::{self, Edit, EditKind, MAX_EDITS, MAX_HUNKS, MAX_PATH_BYTES, hunks, normalized};
use super::literal::LiteralParser;
use crate::evidence::shell::inline;
use crate::evidence::shell::syntax::{Command, Operator, Parsed};
use crate::evidence::shell::word::Word;
use crate::facts::Hunk;

const MAX_REPLACEMENTS: usize = 100;
/// How many copies are kept of one text that a command writes to many files, as `tee` does. The other files get
/// unknown content.
const MAX_COPIES: usize = 16;

#[derive(Default)]
pub struct Effects {
    pub edits: Vec<Edit>,
    /// The folders that the command works in. The last one is where the command leaves the shell.
    pub folders: Vec<PathBuf>,
}

impl Effects {
    pub fn of(parsed: &Parsed, cwd: &Path) -> Self {
        let mut effects = Self::default();
        let mut piped = None;
        if !parsed.is_understood {
            return effects;
        }
        for command in parsed.commands.iter().filter(|command| !command.is_conditional) {
            let input = command.input.clone().or(piped.take());
            let printed = printed(command, input.as_deref());
            if let Some(folder) = &command.folder
                && effects.edits.len() < MAX_EDITS
            {
                let folder = effects.enter(&cwd.join(folder));
                let outputs = command.outputs.iter().filter(|output| is_file(&output.path));
                for (index, output) in outputs.take(MAX_EDITS).enumerate() {
                    let kind = if output.appends { EditKind::Append } else { EditKind::Write };
                    let text = if index < MAX_COPIES { printed.clone() } else { None };
                    effects.edits.push(Edit::new(folder.join(&output.path.text), kind(text)));
                }
                effects.edits.extend(edits_of(command, input, &folder));
            }
            piped =
                if command.operator == Operator::Pipe && command.outputs.is_empty() { printed } else { None };
        }
        if let Some(folder) = &parsed.folder {
            effects.enter(&cwd.join(folder));
        }
        effects
    }

    /// Adds an edit of unknown content for each of `writes` that no edit explains.
    pub fn add_unexplained(&mut self, writes: &[String]) {
        if writes.is_empty() {
            return;
        }
        let mut explained = HashSet::new();
        for edit in self.edits.iter().filter(|edit| !matches!(edit.kind, EditKind::Read)) {
            explained.insert(normalized(&edit.path));
            if let EditKind::CopyTo(target) | EditKind::MoveTo(target) = &edit.kind {
                explained.insert(normalized(target));
            }
        }
        let paths = writes
            .iter()
            .map(|path| normalized(Path::new(path)))
            .filter(|path| explained.insert(path.clone()));
        self.edits.extend(paths.map(|path| Edit::new(path, EditKind::Modify(Vec::new()))));
    }

    fn enter(&mut self, folder: &Path) -> PathBuf {
        let folder = normalized(folder);
        if self.folders.last() != Some(&folder) {
            self.folders.push(folder.clone());
        }
        folder
    }
}

fn is_file(word: &Word) -> bool {
    word.is_literal && !word.text.is_empty() && !word.text.starts_with("/dev/")
}

/// What a command prints, if its text shows that.
fn printed(command: &Command, input: Option<&str>) -> Option<String> {
    let words: Option<Vec<&str>> =
        command.words.iter().map(|word| word.is_literal.then_some(word.text.as_str())).collect();
    match words?.as_slice() {
        ["cat"] | ["cat", "-"] => input.map(|text| format!("{}\n", text.strip_suffix('\n').unwrap_or(text))),
        ["echo", "-e", rest @ ..] => Some(rest.join(" ").replace("\\n", "\n") + "\n"),
        ["echo", "-n", rest @ ..] => Some(rest.join(" ")),
        ["echo", rest @ ..] => Some(rest.join(" ") + "\n"),
        ["printf", text] => Some(text.replace("\\n", "\n")),
        _ => None,
    }
}

fn edits_of(command: &Command, input: Option<String>, folder: &Path) -> Vec<Edit> {
    let Some((program, arguments)) = command.words.split_first() else { return Vec::new() };
    let has = |flag: &str| arguments.iter().any(|word| word.text == flag);
    let has_letter = |letters: &[char]| {
        arguments.iter().any(|word| {
            word.text.starts_with('-') && !word.text.starts_with("--") && word.text.contains(letters)
        })
    };
    let operands: Vec<&Word> = arguments
        .iter()
        .filter(|word| !word.text.is_empty() && !word.text.starts_with('-'))
        .take(MAX_EDITS)
        .collect();
    let each = |files: &[&Word], kind: &dyn Fn() -> EditKind| -> Vec<Edit> {
        files
            .iter()
            .filter(|word| is_file(word))
            .map(|word| Edit::new(folder.join(&word.text), kind()))
            .collect()
    };
    match program.text.rsplit('/').next().unwrap_or_default() {
        "tee" if operands.len() > MAX_COPIES => each(&operands, &|| EditKind::Write(None)),
        "tee" if has("-a") => each(&operands, &|| EditKind::Append(input.clone())),
        "tee" => each(&operands, &|| EditKind::Write(input.clone())),
        "touch" => each(&operands, &|| EditKind::Append(Some(String::new()))),
        "rm" | "unlink" => removals(&operands, !has_letter(&['r', 'R', 'f']), folder),
        "mv" => transfers(&operands, EditKind::MoveTo, folder),
        "cp" => transfers(&operands, EditKind::CopyTo, folder),
        "sed" if has_letter(&['i']) || has("--in-place") => {
            let scripts = arguments.iter().filter(|word| word.text == "-e").count().max(1);
            let (scripts, files) = operands.split_at(scripts.min(operands.len()));
            let hunks: Vec<Hunk> =
                scripts.iter().flat_map(|script| sed_hunks(&script.text)).take(MAX_HUNKS).collect();
            each(files, &|| EditKind::Modify(hunks.clone()))
        }
        "cat" | "head" | "tail" | "nl" | "sed" | "grep" | "rg" | "wc" => each(&operands, &|| EditKind::Read),
        "apply_patch" | "applypatch" => edit::of_patch(
            input.as_deref().or(operands.first().map(|word| word.text.as_str())).unwrap_or_default(),
            folder,
        ),
        "patch" | "git" if input.is_some() && (program.text == "patch" || has("apply")) => {
            let is_plain = !["--check", "--dry-run", "-R", "--reverse"].into_iter().any(has);
            if is_plain { edit::of_patch(&input.unwrap_or_default(), folder) } else { Vec::new() }
        }
        "git" => git(arguments, folder),
        name if name.starts_with("python") || name == "node" => match (operands.first(), input) {
            (Some(code), _) if has("-c") || has("-e") => rewrites(&code.text, folder),
            (Some(script), _) => each(&[script], &|| EditKind::RunFrom(folder.to_owned())),
            (None, code) => rewrites(&code.unwrap_or_default(), folder),
        },
        _ => Vec::new(),
    }
}

fn removals(files: &[&Word], is_sure: bool, folder: &Path) -> Vec<Edit> {
    let named = files.iter().filter(|word| !word.text.contains(['$', '`']));
    named
        .map(|word| {
            Edit::new(folder.join(&word.text), EditKind::Remove { is_sure: is_sure && word.is_literal })
        })
        .collect()
}

fn transfers(operands: &[&Word], kind: fn(PathBuf) -> EditKind, folder: &Path) -> Vec<Edit> {
    let Some((target, sources)) =
        operands.split_last().filter(|(target, _)| is_file(target) && target.text.len() <= MAX_PATH_BYTES)
    else {
        return Vec::new();
    };
    let transfer = |source: &&Word| {
        let from = folder.join(&source.text);
        let to = folder.join(&target.text);
        let loses_extension = from.extension().is_some() && to.extension().is_none();
        let is_folder = sources.len() > 1 || target.text.ends_with(['/', '.']) || loses_extension;
        let to = if is_folder { to.join(from.file_name()?) } else { to };
        source.is_literal.then(|| Edit::new(from, kind(to)))
    };
    sources.iter().filter_map(transfer).collect()
}

fn git(mut arguments: &[Word], folder: &Path) -> Vec<Edit> {
    let mut folder = folder.to_owned();
    while let [flag, value, rest @ ..] = arguments
        && matches!(flag.text.as_str(), "-C" | "-c")
    {
        if flag.text == "-C" {
            folder.push(&value.text);
        }
        arguments = rest;
    }
    let has = |flag: &str| arguments.iter().any(|word| word.text == flag);
    let operands: Vec<&Word> =
        arguments.iter().filter(|word| !word.text.starts_with('-')).take(MAX_EDITS).collect();
    let Some((verb, paths)) = operands.split_first() else { return Vec::new() };
    let whole_tree = |kind| vec![Edit::new("", kind)];
    match (verb.text.as_str(), paths.first().map(|word| word.text.as_str())) {
        ("mv", _) => transfers(paths, EditKind::MoveTo, &folder),
        ("rm", _) if !has("--cached") => removals(paths, true, &folder),
        ("checkout" | "restore", _) if !has("-b") && (!has("--staged") || has("--worktree")) => {
            paths.iter().map(|word| Edit::new(folder.join(&word.text), EditKind::Restore)).collect()
        }
        ("reset", _) if has("--hard") => whole_tree(EditKind::Restore),
        ("stash", Some("pop" | "apply")) => whole_tree(EditKind::Unstash),
        ("stash", None | Some("push" | "save")) => whole_tree(EditKind::Stash),
        ("commit", _) => whole_tree(EditKind::Commit),
        _ => Vec::new(),
    }
}

/// The text that a `sed` script substitutes or inserts.
fn sed_hunks(script: &str) -> Vec<Hunk> {
    let address =
        pattern!(r"^\s*(?:(?:[0-9]+|\$|/(?:\\.|[^/\\])*/)(?:,(?:\+?[0-9]+|\$|/(?:\\.|[^/\\])*/))?)?\s*");
    let command = address.replace(script, "");
    let unescaped = |text: &str| {
        let text = text.replace("\\\n", "\n").replace("\\n", "\n").replace("\\t", "\t");
        pattern!(r"\\(.)").replace_all(&text, "$1").into_owned()
    };
    let mut chars = command.chars();
    match (chars.next(), chars.clone().next()) {
        (Some('a' | 'i' | 'c'), _) => {
            let text = chars.as_str().trim_start_matches(' ');
            hunks("", &unescaped(text.strip_prefix("\\\n").or(text.strip_prefix('\\')).unwrap_or(text)))
        }
        (Some('s'), Some(delimiter)) => {
            let mut is_escaped = false;
            let mut parts = chars.as_str().split(|next| {
                let splits = next == delimiter && !is_escaped;
                is_escaped = next == '\\' && !is_escaped;
                splits
            });
            match (parts.nth(1), parts.next()) {
                (Some(old), Some(new)) => hunks(&unescaped(old), &unescaped(new)),
                _ => Vec::new(),
            }
        }
        _ => Vec::new(),
    }
}

/// The edits of a Python or JavaScript program that only rewrites files.
pub fn rewrites(code: &str, folder: &Path) -> Vec<Edit> {
    if !inline::only_rewrites_files(code) {
        return Vec::new();
    }
    let mut paths = inline::written_paths(code);
    paths.sort();
    paths.dedup();
    let hunks = if paths.len() == 1 { replaced_text(code) } else { Vec::new() };
    // A program that never reads writes its files from scratch.
    let reads = pattern!(r#"read|load\(|\bin f\b|['"]a['"]|append"#).is_match(code);
    let kind = || if reads { EditKind::Modify(hunks.clone()) } else { EditKind::Write(None) };
    paths.iter().map(|path| Edit::new(folder.join(path), kind())).collect()
}

/// The arguments of each `.replace(old, new)`, where they are literals or variables that hold one.
fn replaced_text(code: &str) -> Vec<Hunk> {
    let mut variables = HashMap::new();
    let mut found = Vec::new();
    let mut at = 0;
    for _ in 0..MAX_REPLACEMENTS {
        let Some(next) = pattern!(r#"(?-u)\b(\w+) *= *r?['"`]|\.replace\("#).captures_at(code, at) else {
            break;
        };
        at = next.get_match().end();
        let start =
            next.get(1).map_or(at - 1, |name| name.end() + code[name.end()..].find('=').map_or(0, |i| i + 1));
        let mut parser = LiteralParser::new(&code[start..], &variables);
        let value = if next.get(1).is_some() { parser.value() } else { parser.arguments().map(Value::Array) };
        let Some(value) = value else { continue };
        at = at.max(code.len() - parser.rest.len());
        match (next.get(1), value[0].as_str().zip(value[1].as_str())) {
            (Some(name), _) => {
                variables.insert(name.as_str(), value);
            }
            (None, Some((old, new))) => found.extend(hunks(old, new)),
            (None, None) => {}
        }
    }
    found
}
