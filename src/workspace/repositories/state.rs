//! The state of a repository, apart from its objects. The state is stored as JSON, so a new field needs a default.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use git2::Oid;
use serde::{Deserialize, Serialize};

use super::objects;
use crate::workspace::disk;
use crate::workspace::git::{self, RawChange};
use crate::workspace::store::Store;

const STASH: &str = "refs/stash";
const SETTINGS_FILES: [&str; 4] = ["config", "shallow", "info/exclude", "objects/info/alternates"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GitState {
    /// The name of the folder with our links to the repository's objects.
    pub objects: String,
    /// The commit, unless there is none yet.
    pub head: Option<String>,
    /// The full name of the branch that is checked out.
    pub branch: Option<String>,
    /// The other side of a merge that is under way.
    pub merging: Option<String>,
    pub refs: BTreeMap<String, String>,
    /// Each entry's commit and message, newest first.
    pub stash: Vec<(String, String)>,
    pub staged: Vec<RawChange>,
    /// The text of the repository's settings and hooks, by their paths in `.git`.
    pub files: BTreeMap<String, String>,
}

impl GitState {
    pub fn read(top: &Path, own_folder: &Path, common_folder: &Path) -> Result<Self> {
        let mut state = Self { objects: objects::key_of(common_folder), ..Self::default() };
        let listing =
            git::run_for_text(top, &["for-each-ref", "--format=%(objectname) %(refname) %(symref)%(HEAD)"])?;
        for line in listing.lines() {
            let mut words = line.split_whitespace();
            // A third word is `*` for the branch that is checked out, or the target of a symbolic ref.
            let (Some(id), Some(name), mark @ (None | Some("*"))) =
                (words.next(), words.next(), words.next())
            else {
                continue;
            };
            if mark.is_some() {
                state.head = Some(id.to_owned());
                state.branch = Some(name.to_owned());
            }
            state.refs.insert(name.to_owned(), id.to_owned());
        }
        if state.head.is_none() {
            state.head = git::head(top);
            state.branch = git::branch(top).map(|name| format!("refs/heads/{name}"));
        }
        if state.refs.remove(STASH).is_some() {
            state.stash = git::reflog(top, &[STASH])?;
        }
        state.staged = git::staged(top, state.head.as_deref())?;
        let merging = fs::read_to_string(own_folder.join("MERGE_HEAD")).unwrap_or_default();
        state.merging = merging.lines().next().map(str::to_owned);

        let hooks = disk::entries_in(common_folder.join("hooks"));
        let hooks = hooks.map(|hook| format!("hooks/{}", hook.file_name().to_string_lossy()));
        for name in SETTINGS_FILES.map(str::to_owned).into_iter().chain(hooks) {
            if !name.ends_with(".sample")
                && let Ok(text) = fs::read_to_string(common_folder.join(&name))
            {
                state.files.insert(name, text);
            }
        }
        Ok(state)
    }

    pub fn load(store: &Store, id: Oid) -> Result<Self> {
        Ok(serde_json::from_slice(&store.read(id)?)?)
    }

    pub fn has_stash(&self, commit: &str) -> bool {
        self.stash.iter().any(|(own, _)| own == commit)
    }

    /// The branches and tags, which may be the only way to reach a commit. A remote's refs can be fetched again.
    pub fn own_refs(&self) -> impl Iterator<Item = (&String, &String)> {
        self.refs.iter().filter(|(name, _)| name.starts_with("refs/heads/") || name.starts_with("refs/tags/"))
    }
}
