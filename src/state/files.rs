//! The paths that the agent has changed, as a difference between then and now.

use std::collections::BTreeMap;

use crate::facts::{BlobId, Change, Place, Recent};
use crate::text::Message;

#[derive(Debug, Clone, PartialEq)]
pub struct ChangedFile {
    /// The file's content before the agent first changed it.
    pub original: Option<BlobId>,
    current: Option<BlobId>,
    pub renamed_from: Option<String>,
    place: Place,
    /// No change to the file is known to be the agent's.
    pub is_doubtful: bool,
    /// Someone else has changed the file since the original. A comparison with the original would count their lines.
    is_shared: bool,
    /// Lines, against the original. For a shared file, the sum of the agent's changes.
    pub added: u32,
    pub removed: u32,
}

impl ChangedFile {
    /// The path for a list that a person reads. The list must not call their own work the agent's.
    pub fn named(&self, path: &str) -> Message {
        match (self.status(), self.is_doubtful) {
            ('=', _) => msg!("%{path} (rolled back)", path),
            (_, true) => msg!("%{path} (may be yours)", path),
            (_, false) => path.into(),
        }
    }

    /// The letter that `git status` would show, or `=` for a file that has been rolled back.
    pub fn status(&self) -> char {
        match (&self.original, &self.current, &self.renamed_from) {
            (original, current, None) if original == current => '=',
            (_, None, _) => 'D',
            (None, _, _) => 'A',
            (_, _, Some(_)) => 'R',
            _ => 'M',
        }
    }
}

/// A file that is put back as it was, or created and then removed, leaves the set.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChangedFiles {
    files: BTreeMap<String, ChangedFile>,
    /// The lines added and removed, in all files.
    lines: (u64, u64),
    /// The path of each content that was recently added, and of each that was deleted.
    added: Recent<BlobId, String>,
    deleted: Recent<BlobId, String>,
    is_of_run: bool,
}

impl ChangedFiles {
    /// The files of a whole run, whose lines count from the start of the run and not from the start of a task.
    pub fn of_run() -> Self {
        Self { is_of_run: true, ..Self::default() }
    }

    pub fn record(&mut self, changes: &[&Change], is_doubtful: bool) {
        for change in changes {
            self.record_one(change, is_doubtful);
            self.pair_copy_with_deletion(change);
        }
    }

    fn record_one(&mut self, change: &Change, is_doubtful: bool) {
        let source = change.renamed_from.as_ref().unwrap_or(&change.path);
        let mut file = self.remove(source).unwrap_or_else(|| ChangedFile {
            original: change.before.clone(),
            current: change.before.clone(),
            renamed_from: None,
            place: change.place,
            is_doubtful,
            is_shared: false,
            added: 0,
            removed: 0,
        });
        file.is_shared |= file.current != change.before;
        file.current.clone_from(&change.after);
        file.place = file.place.max(change.place);
        file.is_doubtful &= is_doubtful;
        let summed = (file.added.saturating_add(change.added), file.removed.saturating_add(change.removed));
        (file.added, file.removed) = self.net_lines(change).filter(|_| !file.is_shared).unwrap_or(summed);
        if file.original.is_some() {
            let first_name = file.renamed_from.take().unwrap_or_else(|| source.clone());
            file.renamed_from = Some(first_name).filter(|name| *name != change.path);
        }
        if file.original != file.current || file.renamed_from.is_some() {
            self.insert(change.path.clone(), file);
        }
    }

    /// A copy in one step and a deletion in another are one rename too.
    fn pair_copy_with_deletion(&mut self, change: &Change) {
        let (index, content) =
            match self.files.get(&change.path).map(|file| (file.original.clone(), file.current.clone())) {
                Some((None, Some(content))) => (&mut self.added, content),
                Some((Some(content), None)) => (&mut self.deleted, content),
                _ => return,
            };
        index.insert(content.clone(), change.path.clone());
        let Some((copy, source)) = self.added.get(&content).cloned().zip(self.deleted.get(&content).cloned())
        else {
            return;
        };
        let is = |path: &String, sides: [Option<&BlobId>; 2]| {
            self.files.get(path).is_some_and(|file| [file.original.as_ref(), file.current.as_ref()] == sides)
        };
        if is(&copy, [None, Some(&content)]) && is(&source, [Some(&content), None]) {
            let place = self.remove(&source).map_or(change.place, |file| file.place.max(change.place));
            let original = Some(content.clone());
            let current = Some(content);
            let is_doubtful = self.files.get(&copy).is_some_and(|file| file.is_doubtful);
            self.insert(
                copy,
                ChangedFile {
                    original,
                    current,
                    renamed_from: Some(source),
                    place,
                    is_doubtful,
                    is_shared: false,
                    added: 0,
                    removed: 0,
                },
            );
        }
    }

