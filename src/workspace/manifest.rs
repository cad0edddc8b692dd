//! The list of everything in one snapshot. The list is stored as a tree, whose names are a letter and an absolute path.
//!
//! | Letter | Leads to |
//! |---|---|
//! | `p`, `i` | The project's files in a watched folder, and its ignored files |
//! | `g` | The state of the repository there |
//! | `n`, with no path | A flat tree of the named files, each under the letter of its place |

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Oid;

use super::mirror::Trees;
use super::store::Store;
use super::tree::{self, Difference, EntryKind, TreeEntry};
use crate::facts::Place;

const PLACES: [(u8, Place); 4] =
    [(b'p', Place::Project), (b'i', Place::Ignored), (b'o', Place::Outside), (b's', Place::Scratch)];
/// Stands for a named file that does not exist.
const ABSENT: TreeEntry = TreeEntry { kind: EntryKind::Uncaptured, permissions: 0, id: Oid::ZERO_SHA1 };

#[derive(Default)]
pub struct Manifest {
    pub folders: BTreeMap<PathBuf, Trees>,
    pub repositories: BTreeMap<PathBuf, Oid>,
    pub named: Option<Oid>,
}

impl Manifest {
    pub fn write(&self, store: &mut Store) -> Result<Oid> {
        let empty = tree::write(store, Vec::new())?;
        let folder = |id: Option<Oid>| TreeEntry::new(EntryKind::Folder, 0, id.unwrap_or(empty));
        let mut entries = vec![(name(b'n', Path::new("")), folder(self.named))];
        for (path, trees) in &self.folders {
            entries.push((name(b'p', path), folder(trees.project)));
            entries.push((name(b'i', path), folder(trees.ignored)));
        }
        for (top, id) in &self.repositories {
            entries.push((name(b'g', top), TreeEntry::new(EntryKind::File, 0, *id)));
        }
        tree::write(store, entries.iter().map(|(name, entry)| (name.as_os_str(), *entry)).collect())
    }

    pub fn read(store: &Store, id: Oid) -> Result<Self> {
        let mut manifest = Self::default();
        for (name, entry) in tree::read(store, id)? {
            match split(&name) {
                Some((b'p', path)) => manifest.folders.entry(path).or_default().project = Some(entry.id),
                Some((b'i', path)) => manifest.folders.entry(path).or_default().ignored = Some(entry.id),
                Some((b'g', path)) => drop(manifest.repositories.insert(path, entry.id)),
                Some((b'n', _)) => manifest.named = Some(entry.id),
                _ => {}
            }
        }
        Ok(manifest)
    }

    pub fn named_files(&self, store: &Store) -> Result<BTreeMap<PathBuf, (Place, Option<TreeEntry>)>> {
        let entries = self.named.map(|id| tree::read(store, id)).transpose()?.unwrap_or_default();
        let file = |(name, entry): (OsString, TreeEntry)| {
            let (letter, path) = split(&name)?;
            let (_, place) = PLACES.into_iter().find(|(own, _)| *own == letter)?;
            Some((path, (place, (entry != ABSENT).then_some(entry))))
        };
        Ok(entries.into_iter().filter_map(file).collect())
    }

    /// The differences to a `later` manifest, among the folders and named files that both manifests list.
    pub fn compare(&self, later: &Self, store: &Store) -> Result<Vec<Difference>> {
        // A file that git has begun or ceased to ignore is in one tree before, and in the other after.
        let mut merged: BTreeMap<(PathBuf, bool), Difference> = BTreeMap::new();
        for (top, old) in &self.folders {
            let Some(new) = later.folders.get(top) else { continue };
            let trees =
                [(Place::Project, old.project, new.project), (Place::Ignored, old.ignored, new.ignored)];
            for (place, from, to) in trees.into_iter().filter(|(_, from, _)| from.is_some()) {
                for difference in tree::compare(store, top, from, to)? {
                    let known = merged.entry((difference.path.clone(), difference.is_folder()));
                    let known = known.or_insert_with(|| Difference::new(difference.path.clone(), None, None));
                    known.before = known.before.or(difference.before);
                    known.after = known.after.or(difference.after);
                    known.place = place;
                }
            }
        }
        let new_files = later.named_files(store)?;
        let named = self.named_files(store)?.into_iter().filter_map(|(path, (place, before))| {
            let (_, after) = *new_files.get(&path)?;
            Some(Difference { place, ..Difference::new(path, before, after) })
        });
        let differences = merged.into_values().chain(named);
        Ok(differences.filter(|difference| difference.before != difference.after).collect())
    }
}

pub fn write_named<'a>(
    store: &mut Store,
    files: impl Iterator<Item = (&'a Path, Place, Option<TreeEntry>)>,
) -> Result<Oid> {
    let letter = |place| PLACES.into_iter().find(|(_, own)| *own == place).map_or(0, |(letter, _)| letter);
    let entries: Vec<_> =
        files.map(|(path, place, entry)| (name(letter(place), path), entry.unwrap_or(ABSENT))).collect();
    tree::write(store, entries.iter().map(|(name, entry)| (name.as_os_str(), *entry)).collect())
}

fn name(letter: u8, path: &Path) -> OsString {
    OsStr::from_bytes(&[&[letter], path.as_os_str().as_bytes()].concat()).to_owned()
}

fn split(name: &OsStr) -> Option<(u8, PathBuf)> {
    let (letter, path) = name.as_bytes().split_first()?;
    Some((*letter, OsStr::from_bytes(path).into()))
}
