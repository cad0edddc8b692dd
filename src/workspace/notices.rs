//! Warnings about what snapshots leave out. Each is one line and is given once, and their number is limited.

use std::collections::HashSet;
use std::mem;
use std::path::{Path, PathBuf};

use crate::text::{list_first, path_text, plain_line};

const MAX_PATHS_NAMED: usize = 10;
const MAX_FOLDERS_NAMED: usize = 3;
const MAX_FOLDER_NOTICES: usize = 5;

#[derive(Default)]
pub struct Notices {
    given: HashSet<String>,
    waiting: Vec<String>,
    paths_named: usize,
    folder_notices: usize,
}

impl Notices {
    /// Queues `notice` unless it was given before.
    pub fn warn(&mut self, notice: &str) {
        let line = plain_line(notice);
        if self.given.insert(line.clone()) {
            self.waiting.push(line);
        }
    }

    /// Says that the content of `path` is missing from snapshots, and why.
    pub fn not_captured(&mut self, path: &Path, reason: &str) {
        let name = plain_line(&path_text::escape(path));
        let notice = tr!("%{name} is left out of snapshots, unless a call names it: %{reason}", name, reason);
        if self.given.contains(&notice) {
            return;
        }
        if self.paths_named < MAX_PATHS_NAMED {
            self.paths_named += 1;
            self.warn(&notice);
        } else {
            self.warn(tr!("more files are left out of snapshots; add what you do not need to .gitignore"));
        }
    }

    /// Says that `folders` have more names than the limit allows.
    pub fn not_followed(&mut self, folders: &[PathBuf]) {
        if folders.is_empty() || self.folder_notices == MAX_FOLDER_NOTICES {
            return;
        }
        self.folder_notices += 1;
        let list = list_first(folders.iter().map(|folder| path_text::escape(folder)), MAX_FOLDERS_NAMED);
        self.warn(&tr!(
            "the tree has too many files to follow whole, so changes may go unseen in %{list}; \
             run in a project's own folder, or add what you do not need to .gitignore",
            list
        ));
    }

    /// Resets the count of named paths, since the baseline may have reached the limit.
    pub fn end_baseline(&mut self) {
        self.paths_named = 0;
    }

    pub fn take(&mut self) -> Vec<String> {
        mem::take(&mut self.waiting)
    }
}
