//! The working tree as we last saw it, held in memory so that a snapshot redoes only what changed.
//!
//! Each [`Node::Folder`] has its [`Folder`] and the other way round. Edits and unwritten folders
//! stay noted until a snapshot is durable, so a failed one loses nothing. All paths here are absolute.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Oid;

use super::coverage::Rules;
use super::disk::Stamp;
use super::store::Store;
use super::tree::{self, Difference, Entry, Kind};
use crate::facts::Place;

/// A folder takes a watch and about as much memory as this many names.
const FOLDER_WEIGHT: usize = 4;

/// A file as we last saw it.
#[derive(Clone, Copy, PartialEq)]
pub struct File {
    pub entry: Entry,
    /// While the file has this stamp, it need not be read again.
    pub stamp: Option<Stamp>,
    pub place: Place,
    pub inode: u64,
    /// Whether a hard link gives the file another name.
    pub is_linked: bool,
}

impl File {
    /// `stamp` was taken before the file was read.
    pub fn new(entry: Entry, metadata: &Metadata, stamp: Option<Stamp>, place: Place) -> Self {
        Self { entry, stamp, place, inode: metadata.ino(), is_linked: metadata.nlink() > 1 }
    }

    /// `None` if the two are equal.
    pub fn difference(path: &Path, before: Option<Self>, after: Option<Self>) -> Option<Difference> {
        let difference = Difference {
            place: before.iter().chain(&after).map(|file| file.place).max()?,
            is_through_link: before
                .zip(after)
                .is_some_and(|(old, new)| new.is_linked && old.inode == new.inode),
            ..Difference::new(path.to_owned(), before.map(|file| file.entry), after.map(|file| file.entry))
        };
        (difference.before != difference.after).then_some(difference)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Node {
    File(File),
    Folder,
    /// On disk but not covered. Should it come under coverage, we know that nobody added it.
    PassedOver {
        is_folder: bool,
    },
}

impl Node {
    pub fn file(self) -> Option<File> {
        match self {
            Self::File(file) => Some(file),
            Self::Folder | Self::PassedOver { .. } => None,
        }
    }

    pub fn entry(self) -> Option<Entry> {
        self.file().map(|file| file.entry)
    }
}

/// A folder's two trees. Ignored files have their own, so that a test which writes one changes no evidence.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Trees {
    /// `None` if there is no such file within.
    pub project: Option<Oid>,
    pub ignored: Option<Oid>,
}

impl Trees {
    fn of(self, place: Place) -> Option<Oid> {
        if place == Place::Project { self.project } else { self.ignored }
    }
}

#[derive(Default)]
pub struct Folder {
    pub rules: Rules,
    /// Some names found no room, so one that we do not know may have been there all along.
    pub is_partial: bool,
    /// It was there before we came to cover it, so what its first full listing finds is no change.
    pub is_preexisting: bool,
    nodes: BTreeMap<Box<OsStr>, Node>,
    mode: Option<u32>,
    trees: Trees,
}

impl Folder {
    /// `path` is in this folder.
    pub fn node(&self, path: &Path) -> Option<Node> {
        self.nodes.get(path.file_name()?).copied()
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &OsStr> {
        self.nodes.keys().map(AsRef::as_ref)
    }
}

pub struct Mirror {
    root: PathBuf,
    folders: HashMap<PathBuf, Folder>,
    names: usize,
    /// What each edited path held at the last snapshot.
    edits: HashMap<PathBuf, Option<File>>,
    /// The mode that each edited folder had at the last snapshot. `None` for a new one.
    folder_edits: HashMap<PathBuf, Option<u32>>,
    unwritten: BTreeSet<PathBuf>,
}

impl Mirror {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            folders: HashMap::from([(root.to_owned(), Folder { is_preexisting: true, ..Folder::default() })]),
            names: 0,
            edits: HashMap::new(),
            folder_edits: HashMap::new(),
            unwritten: BTreeSet::from([root.to_owned()]),
        }
    }

    /// How much we hold, in names.
    pub fn size(&self) -> usize {
        self.names + FOLDER_WEIGHT * self.folders.len()
    }

    pub fn folder(&self, path: &Path) -> Option<&Folder> {
        self.folders.get(path)
    }

    pub fn folder_mut(&mut self, path: &Path) -> Option<&mut Folder> {
        self.folders.get_mut(path)
    }

    pub fn node(&self, path: &Path) -> Option<Node> {
        self.folders.get(path.parent()?)?.node(path)
    }

    /// Makes the next look at `path` read it, whatever its metadata says.
    pub fn distrust(&mut self, path: &Path) {
        if let Some(Node::File(file)) = self.node(path) {
            self.put(path, Some(Node::File(File { stamp: None, ..file })));
        }
    }

