//! Finds what has changed since the last snapshot of an earlier part of the run.

use std::path::PathBuf;

use anyhow::{Context, Result};
use git2::Oid;

use super::capture::is_unchanged_since_left_out;
use super::manifest::Manifest;
use super::mirror::Trees;
use super::tree::{Difference, EntryKind, TreeEntry};
use super::{Workspace, describe};
use crate::facts::{Snapshot, TreeId};

impl Workspace {
    /// Follows everything in the earlier snapshot, and returns the differences as a new, durable snapshot.
    ///
    /// A snapshot of journal format 1 has no manifest, and its `tree` holds the root's files.
    pub fn changes_since(&mut self, tree: &TreeId, manifest: Option<&TreeId>) -> Result<Snapshot> {
        let folder = self.capture.store.folder().to_owned();
        self.compare_with(tree, manifest).with_context(|| {
            tr!(
                "cannot compare the files with the run's last snapshot in %{folder}",
                folder = folder.display()
            )
        })
    }

    fn compare_with(&mut self, tree: &TreeId, manifest: Option<&TreeId>) -> Result<Snapshot> {
        let earlier = match manifest {
            Some(manifest) => Manifest::read(&self.capture.store, Oid::from_str(&manifest.0)?)?,
            None => {
                let trees = Trees { project: Some(Oid::from_str(&tree.0)?), ignored: None };
                Manifest { folders: [(self.root.clone(), trees)].into(), ..Manifest::default() }
            }
        };
        for (path, (place, _)) in earlier.named_files(&self.capture.store)? {
            self.named.follow(&path, place, &mut self.capture)?;
        }
        self.named.deactivate();
        for (top, kept) in &earlier.repositories {
            self.repositories.follow_from(top, *kept, &mut self.capture)?;
        }
        // A file that a call named was stored despite the usual limits, and must be stored again to be compared.
        let is_left_out =
            |side: Option<TreeEntry>| side.is_some_and(|entry| entry.kind == EntryKind::Uncaptured);
        let differences = self.differences_from(&earlier)?.into_iter();
        let was_kept = differences.filter(|it| it.before.is_some() && !is_left_out(it.before));
        let was_kept: Vec<PathBuf> = was_kept.map(|difference| difference.path).collect();
        self.capture_left_out(was_kept.iter(), &mut { self.capture.limits.call_bytes })?;

        let mut differences = self.differences_from(&earlier)?;
        // The opposite case: a file that was left out is unchanged, and now there is space for it.
        differences.retain(|it| !it.before.is_some_and(|entry| is_unchanged_since_left_out(&it.path, entry)));
        let mut snapshot = describe(&self.capture.store, &self.root, differences)?;
        self.add_git_events(&mut snapshot);
        self.capture.store.flush()?;
        Ok(Snapshot { tree: self.tree(), manifest: Some(self.manifest()), ..snapshot })
    }

    fn differences_from(&mut self, earlier: &Manifest) -> Result<Vec<Difference>> {
        self.latest = self.write()?;
        earlier.compare(&Manifest::read(&self.capture.store, self.latest.manifest)?, &self.capture.store)
    }
}
