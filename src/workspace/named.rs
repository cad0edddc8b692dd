//! Single files that calls have named, in places that no watcher covers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use git2::Oid;

use super::capture::{Capture, Subject, uncaptured};
use super::disk::Stamp;
use super::mirror::File;
use super::tree::Difference;
use super::{Reach, manifest};
use crate::facts::{Place, Surroundings};

pub const CREDENTIAL: &str = "it may hold a credential, and we never copy those";

#[derive(Default)]
pub struct Named {
    /// `None` while there is no such file.
    files: BTreeMap<PathBuf, (Place, Option<File>)>,
    /// Those that a running call names. Each snapshot looks at these, and only a full one at the rest.
    active: BTreeSet<PathBuf>,
    /// What each edited path held at the last snapshot.
    edits: HashMap<PathBuf, Option<File>>,
    /// `None` if the files have changed since their tree was stored.
    tree: Option<Oid>,
    /// Tells apart the states of the files that count as the project's. It is 0 while each is as we first saw it.
    digest: u64,
}

impl Named {
    pub fn len(&self) -> usize {
        self.files.len()
    }

    pub fn file(&self, path: &Path) -> Option<File> {
        self.files.get(path)?.1
    }

    pub fn follows(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    pub fn has_active_files(&self) -> bool {
        !self.active.is_empty()
    }

    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// Starts to follow `path`, whose present content is then no change.
    pub fn follow(
        &mut self,
        path: &Path,
        place: Place,
        around: &Surroundings,
        capture: &mut Capture,
    ) -> Result<()> {
        if !self.follows(path) {
            self.files.insert(path.to_owned(), (place, look(path, place, None, around, capture)?));
            self.tree = None;
        }
        self.active.insert(path.to_owned());
        self.look_again(path, around, capture)
    }

    /// Starts to follow a file that is known not to have been there before.
    pub fn follow_new(&mut self, path: &Path, place: Place) {
        self.files.entry(path.to_owned()).or_insert((place, None));
        self.active.insert(path.to_owned());
    }

    /// Leaves the files in `folder` to its watcher.
    pub fn forget_within(&mut self, folder: &Path) {
        self.files.retain(|path, _| !path.starts_with(folder));
        self.edits.retain(|path, _| !path.starts_with(folder));
        self.tree = None;
    }

    pub fn deactivate(&mut self) {
        self.active.clear();
    }

    pub fn update(&mut self, reach: Reach, around: &Surroundings, capture: &mut Capture) -> Result<()> {
        let paths: Vec<PathBuf> = match reach {
            Reach::Everything => self.files.keys().cloned().collect(),
            Reach::Hinted => self.active.iter().cloned().collect(),
        };
        paths.iter().try_for_each(|path| self.look_again(path, around, capture))
    }

    /// Captures a file that was left out, and that `capture` now has room for. This is no change.
    pub fn capture_again(&mut self, path: &Path, around: &Surroundings, capture: &mut Capture) -> Result<()> {
        if let Some((_, Some(file))) = self.files.get_mut(path) {
            file.stamp = None;
        }
        self.look_again(path, around, capture)
    }

    fn look_again(&mut self, path: &Path, around: &Surroundings, capture: &mut Capture) -> Result<()> {
        let Some((place, known)) = self.files.get_mut(path) else { return Ok(()) };
        let is_as_left_out = known
            .is_some_and(|file| fs::symlink_metadata(path).is_ok_and(|now| uncaptured(&now) == file.entry));
        let found = look(path, *place, *known, around, capture)?;
        let before = std::mem::replace(known, found);
        let [old, new] = [before, found].map(|file| file.map(|file| file.entry.blob_id()));
        if old == new {
            return Ok(());
        }
        self.tree = None;
        if !is_as_left_out {
            self.edits.entry(path.to_owned()).or_insert(before);
            if *place == Place::Project {
                self.digest ^= crate::facts::hash((path, old)) ^ crate::facts::hash((path, new));
            }
        }
        Ok(())
    }

    pub fn write(&mut self, capture: &mut Capture) -> Result<Oid> {
        if let Some(tree) = self.tree {
            return Ok(tree);
        }
        let files =
            self.files.iter().map(|(path, (place, file))| (path.as_path(), *place, file.map(|it| it.entry)));
        Ok(*self.tree.insert(manifest::write_named(&mut capture.store, files)?))
    }

    pub fn differences(&self) -> impl Iterator<Item = Difference> {
        self.edits.iter().filter_map(|(path, before)| File::difference(path, *before, self.file(path)))
    }

    /// Makes the present state the one that later differences start from.
    pub fn settle(&mut self) {
        self.edits.clear();
    }
}

fn look(
    path: &Path,
    place: Place,
    known: Option<File>,
    around: &Surroundings,
    capture: &mut Capture,
) -> Result<Option<File>> {
    let metadata = fs::symlink_metadata(path).ok().filter(|found| found.is_file() || found.is_symlink());
    let Some(metadata) = metadata else { return Ok(None) };
    if known.is_some_and(|file| file.stamp == Some(Stamp::of(&metadata))) {
        return Ok(known);
    }
    let stamp = Stamp::if_settled(&metadata, SystemTime::now());
    let entry = if place != Place::Ignored && around.is_credential(path, metadata.mode()) {
        capture.left_out.insert(path.to_owned(), CREDENTIAL.to_owned());
        Some(uncaptured(&metadata))
    } else {
        let previous = known.map(|file| file.entry);
        capture.file(&Subject { path, metadata: &metadata, previous, place, is_tracked: &|| false })?
    };
    Ok(entry.map(|entry| File::new(entry, &metadata, stamp, place)))
}