    /// Late evidence has shown that the agent changed this file.
    pub fn claim(&mut self, path: &str) {
        if let Some(file) = self.files.get_mut(path) {
            file.is_doubtful = false;
        }
    }

    /// A file that is rolled back stays counted, since nothing spent is refunded.
    pub fn note_restored(&mut self, change: &Change) {
        if let Some(mut file) = self.remove(&change.path) {
            file.is_shared |= file.current != change.before;
            file.current.clone_from(&change.after);
            let rest = (file.added.saturating_sub(change.removed), file.removed.saturating_sub(change.added));
            let net = if file.original == file.current {
                Some((0, 0))
            } else {
                self.net_lines(change).filter(|_| !file.is_shared)
            };
            (file.added, file.removed) = net.unwrap_or(rest);
            self.insert(change.path.clone(), file);
        }
    }

    fn insert(&mut self, path: String, file: ChangedFile) {
        self.remove(&path);
        self.lines = (self.lines.0 + u64::from(file.added), self.lines.1 + u64::from(file.removed));
        self.files.insert(path, file);
    }

    fn remove(&mut self, path: &str) -> Option<ChangedFile> {
        let file = self.files.remove(path)?;
        self.lines = (self.lines.0 - u64::from(file.added), self.lines.1 - u64::from(file.removed));
        Some(file)
    }

    /// What the changed file held before the agent first changed it. `None` if its lines are not followed here.
    pub(super) fn original_of(&self, change: &Change) -> Option<Option<&BlobId>> {
        let file = self.get(change.renamed_from.as_ref().unwrap_or(&change.path))?;
        file.place.max(change.place).is_project().then_some(file.original.as_ref())
    }

    fn net_lines(&self, change: &Change) -> Option<(u32, u32)> {
        change.net_lines_of_run.filter(|_| self.is_of_run).or(change.net_lines)
    }

    pub fn count(&self) -> u64 {
        self.files.len() as u64
    }

    pub fn get(&self, path: &str) -> Option<&ChangedFile> {
        self.files.get(path)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&String, &ChangedFile)> {
        self.files.iter()
    }

    /// Lines added and removed.
    pub fn lines(&self) -> (u64, u64) {
        self.lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(path: &str, before: Option<&str>, after: Option<&str>) -> Change {
        Change {
            path: path.into(),
            before: before.map(Into::into),
            after: after.map(Into::into),
            ..Change::default()
        }
    }

    fn rename(from: &str, to: &str, content: &str) -> Change {
        Change { renamed_from: Some(from.into()), ..change(to, Some(content), Some(content)) }
    }

    fn after(steps: &[Change]) -> Vec<String> {
        let mut files = ChangedFiles::default();
        for step in steps {
            files.record(&[step], false);
        }
        files.iter().map(|(path, file)| format!("{} {path}", file.status())).collect()
    }

    #[test]
    fn a_file_edited_twice_is_one() {
        assert_eq!(after(&[change("a", Some("1"), Some("2")), change("a", Some("2"), Some("3"))]), ["M a"]);
    }

    #[test]
    fn what_is_put_back_or_cleaned_up_is_no_change() {
        assert!(after(&[change("a", Some("1"), Some("2")), change("a", Some("2"), Some("1"))]).is_empty());
        assert!(after(&[change("scratch", None, Some("1")), change("scratch", Some("1"), None)]).is_empty());
        assert!(after(&[rename("a", "b", "1"), rename("b", "a", "1")]).is_empty());
    }

    #[test]
    fn the_total_of_lines_follows_renames_and_rollbacks() {
        let edit = |path, added| Change { added, removed: 1, ..change(path, Some("1"), Some("2")) };
        let mut files = ChangedFiles::default();
        files.record(&[&edit("a", 2), &edit("b", 3), &edit("c", 4), &rename("a", "b", "2")], false);
        assert_eq!(files.lines(), (6, 2));
        files.note_restored(&change("c", Some("2"), Some("1")));
        assert_eq!(files.lines(), (2, 1));
    }

    #[test]
    fn a_rename_is_one_however_it_is_done() {
        assert_eq!(after(&[change("a", Some("1"), Some("2")), rename("a", "b", "2")]), ["R b"]);
        assert_eq!(after(&[rename("a", "b", "1"), rename("b", "c", "1")]), ["R c"]);
        assert_eq!(after(&[change("b", None, Some("1")), change("a", Some("1"), None)]), ["R b"]);
        assert_eq!(after(&[change("a", None, Some("1")), rename("a", "b", "1")]), ["A b"]);
    }
}
