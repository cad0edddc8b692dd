//! Follows an agent's JSON Lines logs as they grow.

use std::collections::BTreeMap;
use std::fs;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use regex::Regex;
use walkdir::WalkDir;

use super::lines::{Lines, MAX_BATCH_LINES};
use super::rows::read_row;
use super::tail::{StartAt, Tail};
use super::{Reader, Recorder};
use crate::facts::Observation;

const SEARCH_INTERVAL: Duration = Duration::from_millis(100);
const MAX_FOLDER_DEPTH: usize = 3;
/// A file's clock is coarser than ours by this much.
const FILE_CLOCK_MILLIS: u64 = 10;

/// The logs of one run: those of its conversations, and those of its sub-agents.
pub struct Logs<R: ?Sized> {
    /// Whether the agent's hooks are running, and so report every call themselves.
    pub has_hooks: bool,
    /// Rows from before this time are history, which the run did not spend.
    since: u64,
    /// The agent's working folder, until a log names another.
    folder: PathBuf,
    followed: BTreeMap<PathBuf, Followed<R>>,
    has_been_read: bool,
}

struct Followed<R: ?Sized> {
    start: StartAt,
    /// `None` until the agent creates the file.
    open: Option<OpenLog<R>>,
}

struct OpenLog<R: ?Sized> {
    lines: Lines<BufReader<Tail>>,
    reader: Box<R>,
    recorder: Recorder<'static>,
}

/// Limits how often we look for a log that has not been found.
#[derive(Default)]
pub struct Search(Option<Instant>);

impl Search {
    pub fn is_due(&mut self) -> bool {
        let is_due = self.0.is_none_or(|at| at.elapsed() >= SEARCH_INTERVAL);
        if is_due {
            self.0 = Some(Instant::now());
        }
        is_due
    }
}

impl<R: ?Sized> Default for Logs<R> {
    fn default() -> Self {
        Self::new(0, Path::new(""))
    }
}

impl<R: ?Sized> Logs<R> {
    pub fn new(since: u64, folder: &Path) -> Self {
        let folder = folder.to_owned();
        Self { has_hooks: false, since, folder, followed: BTreeMap::new(), has_been_read: false }
    }

    /// A log that is there at the first read is an attached agent's history, and may be huge.
    pub fn follow(&mut self, path: &Path) {
        self.follow_from(path, if self.has_been_read { StartAt::Start } else { StartAt::BothEnds });
    }

    /// Skips what is already there without reading it, since a resumed log can be huge.
    pub fn follow_from_end(&mut self, path: &Path) {
        self.follow_from(path, if path.exists() { StartAt::End } else { StartAt::Start });
    }

    /// Follows the logs under `folder` whose names start with `prefix`, and that this agent has written to.
    pub fn follow_all_in(&mut self, folder: &Path, prefix: &str) {
        for path in logs_under(folder, MAX_FOLDER_DEPTH, &|name| name.starts_with(prefix)) {
            if !self.followed.contains_key(&path) && is_written_since(&path, self.since) {
                self.follow(&path);
            }
        }
    }

    fn follow_from(&mut self, path: &Path, start: StartAt) {
        if !self.followed.contains_key(path) {
            self.followed.insert(path.to_owned(), Followed { start, open: None });
        }
    }

    pub fn is_reading(&self) -> bool {
        self.followed.values().any(|followed| followed.open.is_some())
    }

    pub fn readers(&mut self) -> impl Iterator<Item = &mut R> {
        self.followed.values_mut().filter_map(|followed| Some(&mut *followed.open.as_mut()?.reader))
    }

    /// What the logs have gained since the last call. `new_reader` makes the reader for a log that has appeared.
    pub fn read(&mut self, test_runners: &[Regex], new_reader: impl Fn() -> Box<R>) -> Vec<Observation>
    where
        R: Reader,
    {
        self.has_been_read = true;
        let mut observations = Vec::new();
        for (path, Followed { start, open }) in &mut self.followed {
            if open.is_none()
                && let Some(tail) = Tail::open(path, *start)
            {
                let recorder = Recorder::live(path, self.since, &self.folder);
                *open =
                    Some(OpenLog { lines: Lines::new(BufReader::new(tail)), reader: new_reader(), recorder });
                observations.push(Observation::LogFound);
            }
            let Some(OpenLog { lines, reader, recorder }) = open else { continue };
            recorder.caller.use_test_runners(test_runners);
            recorder.caller.has_hooks = self.has_hooks;
            for _ in 0..MAX_BATCH_LINES {
                match lines.next_with(|row| read_row(row, &mut **reader, recorder)) {
                    Some(Some(())) => observations.extend(recorder.end_row()),
                    Some(None) => observations.push(Observation::Unreadable),
                    None => break,
                }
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
    let time = UNIX_EPOCH + Duration::from_millis(since.saturating_sub(FILE_CLOCK_MILLIS));
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.modified().is_ok_and(|at| at >= time))
}
