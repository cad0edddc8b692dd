//! Finds the kept versions of files and repositories, whoever changed them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::trail::{Mark, RepositoryLoss, RestorePoints, Source, Write};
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
    /// With no `from`, a file that is deleted or was wiped out comes back as it last was, and any other goes back to
    /// the start of the task. A file that did not exist then is left, since a restore removes nothing.
    pub fn propose_restore(
        &self,
        paths: &[PathBuf],
        from: Option<Target>,
        state: &State,
    ) -> Result<Proposal> {
        let mark = self.find(from.unwrap_or(Target::Start), state)?;
        let mut restorations = Vec::new();
        for (path, writes) in self.writes_since(&Mark::default()) {
            // The folders on the way to a file come back with their modes.
            let is_on_the_way =
                path.ends_with('/') && paths.iter().any(|it| it.starts_with(path_text::unescape(path)));
            let is_within = paths.iter().any(|given| is_within(path, given));
            let Some(last) =
                writes.last().filter(|last| is_within || (is_on_the_way && last.after.is_none()))
            else {
                continue;
            };
            let lost =
                writes.iter().rfind(|write| write.wipes_uncommitted).or(last.after.is_none().then_some(last));
            let lost =
                lost.filter(|_| from.is_none()).map(|lost| if last.after.is_none() { last } else { lost });
            let Some(first) = lost.or_else(|| writes.iter().find(|write| write.point > mark.point)) else {
                continue;
            };
            let later = writes.iter().filter(|write| write.point >= first.point);
            let restoration = Restoration {
                path: self.name_of(path),
                from: last.after.clone(),
                to: first.before.clone(),
                is_through_link: later.into_iter().all(|write| write.is_through_link),
                ..Restoration::default()
            };
            if restoration.to.is_some() && restoration.to != restoration.from {
                restorations.push((restoration, true));
            }
        }
        Ok(Proposal::of_restore(
            from.map_or("an earlier version".to_owned(), |from| from.to_string()),
            restorations,
        ))
    }

    /// Every version of the files at or within these absolute `paths`, oldest first.
    pub fn versions(&self, paths: &[PathBuf]) -> Vec<Version> {
        let mut versions = Vec::new();
        let by_path = self.writes_since(&Mark::default()).into_iter();
        for (path, writes) in
            by_path.filter(|(path, _)| !path.ends_with('/') && paths.iter().any(|it| is_within(path, it)))
        {
            let version = |point: u64, event: String| {
                let mark = self.points.get(point.max(1) as usize - 1).unwrap_or(&self.now);
                Version { path: self.name_of(path), point, step: mark.step, at: mark.at, event }
            };
            if writes[0].before.is_some() {
                versions.push(version((writes[0].point - 1).max(1), "as the run found it".to_owned()));
            }
            versions.extend(writes.iter().map(|write| version(write.point, self.describe(write))));
        }
        versions
    }

    fn describe(&self, write: &Write) -> String {
        let verb = match (&write.before, &write.after) {
            (_, None) => "deleted",
            (None, _) => "created",
            _ => "changed",
        };
        let who = match &write.source {
            Source::Agent => "by the agent".to_owned(),
            Source::Doubtful => "while a command ran".to_owned(),
            Source::Person(None) => "by you".to_owned(),
            Source::Person(Some(Origin::Git)) => "by git".to_owned(),
            Source::Person(Some(Origin::Run(run))) => format!("by run {run}"),
            Source::Rollback(index) if self.operations[*index].is_restore => "by a restore".to_owned(),
            Source::Rollback(_) => "by a rollback".to_owned(),
        };
        let unkept = if write.after.as_ref().is_none_or(BlobId::is_captured) { "" } else { ", and not kept" };
        format!("{verb} {who}{unkept}")
    }

    /// The snapshots from which to restore the repository at `top`. With no `from`, those just before its losses.
    pub fn repository_snapshots(
        &self,
        top: &Path,
        from: Option<Target>,
        state: &State,
    ) -> Result<Vec<TreeId>> {
        let snapshots = StoredSnapshots::open(&self.store)?;
        let keeps_it = |manifest: &&TreeId| snapshots.has_repository(manifest, top);
        let losses = self.repository_losses.iter().rev().filter(|loss| loss.top == top && from.is_none());
        let mut marks: Vec<Mark> =
            losses.filter_map(|loss| self.find(Target::Point(loss.point), state).ok()).collect();
        if from.is_none() && !top.join(".git").exists() {
            marks.splice(
                ..0,
                self.points.iter().rfind(|mark| mark.manifest.iter().any(|it| keeps_it(&it))).cloned(),
            );
        }
        if marks.is_empty() {
            let mark = self.find(from.unwrap_or(Target::Start), state)?;
            // A repository may have been kept only from the call that first touched it.
            let later = self.points.iter().skip(mark.point.saturating_sub(1) as usize);
            marks
                .extend(later.into_iter().find(|mark| mark.manifest.iter().any(|it| keeps_it(&it))).cloned());
        }
        let mut manifests: Vec<TreeId> =
            marks.iter().filter_map(|mark| mark.manifest.as_ref()).filter(keeps_it).cloned().collect();
        manifests.dedup();
        ensure!(!manifests.is_empty(), "this run has kept no repository at {}", top.display());
        Ok(manifests)
    }

    /// Whether `supervise restore` would still bring something back.
    pub(super) fn is_still_lost(&self, loss: &RepositoryLoss) -> bool {
        let manifest =
            self.points.get((loss.point as usize).wrapping_sub(1)).and_then(|mark| mark.manifest.as_ref());
        let missing =
            |manifest| StoredSnapshots::open(&self.store)?.restore_repository(manifest, &loss.top, true);
        manifest.map(missing).is_none_or(|missing| !missing.is_ok_and(|lines| lines.is_empty()))
    }
}

fn is_within(path: &str, given: &Path) -> bool {
    path_text::unescape(path).starts_with(given)
}
