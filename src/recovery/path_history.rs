//! Takes some writes out of one path's history, and keeps the others.

use super::restore_points::PathWrite;
use crate::facts::{BlobId, Restoration, Reverted};
use crate::workspace::StoredSnapshots;

/// One path's writes since some moment, oldest first.
pub(super) struct PathHistory<'a> {
    pub name: String,
    pub writes: &'a [&'a PathWrite],
    pub snapshots: Option<&'a StoredSnapshots>,
}

pub(super) type WriteFilter<'a> = &'a dyn Fn(&PathWrite) -> bool;

impl PathHistory<'_> {
    /// The restoration that reverts some of the writes and keeps the others. `None` if they conflict.
    ///
    /// Each run of consecutive reverted writes is one change, and the latest is reverted first. If the file is
    /// as that change left it, the earlier content is taken whole. Otherwise a three-way merge removes the change.
    pub fn without(&self, is_reverted: WriteFilter) -> Option<Restoration> {
        let present = &self.writes.last()?.after;
        let mut content = present.clone();
        let mut reverted = Vec::new();
        let mut is_merged = false;
        let runs = self.writes.chunk_by(|left, right| is_reverted(left) == is_reverted(right));
        for run in runs.rev().filter(|run| is_reverted(run[0])) {
            let (before, after) = (&run[0].before, &run[run.len() - 1].after);
            if before == after || content == *before {
                continue;
            }
            let change = before.clone().zip(after.clone()).map(|(before, after)| Reverted {
                before,
                after,
                hunk: None,
            });
            is_merged = content != *after;
            if is_merged {
                reverted.push(change?);
                content = Some(self.snapshots?.reverted(present.as_ref()?, &reverted)?);
            } else {
                reverted.extend(change);
                content.clone_from(before);
            }
        }
        Some(self.restoration(content, if is_merged { reverted } else { Vec::new() }, is_reverted))
    }

    pub fn restoration(
        &self,
        to: Option<BlobId>,
        reverted: Vec<Reverted>,
        is_reverted: WriteFilter,
    ) -> Restoration {
        let from = self.writes.last().and_then(|write| write.after.clone());
        let is_through_link = self.writes.iter().any(|write| is_reverted(write))
            && self.writes.iter().all(|write| write.is_through_link);
        Restoration { path: self.name.clone(), from, to, reverted, is_through_link }
    }
}
