//! A model of the working tree, built from a log's edits alone.
//!
//! Each version of a file has an id. If the text is known, the id is its hash. Otherwise the id is a sum: each edit
//! adds the hashes of its new lines and subtracts those of its old lines, so undoing an edit restores the old id.
//! Files outside the project are modelled but never reported, since backups and scripts live there.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use globset::GlobBuilder;

use super::project::is_covered;
use crate::agents::tools::edit::{Edit, EditKind, MAX_HUNKS, hunks};
use crate::agents::tools::shell;
use crate::facts::{BlobId, Change, Hunk, Seen, Snapshot, hash};

const MAX_FILES: usize = 10_000;
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_ALL_TEXT_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct SimulatedTree {
    files: BTreeMap<String, File>,
    seen: Seen,
    id: u64,
    unknowns: u64,
    text_bytes: usize,
    /// What the current call has done.
    touched: BTreeMap<String, Touch>,
}

/// Contents are given by their ids, and `None` is a missing file.
#[derive(Default)]
struct File {
    now: Option<u64>,
    text: Option<Arc<str>>,
    committed: Option<u64>,
    stashed: Option<Option<u64>>,
}

#[derive(Default)]
struct Touch {
    before: Option<u64>,
    renamed_from: Option<String>,
    hunks: Vec<Hunk>,
}

type Place<'a> = &'a dyn Fn(&Path) -> String;

impl SimulatedTree {
    /// Applies one call's edits. `None` if the project is left as it was.
    pub fn apply(&mut self, edits: Vec<Edit>, place: Place) -> Option<Snapshot> {
        for edit in edits {
            if self.files.len() <= MAX_FILES {
                self.edit(edit, place);
            }
        }
        let changes = self.take_changes();
        if self.files.len() > MAX_FILES {
            self.files.clear();
            self.text_bytes = 0;
        }
        (!changes.is_empty()).then(|| Snapshot {
            tree: name(self.id).as_str().into(),
            changes,
            ..Snapshot::default()
        })
    }

    fn edit(&mut self, Edit { path, kind }: Edit, place: Place) {
        let path = place(&path);
        match kind {
            EditKind::Read => {
                self.seen.insert(&path);
            }
            EditKind::Write(text) => self.write(&path, text),
            EditKind::Append(Some(text)) if self.exists(&path) => self.replace(&path, "", &text, false),
            EditKind::Append(text) => self.write(&path, text),
            EditKind::Replace { old, new, everywhere } => self.replace(&path, &old, &new, everywhere),
            EditKind::Modify(hunks) => {
                self.file(&path, true);
                let id = self.unknown();
                self.set(&path, Some(id), None, hunks);
            }
            EditKind::Remove { is_sure } => {
                let known = self.under(&path);
                if known.is_empty() && (is_sure || self.seen.contains(&path)) {
                    self.file(&path, true);
                    self.set(&path, None, None, Vec::new());
                }
                for path in &known {
                    self.set(path, None, None, Vec::new());
                }
            }
            EditKind::CopyTo(target) => self.copy(&path, &place(&target)),
            EditKind::MoveTo(target) => {
                let target = place(&target);
                let known = self.under(&path);
                if known.is_empty() {
                    self.rename(&path, &target);
                }
                // A file that is gone does not come back by moving.
                for source in known.into_iter().filter(|source| self.exists(source)).collect::<Vec<_>>() {
                    let Some(rest) = source.strip_prefix(&path) else { continue };
                    self.rename(&source, &format!("{target}{rest}"));
                }
            }
            EditKind::Restore => self.restore(&path, false),
            EditKind::Stash => self.restore("", true),
            EditKind::Unstash => {
                let stashed = self
                    .files
                    .iter_mut()
                    .filter_map(|(path, file)| Some((path.clone(), file.stashed.take()?)));
                for (path, id) in stashed.collect::<Vec<_>>() {
                    self.set(&path, id, None, Vec::new());
                }
            }
            EditKind::Commit => {
                for file in self.files.values_mut() {
                    file.committed = file.now;
                }
            }
            EditKind::RunFrom(folder) => {
                if let Some(code) = self.files.get(&path).and_then(|file| file.text.clone()) {
                    for edit in shell::rewrites(&code, &folder) {
                        self.edit(edit, place);
                    }
                }
            }
        }
    }

    fn exists(&self, path: &str) -> bool {
        self.files.get(path).map_or_else(|| self.seen.contains(path), |file| file.now.is_some())
    }

    /// A file that is new to the model is assumed to exist if `must_exist` or if it has been read.
    fn file(&mut self, path: &str, must_exist: bool) -> (Option<u64>, Option<Arc<str>>) {
        let original = (must_exist || self.seen.contains(path)).then(|| hash(("original", path)));
        let initial = File { now: original, committed: original, ..File::default() };
        let file = self.files.entry(path.to_owned()).or_insert(initial);
        (file.now, file.text.clone())
    }

    fn unknown(&mut self) -> u64 {
        self.unknowns += 1;
        hash(("unknown", self.unknowns))
    }

