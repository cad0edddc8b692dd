//! Puts files back as a snapshot had them. This is the only code that writes in the user's tree.
//!
//! A file is replaced or removed only while the store holds its present bytes, so all of it can be undone.
//! New contents are written in full before the first file is touched, so a full disk changes nothing.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Seek};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use git2::ObjectType;

use super::capture::uncaptured;
use super::merge::{self};
use super::store::{Store, hash_and_copy, object_id};
use super::tree::{Entry, Kind};
use super::{Workspace, disk};
use crate::facts::{BlobId, Restoration};

/// Near enough to the files for a rename to reach them. It exists only during a rollback.
pub const STAGING_FOLDER: &str = ".supervise-restoring";

/// New contents that are on disk, and not yet in place. Dropping it removes them.
pub struct Staged {
    /// Each restoration with its absolute path, and where its new content waits.
    files: Vec<(Restoration, PathBuf, PathBuf)>,
    folders: Vec<(Restoration, PathBuf)>,
    staging_folders: BTreeSet<PathBuf>,
}

impl Workspace {
    /// Whether the latest snapshot has `content` at a change's path, or has since captured the file that it stands for.
    pub fn holds_as_seen(&self, path: &str, content: Option<&BlobId>) -> bool {
        let as_left_out =
            || fs::symlink_metadata(self.path_of(path)).ok().map(|found| uncaptured(&found).blob_id());
        self.content(path).as_ref() == content || (content.is_some() && as_left_out().as_ref() == content)
    }

    /// Captures those of the files that have grown past the usual limits, so that their restoring can be undone.
    pub fn keep_present_contents(&mut self, restorations: &[Restoration]) -> Result<()> {
        let paths: Vec<PathBuf> =
            restorations.iter().map(|restoration| self.path_of(&restoration.path)).collect();
        self.capture_left_out(paths.iter(), &mut { self.capture.limits.call_bytes }).map(drop)
    }

    /// Fails, with nothing changed, if a content is missing from the store or there is no room for it.
    pub fn stage(&mut self, restorations: &[Restoration]) -> Result<Staged> {
        let mut staged = Staged { files: Vec::new(), folders: Vec::new(), staging_folders: BTreeSet::new() };
        for (index, restoration) in restorations.iter().enumerate() {
            let path: PathBuf = self.path_of(&restoration.path).components().collect();
            if restoration.is_folder() {
                staged.folders.push((restoration.clone(), path));
                continue;
            }
            let nearest = || path.ancestors().skip(1).find(|folder| folder.is_dir());
            let top = self
                .scanner_of(&path)
                .map(|scanner| &*scanner.root)
                .filter(|top| top.is_dir())
                .or_else(nearest);
            let folder = top.unwrap_or(&self.root).join(STAGING_FOLDER);
            if staged.staging_folders.insert(folder.clone()) {
                // An interrupted rollback may have left one.
                let _ = fs::remove_dir_all(&folder);
                fs::create_dir(&folder)
                    .with_context(|| format!("cannot write in {}", folder.with_file_name("").display()))?;
            }
            let waiting = folder.join(index.to_string());
            stage_one(&mut self.capture.store, restoration, &waiting)?;
            staged.files.push((restoration.clone(), path, waiting));
        }
        self.persist()?;
        Ok(staged)
    }
}

fn stage_one(store: &mut Store, restoration: &Restoration, waiting: &Path) -> Result<()> {
    let Restoration { path, from, to, reverted, .. } = restoration;
    let missing = format!("the snapshot of {path} is missing from {}", store.folder().display());
    if let Some(from) = from.as_ref().filter(|from| from.is_captured()).and_then(Entry::of) {
        store.copy_out(from.id, &mut io::sink()).context(missing.clone())?;
    }
    let Some(to) = to else { return Ok(()) };
    let entry = Entry::of(to).context(missing.clone())?;
    if let Some(from) = from.as_ref().filter(|_| !reverted.is_empty()) {
        let (_, content) = merge::revert(store, from, reverted).context(missing.clone())?;
        store.insert(ObjectType::Blob, content)?;
    }
    ensure!(store.contains(entry.id)?, missing);
    write(store, entry, waiting).with_context(|| format!("cannot write the earlier content of {path}"))
}

