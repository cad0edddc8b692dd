//! Follows an agent's JSON Lines logs as they grow.

use std::collections::BTreeMap;
use std::fs;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use regex::Regex;
use serde_json::Value;
use walkdir::WalkDir;

use super::json;
use super::lines::Lines;
use super::tail::{Beginning, Tail};
use crate::facts::Observation;

const SEARCH_INTERVAL: Duration = Duration::from_millis(100);
const MAX_FOLDER_DEPTH: usize = 3;
const FILE_CLOCK_MILLIS: u64 = 10;

/// Reads one log, a row at a time.
pub trait Format: Default {
    /// What the row tells, or `None` if it is of no known kind.
    fn read(&mut self, row: &Value, test_runners: &[Regex]) -> Option<Vec<Observation>>;
}

/// The logs of one run: its conversations, and its sub-agents'.
pub struct Logs<F> {
    /// Rows from before this moment are history, which the run did not spend.
    since: u64,
    followed: BTreeMap<PathBuf, Followed<F>>,
    has_been_read: bool,
}

struct Followed<F> {
    /// `None` until the agent creates the file.
    open: Option<(Lines<BufReader<Tail>>, F)>,
    beginning: Beginning,
}

/// Spaces out the looks for a log that has not been found.
#[derive(Default)]
pub struct Search(Option<Instant>);

impl Search {
    pub fn is_due(&mut self) -> bool {
        let is_due = self.0.is_none_or(|at| at.elapsed() >= SEARCH_INTERVAL);
        self.0 = if is_due { Some(Instant::now()) } else { self.0 };
        is_due
    }
}

impl<F> Default for Logs<F> {
    fn default() -> Self {
        Self { since: 0, followed: BTreeMap::new(), has_been_read: false }
    }
}

impl<F: Format> Logs<F> {
    pub fn new(since: u64) -> Self {
        Self { since, ..Self::default() }
    }

    /// A log that is there at the first read is an attached agent's history, and may be huge.
    pub fn follow(&mut self, path: &Path) {
        self.follow_from(path, if self.has_been_read { Beginning::Start } else { Beginning::Skim });
    }

    /// Skips what is already there without reading it, since a resumed log can be huge.
    pub fn follow_from_end(&mut self, path: &Path) {
        self.follow_from(path, if path.exists() { Beginning::End } else { Beginning::Start });
    }

    /// Follows the logs under `folder` whose names start with `prefix`, and that this agent has written to.
    pub fn follow_all_in(&mut self, folder: &Path, prefix: &str) {
        for path in logs_under(folder, MAX_FOLDER_DEPTH, &|name| name.starts_with(prefix)) {
            if !self.followed.contains_key(&path) && is_written_since(&path, self.since) {
                self.follow(&path);
            }
        }
    }

    fn follow_from(&mut self, path: &Path, beginning: Beginning) {
        if !self.followed.contains_key(path) {
            self.followed.insert(path.to_owned(), Followed { open: None, beginning });
        }
    }

    pub fn is_reading(&self) -> bool {
        self.followed.values().any(|followed| followed.open.is_some())
    }

    pub fn formats(&mut self) -> impl Iterator<Item = &mut F> {
        self.followed.values_mut().filter_map(|followed| Some(&mut followed.open.as_mut()?.1))
    }

    pub fn read(&mut self, test_runners: &[Regex]) -> Vec<Observation> {
        self.read_with(test_runners, F::default)
    }

    pub fn read_with(&mut self, test_runners: &[Regex], new_format: impl Fn() -> F) -> Vec<Observation> {
        self.has_been_read = true;
        let mut observations = Vec::new();
        for (path, Followed { open, beginning }) in &mut self.followed {
            if open.is_none() {
                *open =
                    Tail::open(path, *beginning).map(|tail| (Lines::new(BufReader::new(tail)), new_format()));
                observations.extend(open.is_some().then_some(Observation::LogFound));
            }
            let Some((lines, format)) = open else { continue };
            for row in lines.batch(json::parse) {
                let is_history = row.as_ref().and_then(timestamp).is_some_and(|at| at < self.since);
                let told = row.and_then(|row| format.read(&row, test_runners));
                let is_news =
                    |seen: &Observation| !is_history || matches!(seen, Observation::SessionLogged(_));
                observations
                    .extend(told.unwrap_or(vec![Observation::Unreadable]).into_iter().filter(is_news));
            }
        }
        observations
    }
}

/// The `.jsonl` files with a wanted name, in order. A `depth` of 1 is the folder itself.
pub fn logs_under(folder: &Path, depth: usize, is_wanted: &dyn Fn(&str) -> bool) -> Vec<PathBuf> {
    let walk = WalkDir::new(folder).min_depth(1).max_depth(depth).follow_links(true).sort_by_file_name();
    let logs = walk.into_iter().flatten().filter(|entry| {
        let name = entry.file_name().to_string_lossy();
        entry.file_type().is_file() && name.ends_with(".jsonl") && is_wanted(&name)
    });
    logs.map(walkdir::DirEntry::into_path).collect()
}

pub fn is_written_since(path: &Path, since: u64) -> bool {
    // A file's clock is coarser than ours.
    let moment = UNIX_EPOCH + Duration::from_millis(since.saturating_sub(FILE_CLOCK_MILLIS));
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.modified().is_ok_and(|at| at >= moment))
}

/// When a row was written, in milliseconds since the epoch. It may give a date, seconds or milliseconds.
pub fn timestamp(row: &Value) -> Option<u64> {
    /// 1973 in milliseconds, and the year 5138 in seconds.
    const LEAST_MILLIS: f64 = 1e11;
    let written = &row["timestamp"];
    let moment = written.as_str().and_then(|date| date.parse::<jiff::Timestamp>().ok()).or_else(|| {
        let number = json::decimal(written)?;
        let millis = if number < LEAST_MILLIS { number * 1000.0 } else { number };
        jiff::Timestamp::from_millisecond(millis.round() as i64).ok()
    })?;
    moment.as_millisecond().try_into().ok()
}
