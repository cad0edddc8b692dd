//! Finds the stored versions of files and repositories, whoever changed them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::restore_points::{Moment, PathWrite, RepositoryLoss, RestorePoints, WriteSource};
use super::{Proposal, Target};
use crate::facts::{BlobId, Origin, Restoration, TreeId};
use crate::state::State;
use crate::text::path_text;
use crate::workspace::StoredSnapshots;

/// A file as it was from one restore point on.
pub struct Version {
    pub path: String,
    pub point: u64,
    pub step: u64,
    /// Milliseconds since the epoch.
    pub at: u64,
    /// As in "changed by the agent".
    pub event: String,
}

impl RestorePoints {
    /// Whether the run has seen a change at, or within, an absolute path.
    pub fn has_changes_in(&self, path: &Path) -> bool {
        self.writes.iter().any(|write| is_within(&write.path, path))
    }

    pub fn has_lost_repository(&self, top: &Path) -> bool {
        self.repository_losses.iter().any(|loss| loss.top == top)
    }

    /// Takes the files at or within these absolute `paths` back to `from`.
    ///
    /// With no `from`, a file that was deleted or lost uncommitted work comes back as it was just before, and any
    /// other file goes back to the start of the task. A restore removes nothing, so a file that did not exist then stays.
    pub fn propose_restore(
        &self,
        paths: &[PathBuf],
        from: Option<Target>,
        state: &State,
    ) -> Result<Proposal> {
        let moment = self.find(from.unwrap_or(Target::Start), state)?;
        let mut restorations = Vec::new();
        for (path, writes) in self.writes_since(&Moment::default()) {
            let Some(last) = writes.last() else { continue };
            let is_deleted = last.after.is_none();
            // The deleted folders above a file come back with their modes.
            let is_parent =
                path.ends_with('/') && paths.iter().any(|it| it.starts_with(path_text::unescape(path)));
            if !(paths.iter().any(|given| is_within(path, given)) || (is_parent && is_deleted)) {
                continue;
            }
            let loss = match from {
                Some(_) => None,
                None if is_deleted => Some(last),
                None => writes.iter().rfind(|write| write.wipes_uncommitted),
            };
            let Some(first) = loss.or_else(|| writes.iter().find(|write| write.point > moment.point)) else {
                continue;
            };
            let mut later = writes.iter().filter(|write| write.point >= first.point);
            let restoration = Restoration {
                path: self.name_of(path),
                from: last.after.clone(),
                to: first.before.clone(),
                is_through_link: later.all(|write| write.is_through_link),
                ..Restoration::default()
            };
            if restoration.to.is_some() && restoration.to != restoration.from {
                restorations.push(restoration);
            }
        }
        let target = from.map_or(msg!("an earlier version"), Target::describe);
        Ok(Proposal::of_restore(target, restorations))
    }

    /// Every version of the files at or within these absolute `paths`, oldest first.
    pub fn versions(&self, paths: &[PathBuf]) -> Vec<Version> {
        let mut versions = Vec::new();
        for (path, writes) in self.writes_since(&Moment::default()) {
            if path.ends_with('/') || !paths.iter().any(|it| is_within(path, it)) {
                continue;
            }
            let version = |point: u64, event: String| {
                let moment = self.point(point.max(1)).unwrap_or(&self.now);
                Version { path: self.name_of(path), point, step: moment.step, at: moment.at, event }
            };
            if writes[0].before.is_some() {
                versions.push(version((writes[0].point - 1).max(1), tr!("as the run found it").to_owned()));
            }
            versions.extend(writes.iter().map(|write| version(write.point, self.describe(write))));
        }
        versions
    }

    fn describe(&self, write: &PathWrite) -> String {
        let verb = match (&write.before, &write.after) {
            (_, None) => tr!("deleted"),
            (None, _) => tr!("created"),
            _ => tr!("changed"),
        };
        let who = match &write.source {
            WriteSource::Agent => tr!("by the agent").to_owned(),
            WriteSource::Doubtful => tr!("while a command ran").to_owned(),
            WriteSource::Person(None) => tr!("by you").to_owned(),
            WriteSource::Person(Some(Origin::Git)) => tr!("by git").to_owned(),
            WriteSource::Person(Some(Origin::Run(run))) => tr!("by run %{run}", run),
            WriteSource::Rollback(index) if self.operations[*index].is_restore => {
                tr!("by a restore").to_owned()
            }
            WriteSource::Rollback(_) => tr!("by a rollback").to_owned(),
        };
        let unkept =
            if write.after.as_ref().is_none_or(BlobId::is_captured) { "" } else { tr!(", and not kept") };
        tr!("%{verb} %{who}%{unkept}", verb, who, unkept)
    }

    /// The snapshots from which to restore the repository at `top`. With no `from`, the snapshot before each loss.
    pub fn repository_snapshots(
        &self,
        top: &Path,
        from: Option<Target>,
        state: &State,
    ) -> Result<Vec<TreeId>> {
        let snapshots = StoredSnapshots::open(&self.store)?;
        let has_repository =
            |moment: &&Moment| moment.manifest.as_ref().is_some_and(|it| snapshots.has_repository(it, top));
        let mut moments: Vec<&Moment> = Vec::new();
        if from.is_none() {
            if !top.join(".git").exists() {
                moments.extend(self.points.iter().rfind(has_repository));
            }
            let losses = self.repository_losses.iter().rev().filter(|loss| loss.top == top);
            moments.extend(losses.filter_map(|loss| self.point(loss.point)));
        }
        if moments.is_empty() {
            let start = self.find(from.unwrap_or(Target::Start), state)?;
            // A repository may have been stored only from the call that first touched it.
            moments
                .extend(self.points.iter().skip(start.point.saturating_sub(1) as usize).find(has_repository));
        }
        let mut manifests: Vec<TreeId> =
            moments.into_iter().filter(has_repository).filter_map(|moment| moment.manifest.clone()).collect();
        manifests.dedup();
        ensure!(!manifests.is_empty(), tr!("this run has kept no repository at %{top}", top = top.display()));
        Ok(manifests)
    }

    /// Whether `supervise restore` would still bring something back.
    pub(super) fn is_still_lost(&self, loss: &RepositoryLoss) -> bool {
        let manifest = self.point(loss.point).and_then(|moment| moment.manifest.as_ref());
        let missing =
            |manifest| StoredSnapshots::open(&self.store)?.restore_repository(manifest, &loss.top, true);
        manifest.map(missing).is_none_or(|missing| !missing.is_ok_and(|lines| lines.is_empty()))
    }
}

fn is_within(path: &str, given: &Path) -> bool {
    path_text::unescape(path).starts_with(given)
}
