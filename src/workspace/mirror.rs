//! The working tree as we last saw it, kept in memory so that a snapshot only processes what changed.
//!
//! Each [`Node::Folder`] has a [`Folder`], and each [`Folder`] but the root has a node. Edits and unwritten folders
//! are remembered until a snapshot succeeds, so a failed snapshot loses nothing. All paths here are absolute.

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
use super::tree::{self, Difference, EntryKind, TreeEntry};
use crate::facts::Place;

/// A folder needs a watch, and about as much memory as this many names.
const FOLDER_WEIGHT: usize = 4;

/// A file as we last saw it.
#[derive(Clone, Copy, PartialEq)]
pub struct FileState {
    pub entry: TreeEntry,
    /// While the file has this stamp, it need not be read again.
    pub stamp: Option<Stamp>,
    pub place: Place,
    pub inode: u64,
    /// Whether a hard link gives the file another name.
    pub is_linked: bool,
}

impl FileState {
    /// `stamp` was taken before the file was read.
    pub fn new(entry: TreeEntry, metadata: &Metadata, stamp: Option<Stamp>, place: Place) -> Self {
        Self { entry, stamp, place, inode: metadata.ino(), is_linked: metadata.nlink() > 1 }
    }

    /// `None` if `before` and `after` are equal.
    pub fn difference(path: &Path, before: Option<Self>, after: Option<Self>) -> Option<Difference> {
        let is_through_link =
            before.zip(after).is_some_and(|(old, new)| new.is_linked && old.inode == new.inode);
        let difference = Difference {
            place: before.iter().chain(&after).map(|file| file.place).max()?,
            is_through_link,
            ..Difference::new(path.to_owned(), before.map(|file| file.entry), after.map(|file| file.entry))
        };
        (difference.before != difference.after).then_some(difference)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Node {
    File(FileState),
    Folder,
    /// On disk but not covered. If the path is covered later, this node shows that it is not new.
    Skipped {
        is_folder: bool,
    },
}

impl Node {
    pub fn file(self) -> Option<FileState> {
        match self {
            Self::File(file) => Some(file),
            Self::Folder | Self::Skipped { .. } => None,
        }
    }

    pub fn entry(self) -> Option<TreeEntry> {
        self.file().map(|file| file.entry)
    }
}

/// A folder's two trees. Ignored files have their own tree, so that a test which writes one makes no result stale.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Trees {
    /// `None` if the folder has no such file at any depth.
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
    /// The folder had more names than the limit allows, so an unknown name may not be new.
    pub is_partial: bool,
    /// The folder existed before it was covered, so the files in its first full listing are not changes.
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

#[derive(Default)]
pub struct Mirror {
    root: PathBuf,
    folders: HashMap<PathBuf, Folder>,
    names: usize,
    /// The file at each edited path, as of the last snapshot.
    edits: HashMap<PathBuf, Option<FileState>>,
    /// The mode that each edited folder had at the last snapshot. `None` for a new folder.
    folder_edits: HashMap<PathBuf, Option<u32>>,
    unwritten: BTreeSet<PathBuf>,
}

impl Mirror {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            folders: HashMap::from([(root.to_owned(), Folder { is_preexisting: true, ..Folder::default() })]),
            unwritten: BTreeSet::from([root.to_owned()]),
            ..Self::default()
        }
    }

    /// The size of the mirror, measured in names.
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

    /// Makes the next scan read `path`, even if its metadata is unchanged.
    pub fn invalidate(&mut self, path: &Path) {
        if let Some(Node::File(file)) = self.node(path) {
            self.put(path, Some(Node::File(FileState { stamp: None, ..file })));
        }
    }

    /// Records what is at `path` now. If the file differs from before, this is an edit.
    pub fn set(&mut self, path: &Path, node: Option<Node>) {
        let before = self.put(path, node).and_then(Node::file);
        if before.map(|file| file.entry) != node.and_then(Node::entry) {
            self.edits.entry(path.to_owned()).or_insert(before);
        }
    }

    /// Records what is at `path` now, but not as an edit. Returns what was there before.
    pub fn put(&mut self, path: &Path, node: Option<Node>) -> Option<Node> {
        let parent = path.parent()?;
        let name = path.file_name()?;
        let nodes = &mut self.folders.get_mut(parent)?.nodes;
        let old = match node {
            Some(node) => nodes.insert(name.into(), node),
            None => nodes.remove(name),
        };
        self.names = self.names + usize::from(node.is_some()) - usize::from(old.is_some());
        let was_folder = old == Some(Node::Folder);
        let is_folder = node == Some(Node::Folder);
        if is_folder && !was_folder {
            self.folders.insert(path.to_owned(), Folder::default());
        } else if was_folder && !is_folder {
            self.remove_folder(path);
            self.mark_unwritten(parent);
        }
        let stored = |node: Option<Node>| node?.file().map(|file| (file.entry, file.place));
        if stored(old) != stored(node) {
            self.mark_unwritten(parent);
        }
        old
    }

    /// Stops watching a folder that could not be listed. The folder is still there, so this is not an edit.
    pub fn skip_unreadable_folder(&mut self, path: &Path) {
        self.put(path, Some(Node::Skipped { is_folder: true }));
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
        let mut pending = vec![path.to_owned()];
        while let Some(path) = pending.pop() {
            let Some(folder) = self.folders.remove(&path) else { continue };
            self.names -= folder.nodes.len();
            self.folder_edits.entry(path.clone()).or_insert(folder.mode);
            for (name, node) in folder.nodes {
                match node {
                    Node::File(file) => {
                        self.edits.entry(path.join(&*name)).or_insert(Some(file));
                    }
                    Node::Folder => pending.push(path.join(&*name)),
                    Node::Skipped { .. } => {}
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
                if path != self.root {
                    self.unwritten.extend(path.parent().map(Path::to_owned));
                }
            }
        }
        Ok(self.folders[&self.root].trees)
    }

    fn entries(&self, path: &Path, place: Place) -> Vec<(&OsStr, TreeEntry)> {
        let entry = |name: &OsStr, node: Node| match node {
            Node::Folder => {
                let folder = &self.folders[&path.join(name)];
                Some(TreeEntry::new(EntryKind::Folder, folder.mode?, folder.trees.of(place)?))
            }
            _ => node.file().filter(|file| file.place == place).map(|file| file.entry),
        };
        let nodes = self.folders.get(path).into_iter().flat_map(|folder| &folder.nodes);
        nodes.filter_map(|(name, &node)| Some((&**name, entry(name, node)?))).collect()
    }

    /// The files and folders that differ from the last snapshot, in no set order.
    pub fn differences(&self) -> impl Iterator<Item = Difference> {
        let files = self.edits.iter().filter_map(|(path, before)| {
            FileState::difference(path, *before, self.node(path).and_then(Node::file))
        });
        let folders = self.folder_edits.iter().filter_map(|(path, before)| {
            Difference::of_folder(path, *before, self.folders.get(path).and_then(|folder| folder.mode))
        });
        files.chain(folders)
    }

    /// Makes the present state the one that later differences start from.
    pub fn clear_edits(&mut self) {
        self.edits = HashMap::new();
        self.folder_edits = HashMap::new();
    }
}
