//! Our hard links to a repository's objects. git never changes an object's file, so a hard link is as good as a copy.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::workspace::disk::{self, Stamp};
use crate::workspace::git;
use crate::workspace::pool::create_parent;
use crate::workspace::store::{Store, sync};

pub struct Objects {
    /// The repository's folder of objects.
    source: PathBuf,
    key: String,
    kept: PathBuf,
    /// A folder that still has its stamp has no new object.
    linked_folders: HashMap<PathBuf, Stamp>,
    /// The store is on another file system.
    cannot_link: bool,
}

impl Objects {
    pub fn new(common_folder: &Path, store: &Store) -> Self {
        let key = key_of(common_folder);
        let source = common_folder.join("objects");
        let kept = kept_folder(store, &key);
        Self { source, key, kept, linked_folders: HashMap::new(), cannot_link: false }
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// Links the new objects. An object that cannot be linked stays only in the repository, until `copy_unlinked`.
    ///
    /// The links are not synced: after a power cut the repository is as likely to have them as we are.
    pub fn link(&mut self) {
        let now = SystemTime::now();
        for folder in disk::entries_in(self.source.clone()) {
            let Ok(metadata) = folder.metadata() else { continue };
            if self.cannot_link || self.linked_folders.get(&folder.path()) == Some(&Stamp::of(&metadata)) {
                continue;
            }
            let kept = self.kept.join(folder.file_name());
            let mut files = files_in(folder.path());
            if let Err(error) =
                files.try_for_each(|file| link(&file, &kept.join(file.file_name().unwrap_or_default())))
            {
                self.cannot_link = error.kind() == ErrorKind::CrossesDevices;
            } else if let Some(stamp) = Stamp::if_stable(&metadata, now) {
                self.linked_folders.insert(folder.path(), stamp);
            }
        }
    }

    /// Copies the objects that could not be linked, since the repository is about to be removed.
    pub fn copy_unlinked(&self, bytes_left: &mut u64) -> Result<()> {
        let files = disk::entries_in(self.source.clone()).flat_map(|folder| files_in(folder.path()));
        let pairs =
            files.filter_map(|file| Some((self.kept.join(file.strip_prefix(&self.source).ok()?), file)));
        let missing: Vec<(PathBuf, PathBuf)> = pairs.filter(|(kept, _)| !kept.exists()).collect();
        let bytes: u64 =
            missing.iter().filter_map(|(_, file)| file.metadata().ok()).map(|found| found.len()).sum();
        *bytes_left = bytes_left.checked_sub(bytes).context(tr!("its history is too large to copy"))?;
        for (kept, file) in missing {
            copy(&file, &kept).context(tr!("its history could not be copied"))?;
        }
        Ok(())
    }
}

pub fn key_of(common_folder: &Path) -> String {
    git::key_of(&crate::workspace::paths::resolve(common_folder).unwrap_or_else(|| common_folder.to_owned()))
}

/// Puts every stored object that is missing into `objects`, a repository's objects folder.
pub fn put_back(store: &Store, key: &str, objects: &Path) -> io::Result<()> {
    let kept = kept_folder(store, key);
    let files = WalkDir::new(&kept).min_depth(2).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let mut files: Vec<PathBuf> = files.collect();
    // An index makes its pack visible, so indexes go last.
    files.sort_by_key(|file| file.extension().is_some_and(|extension| extension == "idx"));
    for file in files {
        let destination = objects.join(file.strip_prefix(&kept).unwrap_or(&file));
        if !destination.exists() {
            fs::create_dir_all(destination.parent().unwrap_or(objects))?;
            fs::hard_link(&file, &destination).or_else(|_| copy(&file, &destination))?;
        }
    }
    Ok(())
}

fn kept_folder(store: &Store, key: &str) -> PathBuf {
    store.folder().join("repositories").join(key)
}

/// The finished objects, packs and indexes in one subfolder of `objects`.
fn files_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    let is_hex = |name: &[u8]| name.iter().all(u8::is_ascii_hexdigit);
    let is_wanted = move |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().as_encoded_bytes();
        let is_pack = name.starts_with(b"pack-") || name.starts_with(b"loose-");
        is_hex(name)
            || (is_pack && [&b".pack"[..], b".idx", b".promisor"].iter().any(|end| name.ends_with(end)))
    };
    disk::entries_in(folder).map(|entry| entry.path()).filter(is_wanted)
}

fn link(file: &Path, kept: &Path) -> io::Result<()> {
    match fs::hard_link(file, kept) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            create_parent(kept).and_then(|()| fs::hard_link(file, kept))
        }
        linked => linked,
    }
}

/// Copies under a temporary name, so that git never takes an incomplete copy for an object.
fn copy(file: &Path, destination: &Path) -> io::Result<()> {
    create_parent(destination)?;
    let unfinished = destination.with_file_name("tmp_copy");
    let _ = fs::remove_file(&unfinished);
    fs::copy(file, &unfinished)?;
    sync(&unfinished)?;
    fs::rename(unfinished, destination)
}
