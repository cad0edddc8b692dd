//! Follows an agent's JSON Lines logs as they grow.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::engine::Observation;

/// Bounds our memory. Longer lines hold images or whole files, and nothing that we count.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// Reads one log, a row at a time.
pub trait Format: Default {
    /// What the row tells, or `None` if it is of no known kind.
    fn read(&mut self, row: &Value, test_runners: &[Regex]) -> Option<Vec<Observation>>;
}

/// The logs of one run: its conversations, and its sub-agents'.
pub struct Logs<F> {
    /// Rows from before this moment are history, which the run did not spend.
    since: u64,
    tails: BTreeMap<PathBuf, Tail<F>>,
}

struct Tail<F> {
    /// `None` until the agent creates the file.
    lines: Option<Lines<BufReader<File>>>,
    start: u64,
    format: F,
}

impl<F: Format> Logs<F> {
    pub fn new(since: u64) -> Self {
        Self { since, tails: BTreeMap::new() }
    }

    pub fn follow(&mut self, path: &Path) {
        self.follow_from(path, 0);
    }

    /// Skips what is already there without reading it, since a resumed log can be huge.
    pub fn follow_from_end(&mut self, path: &Path) {
        self.follow_from(path, fs::metadata(path).map_or(0, |metadata| metadata.len()));
    }

    fn follow_from(&mut self, path: &Path, start: u64) {
        if !self.tails.contains_key(path) {
            self.tails.insert(path.to_owned(), Tail { lines: None, start, format: F::default() });
        }
    }

    pub fn is_reading(&self) -> bool {
        self.tails.values().any(|tail| tail.lines.is_some())
    }

    pub fn read(&mut self, test_runners: &[Regex]) -> Vec<Observation> {
        let mut observations = Vec::new();
        for (path, tail) in &mut self.tails {
            if tail.lines.is_none() {
                tail.lines = open(path, tail.start);
                observations.extend(tail.lines.is_some().then_some(Observation::LogFound));
            }
            while let Some(row) = tail.lines.as_mut().and_then(Lines::next_row) {
                let is_history = row.as_ref().and_then(timestamp).is_some_and(|at| at < self.since);
                match row.and_then(|row| tail.format.read(&row, test_runners)) {
                    _ if is_history => {}
                    Some(told) => observations.extend(told),
                    None => observations.push(Observation::Unreadable),
                }
            }
        }
        observations
    }
}

fn open(path: &Path, start: u64) -> Option<Lines<BufReader<File>>> {
    // Opening a pipe would block.
    let mut file = path.is_file().then(|| File::open(path).ok())??;
    file.seek(SeekFrom::Start(start)).ok()?;
    Some(Lines::new(BufReader::new(file)))
}

/// When a row was written, in milliseconds since the epoch.
pub fn timestamp(row: &Value) -> Option<u64> {
    row["timestamp"].as_str()?.parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok()
}

/// Whole lines of JSON from a source that may end in the middle of one.
pub struct Lines<R> {
    source: R,
    partial: Vec<u8>,
    is_oversized: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(source: R) -> Self {
        Self { source, partial: Vec::new(), is_oversized: false }
    }

    /// The last line of a finished log, if it has no line end. `Some(None)` means that it is torn.
    pub fn last_row(self) -> Option<Option<Value>> {
        let line = self.partial.trim_ascii();
        (self.is_oversized || !line.is_empty()).then(|| super::json::parse(line))
    }

    /// `None` when no whole line is left, and `Some(None)` for a line that is not JSON.
    pub fn next_row(&mut self) -> Option<Option<Value>> {
        loop {
            let room = (MAX_LINE_BYTES - self.partial.len()) as u64;
            self.source.by_ref().take(room).read_until(b'\n', &mut self.partial).ok()?;
            if self.partial.ends_with(b"\n") {
                let line = std::mem::take(&mut self.partial);
                if std::mem::take(&mut self.is_oversized) {
                    return Some(None);
                }
                let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
                if !line.is_empty() {
                    return Some(super::json::parse(line));
                }
            } else if self.partial.len() == MAX_LINE_BYTES {
                self.partial.clear();
                self.is_oversized = true;
            } else {
                return None;
            }
        }
    }
}
