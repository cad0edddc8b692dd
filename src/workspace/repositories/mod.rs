//! Stores what only a repository has: its refs with their history, its stash and its staged contents.
//!
//! The objects are hard-linked into our store, where they outlive `git gc` and `.git` itself. The rest is a small
//! record, which is stored again whenever git's own files change. Storing writes nothing in the repository.

mod events;
mod objects;
mod restore;
mod state;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result};
use git2::{ObjectType, Oid};

use self::objects::Objects;
use self::state::GitState;
use super::capture::Capture;
use super::disk::Stamp;
use super::store::Store;
use super::{Reach, git};

/// Each repository costs a few runs of git at the start. Any others are stored once a call is about to touch them.
const MAX_FOLLOWED_FROM_THE_START: usize = 5;
/// The files that git replaces or appends to when its state changes: for one worktree, and for all worktrees.
const OWN_FILES: [&str; 4] = ["HEAD", "logs/HEAD", "index", "MERGE_HEAD"];
const COMMON_FILES: [&str; 6] =
    ["packed-refs", "refs/heads", "refs/tags", "refs/stash", "logs/refs/stash", "reftable/tables.list"];
const CHECKOUT_WAIT: Duration = Duration::from_millis(500);
/// An older lock belongs to a commit whose hooks are running, or to a git that crashed.
const CHECKOUT_AGE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Repositories {
    followed: BTreeMap<PathBuf, Repository>,
    /// The earlier state of each repository that has changed since the last `take_changes`.
    earlier: BTreeMap<PathBuf, GitState>,
}

struct Repository {
    own_folder: PathBuf,
    common_folder: PathBuf,
    stamps: Vec<Option<Stamp>>,
    needs_refresh: bool,
    objects: Objects,
    /// `None` while there is no repository that git can read.
    state: Option<(GitState, Oid)>,
}

impl Repositories {
    pub fn follow(&mut self, mut tops: Vec<&PathBuf>, capture: &mut Capture) -> Result<()> {
        tops.retain(|top| top.join(".git").exists());
        tops.sort_by_key(|top| (top.components().count(), *top));
        tops.into_iter().take(MAX_FOLLOWED_FROM_THE_START).try_for_each(|top| self.follow_one(top, capture))
    }

    fn follow_one(&mut self, top: &Path, capture: &mut Capture) -> Result<()> {
        if !self.followed.contains_key(top) {
            let common_folder = git::common_folder(top);
            let mut repository = Repository {
                own_folder: git::own_folder(top),
                objects: Objects::new(&common_folder, &capture.store),
                common_folder,
                stamps: Vec::new(),
                needs_refresh: false,
                state: None,
            };
            repository.refresh(top, &mut capture.store)?;
            self.followed.insert(top.to_owned(), repository);
        }
        Ok(())
    }

    /// Follows a repository that an earlier part of the run stored, and reports what it has lost since then.
    pub fn follow_from(&mut self, top: &Path, kept: Oid, capture: &mut Capture) -> Result<()> {
        self.follow_one(top, capture)?;
        if let Ok(state) = GitState::load(&capture.store, kept) {
            self.earlier.insert(top.to_owned(), state);
        }
        Ok(())
    }

    pub fn expect_change(&mut self, top: &Path, capture: &mut Capture) -> Result<()> {
        self.follow_one(top, capture)?;
        self.followed.entry(top.to_owned()).and_modify(|repository| repository.needs_refresh = true);
        Ok(())
    }

    /// Makes sure that the repository at `top` can be restored completely, even if its objects must be copied.
    pub fn store_whole(&mut self, top: &Path, capture: &mut Capture, bytes_left: &mut u64) -> Result<()> {
        self.expect_change(top, capture)?;
        self.update(Reach::Hinted, capture)?;
        let repository = self.followed.get_mut(top).filter(|repository| repository.state.is_some());
        repository.context(tr!("git cannot read it"))?.objects.copy_unlinked(bytes_left)
    }

    /// The id of each repository's state.
    pub fn kept(&self) -> impl Iterator<Item = (PathBuf, Oid)> {
        self.followed.iter().filter_map(|(top, repository)| Some((top.clone(), repository.state.as_ref()?.1)))
    }

    /// git writes the files of a pull before it moves HEAD, and only that move shows that git wrote them.
    pub fn wait_for_checkout(&self) {
        let is_checking_out = |repository: &Repository| {
            let locked_at =
                repository.own_folder.join("index.lock").metadata().and_then(|lock| lock.modified());
            locked_at.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < CHECKOUT_AGE))
        };
        let started = Instant::now();
        while self.followed.values().any(is_checking_out) && started.elapsed() < CHECKOUT_WAIT {
            thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn update(&mut self, reach: Reach, capture: &mut Capture) -> Result<()> {
        for (top, repository) in &mut self.followed {
            let needs_refresh = mem::take(&mut repository.needs_refresh) || reach == Reach::Everything;
            if needs_refresh || repository.stamps != repository.present_stamps() {
                let before = repository.state.clone();
                repository.refresh(top, &mut capture.store)?;
                if let Some((state, _)) = before.filter(|before| Some(before) != repository.state.as_ref()) {
                    self.earlier.entry(top.clone()).or_insert(state);
                }
            }
        }
        Ok(())
    }

    /// Each repository that has changed, with its state before and now.
    fn take_changes(&mut self) -> Vec<(PathBuf, GitState, Option<GitState>)> {
        let is_removed_worktree = |top: &Path, repository: &Repository| {
            repository.own_folder.starts_with(repository.common_folder.join("worktrees"))
                && !top.join(".git").exists()
        };
        self.followed.retain(|top, repository| !is_removed_worktree(top, repository));
        // The worktrees of one repository would each report the same lost refs.
        let mut reported = HashSet::new();
        let change = |(top, mut before): (PathBuf, GitState)| {
            let repository = self.followed.get(&top)?;
            let now = repository.state.as_ref().map(|(state, _)| state.clone());
            if !reported.insert(repository.objects.key().to_owned()) {
                before.refs = now.as_ref()?.refs.clone();
                before.stash = now.as_ref()?.stash.clone();
            }
            Some((top, before, now))
        };
        mem::take(&mut self.earlier).into_iter().filter_map(change).collect()
    }
}

impl Repository {
    fn present_stamps(&self) -> Vec<Option<Stamp>> {
        let own = OWN_FILES.iter().map(|name| self.own_folder.join(name));
        let common = COMMON_FILES.iter().map(|name| self.common_folder.join(name));
        own.chain(common).map(|file| Stamp::at(&file)).collect()
    }

    fn refresh(&mut self, top: &Path, store: &mut Store) -> Result<()> {
        let stamps = self.present_stamps();
        // Without a `.git` here, git would answer for a repository further up.
        let exists = self.own_folder.join("HEAD").exists();
        let state = exists.then(|| GitState::read(top, &self.own_folder, &self.common_folder));
        self.state = match state {
            Some(Ok(state)) => {
                self.objects.link();
                let id = store.insert(ObjectType::Blob, serde_json::to_vec(&state)?)?;
                Some((state, id))
            }
            // git may be in the middle of a change, which is not a loss.
            Some(Err(_)) if self.common_folder.join("objects").exists() => self.state.take(),
            _ => None,
        };
        self.stamps = stamps;
        Ok(())
    }
}
