//! A digest is the row of a finished run, cached in the run's folder so that the list and
//! `supervise usage` need not read the journal.
//!
//! A digest is valid only for the exact journal and program version that it was made from. It may be
//! deleted at any time.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Row;
use crate::journal::RunDir;
use crate::os::{Durability, write_atomically};
use crate::state::StoredRun;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Raise this when a row gains or changes a field, since builds with the same version can differ in that.
const FORMAT: u32 = 3;

/// Changes whenever a journal does. The length alone is not enough: a resume cuts off an incomplete last line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct JournalStamp {
    modified: (i64, i64),
    length: u64,
}

#[derive(Serialize, Deserialize)]
struct Digest {
    version: String,
    format: u32,
    journal: JournalStamp,
    row: Row,
}

impl JournalStamp {
    /// Call this before reading the journal, so that an entry appended meanwhile makes the digest stale.
    pub fn of(dir: &RunDir) -> Option<Self> {
        let journal = fs::metadata(dir.journal()).ok()?;
        Some(Self { modified: (journal.mtime(), journal.mtime_nsec()), length: journal.len() })
    }
}

/// Caches the row of a run that has ended. If this is not called, the next reader writes the digest.
pub fn write_digest(dir: &RunDir) -> Result<()> {
    let stamp = JournalStamp::of(dir).with_context(|| tr!("run %{run} has no journal", run = dir.id))?;
    store(dir, stamp, &StoredRun::open(dir.clone())?.row())
}

pub(super) fn load(dir: &RunDir, journal: JournalStamp) -> Option<Row> {
    let digest: Digest = serde_json::from_slice(&fs::read(path(dir)).ok()?).ok()?;
    let is_ours = digest.version == VERSION && digest.format == FORMAT;
    (is_ours && digest.journal == journal && digest.row.id == dir.id).then_some(digest.row)
}

/// A live run gets no digest, since its host can die without changing the journal.
pub(super) fn store(dir: &RunDir, journal: JournalStamp, row: &Row) -> Result<()> {
    if row.standing.is_live() {
        return Ok(());
    }
    let digest =
        serde_json::to_vec(&Digest { version: VERSION.into(), format: FORMAT, journal, row: row.clone() })?;
    write_atomically(&path(dir), &digest, Durability::Cached)
        .with_context(|| tr!("cannot write %{path}", path = path(dir).display()))
}

fn path(dir: &RunDir) -> PathBuf {
    dir.path.join("digest.json")
}