    /// Records what `path` holds now, as an edit if that is another file than before.
    pub fn set(&mut self, path: &Path, node: Option<Node>) {
        let before = self.put(path, node).and_then(Node::file);
        if before.map(|file| file.entry) != node.and_then(Node::entry) {
            self.edits.entry(path.to_owned()).or_insert(before);
        }
    }

    /// Records what `path` holds now without calling it an edit, and returns what it held.
    pub fn put(&mut self, path: &Path, node: Option<Node>) -> Option<Node> {
        let (parent, name) = (path.parent()?, path.file_name()?);
        let nodes = &mut self.folders.get_mut(parent)?.nodes;
        let old = match node {
            Some(node) => nodes.insert(name.into(), node),
            None => nodes.remove(name),
        };
        self.names = self.names + usize::from(node.is_some()) - usize::from(old.is_some());
        match (old == Some(Node::Folder), node == Some(Node::Folder)) {
            (false, true) => {
                self.folders.insert(path.to_owned(), Folder::default());
            }
            (true, false) => {
                self.remove_folder(path);
                self.mark_unwritten(parent);
            }
            _ => {}
        }
        let stored = |node: Option<Node>| node?.file().map(|file| (file.entry, file.place));
        if stored(old) != stored(node) {
            self.mark_unwritten(parent);
        }
        old
    }

    /// Stops following a folder that could not be listed. The folder is still there, so this is no edit.
    pub fn pass_over_unread_folder(&mut self, path: &Path) {
        self.put(path, Some(Node::PassedOver { is_folder: true }));
        self.folder_edits.remove(path);
    }

    pub fn set_folder_mode(&mut self, path: &Path, mode: u32) {
        let Some(folder) = self.folders.get_mut(path).filter(|folder| folder.mode != Some(mode)) else {
            return;
        };
        let before = folder.mode.replace(mode);
        if before.is_some() || !folder.is_preexisting {
            self.folder_edits.entry(path.to_owned()).or_insert(before);
        }
        self.mark_unwritten(path);
    }

    fn mark_unwritten(&mut self, folder: &Path) {
        if self.unwritten.last().is_none_or(|last| last.as_os_str() != folder.as_os_str()) {
            self.unwritten.insert(folder.to_owned());
        }
    }

    fn remove_folder(&mut self, path: &Path) {
        let mut doomed = vec![path.to_owned()];
        while let Some(path) = doomed.pop() {
            let Some(folder) = self.folders.remove(&path) else { continue };
            self.names -= folder.nodes.len();
            self.folder_edits.entry(path.clone()).or_insert(folder.mode);
            for (name, node) in folder.nodes {
                match node {
                    Node::File(file) => {
                        self.edits.entry(path.join(&*name)).or_insert(Some(file));
                    }
                    Node::Folder => doomed.push(path.join(&*name)),
                    Node::PassedOver { .. } => {}
                }
            }
        }
    }

    /// Stores the folders that changed, and returns the root's trees.
    pub fn write(&mut self, store: &mut Store) -> Result<Trees> {
        // A folder sorts after its parent, so taking the last writes children first.
        while let Some(path) = self.unwritten.last().cloned() {
            let mut write = |place| {
                let entries = self.entries(&path, place);
                (!entries.is_empty()).then(|| tree::write(store, entries)).transpose()
            };
            let trees = Trees { project: write(Place::Project)?, ignored: write(Place::Ignored)? };
            self.unwritten.pop_last();
            if let Some(folder) = self.folders.get_mut(&path) {
                folder.trees = trees;
                self.unwritten.extend(path.parent().filter(|_| path != self.root).map(Path::to_owned));
            }
        }
        Ok(self.folders[&self.root].trees)
    }

    fn entries(&self, path: &Path, place: Place) -> Vec<(&OsStr, Entry)> {
        let entry = |name: &OsStr, node: Node| match node {
            Node::Folder => {
                let folder = &self.folders[&path.join(name)];
                Some(Entry::new(Kind::Folder, folder.mode?, folder.trees.of(place)?))
            }
            _ => node.file().filter(|file| file.place == place).map(|file| file.entry),
        };
        let nodes = self.folders.get(path).into_iter().flat_map(|folder| &folder.nodes);
        nodes.filter_map(|(name, &node)| Some((&**name, entry(name, node)?))).collect()
    }

    /// The files and folders that differ from the last snapshot, in no set order.
    pub fn differences(&self) -> impl Iterator<Item = Difference> {
        let files = self.edits.iter().filter_map(|(path, before)| {
            File::difference(path, *before, self.node(path).and_then(Node::file))
        });
        let folders = self.folder_edits.iter().filter_map(|(path, before)| {
            Difference::of_folder(path, *before, self.folders.get(path).and_then(|folder| folder.mode))
        });
        files.chain(folders)
    }

    /// Makes the present state the one that later differences start from.
    pub fn settle(&mut self) {
        self.edits = HashMap::new();
        self.folder_edits = HashMap::new();
    }
}
