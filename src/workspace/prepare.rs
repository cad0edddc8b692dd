//! Before a call runs, stores every file that the call is about to change, wherever that file is.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::mirror::Node;
use super::named::credential_reason;
use super::scan::Scanner;
use super::tree::EntryKind;
use super::{Reach, Workspace, coverage, git, paths};
use crate::facts::{Certainty, Effect, Loss, Place, Target};
use crate::text::path_text;

/// The search for one target's files is limited, since the agent waits meanwhile.
const MAX_NAMES_WALKED: usize = 200_000;
const MAX_NAMES_WALKED_FOR_GUESS: usize = 5_000;
const MAX_NAMED_FILES: usize = 100_000;

/// The files on the disk that a target matches.
#[derive(Default)]
struct TargetFiles {
    files: BTreeSet<PathBuf>,
    /// The top folders of the repositories whose `.git` the target matches.
    repositories: Vec<PathBuf>,
    is_cut_short: bool,
}

impl Workspace {
    /// Makes each path absolute and free of symlinks, and finds the destination of each copy and move.
    pub fn resolve(&self, targets: Vec<Target>) -> Vec<Target> {
        let mut resolved = Vec::new();
        for mut target in targets {
            let source = target.source.take().map(|source| self.resolve_one(*source, false));
            let follows_link = !matches!(target.effect, Effect::Remove | Effect::MoveAway | Effect::MoveIn);
            if target.effect == Effect::Substitute {
                // `sed -i` replaces a symlink, where other programs write through it.
                resolved.push(self.resolve_one(target.clone(), false));
            }
            let is_folder = source.is_some() && self.absolute(&target.path).is_dir();
            let mut target = self.resolve_one(target, follows_link || is_folder);
            if let Some(source) = source {
                if is_folder && target.pattern.is_none() {
                    target = within_folder(target, &source);
                }
                target.source = Some(Box::new(source));
            }
            let path = &target.file();
            match (target.effect, target.certainty, &target.pattern) {
                // An argument is evidence only for a file that the command makes.
                (Effect::Generate, Certainty::Possible, None) if path.exists() => continue,
                // A command such as `git reset --hard` affects the whole repository.
                (Effect::Discard, Certainty::Guess, None) => {
                    let top = path.ancestors().find(|folder| folder.join(".git").exists());
                    target.path = path_text::escape(top.unwrap_or(path));
                }
                _ => {}
            }
            resolved.push(target);
        }
        resolved.dedup();
        resolved
    }

    fn resolve_one(&self, target: Target, follows_link: bool) -> Target {
        let path = self.absolute(&target.path);
        let has_link_name = !follows_link && target.pattern.is_none();
        let resolved = match path.parent().zip(path.file_name()) {
            Some((folder, name)) if has_link_name => paths::resolve(folder).map(|folder| folder.join(name)),
            _ => paths::resolve(&path),
        };
        Target { path: path_text::escape(&resolved.unwrap_or(path)), ..target }
    }

    fn absolute(&self, path: &str) -> PathBuf {
        let path = Path::new(path);
        match (path.strip_prefix("~"), &self.settings.surroundings.home) {
            (Ok(below), Some(home)) => home.join(below),
            // An agent reports its folder as text, in which the bytes that are not UTF-8 are lost.
            _ => self.root.join(path.strip_prefix(&*self.root.to_string_lossy()).unwrap_or(path)),
        }
    }

    /// Stores the files of resolved `targets`, and follows them until [`Self::end_calls`]. Returns what would be lost.
    ///
    /// A move becomes an [`Effect::CopyIn`] once its source is stored, since a rollback can then revert the move.
    pub fn prepare(&mut self, targets: &mut [Target]) -> Result<Vec<Loss>> {
        if targets.is_empty() {
            return Ok(Vec::new());
        }
        for scanner in self.scanners.iter_mut().filter(|scanner| scanner.has_hints() == Some(true)) {
            scanner.update(Reach::Hinted, &mut self.capture)?;
        }
        let mut losses = BTreeSet::new();
        let mut bytes_left = self.capture.limits.call_bytes;
        for target in targets {
            let mut is_secret = false;
            if let Some(source) = &target.source {
                let source_path = &source.file();
                is_secret = self.place_of(source_path) != Place::Project
                    && self.settings.surroundings.is_credential(source_path, 0o644);
                if target.effect == Effect::MoveIn && self.keep(source, &mut bytes_left)?.is_empty() {
                    let is_known = source.certainty < Certainty::Guess;
                    target.effect = if is_known { Effect::CopyIn } else { Effect::MoveIn };
                }
            }
            // Following the copy of a credential would put that credential in the store.
            if is_secret && !self.is_watched(&target.file()) {
                continue;
            }
            let unkept = self.keep(target, &mut bytes_left)?;
            if target.effect.destroys() && target.certainty < Certainty::Guess {
                losses.extend(unkept.into_iter().filter(|(path, _)| self.is_irreplaceable(path)));
            }
        }
        Ok(losses.into_iter().map(|(path, reason)| Loss { path: self.name_of(&path), reason }).collect())
    }

