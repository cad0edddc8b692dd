//! Restores what a repository had at an earlier snapshot. This only adds, so it needs no undo.

use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::objects;
use super::state::GitState;
use crate::facts::TreeId;
use crate::text::path_text;
use crate::workspace::StoredSnapshots;
use crate::workspace::git::{self, RawChange};
use crate::workspace::restore::STAGING_FOLDER;

impl StoredSnapshots {
    /// Whether a snapshot has a repository whose top folder is `top`.
    pub fn has_repository(&self, manifest: &TreeId, top: &Path) -> bool {
        self.manifest(manifest).is_ok_and(|manifest| manifest.repositories.contains_key(top))
    }

    /// Brings back the repository at `top`, or those of its refs, stash entries and staged files that are missing.
    ///
    /// Returns a line for each thing that was brought back, or that would be in a dry run.
    pub fn restore_repository(&self, manifest: &TreeId, top: &Path, is_dry_run: bool) -> Result<Vec<String>> {
        let id = self.manifest(manifest)?.repositories.remove(top);
        let kept = GitState::load(&self.store, id.context(tr!("that snapshot has no such repository"))?)?;
        let mut lines = Vec::new();
        if !top.join(".git").exists() {
            lines.push(tr!("the repository, with %{refs} refs and their history", refs = kept.refs.len()));
            if is_dry_run {
                return Ok(lines);
            }
            self.recreate(top, &kept)?;
        }
        let common_folder = git::common_folder(top);
        let now = GitState::read(top, &git::own_folder(top), &common_folder)?;
        let mut commands: Vec<Vec<String>> = Vec::new();
        let mut add = |line: String, command: &[&str]| {
            lines.push(line);
            commands.push(command.iter().map(|word| (*word).to_owned()).collect());
        };
        for (name, id) in kept.own_refs().filter(|(name, id)| !is_kept_by(top, &now, name, id)) {
            // The name may point to newer work now, and then that ref must not move.
            let (kind, short) = name.trim_start_matches("refs/").split_once('/').unwrap_or_default();
            let spare = format!("refs/{kind}/restored/{short}-{}", &id[..8]);
            let name = if now.refs.contains_key(name) { &spare } else { name };
            add(name.trim_start_matches("refs/heads/").to_owned(), &["update-ref", name, id, ""]);
        }
        for (id, message) in kept.stash.iter().rev().filter(|(id, _)| !now.has_stash(id)) {
            add(
                tr!("the stash “%{message}”", message),
                &["stash", "store", "--quiet", "--message", message, id],
            );
        }
        let names: Vec<String> = kept.staged.iter().map(|change| format!("HEAD:{}", change.path)).collect();
        let mut staged = Vec::new();
        let mut blocked = Vec::new();
        for (change, committed) in kept.staged.iter().zip(git::object_ids(top, &names)) {
            let RawChange { path, id, .. } = change;
            let is_committed = committed.map_or(change.is_deletion(), |committed| committed == *id);
            match now.staged.iter().find(|present| present.path == *path) {
                None if !is_committed => staged.push(change),
                Some(present) if !is_committed && present.id != *id && !change.is_deletion() => {
                    let id = &id[..12];
                    blocked.push(tr!(
                        "%{path}, not staged again over what is staged now: `git show %{id}` prints it",
                        path,
                        id
                    ));
                }
                _ => {}
            }
        }
        lines.extend(staged.iter().map(|change| tr!("%{path}, staged", path = change.path)).chain(blocked));
        if is_dry_run || lines.is_empty() {
            return Ok(lines);
        }
        objects::put_back(&self.store, &kept.objects, &common_folder.join("objects"))?;
        for command in commands {
            git::run(top, &command.iter().map(String::as_str).collect::<Vec<_>>())?;
        }
        stage(top, &staged).map(|()| lines)
    }

    /// Builds the repository in a temporary folder and then moves it, so that a failure leaves no partial repository.
    fn recreate(&self, top: &Path, kept: &GitState) -> Result<()> {
        ensure!(top.is_dir(), tr!("%{top} is gone; restore that folder first", top = top.display()));
        let temporary = tempfile::Builder::new().prefix(STAGING_FOLDER).tempdir_in(top)?;
        let work_tree = temporary.path();
        let folder = work_tree.join(".git");
        let config = kept.files.get("config").map_or("", String::as_str).to_lowercase();
        let mut init = vec!["init", "--quiet", "--template="];
        if config.contains("objectformat = sha256") {
            init.push("--object-format=sha256");
        }
        if config.contains("refstorage = reftable") {
            init.push("--ref-format=reftable");
        }
        git::run(work_tree, &init)?;
        objects::put_back(&self.store, &kept.objects, &folder.join("objects"))?;
        let write = |(name, text): (&String, &String)| {
            let file = folder.join(name);
            fs::create_dir_all(file.parent().unwrap_or(&folder))?;
            fs::write(&file, text)?;
            let mode = if name.starts_with("hooks/") { 0o755 } else { 0o644 };
            fs::set_permissions(file, Permissions::from_mode(mode))
        };
        // The hooks and the settings go last, so that none of them runs or applies meanwhile.
        let (late, early): (Vec<_>, Vec<_>) =
            kept.files.iter().partition(|(name, _)| *name == "config" || name.starts_with("hooks/"));
        early.into_iter().try_for_each(write)?;
        let creations: String = kept.refs.iter().map(|(name, id)| format!("create {name} {id}\n")).collect();
        git::run_with_input(work_tree, &["update-ref", "--stdin"], creations.into_bytes())
            .context(tr!("some of its objects were not kept"))?;
        if let Some(branch) = &kept.branch {
            git::run(work_tree, &["symbolic-ref", "HEAD", branch])?;
        } else if let Some(commit) = &kept.head {
            git::run(work_tree, &["update-ref", "--no-deref", "HEAD", commit])?;
        }
        if kept.head.is_some() {
            git::run(work_tree, &["read-tree", "HEAD"])?;
        }
        late.into_iter().try_for_each(write)?;
        Ok(fs::rename(folder, top.join(".git"))?)
    }
}

/// Whether the ref `name` still exists, and it or another ref still leads to the commit `id`.
fn is_kept_by(top: &Path, now: &GitState, name: &str, id: &str) -> bool {
    let is_ancestor =
        |tip: &String| tip == id || git::run(top, &["merge-base", "--is-ancestor", id, tip]).is_ok();
    now.refs.get(name).is_some_and(|tip| is_ancestor(tip) || now.refs.values().any(|other| other == id))
}

fn stage(top: &Path, changes: &[&RawChange]) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let entry = |change: &&RawChange| {
        let path = path_text::unescape(&change.path);
        [format!("{} {}\t", change.mode, change.id).as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
    };
    let entries = changes.iter().flat_map(entry).collect();
    git::run_with_input(top, &["update-index", "-z", "--index-info"], entries).map(drop)
}
