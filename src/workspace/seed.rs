//! Fills a new store from the user's repository, so that a baseline need not compress what git already has.
//!
//! Objects are hard-linked or copied, never referred to, so they outlive `git gc` and `.git` itself.
//! This is only an optimisation: every file is still read and hashed, and stored if its bytes are missing.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::Oid;

use super::git;
use super::store::{Store, sync};

const MAX_COPIED_BYTES: u64 = 512 << 20;

/// The user's objects, while the baseline is taken.
pub struct Seed {
    objects: PathBuf,
    unsynced_folders: HashSet<PathBuf>,
}

impl Seed {
    /// Brings the packs of the repository at `root` into `store`. `None` if there is no usable repository.
    pub fn from_repository(root: &Path, store: &Store) -> Result<Option<Self>> {
        if !git::uses_sha1(root) {
            return Ok(None);
        }
        let objects = git::internal_path(root, "objects");
        if link_packs(&objects.join("pack"), &store.pack_folder()).is_err() {
            // Most likely the store is on another file system. Should this fail as well, the
            // baseline compresses each file itself.
            copy_head(root, store).ok();
        }
        store.linked()?.refresh()?;
        let unsynced_folders = HashSet::from([store.pack_folder(), store.folder().join("objects")]);
        Ok(Some(Self { objects, unsynced_folders }))
    }

    /// The repository's objects folder.
    pub fn objects(&self) -> &Path {
        &self.objects
    }

    /// Links the blob `id` of `size` bytes, if the user has it as a loose object.
    pub fn link_loose(&mut self, id: Oid, size: usize, store: &Store) -> Result<bool> {
        let hex = id.to_string();
        let (prefix, rest) = hex.split_at(2);
        let source = self.objects.join(prefix).join(rest);
        if !source.is_file() {
            return Ok(false);
        }
        let folder = store.folder().join("objects").join(prefix);
        let link = folder.join(rest);
        if self.unsynced_folders.insert(folder.clone()) {
            fs::create_dir_all(&folder)?;
        }
        if fs::hard_link(source, &link).is_err() {
            return Ok(false);
        }
        // git does not sync loose objects, so a crash can leave an empty one behind.
        let is_valid = store.linked()?.read_header(id).is_ok_and(|(stored, _)| stored == size);
        if !is_valid {
            fs::remove_file(link)?;
        }
        Ok(is_valid)
    }

    /// Makes the links durable.
    pub fn finish(self) -> io::Result<()> {
        self.unsynced_folders.iter().try_for_each(|folder| sync(folder))
    }
}

fn link_packs(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let name = PathBuf::from(entry?.file_name());
        if name.extension().is_none_or(|extension| extension != "idx") {
            continue;
        }
        // The index goes last, because it is what makes a pack visible.
        for name in [name.with_extension("pack"), name] {
            match fs::hard_link(from.join(&name), to.join(&name)) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Copies the files of the last commit, still compressed, and none of the history.
pub fn copy_head(root: &Path, store: &Store) -> Result<()> {
    let database = store.linked()?;
    let mut writer = database.packwriter()?;
    let mut git = git::pack_head(root)?;
    let pack = git.stdout.take().context(tr!("git has no stdout"))?;
    // Closing the pipe ends git, if it has more to write than we read.
    let copied = io::copy(&mut pack.take(MAX_COPIED_BYTES), &mut writer);
    git.wait()?;
    copied?;
    writer.commit()?;
    fs::read_dir(store.pack_folder())?.try_for_each(|entry| Ok(sync(&entry?.path())?))
}
