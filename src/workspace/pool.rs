//! The contents that runs share, so that each is stored once.
//!
//! Every file in the pool is immutable, and is hard-linked into each store that needs it. So a run's folder is
//! complete by itself, and a file with no other link can be removed at any time. A failure here only costs disk space.
//!
//! | Path | Holds |
//! |---|---|
//! | `large/ID` | One large content, uncompressed |
//! | `stamps/STAMP` | A symlink to the large content that a file with this stamp had, which saves reading it again |
//! | `packs/PROJECT/NAME` | The small contents that one first snapshot added |

use std::cmp::Reverse;
use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use git2::Oid;
use walkdir::WalkDir;

use super::disk::{self, Stamp};
use crate::os::create_private_folder;

/// Each pack costs a lookup for every new file, so only a project's latest packs are searched.
const MAX_PACKS_SEARCHED: usize = 24;

#[derive(Debug, Clone)]
pub struct Pool(PathBuf);

impl Pool {
    pub fn in_state_folder(state: &Path) -> Self {
        Self(state.join("shared"))
    }

    /// Every file that the pool has a link to.
    pub fn files(&self) -> impl Iterator<Item = walkdir::DirEntry> {
        WalkDir::new(&self.0).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    }

    /// Removes what no run links to any more.
    pub fn remove_unused(&self) -> io::Result<()> {
        for file in self.files().filter(|file| file.metadata().is_ok_and(|found| found.nlink() == 1)) {
            fs::remove_file(file.path())?;
        }
        let stamps = disk::entries_in(self.0.join("stamps"));
        stamps.map(|stamp| stamp.path()).filter(|stamp| !stamp.exists()).try_for_each(fs::remove_file)
    }

    pub(super) fn large(&self, id: Oid) -> PathBuf {
        self.0.join("large").join(id.to_string())
    }

    pub(super) fn pack(&self, project: &str, name: &Path) -> PathBuf {
        self.0.join("packs").join(project).join(name)
    }

    /// The packs that a run has linked most recently come first.
    pub(super) fn packs(&self, project: &str) -> Vec<PathBuf> {
        let entries = disk::entries_in(self.pack(project, Path::new("")));
        let mut packs: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        packs.sort_by_cached_key(|pack| Reverse(pack.metadata().map(|found| found.ctime()).ok()));
        packs.truncate(MAX_PACKS_SEARCHED);
        packs
    }

    /// The large content that some run has seen in a file with this stamp.
    pub(super) fn content_with(&self, stamp: Stamp) -> Option<Oid> {
        Oid::from_str(fs::read_link(self.stamp(stamp)).ok()?.file_name()?.to_str()?).ok()
    }

    pub(super) fn remember(&self, stamp: Stamp, id: Oid) {
        let link = self.stamp(stamp);
        let _ = create_parent(&link).and_then(|()| symlink(format!("../large/{id}"), link));
    }

    /// Shares a store's file with later runs, under a path that `large` or `pack` gave.
    pub(super) fn share(own: &Path, shared: &Path) {
        let _ = create_parent(shared).and_then(|()| fs::hard_link(own, shared));
    }

    fn stamp(&self, stamp: Stamp) -> PathBuf {
        self.0.join("stamps").join(stamp.to_string())
    }
}

/// Creates the parent folder of `path`, with no access for other users.
pub(super) fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_private_folder)
}
