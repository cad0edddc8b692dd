//! Finds the project's other worktrees in a log, so that an edit there counts as work.

use std::path::{Path, PathBuf};

use crate::agents::tools::edit::{MAX_PATH_BYTES, normalized};
use crate::facts::{Call, CallId, CallResult, Step};
use crate::text::is_among;

const MAX_WORKTREES: usize = 256;

#[derive(Default)]
pub struct Worktrees {
    folders: Vec<PathBuf>,
    /// The latest call that lists worktrees.
    listing: Option<CallId>,
}

impl Worktrees {
    pub fn contains(&self, root: &Path, path: &Path) -> bool {
        self.folders.iter().any(|folder| path.starts_with(folder)) || is_in_folder_of_worktrees(root, path)
    }

    pub fn on_call(&mut self, root: &Path, call: &Call) {
        for step in call.steps.iter().filter(|step| step.is_git("worktree")) {
            match step.words.get(2).map(String::as_str) {
                Some("list") => self.listing = Some(call.id.clone()),
                Some("add") => {
                    if let Some(folder) = added_folder(root, step) {
                        self.add(root, folder);
                    }
                }
                _ => {}
            }
        }
    }

    /// Another tool may have made a worktree. Then only git's list shows that worktree.
    pub fn on_result(&mut self, root: &Path, result: &CallResult) {
        if self.listing.take_if(|id| *id == result.id).is_none() {
            return;
        }
        let row = pattern!(r"(?m)^(?:worktree (/.*)|(/.*?) +[0-9a-f]{7,40} [\[(].*)$");
        let folders = row.captures_iter(&result.output).filter_map(|found| found.get(1).or(found.get(2)));
        let listed: Vec<&Path> = folders.map(|folder| Path::new(folder.as_str())).collect();
        if listed.iter().any(|folder| root.starts_with(folder)) {
            // The first one is the main checkout, which is the person's own.
            for folder in listed.into_iter().skip(1) {
                self.add(root, normalized(folder));
            }
        }
    }

    fn add(&mut self, root: &Path, folder: PathBuf) {
        let has_room = self.folders.len() < MAX_WORKTREES && folder.as_os_str().len() <= MAX_PATH_BYTES;
        if has_room && !root.starts_with(&folder) && !self.contains(root, &folder) {
            self.folders.push(folder);
        }
    }
}

/// Tools that manage worktrees keep those of `app` beside it, in a folder such as `app.worktrees`.
fn is_in_folder_of_worktrees(root: &Path, path: &Path) -> bool {
    let suffix = || {
        let neighbour = path.strip_prefix(root.parent()?).ok()?.iter().next()?;
        neighbour.to_str()?.strip_prefix(root.file_name()?.to_str()?)
    };
    suffix().is_some_and(|suffix| suffix.trim_start_matches(['.', '_', '-']) == "worktrees")
}

/// The folder that `git worktree add` makes.
fn added_folder(root: &Path, step: &Step) -> Option<PathBuf> {
    let mut arguments = step.words.iter().skip(3);
    while let Some(word) = arguments.next() {
        if is_among(word, "-b -B --reason") {
            arguments.next();
        } else if !word.starts_with('-') {
            return Some(normalized(&root.join(step.folder.as_deref()?).join(word)));
        }
    }
    None
}

/// The way from `root` to `path`, as in `../other/a.py`.
pub fn relative_path(root: &Path, path: &Path) -> PathBuf {
    let shared = root.iter().zip(path).take_while(|(own, other)| own == other).count();
    root.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
}
