//! How a snapshot is laid out in the store, and how two snapshots differ.
//!
//! A folder is a git tree whose modes keep every permission bit. The trees are written and parsed
//! here because libgit2's builder rounds modes and refuses names such as `git~1`. A file that was
//! not captured is a gitlink: an id with no object behind it. Empty folders are not recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{ObjectType, Oid};

use super::store::Store;
use crate::facts::{BlobId, Place};

const PERMISSION_BITS: u32 = 0o7777;
const ID_BYTES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntryKind {
    Folder = 0o040_000,
    File = 0o100_000,
    Symlink = 0o120_000,
    Uncaptured = 0o160_000,
}

/// What a snapshot holds at one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TreeEntry {
    pub kind: EntryKind,
    pub permissions: u32,
    pub id: Oid,
}

impl TreeEntry {
    /// Takes the permissions from `mode`, where the kind has any.
    pub fn new(kind: EntryKind, mode: u32, id: Oid) -> Self {
        let has_permissions = matches!(kind, EntryKind::Folder | EntryKind::File);
        Self { kind, permissions: if has_permissions { mode & PERMISSION_BITS } else { 0 }, id }
    }

    pub fn mode(self) -> u32 {
        self.kind as u32 | self.permissions
    }

    pub fn of(blob: &BlobId) -> Option<Self> {
        let (id, mode) = blob.0.split_once(':')?;
        Self::parse(mode, Oid::from_str(id).ok()?)
    }

    fn parse(octal_mode: &str, id: Oid) -> Option<Self> {
        let mode = u32::from_str_radix(octal_mode, 8).ok()?;
        let kinds = [EntryKind::Folder, EntryKind::File, EntryKind::Symlink, EntryKind::Uncaptured];
        Some(Self::new(kinds.into_iter().find(|&kind| kind as u32 == mode & !PERMISSION_BITS)?, mode, id))
    }

    pub fn blob_id(self) -> BlobId {
        BlobId(format!("{}:{:o}", self.id, self.mode()))
    }
}

/// A file, or a folder's mode, that differs between two snapshots.
#[derive(Debug)]
pub struct Difference {
    pub path: PathBuf,
    pub renamed_from: Option<PathBuf>,
    pub before: Option<TreeEntry>,
    pub after: Option<TreeEntry>,
    pub place: Place,
    /// The file was written in place, and a hard link gives it another name.
    pub is_through_link: bool,
}

impl Difference {
    pub fn new(path: PathBuf, before: Option<TreeEntry>, after: Option<TreeEntry>) -> Self {
        Self { path, renamed_from: None, before, after, place: Place::Project, is_through_link: false }
    }

    /// `None` if the modes are equal. A side with no mode means that the folder does not exist.
    pub fn of_folder(path: &Path, before: Option<u32>, after: Option<u32>) -> Option<Self> {
        let [before, after] =
            [before, after].map(|mode| Some(TreeEntry::new(EntryKind::Folder, mode?, Oid::ZERO_SHA1)));
        (before != after).then(|| Self::new(path.to_owned(), before, after))
    }

    pub fn is_folder(&self) -> bool {
        self.before.or(self.after).is_some_and(|entry| entry.kind == EntryKind::Folder)
    }

    /// Whether the store holds the content of each side that exists.
    pub fn is_captured(&self) -> bool {
        self.before.iter().chain(&self.after).all(|entry| entry.kind != EntryKind::Uncaptured)
    }
}

/// Stores one folder's entries.
pub fn write(store: &mut Store, mut entries: Vec<(&OsStr, TreeEntry)>) -> Result<Oid> {
    entries.sort_by(|left, right| sort_key(left).cmp(sort_key(right)));
    let mut bytes = Vec::new();
    for (name, entry) in entries {
        write!(bytes, "{:o} ", entry.mode())?;
        bytes.extend_from_slice(name.as_bytes());
        bytes.push(0);
        bytes.extend_from_slice(entry.id.as_bytes());
    }
    store.insert(ObjectType::Tree, bytes)
}

/// git sorts a folder as though its name ended in a slash.
fn sort_key<'a>((name, entry): &(&'a OsStr, TreeEntry)) -> impl Iterator<Item = &'a u8> {
    name.as_bytes().iter().chain((entry.kind == EntryKind::Folder).then_some(&b'/'))
}

/// Loads one folder's entries.
pub fn read(store: &Store, id: Oid) -> Result<BTreeMap<OsString, TreeEntry>> {
    parse(&store.read(id)?).with_context(|| tr!("object %{id} is not a snapshot's folder", id))
}

fn parse(mut bytes: &[u8]) -> Option<BTreeMap<OsString, TreeEntry>> {
    let mut entries = BTreeMap::new();
    while !bytes.is_empty() {
        let (mode, rest) = split_at_byte(bytes, b' ')?;
        let (name, rest) = split_at_byte(rest, 0)?;
        let (id, rest) = rest.split_at_checked(ID_BYTES)?;
        let entry = TreeEntry::parse(str::from_utf8(mode).ok()?, Oid::from_bytes(id).ok()?)?;
        entries.insert(OsStr::from_bytes(name).to_owned(), entry);
        bytes = rest;
    }
    Some(entries)
}

fn split_at_byte(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let position = bytes.iter().position(|&byte| byte == separator)?;
    Some((&bytes[..position], &bytes[position + 1..]))
}

/// What differs between two trees of the folder `top`, in no set order. Equal folders are not read.
pub fn compare(store: &Store, top: &Path, from: Option<Oid>, to: Option<Oid>) -> Result<Vec<Difference>> {
    let read_if_any = |id: Option<Oid>| id.map_or_else(|| Ok(BTreeMap::new()), |id| read(store, id));
    let as_folder = |entry: Option<&TreeEntry>| entry.filter(|e| e.kind == EntryKind::Folder).map(|e| e.id);
    let as_file = |entry: Option<&TreeEntry>| entry.filter(|e| e.kind != EntryKind::Folder).copied();

    let mut differences = Vec::new();
    let mut folders = vec![(top.to_owned(), from, to)];
    while let Some((folder, from, to)) = folders.pop() {
        let old = read_if_any(from)?;
        let new = read_if_any(to)?;
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let (old, new) = (old.get(name), new.get(name));
            if as_folder(old) != as_folder(new) {
                folders.push((folder.join(name), as_folder(old), as_folder(new)));
            }
            let mode = |entry: Option<&TreeEntry>| {
                entry.filter(|e| e.kind == EntryKind::Folder).map(|e| e.permissions)
            };
            differences.extend(Difference::of_folder(&folder.join(name), mode(old), mode(new)));
            let (before, after) = (as_file(old), as_file(new));
            if before != after {
                differences.push(Difference::new(folder.join(name), before, after));
            }
        }
    }
    Ok(differences)
}
