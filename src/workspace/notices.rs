//! Tells the user where snapshots fall short: one line each, once each, and never a flood.

use std::collections::HashSet;
use std::mem;
use std::path::Path;

use super::paths;

const MAX_PATHS_NAMED: usize = 10;

#[derive(Default)]
pub struct Notices {
    said: HashSet<String>,
    waiting: Vec<String>,
    paths_named: usize,
}

impl Notices {
    /// Queues `notice` unless it was given before.
    pub fn say(&mut self, notice: &str) {
        let line = notice.replace(char::is_control, " ");
        if self.said.insert(line.clone()) {
            self.waiting.push(line);
        }
    }

    /// Says that the content of `path` is missing from snapshots, and why.
    pub fn not_captured(&mut self, path: &Path, reason: &str) {
        let name = paths::escape(path).replace(char::is_control, " ");
        let notice = format!("{name} is left out of snapshots and cannot be restored: {reason}");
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

    pub fn take(&mut self) -> Vec<String> {
        mem::take(&mut self.waiting)
    }
}
