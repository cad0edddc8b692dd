//! Works out which files a call leaves changed.
//!
//! The list is used to refuse a call before it runs, so the list has only the writes that are sure. Other
//! writes are found afterwards, by the snapshot.

use std::collections::HashSet;

use super::role::Role;
use super::word::{Word, file_name, has_any, join};
use super::{Part, inline};
use crate::evidence::patch::{MAX_PATHS, patch_paths};
use crate::facts::check::is_source_file;
use crate::text::is_among;

/// The flags that give `sed`, `perl` or `ruby` its script.
pub(super) const SCRIPT_FLAGS: &str = "-e -f --expression -pe -ne -pie -0pe";

#[derive(Default)]
pub struct SureWrites {
    writes: Vec<String>,
    moves: Vec<(String, String)>,
    /// Paths that the call itself created, as far as its text shows.
    created: HashSet<String>,
}

impl SureWrites {
    pub fn record(&mut self, part: &Part) {
        let Part { command, resolved, role } = part;
        for output in &command.outputs {
            self.write(output.path.path_from(command.folder.as_deref()), !output.appends);
        }
        if !matches!(role, Role::Edit) && resolved.program() != "tee" {
            return;
        }
        let folder = if resolved.folder.contains('$') { None } else { command.folder.as_deref() };
        let folder = folder.map(|folder| join(folder, &resolved.folder));
        let folder = folder.as_deref();
        match (resolved.program(), resolved.arguments()) {
            // `git restore` and `git checkout` may well change nothing, or undo a change.
            ("git", [verb, arguments @ ..]) if is_among(&verb.text, "mv rm") => {
                self.record_program(&verb.text, arguments, folder);
            }
            ("apply_patch" | "applypatch", arguments) => {
                let patch = command.input.as_deref().or(arguments.first().map(|word| word.text.as_str()));
                self.record_patch(patch.unwrap_or_default(), folder);
            }
            (program, arguments) => match inline::code(command, resolved) {
                Some(code) => {
                    for path in inline::written_paths(code) {
                        self.write(Word::literal(&path).path_from(folder), false);
                    }
                }
                None => self.record_program(program, arguments, folder),
            },
        }
    }

    pub fn finish(self) -> (Vec<String>, Vec<(String, String)>) {
        (self.writes, self.moves)
    }

    /// Relative paths start from `folder`, which is `None` if it is not known.
    fn record_program(&mut self, program: &str, arguments: &[Word], folder: Option<&str>) {
        let (files, creates) = match program {
            "tee" => (operands(arguments, ""), !has_any(arguments, "-a --append")),
            "touch" => (operands(arguments, "-d -t -r"), true),
            "truncate" => (operands(arguments, "-s"), false),
            "sed" | "perl" | "ruby" => (edited_in_place(arguments, SCRIPT_FLAGS), false),
            "rm" | "unlink" => {
                for word in operands(arguments, "") {
                    self.remove(word.path_from(folder));
                }
                return;
            }
            "cp" | "mv" | "ln" => return self.record_transfer(program == "mv", arguments, folder),
            _ => return,
        };
        for word in files {
            self.write(word.path_from(folder), creates);
        }
    }

    fn record_patch(&mut self, patch: &str, folder: Option<&str>) {
        let path_of = |text: &str| Word::literal(text).path_from(folder);
        let (writes, moves) = patch_paths(patch);
        for path in writes {
            self.write(path_of(&path), false);
        }
        for (source, destination) in moves {
            self.rename(path_of(&source), path_of(&destination));
        }
    }

    fn record_transfer(&mut self, is_move: bool, arguments: &[Word], folder: Option<&str>) {
        let mut sources = operands(arguments, "-t");
        let named_folder = arguments.iter().skip_while(|word| word.text != "-t").nth(1);
        let Some(target) = named_folder.or_else(|| sources.pop()) else { return };
        let is_folder = named_folder.is_some()
            || sources.len() > 1
            || target.text.ends_with('/')
            || is_among(file_name(&target.text), ". .. tmp");
        for source in sources {
            // `mv a.py lib` is far likelier to mean a folder than a file without an extension.
            let is_folder =
                is_folder || (is_source_file(&source.text) && !file_name(&target.text).contains('.'));
            let destination = match target.path_from(folder) {
                Some(path) if is_folder && source.is_literal => Some(join(&path, file_name(&source.text))),
                Some(path) if !is_folder && (source.is_literal || file_name(&target.text).contains('.')) => {
                    Some(path)
                }
                _ => None,
            };
            if is_move {
                self.rename(source.path_from(folder), destination);
            } else {
                self.write(destination, true);
            }
        }
    }

    fn write(&mut self, path: Option<String>, creates: bool) {
        let Some(path) = path.filter(|path| !path.is_empty() && !path.starts_with("/dev/")) else { return };
        let is_known = self.writes.contains(&path) || self.moves.iter().any(|(_, moved)| *moved == path);
        if !is_known && self.writes.len() < MAX_PATHS {
            if creates {
                self.created.insert(path.clone());
            }
            self.writes.push(path);
        }
    }

    /// A file that the call created and then removed is not a change.
    fn remove(&mut self, path: Option<String>) {
        let Some(path) = path else { return };
        if self.writes.len() >= MAX_PATHS {
            return;
        }
        let is_inside =
            |file: &str| file.strip_prefix(&path).is_some_and(|r| r.is_empty() || r.starts_with('/'));
        let before = self.writes.len();
        self.writes.retain(|file| !(is_inside(file) && self.created.contains(file)));
        self.moves.retain(|(_, destination)| !is_inside(destination));
        if self.writes.len() == before {
            self.write(Some(path), false);
        }
    }

    fn rename(&mut self, source: Option<String>, destination: Option<String>) {
        let (Some(source), Some(destination)) = (source.clone(), destination.clone()) else {
            self.remove(source);
            return self.write(destination, false);
        };
        if let Some(earlier) = self.moves.iter().position(|(_, moved)| *moved == source) {
            let (origin, _) = self.moves.remove(earlier);
            if origin == destination {
                self.writes.retain(|path| *path != origin);
            } else {
                self.moves.push((origin, destination));
            }
        } else if self.created.contains(&source) {
            self.remove(Some(source));
            self.write(Some(destination), false);
        } else if self.moves.len() < MAX_PATHS {
            self.write(Some(source.clone()), false);
            self.moves.push((source, destination));
        }
    }
}

/// The files that `sed -i` or a similar program edits. Without a script flag, the first operand is the script.
pub(super) fn edited_in_place<'a>(arguments: &'a [Word], value_flags: &str) -> Vec<&'a Word> {
    // BSD sed takes an empty backup suffix as a word of its own.
    let operands = operands(arguments, value_flags).into_iter().filter(|word| !word.text.is_empty());
    operands.skip(usize::from(!has_any(arguments, SCRIPT_FLAGS))).collect()
}

/// The arguments that are neither flags nor their values.
pub(super) fn operands<'a>(arguments: &'a [Word], value_flags: &str) -> Vec<&'a Word> {
    let mut operands = Vec::new();
    let mut arguments = arguments.iter();
    while let Some(word) = arguments.next() {
        match word.text.as_str() {
            "--" => operands.extend(arguments.by_ref()),
            flag if is_among(flag, value_flags) => drop(arguments.next()),
            flag if flag.starts_with('-') => {}
            _ => operands.push(word),
        }
    }
    operands
}
