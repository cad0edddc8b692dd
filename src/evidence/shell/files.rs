//! Works out which files a call leaves changed.
//!
//! The list is used to refuse a call before it runs, so it holds only what is sure. What it misses is
//! found afterwards, by looking at the tree.

use std::collections::HashSet;

use super::role::Role;
use super::word::{Word, file_name, join};
use super::{Part, inline};
use crate::evidence::patch::{MAX_PATHS, patch_paths};
use crate::facts::check::is_source_file;
use crate::text::is_among;

#[derive(Default)]
pub struct Changes {
    writes: Vec<String>,
    moves: Vec<(String, String)>,
    /// Paths that the call itself brought about, as far as its text shows.
    created: HashSet<String>,
}

impl Changes {
    pub fn record(&mut self, part: &Part) {
        let Part { command, launch, role } = part;
        for output in &command.outputs {
            self.write(output.path.path_from(command.folder.as_deref()), !output.appends);
        }
        if !matches!(role, Role::Edit) && launch.program() != "tee" {
            return;
        }
        let folder = command.folder.as_deref().filter(|_| !launch.folder.contains('$'));
        let folder = folder.map(|folder| join(folder, &launch.folder));
        let place = Place { folder: folder.as_deref() };
        match (launch.program(), launch.arguments()) {
            ("git", [verb, arguments @ ..]) => self.record_git(&verb.text, arguments, place),
            ("apply_patch" | "applypatch", arguments) => {
                let patch = command.input.as_deref().or(arguments.first().map(|word| word.text.as_str()));
                self.record_patch(patch.unwrap_or_default(), place);
            }
            (program, arguments) => match inline::code(command, launch) {
                Some(code) => {
                    inline::written_paths(code).iter().for_each(|p| self.write(place.of_text(p), false));
                }
                None => self.record_program(program, arguments, place),
            },
        }
    }

    pub fn finish(self) -> (Vec<String>, Vec<(String, String)>) {
        (self.writes, self.moves)
    }

    fn record_program(&mut self, program: &str, arguments: &[Word], place: Place) {
        let has = |flags: &str| arguments.iter().any(|word| is_among(&word.text, flags));
        let (files, creates) = match program {
            "tee" => (operands(arguments, ""), !has("-a --append")),
            "touch" => (operands(arguments, "-d -t -r"), true),
            "truncate" => (operands(arguments, "-s"), false),
            "sed" | "perl" | "ruby" => {
                let script_flags = "-e -f --expression -pe -ne -pie -0pe";
                let mut files = operands(arguments, script_flags);
                // BSD sed takes an empty backup suffix as a word of its own.
                files.retain(|word| !word.text.is_empty());
                (files.split_off(usize::from(!has(script_flags)).min(files.len())), false)
            }
            "rm" | "unlink" => {
                return operands(arguments, "").iter().for_each(|word| self.remove(place.of(word)));
            }
            "cp" | "mv" | "ln" => return self.record_transfer(program == "mv", arguments, place),
            _ => return,
        };
        files.iter().for_each(|word| self.write(place.of(word), creates));
    }

    fn record_git(&mut self, verb: &str, arguments: &[Word], place: Place) {
        // `git restore` and `git checkout` may well change nothing, or undo a change.
        if is_among(verb, "mv rm") {
            self.record_program(verb, arguments, place);
        }
    }

    fn record_patch(&mut self, patch: &str, place: Place) {
        let (writes, moves) = patch_paths(patch);
        writes.iter().for_each(|path| self.write(place.of_text(path), false));
        for (source, destination) in moves {
            self.rename(place.of_text(&source), place.of_text(&destination));
        }
    }

    fn record_transfer(&mut self, is_move: bool, arguments: &[Word], place: Place) {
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
            let destination = match place.of(target) {
                Some(folder) if is_folder => {
                    source.is_literal.then(|| join(&folder, file_name(&source.text)))
                }
                file => file.filter(|_| source.is_literal || file_name(&target.text).contains('.')),
            };
            if is_move { self.rename(place.of(source), destination) } else { self.write(destination, true) }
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

    fn remove(&mut self, path: Option<String>) {
        let Some(path) = path.filter(|_| self.writes.len() < MAX_PATHS) else { return };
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

/// The folder that a command's relative paths start from.
#[derive(Clone, Copy)]
struct Place<'a> {
    folder: Option<&'a str>,
}

impl Place<'_> {
    fn of(self, word: &Word) -> Option<String> {
        word.path_from(self.folder)
    }

    fn of_text(self, path: &str) -> Option<String> {
        self.of(&Word::literal(path))
    }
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