    /// The known files that a path, a folder or a glob names.
    fn under(&self, path: &str) -> Vec<String> {
        if path.contains(['*', '?'])
            && let Ok(glob) = GlobBuilder::new(path).literal_separator(true).build()
        {
            let glob = glob.compile_matcher();
            return self.files.keys().filter(|file| glob.is_match(file)).cloned().collect();
        }
        let is_inside = |file: &&String| match path {
            "" => is_covered(file),
            _ => Path::new(file).starts_with(path),
        };
        let candidates = self.files.range(path.to_owned()..).map(|(file, _)| file);
        candidates.take_while(|file| file.starts_with(path)).filter(is_inside).cloned().collect()
    }

    fn write(&mut self, path: &str, text: Option<String>) {
        let (_, old) = self.file(path, false);
        let Some(text) = text else {
            let id = self.unknown();
            return self.set(path, Some(id), None, Vec::new());
        };
        let hunks = hunks(old.as_deref().unwrap_or_default(), &text);
        self.set(path, Some(hash(&text)), Some(text.into()), hunks);
    }

    /// Appends if `old` is empty.
    fn replace(&mut self, path: &str, old: &str, new: &str, everywhere: bool) {
        let (id, text) = self.file(path, true);
        let count = if everywhere { MAX_TEXT_BYTES / new.len().max(1) } else { 1 };
        match text {
            Some(text) if old.is_empty() => self.write(path, Some(format!("{text}{new}"))),
            Some(text) if text.contains(old) => self.write(path, Some(text.replacen(old, new, count.max(1)))),
            _ => {
                let sum = |text: &str| text.lines().map(hash).fold(0, u64::wrapping_add);
                let difference = match sum(new).wrapping_sub(sum(old)) {
                    // Lines that only changed places.
                    0 => hash(new).wrapping_sub(hash(old)),
                    difference => difference,
                };
                self.set(path, Some(id.unwrap_or_default().wrapping_add(difference)), None, hunks(old, new));
            }
        }
    }

    fn copy(&mut self, source: &str, target: &str) {
        let (id, text) = self.file(source, true);
        let id = id.unwrap_or_else(|| self.unknown());
        self.file(target, false);
        self.set(target, Some(id), text, Vec::new());
    }

    fn rename(&mut self, source: &str, target: &str) {
        if source == target {
            return;
        }
        let is_new = !self.exists(target);
        self.copy(source, target);
        self.set(source, None, None, Vec::new());
        if is_new
            && is_covered(source)
            && let Some(touch) = self.touched.get_mut(target)
        {
            touch.renamed_from = Some(source.to_owned());
        }
    }

    /// Git leaves alone the files that it does not track.
    fn restore(&mut self, path: &str, stashes: bool) {
        for path in self.under(path) {
            let Some(file) = self.files.get_mut(&path) else { continue };
            let committed = file.committed;
            if committed.is_some() && committed != file.now {
                if stashes {
                    file.stashed = Some(file.now);
                }
                self.set(&path, committed, None, Vec::new());
            }
        }
    }

    fn set(&mut self, path: &str, id: Option<u64>, text: Option<Arc<str>>, hunks: Vec<Hunk>) {
        let Some(file) = self.files.get_mut(path) else { return };
        let length = |text: &Option<Arc<str>>| text.as_deref().map_or(0, str::len);
        self.text_bytes -= length(&file.text);
        let room = MAX_TEXT_BYTES.min(MAX_ALL_TEXT_BYTES - self.text_bytes);
        file.text = text.filter(|text| text.len() <= room);
        self.text_bytes += length(&file.text);
        let before = std::mem::replace(&mut file.now, id);
        if is_covered(path) {
            let weight = |id: Option<u64>| id.map_or(0, |id| hash((path, id)));
            self.id = self.id.wrapping_add(weight(id)).wrapping_sub(weight(before));
            self.touched
                .entry(path.to_owned())
                .or_insert(Touch { before, ..Touch::default() })
                .hunks
                .extend(hunks);
        }
    }

    fn take_changes(&mut self) -> Vec<Change> {
        let mut touched = std::mem::take(&mut self.touched);
        let now = |path: &str| self.files.get(path).and_then(|file| file.now);
        // A rename is one change, if its source was there before the call and is gone after it.
        let renames =
            touched.iter_mut().filter_map(|(path, touch)| Some((path.clone(), touch.renamed_from.take()?)));
        for (target, source) in renames.collect::<Vec<_>>() {
            let before = touched.get(&source).and_then(|touch| touch.before);
            let is_rename = before.is_some() && now(&source).is_none() && now(&target).is_some();
            if is_rename && let Some(touch) = touched.get_mut(&target).filter(|touch| touch.before.is_none())
            {
                touch.before = before;
                touch.renamed_from = Some(source.clone());
                touched.remove(&source);
            }
        }
        let blob = |id: u64| BlobId::from(name(id).as_str());
        let changed = touched
            .into_iter()
            .filter(|(path, touch)| touch.before != now(path) || touch.renamed_from.is_some());
        changed
            .map(|(path, Touch { before, renamed_from, mut hunks })| {
                let added = hunks.iter().map(|hunk| hunk.new_lines).fold(0, u32::saturating_add);
                let removed = hunks.iter().map(|hunk| hunk.old_lines).fold(0, u32::saturating_add);
                hunks.truncate(MAX_HUNKS);
                let before = before.map(blob);
                let after = now(&path).map(blob);
                Change { path, before, after, renamed_from, added, removed, hunks, ..Change::default() }
            })
            .collect()
    }
}

fn name(id: u64) -> String {
    format!("{id:016x}")
}
