//! Tells whether a change has wiped out lines of the person's that git does not have.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::git::{self, RawChange};
use super::stored::text_of;
use super::{Workspace, paths};
use crate::facts::{BlobId, Change, Strictness};
use crate::text::path_text;

const LFS_POINTER_START: &[u8] = b"version https://git-lfs";
/// The lines of this many files are compared. A larger loss has been found by then.
const MAX_COMPARED: usize = 200;
/// Where git may still have a file's lines: the index, and the latest stash with its index and its untracked files.
const SAFE_PLACES: [&str; 4] = ["", "refs/stash", "refs/stash^2", "refs/stash^3"];

/// A change, with the person's latest version of the file.
type Suspect<'a> = (&'a mut Change, BlobId, Strictness);

impl Workspace {
    /// Sets [`Change::wipes_uncommitted`]. `old_head` was the root's commit before these changes.
    pub fn mark_wipes<'a>(&self, suspects: impl Iterator<Item = Suspect<'a>>, old_head: Option<&str>) {
        for (top, suspects) in self.by_repository(suspects, |(change, ..)| &change.path) {
            let name = |commit: &str, change: &Change| self.name_for_git(&top, commit, change);
            let old_head = old_head.filter(|_| top == self.root).unwrap_or("HEAD");
            let names: Vec<String> =
                suspects.iter().flat_map(|(it, ..)| ["HEAD", old_head].map(|at| name(at, it))).collect();
            let ids = git::object_ids(&top, &names);
            let is_committed = |persons: &BlobId, ids: &[Option<String>]| {
                ids.iter().flatten().any(|id| persons.has_git_id(id))
            };
            let uncommitted = suspects
                .into_iter()
                .zip(ids.chunks(2))
                .filter(|((_, persons, _), ids)| !is_committed(persons, ids));
            let mut compared = Vec::new();
            for ((change, persons, strictness), ids) in uncommitted.take(MAX_COMPARED) {
                match text_of(&self.capture.store, &persons) {
                    Some(text) => compared.push((change, text, strictness)),
                    None => {
                        change.wipes_uncommitted =
                            ids[0].is_none() && (change.after.is_none() || strictness > Strictness::AllLines);
                    }
                }
            }
            let commits = [&["HEAD", old_head][..], &SAFE_PLACES].concat();
            let names: Vec<String> =
                compared.iter().flat_map(|(it, ..)| commits.iter().map(|at| name(at, it))).collect();
            let contents = if names.is_empty() { Vec::new() } else { git::object_contents(&top, &names) };
            for ((change, persons, strictness), in_git) in
                compared.into_iter().zip(contents.chunks(commits.len()))
            {
                change.wipes_uncommitted = self.is_wiped(change, &persons, in_git, strictness);
            }
        }
    }

    /// Sets [`super::Clues::is_in_git`].
    pub fn mark_versions_from_git(&self, changes: &mut [Change]) {
        let written = changes.iter_mut().filter(|change| change.after.is_some());
        for (top, changes) in self.by_repository(written, |change| &change.path) {
            // `git restore` takes from the index, and the other commands put what they take there too.
            let names: Vec<String> =
                changes.iter().map(|change| self.name_for_git(&top, "", change)).collect();
            let mut unlike = Vec::new();
            for ((change, id), name) in changes.into_iter().zip(git::object_ids(&top, &names)).zip(names) {
                change.clues.is_in_git =
                    change.after.as_ref().zip(id).is_some_and(|(after, id)| after.has_git_id(&id));
                if !change.clues.is_in_git && unlike.len() < MAX_COMPARED {
                    unlike.push((change, name));
                }
            }
            let (unlike, names): (Vec<&mut Change>, Vec<String>) = unlike.into_iter().unzip();
            let indexed = if names.is_empty() { Vec::new() } else { git::object_contents(&top, &names) };
            for (change, indexed) in unlike.into_iter().zip(indexed) {
                change.clues.is_in_git = self.is_converted_by_git(change, indexed.as_deref());
            }
        }
    }

    /// Whether git wrote the file with other bytes than its index has: other line ends, an LFS file or a conflict.
    fn is_converted_by_git(&self, change: &Change, indexed: Option<&[u8]>) -> bool {
        let [before, after] = [&change.before, &change.after]
            .map(|side| side.as_ref().and_then(|blob| text_of(&self.capture.store, blob)));
        let has_conflict = |text: &Option<Vec<u8>>| {
            text.iter()
                .flat_map(|text| text.split(|byte| *byte == b'\n'))
                .any(|it| it.starts_with(b"<<<<<<< "))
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

    /// Those of the contents that have left the index whose new lines are now nowhere.
    pub(super) fn lost_from_index<'a>(&self, top: &Path, unstaged: Vec<&'a RawChange>) -> Vec<&'a RawChange> {
        let places = [&["HEAD"][..], &SAFE_PLACES].concat();
        let names = |change: &&RawChange| {
            let kept = places.iter().map(|commit| format!("{commit}:{}", change.path));
            [change.id.clone(), change.old_id.clone()].into_iter().chain(kept).collect::<Vec<_>>()
        };
        let names: Vec<String> = unstaged.iter().take(MAX_COMPARED).flat_map(names).collect();
        let contents = if names.is_empty() { Vec::new() } else { git::object_contents(top, &names) };
        let is_lost = |change: &RawChange, contents: &[Option<Vec<u8>>]| {
            let on_disk =
                self.content(&self.name_in(top, change)).and_then(|blob| text_of(&self.capture.store, &blob));
            let own = &lines(&contents[..1]) - &lines(&contents[1..2]);
            !own.is_empty() && own.is_disjoint(&lines(&contents[2..])) && own.is_disjoint(&lines(&[on_disk]))
        };
        let pairs = unstaged.into_iter().zip(contents.chunks(2 + places.len()));
        pairs.filter(|(change, contents)| is_lost(change, contents)).map(|(change, _)| change).collect()
    }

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
        let [before, after] = [&change.before, &change.after]
            .map(|side| [side.as_ref().and_then(|blob| text_of(&self.capture.store, blob))]);
        let persons = [Some(persons.to_vec())];
        let own = &(&lines(&persons) & &lines(&before)) - &lines(in_git);
        let lost = (&own - &lines(&after)).len();
        match strictness {
            Strictness::AllLines => lost > 0 && lines(&after).is_subset(&lines(in_git)),
            Strictness::MostLines => 2 * lost > own.len(),
            Strictness::AnyLine => lost > 0,
        }
    }

    /// Groups items by the repository that holds their path, and drops those that none holds.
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

    /// How git names the changed file in `commit`, or with no commit in the index.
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
    committed.starts_with(LFS_POINTER_START) && {
        let digest: String = Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).collect();
        memchr::memmem::find(committed, digest.as_bytes()).is_some()
    }
}
