//! Tells the user where snapshots fall short: one line each, once each, and never a flood.

use crate::text::{path_text, plain_line};
use std::collections::HashSet;
use std::mem;
use std::path::{Path, PathBuf};

const MAX_PATHS_NAMED: usize = 10;
const MAX_FOLDERS_NAMED: usize = 3;
const MAX_FOLDER_NOTICES: usize = 5;

#[derive(Default)]
pub struct Notices {
    said: HashSet<String>,
    waiting: Vec<String>,
    paths_named: usize,
    folder_notices: usize,
}

impl Notices {
    /// Queues `notice` unless it was given before.
    pub fn say(&mut self, notice: &str) {
        let line = plain_line(notice);
        if self.said.insert(line.clone()) {
            self.waiting.push(line);
        }
    }

    /// Says that the content of `path` is missing from snapshots, and why.
    pub fn not_captured(&mut self, path: &Path, reason: &str) {
        let name = plain_line(&path_text::escape(path));
        let notice = format!("{name} is left out of snapshots, unless a call names it: {reason}");
        if self.said.contains(&notice) {
            return;
        }
        if self.paths_named < MAX_PATHS_NAMED {
            self.paths_named += 1;
            self.say(&notice);
        } else {
            self.say("more files are left out of snapshots; add what you do not need to .gitignore");
        }
    }

    /// Says that `folders` hold names for which there was no room.
    pub fn not_followed(&mut self, folders: &[PathBuf]) {
        if folders.is_empty() || self.folder_notices == MAX_FOLDER_NOTICES {
            return;
        }
        self.folder_notices += 1;
        let (named, rest) = folders.split_at(folders.len().min(MAX_FOLDERS_NAMED));
        let mut list = named.iter().map(|folder| path_text::escape(folder)).collect::<Vec<_>>().join(", ");
        if !rest.is_empty() {
            list = format!("{list} and {} more", rest.len());
        }
        self.say(&format!(
            "the tree has too many files to follow whole, so changes may go unseen in {list}; \
             run in a project's own folder, or add what you do not need to .gitignore"
        ));
    }

    /// Lets the run name as many paths again, since the baseline may have named its fill.
    pub fn end_baseline(&mut self) {
        self.paths_named = 0;
    }

    pub fn take(&mut self) -> Vec<String> {
        mem::take(&mut self.waiting)
    }
}
