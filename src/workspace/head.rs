//! Finds the commit that is checked out. git runs only when one of its files has changed.

use std::path::{Path, PathBuf};

use super::disk::Stamp;
use super::git;

pub struct Head {
    root: PathBuf,
    files: [PathBuf; 4],
    stamps: Option<[Option<Stamp>; 4]>,
    commit: Option<String>,
}

impl Head {
    pub fn of(root: &Path) -> Self {
        let folder = git::own_folder(root);
        let files = ["HEAD", "logs/HEAD", "index", "reftable/tables.list"].map(|name| folder.join(name));
        Self { root: root.to_owned(), files, stamps: None, commit: None }
    }

    /// `None` without a repository, or before its first commit.
    pub fn commit(&mut self) -> Option<String> {
        let stamps = Some(self.files.each_ref().map(|file| Stamp::at(file)));
        if self.stamps != stamps {
            self.stamps = stamps;
            self.commit = git::head(&self.root);
        }
        self.commit.clone()
    }
}
