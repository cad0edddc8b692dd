//! A row for every stored run, kept current at little cost.
//!
//! A live run's journal is read as it grows. A finished run costs one read of its digest, then one `stat` a refresh.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::digest::{self, JournalStamp};
use super::{Row, print_message};
use crate::journal::RunDir;
use crate::state::StoredRun;

#[derive(Default)]
pub struct RunIndex {
    runs: HashMap<String, IndexedRun>,
    unread: usize,
}

enum IndexedRun {
    Live(Box<StoredRun>),
    Over(JournalStamp, Box<Row>),
    /// The text is the error.
    Unreadable(JournalStamp, String),
}

/// The rows of these runs, newest first. A damaged run gives a warning, and does not hide the others.
pub fn rows_of(dirs: Vec<RunDir>) -> Vec<Row> {
    let mut index = RunIndex::default();
    index.refresh(dirs, Duration::MAX);
    for problem in index.problems() {
        print_message(&tr!("warning: %{problem}", problem));
    }
    index.rows()
}

impl RunIndex {
    /// Updates the index to `dirs`. After `time_limit`, journals with no digest are left for the next call.
    pub fn refresh(&mut self, dirs: Vec<RunDir>, time_limit: Duration) {
        let started = Instant::now();
        let mut before = std::mem::take(&mut self.runs);
        let mut to_read = Vec::new();
        for dir in dirs {
            let Some(stamp) = JournalStamp::of(&dir) else { continue };
            let known = before.remove(&dir.id).and_then(|known| known.refreshed(stamp));
            match known.or_else(|| Some(IndexedRun::Over(stamp, digest::load(&dir, stamp)?.into()))) {
                Some(known) => drop(self.runs.insert(dir.id, known)),
                None => to_read.push((stamp, dir)),
            }
        }
        to_read.sort_by_key(|(stamp, _)| Reverse(*stamp));
        self.unread = 0;
        for (position, (stamp, dir)) in to_read.into_iter().enumerate() {
            // Every call reads at least one journal, and the journals of all live runs.
            if position == 0 || started.elapsed() < time_limit || dir.is_alive() {
                self.runs.insert(dir.id.clone(), IndexedRun::read(dir, stamp));
            } else {
                self.unread += 1;
            }
        }
    }

    /// Newest first.
    pub fn rows(&self) -> Vec<Row> {
        let row = |known: &IndexedRun| match known {
            IndexedRun::Live(run) => Some(run.row()),
            IndexedRun::Over(_, row) => Some((**row).clone()),
            IndexedRun::Unreadable(..) => None,
        };
        let mut rows: Vec<Row> = self.runs.values().filter_map(row).collect();
        rows.sort_by(|a, b| (b.started_at, &b.id).cmp(&(a.started_at, &a.id)));
        rows
    }

    /// Why some runs have no row.
    pub fn problems(&self) -> impl Iterator<Item = &str> {
        self.runs.values().filter_map(|known| match known {
            IndexedRun::Unreadable(_, reason) => Some(reason.as_str()),
            _ => None,
        })
    }

    /// How many runs wait for the next refresh.
    pub fn unread(&self) -> usize {
        self.unread
    }
}

impl IndexedRun {
    fn read(dir: RunDir, stamp: JournalStamp) -> Self {
        match StoredRun::open(dir) {
            Ok(run) => Self::of(run.into(), stamp),
            Err(error) => Self::Unreadable(stamp, format!("{error:#}")),
        }
    }

    fn of(run: Box<StoredRun>, stamp: JournalStamp) -> Self {
        if run.status.is_live() {
            return Self::Live(run);
        }
        let row = run.row();
        // If the digest cannot be written, the next list is only slower.
        let _ = digest::store(&run.dir, stamp, &row);
        Self::Over(stamp, row.into())
    }

    /// `None` if the run must be read again from the start.
    fn refreshed(self, now: JournalStamp) -> Option<Self> {
        match self {
            Self::Live(mut run) => run.refresh().ok().map(|()| Self::of(run, now)),
            Self::Over(then, _) | Self::Unreadable(then, _) => (then == now).then_some(self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::tests::Run;
    use crate::journal::Writer;
    use crate::report::write_digest;

    #[test]
    fn with_no_time_left_live_and_digested_runs_come_first_and_the_rest_follow() {
        let state = tempfile::tempdir().unwrap();
        let dirs = [(); 5].map(|()| RunDir::create(state.path()).unwrap());
        for dir in &dirs {
            Writer::create(&dir.journal()).unwrap().append(&Run::new(&[]).journal).unwrap();
        }
        let _host = dirs[0].lock().unwrap();
        dirs[..2].iter().try_for_each(write_digest).unwrap();

        let mut index = RunIndex::default();
        index.refresh(dirs.to_vec(), Duration::ZERO);
        let is_live =
            |dir: &RunDir| Some(index.rows().iter().find(|row| row.id == dir.id)?.standing.is_live());
        assert_eq!((is_live(&dirs[0]), is_live(&dirs[1])), (Some(true), Some(false)));
        assert!(index.unread() >= 2);
        for _ in 0..index.unread() {
            index.refresh(dirs.to_vec(), Duration::ZERO);
        }
        assert_eq!((index.rows().len(), index.unread()), (5, 0));
    }
}
