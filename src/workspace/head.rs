//! Which commit is checked out. git is asked only when one of its files has changed.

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
        let folder = git::internal_path(root, "HEAD");
        let files =
            ["HEAD", "logs/HEAD", "index", "reftable/tables.list"].map(|name| folder.with_file_name(name));
        Self { root: root.to_owned(), files, stamps: None, commit: None }
    }

    /// `None` without a repository, or before its first commit.
    pub fn commit(&mut self) -> Option<String> {
        let stamps = Some(self.files.each_ref().map(|file| Stamp::at(file)));
        if std::mem::replace(&mut self.stamps, stamps) != stamps {
            self.commit = git::head(&self.root);
        }
        self.commit.clone()
    }
}