impl Staged {
    /// Returns the paths that were left as they are, each with the reason. Doing it twice is harmless.
    pub fn put_in_place(mut self) -> Vec<(String, String)> {
        let mut failures = Vec::new();
        let mut note = |restoration: &Restoration, outcome: io::Result<()>| {
            failures.extend(outcome.err().map(|error| (restoration.path.clone(), error.to_string())));
        };
        self.folders.sort_by(|(_, left), (_, right)| left.cmp(right));
        let mode_of =
            |blob: &Option<BlobId>| blob.as_ref().and_then(Entry::of).map(|entry| entry.permissions);
        // A folder whose mode has changed since the preview keeps that mode.
        let are_as_previewed: Vec<bool> = (self.folders.iter())
            .map(|(folder, path)| folder_mode(path).is_none_or(|mode| Some(mode) == mode_of(&folder.from)))
            .collect();

        // Removals go first, since a file may come back where a folder now is, or the other way round.
        let (removals, writes): (Vec<_>, Vec<_>) =
            self.files.iter().partition(|(file, ..)| file.to.is_none());
        removals.into_iter().for_each(|(file, path, waiting)| note(file, restore(file, path, waiting)));
        for (_, path) in
            self.folders.iter().rev().filter(|(folder, path)| folder.to.is_none() && is_reachable(path))
        {
            // One that holds anything else stays.
            let _ = fs::remove_dir(path);
        }
        for (folder, path) in self.folders.iter().filter(|(_, path)| is_reachable(path) && !path.exists()) {
            if let Some(mode) = mode_of(&folder.to) {
                // Closed to others from the start, and open to us until its files are in.
                note(folder, create_folders(path).and_then(|()| set_mode(path, mode | 0o700)));
            }
        }
        writes.into_iter().for_each(|(file, path, waiting)| note(file, restore(file, path, waiting)));
        for ((folder, path), is_as_previewed) in self.folders.iter().zip(are_as_previewed).rev() {
            if let Some(mode) = mode_of(&folder.to).filter(|_| is_as_previewed && folder_mode(path).is_some())
            {
                note(folder, set_mode(path, mode));
            }
        }
        failures
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.staging_folders.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
    }
}

fn restore(restoration: &Restoration, path: &Path, waiting: &Path) -> io::Result<()> {
    if !is_reachable(path) {
        let blocked = io::Error::other("a file or a link is where its folder should be");
        return if restoration.to.is_none() { Ok(()) } else { Err(blocked) };
    }
    if restoration.from.is_none() {
        remove_empty_folders(path);
    }
    if holds(path, restoration.to.as_ref()) {
        return Ok(());
    }
    if !restoration.from.as_ref().is_none_or(BlobId::is_captured) {
        return Err(io::Error::other("we cannot keep a copy of what it holds now"));
    }
    if !holds(path, restoration.from.as_ref()) {
        return Err(io::Error::other("it has changed since the preview"));
    }
    if restoration.to.is_none() {
        return fs::remove_file(path);
    }
    let is_file = |path: &Path| fs::symlink_metadata(path).is_ok_and(|found| found.is_file());
    if restoration.is_through_link && is_file(path) && is_file(waiting) {
        return write_in_place(waiting, path);
    }
    path.parent().map_or(Ok(()), create_folders)?;
    fs::rename(waiting, path)
}

/// Whether `path` can be reached without following a link, and without entering a `.git`.
fn is_reachable(path: &Path) -> bool {
    let is_plain = |part| {
        matches!(part, Component::RootDir) || matches!(part, Component::Normal(name) if name != ".git")
    };
    let is_blocked = |folder: &Path| fs::symlink_metadata(folder).is_ok_and(|found| !found.is_dir());
    path.components().all(is_plain) && !path.ancestors().skip(1).any(is_blocked)
}

/// A folder whose mode was never recorded gets its parent's.
fn create_folders(folder: &Path) -> io::Result<()> {
    let missing: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        set_mode(folder, fs::metadata(folder.join(".."))?.mode() & 0o777)?;
    }
    Ok(())
}

fn write_in_place(waiting: &Path, path: &Path) -> io::Result<()> {
    let mut source = File::open(waiting)?;
    let mut file = File::options().write(true).open(path)?;
    io::copy(&mut source, &mut file)?;
    file.set_len(source.stream_position()?)?;
    file.set_permissions(source.metadata()?.permissions())?;
    file.sync_all()
}

fn write(store: &Store, entry: Entry, path: &Path) -> Result<()> {
    if entry.kind == Kind::Symlink {
        return Ok(symlink(OsString::from_vec(store.read(entry.id)?), path)?);
    }
    let mut file = File::create_new(path)?;
    file.set_permissions(Permissions::from_mode(0o600))?;
    store.copy_out(entry.id, &mut file)?;
    file.set_permissions(Permissions::from_mode(entry.permissions))?;
    Ok(file.sync_all()?)
}

/// Whether `path` is, at this moment, exactly `content`.
fn holds(path: &Path, content: Option<&BlobId>) -> bool {
    let Ok(metadata) = fs::symlink_metadata(path) else { return content.is_none() };
    let Some(content) = content else { return false };
    let (kind, id) = if metadata.is_symlink() {
        (
            Kind::Symlink,
            fs::read_link(path)
                .map(|target| object_id(ObjectType::Blob, &target.into_os_string().into_vec())),
        )
    } else {
        (
            Kind::File,
            disk::open_file(path).and_then(|(found, file)| hash_and_copy(file, found.len(), &mut io::sink())),
        )
    };
    id.is_ok_and(|id| Entry::new(kind, metadata.mode(), id).blob_id() == *content)
}

/// Removes `path` if it is a folder with nothing but such folders in it.
fn remove_empty_folders(path: &Path) {
    if folder_mode(path).is_some() && !path.ends_with(".git") {
        fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|entry| remove_empty_folders(&entry.path()));
        let _ = fs::remove_dir(path);
    }
}

/// `None` if `path` is no folder.
fn folder_mode(path: &Path) -> Option<u32> {
    fs::symlink_metadata(path).ok().filter(fs::Metadata::is_dir).map(|found| found.mode() & 0o7777)
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}