    /// Stops checking the named files at every snapshot.
    pub fn end_calls(&mut self) {
        self.named.deactivate();
        self.open_targets.clear();
    }

    /// Follows the files that have appeared under a running call's targets, where no watcher would see them.
    pub(super) fn follow_new_files(&mut self) {
        let found: Vec<PathBuf> =
            self.open_targets.iter().flat_map(|target| self.find(target).files).collect();
        for path in found.iter().take(self.capture.limits.ignored_names) {
            let place = self.place_of(path);
            if place != Place::Scratch && !self.is_watched(path) && self.named.len() < MAX_NAMED_FILES {
                self.named.follow_new(path, place);
            }
        }
    }

    /// Stores a target's files. Returns the paths that could not be stored, each with the reason.
    fn keep(&mut self, target: &Target, bytes_left: &mut u64) -> Result<Vec<(PathBuf, String)>> {
        let path = &target.file();
        if self.place_of(path) == Place::Scratch {
            return self.keep_scratch(target, bytes_left);
        }
        let TargetFiles { files, repositories, is_cut_short } = self.find(target);
        let unwatched: Vec<&PathBuf> = files.iter().filter(|file| !self.is_watched(file)).collect();
        let room = self.capture.limits.ignored_names.min(MAX_NAMED_FILES.saturating_sub(self.named.len()));
        let mut unkept = Vec::new();
        if is_cut_short || unwatched.len() > room {
            let reason = tr!(
                "it has more than %{ignored_names} files",
                ignored_names = self.capture.limits.ignored_names
            );
            unkept.push((path.to_owned(), reason));
        } else if !self.is_watched_folder(path) && !self.open_targets.contains(target) {
            self.open_targets.push(target.clone());
        }
        for file in unwatched.into_iter().take(room) {
            self.named.follow(file, self.place_of(file), &mut self.capture)?;
        }
        if target.effect.destroys() || target.effect == Effect::MoveAway {
            unkept.extend(self.capture_left_out(files.iter(), bytes_left)?);
            for top in repositories {
                if let Err(reason) = self.repositories.store_whole(&top, &mut self.capture, bytes_left) {
                    unkept.push((top.join(".git"), format!("{reason:#}")));
                }
            }
        }
        Ok(unkept)
    }

    /// Among temporary files and build output, we store only a single file that existed before the agent named it.
    fn keep_scratch(&mut self, target: &Target, bytes_left: &mut u64) -> Result<Vec<(PathBuf, String)>> {
        let path = target.file();
        let Ok(metadata) = fs::symlink_metadata(&path) else {
            self.agents_scratch.insert(&target.path);
            return Ok(Vec::new());
        };
        let is_at_risk = target.effect.destroys() || target.effect == Effect::MoveAway;
        if !is_at_risk || self.agents_scratch.contains(&target.path) {
            return Ok(Vec::new());
        }
        if !metadata.is_file() || path.starts_with("/proc") || path.starts_with("/sys") {
            return Ok(vec![(path, tr!("it is temporary").to_owned())]);
        }
        self.named.follow(&path, Place::Scratch, &mut self.capture)?;
        if target.effect == Effect::MoveAway {
            self.capture_left_out([&path].into_iter(), bytes_left)
        } else {
            Ok(Vec::new())
        }
    }

