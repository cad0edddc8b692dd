//! Finds the changes that destroyed lines which the person wrote and git does not have.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::git::{self, RawChange};
use super::stored::text_of;
use super::{Workspace, paths};
use crate::facts::{BlobId, Change, Strictness};
use crate::text::path_text;

const LFS_POINTER_START: &[u8] = b"version https://git-lfs";
/// The lines of at most this many files are compared, which is enough to notice a larger loss.
const MAX_COMPARED: usize = 200;
/// Where git may still have a file's lines: the index, and the latest stash with its index and its untracked files.
const SAFE_PLACES: [&str; 4] = ["", "refs/stash", "refs/stash^2", "refs/stash^3"];

/// A change, with the person's latest version of the file.
type Candidate<'a> = (&'a mut Change, BlobId, Strictness);

impl Workspace {
    /// Sets [`Change::wipes_uncommitted`]. `old_head` was the root's commit before these changes.
    ///
    /// A file whose last version by the person is committed has lost nothing, and ids are enough to see that.
    /// For the other files, that version is compared line by line with every version that git has.
    pub fn mark_lost_work<'a>(
        &self,
        candidates: impl Iterator<Item = Candidate<'a>>,
        old_head: Option<&str>,
    ) {
        for (top, candidates) in self.by_repository(candidates, |(change, ..)| &change.path) {
            let name = |commit: &str, change: &Change| self.name_for_git(&top, commit, change);
            let old_head = if top == self.root { old_head.unwrap_or("HEAD") } else { "HEAD" };
            let names: Vec<String> =
                candidates.iter().flat_map(|(it, ..)| ["HEAD", old_head].map(|at| name(at, it))).collect();
            let ids = git::object_ids(&top, &names);
            let uncommitted = candidates.into_iter().zip(ids.chunks(2));
            let uncommitted = uncommitted
                .filter(|((_, persons, _), ids)| !ids.iter().flatten().any(|id| persons.has_git_id(id)));
            let mut compared = Vec::new();
            for ((change, persons, strictness), ids) in uncommitted.take(MAX_COMPARED) {
                if let Some(text) = text_of(&self.capture.store, &persons) {
                    compared.push((change, text, strictness));
                } else {
                    let is_untracked = ids[0].is_none();
                    change.wipes_uncommitted =
                        is_untracked && (change.after.is_none() || strictness > Strictness::AllLines);
                }
            }
            let commits = [&["HEAD", old_head][..], &SAFE_PLACES].concat();
            let names: Vec<String> =
                compared.iter().flat_map(|(it, ..)| commits.iter().map(|at| name(at, it))).collect();
            let contents = git::object_contents(&top, &names);
            for ((change, persons, strictness), in_git) in
                compared.into_iter().zip(contents.chunks(commits.len()))
            {
                change.wipes_uncommitted = self.is_wiped(change, &persons, in_git, strictness);
            }
        }
    }

    /// Sets [`crate::facts::Clues::is_in_git`].
    pub fn mark_versions_from_git(&self, changes: &mut [Change]) {
        let written = changes.iter_mut().filter(|change| change.after.is_some());
        for (top, changes) in self.by_repository(written, |change| &change.path) {
            // `git restore` reads from the index, and the other commands put the version that they write there too.
            let names: Vec<String> =
                changes.iter().map(|change| self.name_for_git(&top, "", change)).collect();
            let mut different = Vec::new();
            for ((change, id), name) in changes.into_iter().zip(git::object_ids(&top, &names)).zip(names) {
                change.clues.is_in_git =
                    change.after.as_ref().zip(id).is_some_and(|(after, id)| after.has_git_id(&id));
                if !change.clues.is_in_git && different.len() < MAX_COMPARED {
                    different.push((change, name));
                }
            }
            let (different, names): (Vec<&mut Change>, Vec<String>) = different.into_iter().unzip();
            for (change, indexed) in different.into_iter().zip(git::object_contents(&top, &names)) {
                change.clues.is_in_git = self.is_converted_by_git(change, indexed.as_deref());
            }
        }
    }

    /// Whether git wrote the file with other bytes than its index has: other line ends, an LFS file or a conflict.
    fn is_converted_by_git(&self, change: &Change, indexed: Option<&[u8]>) -> bool {
        let before = self.text(change.before.as_ref());
        let after = self.text(change.after.as_ref());
        let has_conflict = |text: &Option<Vec<u8>>| {
            text.as_ref()
                .is_some_and(|text| text.split(|byte| *byte == b'\n').any(|it| it.starts_with(b"<<<<<<< ")))
        };
        let without_returns =
            |text: &[u8]| text.iter().copied().filter(|byte| *byte != b'\r').collect::<Vec<_>>();
        match (indexed, &after) {
            (Some(indexed), Some(after)) => {
                is_pointer_to(indexed, after) || without_returns(indexed) == without_returns(after)
            }
            // The file is binary or large, so we cannot compare it with its pointer.
            (Some(indexed), None) => indexed.starts_with(LFS_POINTER_START),
            (None, _) => has_conflict(&after) && !has_conflict(&before),
        }
    }

    /// Among the contents that have left the index, those whose new lines are neither in git nor on the disk.
    pub(super) fn lost_from_index<'a>(&self, top: &Path, unstaged: Vec<&'a RawChange>) -> Vec<&'a RawChange> {
        let places = [&["HEAD"][..], &SAFE_PLACES].concat();
        let names = |change: &&RawChange| {
            let kept = places.iter().map(|commit| format!("{commit}:{}", change.path));
            [change.id.clone(), change.old_id.clone()].into_iter().chain(kept).collect::<Vec<_>>()
        };
        let names: Vec<String> = unstaged.iter().take(MAX_COMPARED).flat_map(names).collect();
        let contents = git::object_contents(top, &names);
        // For each change, `contents` has the staged version, its base, and then the version at each of `places`.
        let is_lost = |change: &RawChange, contents: &[Option<Vec<u8>>]| {
            let on_disk = self.text(self.content(&self.name_in(top, change)).as_ref());
            let own = &lines(&contents[..1]) - &lines(&contents[1..2]);
            !own.is_empty() && own.is_disjoint(&lines(&contents[2..])) && own.is_disjoint(&lines(&[on_disk]))
        };
        let pairs = unstaged.into_iter().zip(contents.chunks(2 + places.len()));
        pairs.filter(|(change, contents)| is_lost(change, contents)).map(|(change, _)| change).collect()
    }

    /// `persons` is the person's last version of the file, and `in_git` has every version that git has.
    fn is_wiped(
        &self,
        change: &Change,
        persons: &[u8],
        in_git: &[Option<Vec<u8>>],
        strictness: Strictness,
    ) -> bool {
        if in_git.iter().flatten().any(|content| is_pointer_to(content, persons)) {
            return false;
        }
        let before = [self.text(change.before.as_ref())];
        let after = [self.text(change.after.as_ref())];
        let persons = [Some(persons.to_vec())];
        // The person's lines that the file still had before this change, and that git does not have.
        let own = &(&lines(&persons) & &lines(&before)) - &lines(in_git);
        let lost = (&own - &lines(&after)).len();
        match strictness {
            Strictness::AllLines => lost > 0 && lines(&after).is_subset(&lines(in_git)),
            Strictness::MostLines => 2 * lost > own.len(),
            Strictness::AnyLine => lost > 0,
        }
    }

    fn text(&self, blob: Option<&BlobId>) -> Option<Vec<u8>> {
        text_of(&self.capture.store, blob?)
    }

    /// Groups items by the repository that contains their path, and drops the items that are in no repository.
    fn by_repository<T>(
        &self,
        items: impl Iterator<Item = T>,
        path: impl Fn(&T) -> &String,
    ) -> BTreeMap<PathBuf, Vec<T>> {
        let mut groups: BTreeMap<PathBuf, Vec<T>> = BTreeMap::new();
        for item in items {
            let path = self.path_of(path(&item));
            let root = self.scanner_of(&path).map_or(Path::new("/"), |scanner| &scanner.root);
            let mut folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(root));
            if let Some(top) = folders.find(|folder| folder.join(".git").exists()) {
                groups.entry(top.to_owned()).or_default().push(item);
            }
        }
        groups
    }

    /// git's name for the changed file in `commit`. An empty `commit` means the index.
    fn name_for_git(&self, top: &Path, commit: &str, change: &Change) -> String {
        format!("{commit}:./{}", path_text::escape(paths::relative(top, &self.path_of(&change.path))))
    }
}

/// The lines that are not blank, without the spacing that a formatter or a change of line ends would alter.
fn lines(contents: &[Option<Vec<u8>>]) -> HashSet<&[u8]> {
    let lines = contents.iter().flatten().flat_map(|content| content.split(|byte| *byte == b'\n'));
    lines.map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).collect()
}

/// Git LFS keeps a file's content by its SHA-256, and commits only that.
fn is_pointer_to(committed: &[u8], content: &[u8]) -> bool {
    committed.starts_with(LFS_POINTER_START)
        && memchr::memmem::find(committed, hex::encode(Sha256::digest(content)).as_bytes()).is_some()
}
