//! Gives a repository back what it held at an earlier snapshot. This only adds, so it needs no undo.

use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::objects;
use super::state::State;
use crate::facts::TreeId;
use crate::text::path_text;
use crate::workspace::StoredSnapshots;
use crate::workspace::git::{self, RawChange};

impl StoredSnapshots {
    /// Whether a snapshot keeps a repository whose top is `top`.
    pub fn has_repository(&self, manifest: &TreeId, top: &Path) -> bool {
        self.manifest(manifest).is_ok_and(|manifest| manifest.repositories.contains_key(top))
    }

    /// Brings back the repository at `top`, or those of its refs, stash entries and staged files that are missing.
    ///
    /// Returns a line for each thing that was brought back, or that would be in a dry run.
    pub fn restore_repository(&self, manifest: &TreeId, top: &Path, is_dry_run: bool) -> Result<Vec<String>> {
        let id = self
            .manifest(manifest)?
            .repositories
            .remove(top)
            .context("that snapshot has no such repository")?;
        let kept = State::load(&self.store, id)?;
        let mut lines = Vec::new();
        if !top.join(".git").exists() {
            lines.push(format!("the repository, with {} refs and their history", kept.refs.len()));
            if is_dry_run {
                return Ok(lines);
            }
            self.recreate(top, &kept)?;
        }
        let (own_folder, common_folder) =
            (git::internal_path(top, "HEAD").with_file_name(""), git::common_folder(top));
        let now = State::read(top, &own_folder, &common_folder)?;
        let mut commands: Vec<Vec<String>> = Vec::new();
        let mut add = |line: String, command: &[&str]| {
            lines.push(line);
            commands.push(command.iter().map(|word| (*word).to_owned()).collect());
        };
        for (name, id) in kept.own_refs().filter(|(name, id)| !is_kept_by(top, &now, name, id)) {
            // The name may stand for newer work now, which must not move.
            let (kind, short) = name.trim_start_matches("refs/").split_once('/').unwrap_or_default();
            let spare = format!("refs/{kind}/restored/{short}-{}", &id[..8]);
            let name = if now.refs.contains_key(name) { &spare } else { name };
            add(name.trim_start_matches("refs/heads/").to_owned(), &["update-ref", name, id, ""]);
        }
        for (id, message) in
            kept.stash.iter().rev().filter(|(id, _)| now.stash.iter().all(|(own, _)| own != id))
        {
            add(format!("the stash “{message}”"), &["stash", "store", "--quiet", "--message", message, id]);
        }
        let is_free = |change: &&RawChange| now.staged.iter().all(|own| own.path != change.path);
        let names: Vec<String> = kept.staged.iter().map(|change| format!("HEAD:{}", change.path)).collect();
        let uncommitted =
            kept.staged.iter().zip(git::object_ids(top, &names)).filter_map(|(change, committed)| {
                let is_committed = committed.map_or(change.is_deletion(), |id| id == change.id);
                (!is_committed
                    && !now.staged.iter().any(|own| own.path == change.path && own.id == change.id))
                .then_some(change)
            });
        let (staged, blocked): (Vec<&RawChange>, Vec<&RawChange>) = uncommitted.partition(is_free);
        lines.extend(staged.iter().map(|change| format!("{}, staged", change.path)));
        lines.extend(blocked.iter().filter(|change| !change.is_deletion()).map(|change| {
            format!(
                "{}, not staged again over what is staged now: `git show {}` prints it",
                change.path,
                &change.id[..12]
            )
        }));
        if is_dry_run || lines.is_empty() {
            return Ok(lines);
        }
        objects::put_back(&self.store, &kept.objects, &common_folder.join("objects"))?;
        for command in commands {
            git::ask(top, &command.iter().map(String::as_str).collect::<Vec<_>>())?;
        }
        stage(top, &staged).map(|()| lines)
    }

    /// Builds the repository aside and then moves it into place, so that a failure leaves no half of one.
    fn recreate(&self, top: &Path, kept: &State) -> Result<()> {
        ensure!(top.is_dir(), "{} is gone; restore that folder first", top.display());
        let aside =
            tempfile::Builder::new().prefix(crate::workspace::restore::STAGING_FOLDER).tempdir_in(top)?;
        let (aside, folder) = (aside.path(), aside.path().join(".git"));
        let config = kept.files.get("config").map_or("", String::as_str).to_lowercase();
        let formats = [
            ("objectformat = sha256", "--object-format=sha256"),
            ("refstorage = reftable", "--ref-format=reftable"),
        ];
        let formats =
            formats.into_iter().filter(|(setting, _)| config.contains(setting)).map(|(_, flag)| flag);
        git::ask(aside, &["init", "--quiet", "--template="].into_iter().chain(formats).collect::<Vec<_>>())?;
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
        git::feed(aside, &["update-ref", "--stdin"], creations.into_bytes())
            .context("some of its objects were not kept")?;
        match (&kept.branch, &kept.head) {
            (Some(branch), _) => drop(git::ask(aside, &["symbolic-ref", "HEAD", branch])?),
            (None, Some(commit)) => drop(git::ask(aside, &["update-ref", "--no-deref", "HEAD", commit])?),
            (None, None) => {}
        }
        if kept.head.is_some() {
            git::ask(aside, &["read-tree", "HEAD"])?;
        }
        late.into_iter().try_for_each(write)?;
        Ok(fs::rename(folder, top.join(".git"))?)
    }
}

/// Whether the repository needs nothing in order to have this ref's commit as it did.
fn is_kept_by(top: &Path, now: &State, name: &str, id: &str) -> bool {
    let is_ancestor =
        |tip: &String| tip == id || git::ask(top, &["merge-base", "--is-ancestor", id, tip]).is_ok();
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
    git::feed(top, &["update-index", "-z", "--index-info"], changes.iter().flat_map(entry).collect())
        .map(drop)
}