    /// Captures the `files` that the usual limits left out, smallest first. Returns the files that are still left out.
    pub(super) fn capture_left_out<'a>(
        &mut self,
        files: impl Iterator<Item = &'a PathBuf>,
        bytes_left: &mut u64,
    ) -> Result<Vec<(PathBuf, String)>> {
        let is_left_out = |workspace: &Self, path: &Path| {
            workspace.file(path).is_some_and(|file| file.entry.kind == EntryKind::Uncaptured)
        };
        let left_out = files.filter(|path| is_left_out(self, path));
        let mut left_out: Vec<_> =
            left_out.filter_map(|path| Some((path, fs::symlink_metadata(path).ok()?))).collect();
        left_out.sort_by_key(|(_, metadata)| metadata.len());
        let mut unkept = Vec::new();
        for (path, metadata) in left_out {
            let is_credential =
                self.capture.left_out.get(path).is_some_and(|reason| reason == credential_reason());
            if !is_credential && (metadata.len() > *bytes_left || !self.capture.exempt(path, &metadata)) {
                let limit = self.capture.limits.call_bytes >> 20;
                let reason =
                    tr!("it is past the %{limit} MiB that we keep for one call, or the run's total", limit);
                unkept.push((path.clone(), reason));
                continue;
            }
            *bytes_left = bytes_left.saturating_sub(metadata.len());
            let has_file = |scanner: &&mut Scanner| scanner.mirror.node(path).and_then(Node::file).is_some();
            match self.scanners.iter_mut().find(has_file) {
                Some(scanner) => scanner.capture_again(path, &mut self.capture)?,
                None => self.named.capture_again(path, &mut self.capture)?,
            }
            if is_left_out(self, path) {
                unkept.push((path.clone(), self.capture.left_out.get(path).cloned().unwrap_or_default()));
            }
        }
        Ok(unkept)
    }

    fn is_irreplaceable(&self, path: &Path) -> bool {
        self.place_of(path) != Place::Scratch && !git::is_committed(path)
    }

    /// Finds a target's files. In a watched folder, a broad target needs only the files that snapshots left out.
    fn find(&self, target: &Target) -> TargetFiles {
        let top = &target.file();
        let matcher = target.matcher();
        let mut found = TargetFiles::default();
        let is_broad = target.certainty == Certainty::Guess
            || matches!(target.effect, Effect::Format | Effect::Generate);
        let may_be_anything =
            target.pattern.as_deref().is_none_or(|pattern| pattern.trim_matches(['*', '/']).is_empty());
        match target.effect {
            Effect::Clean | Effect::CleanIgnored => {
                for path in git::untracked(top, target.effect == Effect::CleanIgnored) {
                    self.find_within(&path, MAX_NAMES_WALKED, &mut found);
                }
                // git leaves a nested repository alone, unless it is forced twice.
                found.files.retain(|file| {
                    matcher.covers(file) && !found.repositories.iter().any(|top| file.starts_with(top))
                });
                found.repositories.clear();
            }
            Effect::Discard if !self.is_watched(top) && !self.is_watched_folder(top) => {
                found.files.extend(git::modified(top).into_iter().filter(|path| matcher.covers(path)));
            }
            // Snapshots already have the tracked files here, except for those that were left out.
            Effect::Discard => {
                let is_tracked =
                    |path: &&PathBuf| self.scanner_of(path).is_some_and(|it| it.coverage.keeps(path));
                let left_out =
                    self.capture.left_out.keys().filter(|path| matcher.covers(path)).filter(is_tracked);
                found.files.extend(left_out.filter(|path| !git::is_committed(path)).cloned());
            }
            _ if is_broad && may_be_anything => {}
            _ if is_broad && self.is_watched_folder(top) => {
                found.files.extend(self.capture.left_out.keys().filter(|path| matcher.covers(path)).cloned());
            }
            _ => {
                let max_names = if is_broad { MAX_NAMES_WALKED_FOR_GUESS } else { MAX_NAMES_WALKED };
                for path in self.expand(target, max_names, &mut found.is_cut_short) {
                    if !path.is_dir() || path.is_symlink() {
                        found.files.insert(path);
                    } else if target.effect.enters_folders() && target.effect != Effect::Touch {
                        self.find_within(&path, max_names, &mut found);
                    }
                }
                found.files.retain(|file| self.place_of(file) != Place::Scratch);
            }
        }
        found
    }

    /// The paths that the shell would expand the target to.
    fn expand(&self, target: &Target, max_names: usize, is_cut_short: &mut bool) -> Vec<PathBuf> {
        let top = &target.file();
        let matcher = target.matcher();
        let Some(pattern) = &target.pattern else { return vec![top.clone()] };
        let is_recursive = pattern.contains("**");
        let depth = if is_recursive { usize::MAX } else { pattern.split('/').count() };
        let is_entered = |entry: &walkdir::DirEntry| {
            if is_recursive {
                return !entry.file_type().is_dir()
                    || !(entry.file_name() == ".git" || self.is_scratch_folder(entry.path()));
            }
            // A shell's `*` does not match a leading dot.
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            !is_hidden
                || pattern.split('/').nth(entry.depth() - 1).is_some_and(|part| part.starts_with(['.', '{']))
        };
        let mut entries =
            WalkDir::new(top).min_depth(1).max_depth(depth).into_iter().filter_entry(is_entered).flatten();
        let paths = entries.by_ref().take(max_names).map(walkdir::DirEntry::into_path);
        let selected = paths.filter(|path| matcher.selects(paths::relative(top, path))).collect();
        *is_cut_short |= entries.next().is_some();
        selected
    }

    fn find_within(&self, top: &Path, max_names: usize, found: &mut TargetFiles) {
        let mut entries = WalkDir::new(top).follow_root_links(false).into_iter();
        let mut names = 0;
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            names += 1;
            if names > max_names {
                found.is_cut_short = true;
                return;
            }
            if !entry.file_type().is_dir() {
                if self.place_of(entry.path()) != Place::Scratch {
                    found.files.insert(entry.into_path());
                }
            } else if entry.file_name() == ".git" {
                found.repositories.extend(entry.path().parent().map(Path::to_owned));
                entries.skip_current_dir();
            } else if self.is_scratch_folder(entry.path()) {
                entries.skip_current_dir();
            }
        }
    }

    fn is_scratch_folder(&self, folder: &Path) -> bool {
        self.place_of(folder) == Place::Scratch
            || (coverage::is_cache(folder) && !self.is_watched_folder(folder))
    }
}

/// The target of a copy or a move into the existing folder `target`.
fn within_folder(mut target: Target, source: &Target) -> Target {
    target.certainty = target.certainty.max(source.certainty);
    match &source.pattern {
        Some(pattern) => target.pattern = pattern.rsplit('/').next().map(str::to_owned),
        None => {
            target.path =
                path_text::escape(&target.file().join(source.file().file_name().unwrap_or_default()));
        }
    }
    target
}
