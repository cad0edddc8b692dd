//! Reads a run's snapshots. Any process may do so, while the run is live or after.

use std::path::Path;

use anyhow::{Context, Result};
use git2::{ObjectType, Oid};

use super::git_patch::{self, Side};
use super::manifest::Manifest;
use super::store::Store;
use super::tree::{self, Difference, EntryKind, TreeEntry};
use super::{lines, merge, object_db};
use crate::facts::{BlobId, FileDiff, FileVersions, Reverted, Snapshot, TreeId, places};
use crate::text::path_text;

/// A larger file is not compared line by line.
pub const MAX_TEXT_BYTES: u64 = 10 << 20;

pub struct StoredSnapshots {
    pub(super) store: Store,
}

impl StoredSnapshots {
    pub fn open(folder: &Path) -> Result<Self> {
        let store = Store::open(folder).with_context(|| {
            tr!(
                "cannot open the snapshots in %{folder} (is there room on its disk?)",
                folder = folder.display()
            )
        })?;
        Ok(Self { store })
    }

    /// Whether the store has `snapshot`. No workspace is opened, since its new snapshot could hide the loss.
    pub fn has(folder: &Path, snapshot: &TreeId) -> Result<bool> {
        Ok(folder.join(object_db::FILE_NAME).exists()
            && Self::open(folder)?.store.contains(Oid::from_str(&snapshot.0)?)?)
    }

    /// A unified diff of each file whose two versions differ.
    pub fn diff(&self, files: &[FileVersions]) -> Result<Vec<FileDiff>> {
        let changed = files.iter().filter(|file| file.before != file.after || file.renamed_from.is_some());
        lines::diff(&self.store, changed.map(|file| self.difference(file)))
            .with_context(|| self.cannot_compare())
    }

    /// The diff of one file, with far more room for its lines.
    pub fn long_diff(&self, file: &FileVersions) -> Result<FileDiff> {
        lines::long_diff(&self.store, self.difference(file)).with_context(|| self.cannot_compare())
    }

    fn difference(&self, file: &FileVersions) -> (Difference, Option<Vec<u8>>) {
        let [before, after] = [&file.before, &file.after].map(|side| side.as_ref().and_then(TreeEntry::of));
        let unnamed = Difference::new(path_text::unescape(&file.path), before, after);
        let renamed_from = file.renamed_from.as_deref().map(path_text::unescape);
        (Difference { renamed_from, place: file.place, ..unnamed }, self.own_text(file))
    }

    fn cannot_compare(&self) -> String {
        tr!("cannot compare the snapshots in %{folder}", folder = self.store.folder().display())
    }

    /// One file's part of a patch for `git apply`. `None` if a version of the file is not stored.
    pub fn git_patch(&self, file: &FileVersions) -> Result<Option<Vec<u8>>> {
        if [&file.before, &file.after].into_iter().flatten().any(|blob| !blob.is_captured()) {
            return Ok(None);
        }
        let side = |blob: &Option<BlobId>, path: &String, text: Option<Vec<u8>>| -> Result<Option<Side>> {
            let Some(entry) = blob.as_ref().and_then(TreeEntry::of) else { return Ok(None) };
            let content = text.map_or_else(|| self.store.read(entry.id), Ok)?;
            Ok(Some(Side { path: path_text::unescape(path), entry, content }))
        };
        let old = side(&file.before, file.renamed_from.as_ref().unwrap_or(&file.path), None)?;
        git_patch::between(old, side(&file.after, &file.path, self.own_text(file))?).map(Some)
    }

    /// The file's later version without other people's changes, if it has any.
    fn own_text(&self, file: &FileVersions) -> Option<Vec<u8>> {
        let after = file.after.as_ref().filter(|_| !file.without.is_empty())?;
        merge::revert(&self.store, after, &file.without).map(|(_, text)| text)
    }

    /// What `present` would be without `changes`, which come latest first. `None` if a change conflicts.
    pub fn reverted(&self, present: &BlobId, changes: &[Reverted]) -> Option<BlobId> {
        merge::revert(&self.store, present, changes).map(|(entry, _)| entry.blob_id())
    }

    /// The changes between two manifests, with paths relative to `root`.
    pub fn changes_between(&self, root: &Path, earlier: &TreeId, later: &TreeId) -> Result<Snapshot> {
        let differences = self.manifest(earlier)?.compare(&self.manifest(later)?, &self.store)?;
        super::describe(&self.store, root, differences)
    }

    /// `None` if a diff would not show the content.
    pub fn text_of(&self, blob: &BlobId) -> Option<Vec<u8>> {
        text_of(&self.store, blob)
    }

    /// The text of each `.env` file in a manifest.
    pub fn env_files(&self, manifest: &TreeId) -> Result<Vec<Vec<u8>>> {
        env_files(&self.store, Oid::from_str(&manifest.0)?)
    }

    pub(super) fn manifest(&self, id: &TreeId) -> Result<Manifest> {
        Manifest::read(&self.store, Oid::from_str(&id.0)?)
    }
}

/// A store with only the contents that a run on a worker has changed. They are enough to show its diffs.
pub struct CopiedContents(Store);

impl CopiedContents {
    pub fn create(folder: &Path) -> Result<Self> {
        Store::create_copy(folder).map(Self)
    }

    pub fn add(&mut self, content: Vec<u8>) -> Result<()> {
        self.0.insert(ObjectType::Blob, content).map(drop)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }
}

/// `None` if the content is very large, or was not captured.
pub fn text_of(store: &Store, blob: &BlobId) -> Option<Vec<u8>> {
    let entry =
        TreeEntry::of(blob).filter(|entry| matches!(entry.kind, EntryKind::File | EntryKind::Symlink))?;
    store.read_up_to(entry.id, MAX_TEXT_BYTES).ok()?
}

pub fn env_files(store: &Store, manifest: Oid) -> Result<Vec<Vec<u8>>> {
    let mut texts = Vec::new();
    for (top, trees) in Manifest::read(store, manifest)?.folders {
        let files = tree::compare(store, &top, None, trees.ignored)?.into_iter();
        let files = files.filter(|file| places::is_env_file(&file.path));
        texts.extend(files.filter_map(|file| text_of(store, &file.after?.blob_id())));
    }
    Ok(texts)
}
