//! The row of a run that is over, cached in its folder so that a list need not read its journal.
//!
//! The journal stays the only truth. A digest counts only for the very journal and the very version that it
//! was made from, and may be deleted at any time.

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

/// Changes whenever a journal does. Its length alone would not: a resume cuts off a torn last line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Stamp {
    modified: (i64, i64),
    length: u64,
}

#[derive(Serialize, Deserialize)]
struct Digest {
    version: String,
    journal: Stamp,
    row: Row,
}

impl Stamp {
    /// Take it before reading the journal, so that what is appended meanwhile makes the digest stale.
    pub fn of(dir: &RunDir) -> Option<Self> {
        let journal = fs::metadata(dir.journal()).ok()?;
        Some(Self { modified: (journal.mtime(), journal.mtime_nsec()), length: journal.len() })
    }
}

/// Caches the row of a run whose end has been journaled. Without it, the next reader does so.
pub fn write_digest(dir: &RunDir) -> Result<()> {
    let stamp = Stamp::of(dir).with_context(|| format!("run {} has no journal", dir.id))?;
    store(dir, stamp, &StoredRun::open(dir.clone())?.row())
}

pub(super) fn load(dir: &RunDir, journal: Stamp) -> Option<Row> {
    let digest: Digest = serde_json::from_slice(&fs::read(path(dir)).ok()?).ok()?;
    (digest.version == VERSION && digest.journal == journal && digest.row.id == dir.id).then_some(digest.row)
}

/// A live run gets none, since its host can die without a word in the journal.
pub(super) fn store(dir: &RunDir, journal: Stamp, row: &Row) -> Result<()> {
    if row.standing.is_live() {
        return Ok(());
    }
    let digest = serde_json::to_vec(&Digest { version: VERSION.into(), journal, row: row.clone() })?;
    write_atomically(&path(dir), &digest, Durability::Cached)
        .with_context(|| format!("cannot write {}", path(dir).display()))
}

fn path(dir: &RunDir) -> PathBuf {
    dir.path.join("digest.json")
}
