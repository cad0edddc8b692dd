//! Before a call runs, keeps every file that it is about to change, wherever that file is.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::named::CREDENTIAL;
use super::tree::Kind;
use super::{Reach, Workspace, coverage, git, paths};
use crate::facts::{Certainty, Effect, Loss, Place, Target};
use crate::text::path_text;

/// The agent waits while we look for the files of one target.
const MAX_NAMES_WALKED: usize = 200_000;
const MAX_NAMES_WALKED_FOR_GUESS: usize = 5_000;
const MAX_NAMED_FILES: usize = 100_000;

/// What a target stands for on the disk.
#[derive(Default)]
struct Found {
    files: BTreeSet<PathBuf>,
    /// The tops of the repositories whose `.git` is among the files.
    repositories: Vec<PathBuf>,
    is_cut_short: bool,
}

impl Workspace {
    /// Makes each path absolute and free of symlinks, and decides where each copy and move leads.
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
        match (Path::new(path).strip_prefix("~"), &self.settings.surroundings.home) {
            (Ok(below), Some(home)) => home.join(below),
            // An agent reports its folder as text, in which the bytes that are not UTF-8 are lost.
            _ => self
                .root
                .join(Path::new(path).strip_prefix(&*self.root.to_string_lossy()).unwrap_or(Path::new(path))),
        }
    }

    /// Keeps the files of resolved `targets`, and follows them until [`Self::end_calls`].
    ///
    /// A move becomes a [`Effect::CopyIn`] once its source is kept, since a rollback can then take it back.
    pub fn prepare(&mut self, targets: &mut [Target]) -> Result<Vec<Loss>> {
        if targets.is_empty() {
            return Ok(Vec::new());
        }
        for scanner in self.scanners.iter_mut().filter(|scanner| scanner.has_hints() == Some(true)) {
            scanner.update(Reach::Hinted, &mut self.capture)?;
        }
        let (mut losses, mut bytes_left) = (BTreeSet::new(), self.capture.limits.call_bytes);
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
            // To follow the copy of a credential would be to copy that credential.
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

    /// Stops looking at the named files in each snapshot.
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

    /// Returns what could not be kept, with the reason.
    fn keep(&mut self, target: &Target, bytes_left: &mut u64) -> Result<Vec<(PathBuf, String)>> {
        let path = &target.file();
        if self.place_of(path) == Place::Scratch {
            return self.keep_scratch(target, bytes_left);
        }
        let Found { files, repositories, is_cut_short } = self.find(target);
        let unwatched: Vec<&PathBuf> = files.iter().filter(|file| !self.is_watched(file)).collect();
        let room = self.capture.limits.ignored_names.min(MAX_NAMED_FILES.saturating_sub(self.named.len()));
        let mut unkept = Vec::new();
        if is_cut_short || unwatched.len() > room {
            unkept.push((
                path.to_owned(),
                format!("it has more than {} files", self.capture.limits.ignored_names),
            ));
        } else if !self.is_watched(&path.join("new")) && !self.open_targets.contains(target) {
            self.open_targets.push(target.clone());
        }
        for file in unwatched.into_iter().take(room) {
            self.named.follow(file, self.place_of(file), &self.settings.surroundings, &mut self.capture)?;
        }
        if target.effect.destroys() || target.effect == Effect::MoveAway {
            unkept.extend(self.capture_left_out(files.iter(), bytes_left)?);
            for top in repositories {
                let reason = self.repositories.secure(&top, &mut self.capture, bytes_left).err();
                unkept.extend(reason.map(|reason| (top.join(".git"), format!("{reason:#}"))));
            }
        }
        Ok(unkept)
    }

    /// Of temporary files and build output, only a single file that was there before the agent named it is kept.
    fn keep_scratch(&mut self, target: &Target, bytes_left: &mut u64) -> Result<Vec<(PathBuf, String)>> {
        let path = target.file();
        let Ok(metadata) = fs::symlink_metadata(&path) else {
            self.agents_scratch.insert(&target.path);
            return Ok(Vec::new());
        };
        if self.agents_scratch.contains(&target.path)
            || !(target.effect.destroys() || target.effect == Effect::MoveAway)
        {
            return Ok(Vec::new());
        }
        if !metadata.is_file() || path.starts_with("/proc") || path.starts_with("/sys") {
            return Ok(vec![(path, "it is temporary".to_owned())]);
        }
        self.named.follow(&path, Place::Scratch, &self.settings.surroundings, &mut self.capture)?;
        if target.effect == Effect::MoveAway {
            self.capture_left_out([&path].into_iter(), bytes_left)
        } else {
            Ok(Vec::new())
        }
    }

    /// Captures those of `files` that the usual limits left out, smallest first. Returns those that still are.
    pub(super) fn capture_left_out<'a>(
        &mut self,
        files: impl Iterator<Item = &'a PathBuf>,
        bytes_left: &mut u64,
    ) -> Result<Vec<(PathBuf, String)>> {
        let is_left_out = |workspace: &Self, path: &Path| {
            workspace.file(path).is_some_and(|file| file.entry.kind == Kind::Uncaptured)
        };
        let left_out = files.filter(|path| is_left_out(self, path));
        let mut left_out: Vec<_> =
            left_out.filter_map(|path| Some((path, fs::symlink_metadata(path).ok()?))).collect();
        left_out.sort_by_key(|(_, metadata)| metadata.len());
        let mut unkept = Vec::new();
        for (path, metadata) in left_out {
            let is_credential = self.capture.left_out.get(path).is_some_and(|reason| reason == CREDENTIAL);
            if !is_credential && (metadata.len() > *bytes_left || !self.capture.exempt(path, &metadata)) {
                let limit = self.capture.limits.call_bytes >> 20;
                unkept.push((
                    path.clone(),
                    format!("it is past the {limit} MiB that we keep for one call, or the run's total"),
                ));
                continue;
            }
            *bytes_left = bytes_left.saturating_sub(metadata.len());
            match self
                .scanners
                .iter_mut()
                .find(|scanner| scanner.mirror.node(path).is_some_and(|it| it.file().is_some()))
            {
                Some(scanner) => scanner.capture_again(path, &mut self.capture)?,
                None => self.named.capture_again(path, &self.settings.surroundings, &mut self.capture)?,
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

    fn find(&self, target: &Target) -> Found {
        let (top, matcher) = (&target.file(), target.matcher());
        let mut found = Found::default();
        let is_broad = target.certainty == Certainty::Guess
            || matches!(target.effect, Effect::Format | Effect::Generate);
        let may_be_anything =
            target.pattern.as_deref().is_none_or(|pattern| pattern.trim_matches(['*', '/']).is_empty());
        match target.effect {
            Effect::Clean | Effect::CleanIgnored => {
                let untracked = git::untracked(top, target.effect == Effect::CleanIgnored);
                untracked.iter().for_each(|path| self.find_within(path, MAX_NAMES_WALKED, &mut found));
                // git leaves a nested repository alone, unless it is forced twice.
                found.files.retain(|file| {
                    matcher.covers(file) && !found.repositories.iter().any(|top| file.starts_with(top))
                });
                found.repositories.clear();
            }
            Effect::Discard if !self.is_watched(top) && !self.is_watched(&top.join("new")) => {
                found.files.extend(git::modified(top).into_iter().filter(|path| matcher.covers(path)));
            }
            // The watcher has all of these but the ones that were left out.
            Effect::Discard => {
                let is_tracked =
                    |path: &&PathBuf| self.scanner_of(path).is_some_and(|it| it.coverage.keeps(path));
                let left_out =
                    self.capture.left_out.keys().filter(|path| matcher.covers(path)).filter(is_tracked);
                found.files.extend(left_out.filter(|path| !git::is_committed(path)).cloned());
            }
            _ if is_broad && may_be_anything => {}
            _ if is_broad && self.is_watched(&top.join("new")) => {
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

    /// The paths that the shell would put in the target's place.
    fn expand(&self, target: &Target, max_names: usize, is_cut_short: &mut bool) -> Vec<PathBuf> {
        let (top, matcher) = (&target.file(), target.matcher());
        let Some(pattern) = &target.pattern else { return vec![top.clone()] };
        let is_recursive = pattern.contains("**");
        let depth = if is_recursive { usize::MAX } else { pattern.split('/').count() };
        let is_entered = |entry: &walkdir::DirEntry| {
            // A shell's `*` does not match a leading dot.
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let is_skipped = if is_recursive {
                entry.file_type().is_dir()
                    && (entry.file_name() == ".git" || self.is_scratch_folder(entry.path()))
            } else {
                is_hidden
                    && !pattern
                        .split('/')
                        .nth(entry.depth() - 1)
                        .is_some_and(|part| part.starts_with(['.', '{']))
            };
            !is_skipped
        };
        let mut entries =
            WalkDir::new(top).min_depth(1).max_depth(depth).into_iter().filter_entry(is_entered).flatten();
        let paths = entries.by_ref().take(max_names).map(walkdir::DirEntry::into_path);
        let selected = paths.filter(|path| matcher.selects(paths::relative(top, path))).collect();
        *is_cut_short |= entries.next().is_some();
        selected
    }

    fn find_within(&self, top: &Path, max_names: usize, found: &mut Found) {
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
                found
                    .files
                    .extend((self.place_of(entry.path()) != Place::Scratch).then(|| entry.into_path()));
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
            || (coverage::is_cache(folder) && !self.is_watched(&folder.join("new")))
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
